/* The parts of a record that are put together before its size is known. */
#pragma once

#include "bpf/machine.h"
#include "bpf/portable.bpf.h"
#include HOST_BPF_HEADER

enum {
	LINKS_PER_CALL = 32,
	ORDINARY_LINKS = 128,
	/* Twice the longest chain: those whose bytes were refused must not fill the ring with it.
	 */
	AMPLE_CHAIN_BYTES = 2 * SAMPLE_MAX_CHAIN_LINKS * LINK_BYTES,
};

/* One for each CPU. A per-CPU map cannot hold a value of this size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct sample_draft));
} drafts SEC(".maps");

static __always_inline struct sample_draft *current_draft(void)
{
	__u32 cpu = bpf_get_smp_processor_id();

	return bpf_map_lookup_elem(&drafts, &cpu);
}

static __always_inline __u64 program_key(struct task_struct *task)
{
	struct inode *inode = task->mm->exe_file->f_inode;

	return inode->i_ino ^ (__u64)inode->i_generation << 32;
}

/* Returns 0 if it cannot be read. */
static __always_inline __u64 read_user_word(__u64 address)
{
	__u64 value = 0;

	if (may_be_pointer(address))
		bpf_probe_read_user(&value, sizeof(value), (void *)address);
	return value;
}

/* Returns how many bytes were appended: `size`, up to the constant `limit`; or none. */
static __always_inline __u32 append_user_bytes(struct sample_draft *draft, __u64 address,
					       __u64 size, __u64 limit)
{
	__u64 offset = draft->tail_bytes;

	/* Without the barrier, the compiler tests a copy of the value that it then passes. */
	barrier_var(size);
	if (size > limit)
		size = limit;
	if (offset > sizeof(draft->tail) - limit ||
	    bpf_probe_read_user(draft->tail + offset, size, (void *)address) != 0)
		return 0;
	draft->tail_bytes = offset + ((size + 7) & ~7ULL);
	return size;
}

/* Returns whether the chain goes on. Global, so that only this short loop has to be verified. */
GLOBAL_FUNCTION int extend_chain(void)
{
	struct sample_draft *draft = current_draft();
	if (!draft)
		return false;

	__u32 word_size = sample_word_size(&draft->sample);
	for (int i = 0; i < LINKS_PER_CALL; i++) {
		struct sample *sample = &draft->sample;
		__u64 frame = sample->chain_end;
		__u64 offset = draft->tail_bytes;

		if (!may_point_at_word(frame, word_size) ||
		    offset > sizeof(draft->tail) - LINK_BYTES)
			return false;

		/* Or the compiler would add the offset before it tests it. */
		barrier_var(offset);
		__u64 *link = (__u64 *)(draft->tail + offset);
		if (bpf_probe_read_user(link, 2 * word_size, (void *)frame) != 0)
			return false;
		widen_link(link, word_size);
		sample->chain_end = link[0];
		sample->chain_links++;
		link[0] = frame;
		draft->tail_bytes = offset + LINK_BYTES;
		if (sample->chain_end <= frame && draft->chain_descents_left-- == 0)
			return false;
	}
	return true;
}

/* Unless `max_bytes` is ample, it stops at an ordinary depth. */
static __always_inline void append_chain(struct sample_draft *draft, __u64 max_bytes)
{
	struct sample *sample = &draft->sample;
	__u64 fp = sample->registers[REGISTER_FP];
	bool runs_go = sample->flags & SAMPLE_RUNS_GO;

	if (fp - sample->registers[REGISTER_SP] > MAX_FIRST_FRAME_BYTES && !runs_go)
		return;

	draft->chain_descents_left = runs_go ? MAX_GO_DESCENTS : 0;
	sample->chain_end = fp;
	for (int links = 0; links < SAMPLE_MAX_CHAIN_LINKS; links += LINKS_PER_CALL) {
		if (links == ORDINARY_LINKS && max_bytes < AMPLE_CHAIN_BYTES)
			break;
		if (!extend_chain())
			return;
	}
	sample->flags |= SAMPLE_CHAIN_CUT;
}
