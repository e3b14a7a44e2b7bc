/* What crosses between the kernel programs and user space. runtime.h and heap.h have the rest. */
#pragma once

#include <linux/types.h>

enum {
	SAMPLE_REGISTERS = 33, /* The most that any architecture has. */
	SAMPLE_NAME_SIZE = 16,
	SAMPLE_PAGE_SIZE = 4096,
	SAMPLE_MAX_STACK_BYTES = 1 << 20,
	SAMPLE_MAX_SECOND_BYTES = 32 << 10,
	SAMPLE_MAX_ARGUMENT_BYTES = 4096,
	SAMPLE_MAX_KERNEL_FRAMES = 127,
	SAMPLE_MAX_CHAIN_LINKS = 2048,
	SAMPLE_MAX_CGROUP_BYTES = 512,
	MAX_CGROUP_DEPTH = 64,
	SAMPLE_HOLE_WORDS = 5,
	SAMPLE_MAX_RECORD_BYTES = 1216 << 10,
	CPUS_PER_RING = 8,
	MAX_RINGS = 32,
	MAX_CGROUP_RULES = 256,
	CGROUP_RULE_BYTES = 256,
	MAX_PID_COUNT = 1 << 22, /* The kernel's PID_MAX_LIMIT. */
};

enum sample_flag {
	SAMPLE_HAS_USER_STACK = 1 << 0,
	SAMPLE_IN_SYSTEM_CALL = 1 << 1,
	SAMPLE_IS_32_BIT = 1 << 2, /* If `machine` is zero, registers have the host's numbers. */
	SAMPLE_ON_FIBER = 1 << 3, /* SP is on none of the thread's known stacks. */
	SAMPLE_KERNEL_STACK_CUT = 1 << 5,
	SAMPLE_STACK_CUT = 1 << 6, /* The stack is larger than the limit. */
	SAMPLE_BYTES_DROPPED = 1 << 8, /* The ring had no room for the stack's bytes. */
	SAMPLE_CHAIN_CUT = 1 << 9, /* The chain stopped at its limit, and not at a bad link. */
	SAMPLE_IS_WAIT = 1 << 10,
	SAMPLE_NEVER_WOKE = 1 << 11,
	SAMPLE_IS_REMAINDER = 1 << 12, /* A thread's time on a CPU since its last sample. */
	SAMPLE_IN_KERNEL = 1 << 13,
	SAMPLE_REGISTERS_UNSAVED = 1 << 14, /* The kernel was saving the user's registers. */
	/* No sample: it has only a time and a SECTION_FUNCTION, for the samples that follow. */
	SAMPLE_IS_FUNCTION = 1 << 15,
	/* No sample: the stack of a thread as it ends another's wait, whose record follows. */
	SAMPLE_IS_WAKING = 1 << 16,
	/* No sample: it has only a time, a PID and a SECTION_HEAP, of memory that is given back. */
	SAMPLE_IS_RELEASE = 1 << 17,
	/* The bytes are what perf copies upwards from SP, and the thread's stacks are unknown. */
	SAMPLE_FROM_PERF = 1 << 24,
	SAMPLE_CHAIN_DEFERRED = 1 << 25, /* The kernel walked the chain after the interrupt. */
	SAMPLE_CHAIN_MISSING = 1 << 26,
};

/* Who was sampled. IDs are those of cairn's PID namespace. */
struct sample_task {
	__u32 pid;
	__u32 tid;
	__u32 inner_pid; /* As the process itself knows it. */
	__u32 uid;
	__u32 mount_namespace;
	__u32 unused;
	__u64 start_ns; /* Of the process. */
	__s64 clock_offset_ns; /* What its time namespace adds to CLOCK_MONOTONIC. */
};

/* The stacks of a thread that runs Go. */
struct sample_go {
	__u64 m;
	__u64 thread_stack_low;
	__u64 thread_stack_high;
	__u64 thread_stack_base; /* Where SP goes when the thread leaves a goroutine's stack. */

	/* Zero if the thread has no goroutine. */
	__u64 goroutine_low;
	__u64 goroutine_high;
	/* The goroutine's registers when the thread last left its stack. */
	__u64 goroutine_pc;
	__u64 goroutine_sp;
	__u64 goroutine_link; /* Only morestack sets it, and only where there is such a register. */
};

