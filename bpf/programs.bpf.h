/* What is remembered of each program from one sample to the next. */
#pragma once

#include "bpf/draft.bpf.h"

/* Shorter than the time for which the reader keeps an idle binary open. */
#define BINARY_FORGOTTEN_NS 3000000000ULL

enum {
	/*
	 * Following a chain through the copied stack, to see whether it leaves for another, costs
	 * as much as the copy. After this many samples in which it did not, only one in so many
	 * tries.
	 */
	ONE_STACK_PROOF = 64,
	ONE_STACK_RECHECK = 16,
	/* After a stack with an absent page, this many are copied a page at a time. */
	SAMPLES_WARY_OF_HOLES = 16,
	/* A program that has shown no goroutine in this many samples is not written in Go. */
	NO_GO_PROOF = 64,
};

struct seen_program {
	__u64 seen_ns;
	__u64 samples_on_one_stack; /* In a row. */
	__u64 samples;
	__u64 wary_samples_left;
	__u32 samples_without_go; /* Up to NO_GO_PROOF. */
	__u32 has_run_go;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __u64);
	__type(value, struct seen_program);
} seen_programs SEC(".maps");

/* Returns NULL the first time. */
static __always_inline struct seen_program *find_program(struct task_struct *task, __u64 now_ns)
{
	__u64 key = program_key(task);
	struct seen_program *program = bpf_map_lookup_elem(&seen_programs, &key);

	if (!program)
		bpf_map_update_elem(&seen_programs, &key, &(struct seen_program){ now_ns, 0, 1 },
				    BPF_ANY);
	return program;
}

/* The reader must open a new program before its process, or its container, is gone. */
static __always_inline bool is_new_program(struct seen_program *program, __u64 now_ns)
{
	if (!program)
		return true;

	__s64 age_ns = (__s64)(now_ns - program->seen_ns);
	if (age_ns > (__s64)BINARY_FORGOTTEN_NS / 8)
		program->seen_ns = now_ns;
	return age_ns > (__s64)BINARY_FORGOTTEN_NS;
}

/*
 * The reader recognizes an interpreter by a sample in it, and must do so while the process lives.
 * A program's first samples may be in the loader, so it is woken for the 2nd, 4th, 8th and so on.
 */
static __always_inline bool may_show_runtime(struct seen_program *program)
{
	if (!program)
		return false;

	__u64 samples = ++program->samples;
	return (samples & (samples - 1)) == 0;
}

static __always_inline bool may_change_stacks(const struct seen_program *program)
{
	return !program || program->samples_on_one_stack < ONE_STACK_PROOF ||
	       program->samples_on_one_stack % ONE_STACK_RECHECK == 0;
}

static __always_inline void note_change_of_stacks(struct seen_program *program, bool changed)
{
	if (program)
		program->samples_on_one_stack = changed ? 0 : program->samples_on_one_stack + 1;
}

static __always_inline bool may_have_holes(const struct seen_program *program)
{
	return !program || program->wary_samples_left;
}

static __always_inline void note_holes(struct seen_program *program, bool has_holes)
{
	__u64 left = program ? program->wary_samples_left : 0;

	if (program && (has_holes || left))
		program->wary_samples_left = has_holes ? SAMPLES_WARY_OF_HOLES : left - 1;
}

/*
 * Looking for a goroutine takes several reads. Any program may load a library that is written in
 * Go, but that starts a thread before it runs any Go code.
 */
static __always_inline bool may_run_go(const struct seen_program *program, struct task_struct *task)
{
	return !program || program->has_run_go || program->samples_without_go < NO_GO_PROOF ||
	       task->mm->mm_users.counter != 1;
}

static __always_inline void note_go(struct seen_program *program, bool has_run_go)
{
	if (program && has_run_go)
		program->has_run_go = true;
	else if (program && program->samples_without_go < NO_GO_PROOF)
		program->samples_without_go++;
}
