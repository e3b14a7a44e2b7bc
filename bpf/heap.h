/* What crosses between user space and the probes on a target's allocator. */
#pragma once

#include "bpf/pace.h"

enum {
	MAX_HEAP_SITES = 1 << 15, /* Of all files together. */
	MAX_HEAP_BLOCKS = 1 << 18,
	HEAP_DOUBT_SLOTS = 1 << 20,
	/* A probe's program can be preempted while it has one, so a CPU needs several. */
	HEAP_DRAFTS_PER_CPU = 4,
	/* Each power of two is sampled apart, so a slow leak is not drowned by what comes and goes.
	 */
	HEAP_SIZE_CLASSES = 32,
};

/* What a function does. Probes are set in this order, so no block is seen without its end. */
enum heap_operation {
	HEAP_NO_CALL, /* The site is only on the way out of a function. */
	HEAP_LOAD, /* A library, which may have an allocator. */
	HEAP_FREE,
	HEAP_UNMAP,
	/* The rest have a result. */
	HEAP_REALLOCATE,
	HEAP_REMAP,
	HEAP_ALLOCATE,
	HEAP_ALLOCATE_INTO, /* It stores the address through its pointer, and returns 0. */
	HEAP_MAP,
};

/* The planner puts each function's arguments in this order. */
enum heap_argument {
	HEAP_POINTER,
	HEAP_SIZE,
	HEAP_COUNT, /* The size's factor. For mmap, the protection; for mremap, the old size. */
	HEAP_FLAGS,
	HEAP_ARGUMENTS,
};

#define HEAP_CONSTANT 0xffffffffU

/* A register plus an offset. */
struct heap_value {
	__u32 word; /* Its place in the kernel's struct pt_regs; or HEAP_CONSTANT for none. */
	__s32 offset;
};

enum heap_exit_kind {
	HEAP_NO_EXIT,
	HEAP_RETURNS,
	HEAP_JUMPS_AWAY, /* To code that is not known, and so with no known result. */
};

/* What the registers will be at the function's end, to which the code now runs straight. */
struct heap_exit {
	__u32 kind;
	struct heap_value sp;
	struct heap_value result;
};

/* An instruction with a probe. Its number among all sites is the probe's cookie. */
struct heap_site {
	__u32 is_stepped; /* The kernel cannot emulate it, which costs a second trap. */
	__u32 operation;
	/* These four are for a site at which a call's arguments are noted. */
	__u32 may_be_noted; /* An earlier site may have done so, and then its note stands. */
	__u32 entry_distance; /* Back to the function's first instruction. */
	struct heap_value entry_sp;
	struct heap_value arguments[HEAP_ARGUMENTS];
	/* For a branch on x86-64, a bit for each x86_flags_index at which it is taken. */
	__u32 taken_flags;
	struct heap_exit exits[2]; /* The second is for a branch that is taken. */
};

/* Packs the flags of carry, parity, zero, sign and overflow into five bits, from the lowest. */
static inline __attribute__((always_inline)) __u32 x86_flags_index(__u64 flags)
{
	return (flags & 1) | (flags >> 1 & 2) | (flags >> 4 & 12) | (flags >> 7 & 16);
}

enum heap_event {
	/* These come with a stack. */
	HEAP_ALLOCATED,
	HEAP_ALLOCATED_UNWATCHED, /* The table is full, so its end will not be seen. */
	HEAP_MAPPED,
	HEAP_REMAPPED,
	/* And these with SAMPLE_IS_RELEASE. */
	HEAP_FREED,
	HEAP_UNMAPPED,
	HEAP_EXITED,
	HEAP_EXECUTED,
	/* Only the prober is told of these. */
	HEAP_FORKED,
	HEAP_LOADS,
	HEAP_LEADER_LEFT, /* The first thread has exited, and the others go on. */
};

struct sample_heap {
	__u64 event;
	__u64 address;
	__u64 size;
	__u64 function; /* The address of the one that was called. */
	/* When the call began. Another thread may have got the same address since. */
	__u64 began_ns;
	__u64 old_address; /* For HEAP_REMAPPED. */
};

/* One run of a program in a process. The PID is the kernel's own. */
struct heap_owner {
	__u32 pid;
	__u32 generation;
};

/* The key of a sampled block that has not been freed. */
struct heap_block {
	__u64 address;
	struct heap_owner owner;
};

/* Tells the prober that a target has forked, called exec or dlopen, or exited. */
struct heap_notice {
	__u64 time_ns;
	__u32 event;
	__u32 pid;
	struct heap_owner ended;
	__u64 cpu_ns; /* At an exit, all that the process has used. */
	__u64 has_new_leader; /* After an exec by another thread than the first. */
};

/* What the probes have cost the targets, on one CPU or on all. */
struct heap_work {
	__u64 traps[2]; /* By `is_stepped`. */
	__u64 recording_ns;
};

struct heap_cpu {
	struct heap_work work;
	struct pace paces[HEAP_SIZE_CLASSES];
};

/* Addresses that stand for more than one block. */
enum heap_doubt {
	DOUBT_OF_PROCESS,
	DOUBT_OF_MAPPINGS,
};

/* All of cairn's processes map it. */
struct heap_state {
	__u64 is_on;
	__u64 missed_calls; /* Their return was not seen. */
	__u64 missed_frees; /* The address was given out again. */
	/* Set where the news of a release was lost, so that the memory cannot pass for a leak. */
	__u8 doubts[HEAP_DOUBT_SLOTS];
};

static inline __attribute__((always_inline)) __u32 heap_doubt_slot(__u32 pid, __u64 address)
{
	return ((address ^ (__u64)pid << 42) * 0x9e3779b97f4a7c15ULL >> 44) % HEAP_DOUBT_SLOTS;
}