enum wait_kind {
	WAIT_BLOCKED,
	WAIT_QUEUED, /* Waiting for a CPU, after any time blocked. */
	WAIT_KIND_COUNT,
};

/* A short wait that is sampled weighs more than its length, since it stands for others. */
struct sample_wait {
	__u64 length_ns;
	__u64 weight_ns;
};

enum waker_kind {
	WAKER_TARGET, /* A thread, which sends its stack in a record of its own. */
	WAKER_OUTSIDER, /* A thread that is no target. */
	WAKER_TIMER,
	WAKER_DEVICE,
	WAKER_NETWORK,
	WAKER_INTERRUPT, /* Any other. */
	WAKER_KIND_COUNT,
};

/* What ended a wait. The waker's record and the wait's have the same. */
struct sample_waker {
	__u64 time_ns;
	__u64 lock; /* Tells apart the futexes through which targets wake; or 0. */
	__u32 woken_tid; /* Only if a thread woke it. */
	__u16 kind;
	/* A timer ended the thread's last recorded wait, and it has hardly run since. */
	__u16 follows_timer;
	char name[SAMPLE_NAME_SIZE]; /* Of a thread. */
};

/* Which part of a stack was copied. The bytes follow. */
struct sample_stack {
	__u64 address;
	__u64 holes[SAMPLE_HOLE_WORDS]; /* A bit for each page that was absent. */
};

/* What a section's payload holds. */
enum section_tag {
	SECTION_KERNEL_STACK, /* Addresses, the leaf first. */
	/* The frame address that the last link saved; then each link's frame and return address. */
	SECTION_CHAIN,
	SECTION_STACK, /* A sample_stack and its bytes. */
	SECTION_SECOND_STACK, /* The same, where the calls lie on two stacks or the first is cut. */
	SECTION_ARGUMENTS, /* As in /proc/PID/cmdline. */
	SECTION_CGROUP, /* Its path, with a '/' at the end and no NUL. */
	SECTION_GO, /* A sample_go. */
	SECTION_WAITS, /* A sample_wait for each wait_kind. The last ended at the sample's time. */
	SECTION_RUNTIME, /* An interpreter's frames. This and the next are in bpf/runtime.h. */
	SECTION_FUNCTION, /* The names and lines of one of its functions. */
	SECTION_JIT_CODE, /* A JIT's instructions, from the `copied_pc` of SECTION_RUNTIME on. */
	SECTION_WAKER, /* A sample_waker. */
	SECTION_HEAP, /* A sample_heap, which is in bpf/heap.h. */
	SECTION_COUNT,
};

struct section_header {
	__u32 tag;
	__u32 size; /* Of the payload that follows, without its padding to 8 bytes. */
};

/* Returns the room that a section takes, with its header and padding. */
static inline __attribute__((always_inline)) __u64 section_span(__u64 payload_size)
{
	return sizeof(struct section_header) + ((payload_size + 7) & ~7ULL);
}

/*
 * A record is this header and then sections, in any order and at most one for each tag. Times are
 * CLOCK_MONOTONIC's, outside any time namespace.
 */
struct sample {
	__u64 time_ns;
	__u64 weight_ns; /* Or a number of events, or of bytes. */
	struct sample_task task;
	char process_name[SAMPLE_NAME_SIZE];
	char thread_name[SAMPLE_NAME_SIZE];

	__u32 flags;
	__u32 machine; /* As in an ELF header; zero for the host's own. */
	__u64 section_bytes; /* A record in the ring may have unused bytes after its sections. */

	__u64 registers[SAMPLE_REGISTERS]; /* The user's, by DWARF number. */
	/* The kernel's link register, if a call precedes it. It may be a frameless caller. */
	__u64 kernel_link;
	__u64 initial_sp;
};

_Static_assert(sizeof(struct sample) == 384, "both sides must agree on the layout");

enum target_kind {
	TARGET_PIDS, /* Those marked in target_pids, which follows their forks. */
	TARGET_CGROUPS, /* Those that cgroup_rules includes. */
	TARGET_ALL,
};

