/* A draft is where a record is put together before its size is known. This writes its sections. */
#pragma once

#include "bpf/draft_slots.bpf.h"

struct sample_draft {
	struct sample sample;
	__u8 sections[144 << 10]; /* The sum of the limits, and some more for the verifier. */
	struct stack_plan plan;
	__u64 may_run_go;
	__u64 record_end; /* How far the record in the ring is filled with the first stack. */
	__u64 expects_holes; /* In that stack. */
	/* These are held until the kernel stack is added. */
	struct sample_wait waits[WAIT_KIND_COUNT];
	struct sample_waker waker; /* Its time is zero if there is none. */
	__u64 is_taken; /* A scheduler hook is using the draft, and the timer may interrupt it. */
	struct cgroup_draft cgroup;
};

/* One for each slot. A per-CPU map cannot hold a value of this size. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct sample_draft));
} drafts SEC(".maps");

static __always_inline struct sample_draft *current_draft(void)
{
	return bpf_map_lookup_elem(&drafts, &(__u32){ draft_slot() });
}

static __always_inline __u64 program_key(struct task_struct *task)
{
	struct inode *inode = task->mm->exe_file->f_inode;

	return inode->i_ino ^ (__u64)inode->i_generation << 32;
}

static __always_inline unsigned long read_user(void *unused, unsigned long address, void *out,
					       unsigned long size)
{
	return bpf_probe_read_user(out, size, (void *)address) == 0 ? size : 0;
}

#define USER_MEMORY ((struct memory_reader){ read_user })

/*
 * Returns where the byte at `offset` in the next section's payload goes, or NULL unless `limit`
 * bytes fit there. The limit must be a constant.
 */
static __always_inline void *section_room(struct sample_draft *draft, __u64 offset,
					  const __u64 limit)
{
	offset += draft->sample.section_bytes;
	/* Without the barriers, the compiler tests one copy of the offset and adds another. */
	barrier_var(offset);
	if (offset > sizeof(draft->sections) - sizeof(struct section_header) - limit)
		return NULL;
	barrier_var(offset);
	return draft->sections + sizeof(struct section_header) + offset;
}

/*
 * Adds a section. Its payload is a copy of `head`, whose size must be a constant, and then
 * `rest_size` bytes that the caller has written through section_room.
 */
static __always_inline void add_section(struct sample_draft *draft, enum section_tag tag,
					const void *head, const __u32 head_size, __u32 rest_size)
{
	struct section_header *payload = section_room(draft, 0, head_size);
	if (!payload)
		return;

	payload[-1] = (struct section_header){ tag, head_size + rest_size };
	for (__u32 i = 0; i < head_size / sizeof(__u64); i++)
		((__u64 *)payload)[i] = ((const __u64 *)head)[i];
	draft->sample.section_bytes += section_span(head_size + rest_size);
}

/* Adds a section of up to `limit` bytes, if `read` (a bpf_probe_read helper) can copy them. */
static __always_inline void copy_section(struct sample_draft *draft, enum section_tag tag,
					 long (*read)(void *, __u32, const void *),
					 const void *from, __u64 size, const __u64 limit)
{
	void *room = section_room(draft, 0, limit);

	barrier_var(size);
	if (size > limit)
		size = limit;
	if (room && read(room, size, from) == 0)
		add_section(draft, tag, NULL, 0, size);
}