/*
 * target_pids has two bits for each PID, and either one makes it a target. The hook on fork can
 * only add to a word, so it must never set a bit that cairn may be setting too: that would carry.
 */
enum pid_mark {
	MARKED_BY_CAIRN = 1,
	MARKED_BY_FORK = 2,
	PID_MARKS = MARKED_BY_CAIRN | MARKED_BY_FORK,
	PIDS_PER_WORD = 32,
};

static inline __attribute__((always_inline)) __u32 pid_word_index(__u32 pid)
{
	return pid % MAX_PID_COUNT / PIDS_PER_WORD;
}

static inline __attribute__((always_inline)) __u32 pid_marks_shift(__u32 pid)
{
	return pid % PIDS_PER_WORD * 2;
}

/* Fixed before loading. */
struct sampler_settings {
	__u32 target_kind;
	__u32 pid_namespace;
	__u32 ring_count;
	__u32 ring_bytes; /* Of each. */
	__u32 max_kernel_frames;
	__u32 copy_stack;
	__u32 copy_arguments;
	__u32 copy_cgroup;
	__u32 weighs_by_run_time; /* A CPU sample weighs all that its thread ran since the last. */
	__u32 counts_skipped_ticks;
	__u32 reads_runtimes;
	__u32 finds_wakers;
	__u32 keeps_heap_period; /* It is not doubled when samples come too fast. */
	__u64 heap_period; /* In bytes. Zero if no heap is probed. */
	__u64 cgroup_hierarchy; /* The number of a version 1 hierarchy, or 0 for version 2. */
	__u64 cgroup_root_id;
	__u64 wait_period_ns; /* Zero if waits are not sampled. */
	__u64 min_wait_ns;
};

/* How the path begins of a cgroup that is outside the mount, as it can be seen from a container. */
#define OUTSIDE_CGROUP_PATH "/../"

enum cgroup_rule_value {
	CGROUP_EXCLUDED,
	CGROUP_INCLUDED,
	/* There are no other rules, so even a task whose path cannot be read is a target. */
	CGROUP_ALL_INCLUDED,
};

struct cgroup_rule_key {
	__u32 bits;
	char path[CGROUP_RULE_BYTES];
};

/* Samples that never reached a ring. */
struct capture_losses {
	__u64 all;
	__u64 skipped; /* Those for which the timer struck in a BPF program. Others had no room. */
};

/* What the reader wants to be told of an interpreter's functions. */
struct function_wishes {
	__u32 epoch; /* A change has every function described again. */
	__u32 wants_lines;
};

/* Shared while running. */
struct sampler_state {
	struct capture_losses losses;
	__u64 waits_since_ns; /* No time before this counts; zero until the reader is ready. */
	__u64 reader_woken; /* The reader clears it once it has emptied the ring. */
	__u64 knows_runtime; /* Until the first is found, no sample looks for one. */
	__u64 knows_go_tls_offset; /* The same. */
	struct function_wishes function_wishes;
};

struct cgroup_draft {
	__u64 names[MAX_CGROUP_DEPTH]; /* The kernel's strings, from the task's cgroup upwards. */
	__s32 depth;
	__u32 length;
	/* These two begin as a cgroup_rule_key does. One more name may overhang the limit. */
	__u32 key_bits;
	char text[SAMPLE_MAX_CGROUP_BYTES + 260];
};

/* What the kernel knows of a thread's stacks, beyond its sample. */
struct thread_facts {
	__u64 thread_pointer;
	__u64 forked_without_exec;
	__u64 signal_stack;
	__u64 signal_stack_size;
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_BLOCKED,
	THREAD_QUEUED,
};

/* What the iterator tells of each target thread, at the end of a run. */
struct thread_report {
	struct sample sample;
	struct thread_facts facts;
	__u64 state;
	__u64 is_in_plain_sleep; /* /proc shows it as S, and it is no worker of io_uring. */
	__u64 since_ns;
	__u64 unsampled_ns;
	__u64 turns; /* On a CPU, as /proc/PID/schedstat counts them. */
	__u64 arguments_address;
	__u64 argument_bytes;
	__u64 kernel_bytes;
	__u64 kernel_addresses[SAMPLE_MAX_KERNEL_FRAMES];
	struct cgroup_draft cgroup;
};
