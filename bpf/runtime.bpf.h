/*
 * Adds an interpreter's frames to the draft, in a process for which there is a recipe. The first
 * time that a function is met, its names and lines go ahead in a record of their own, since the
 * function or its process may be gone by the time that the sample is read.
 */
#pragma once

#include "bpf/link_map.bpf.h"
#include "bpf/ring.bpf.h"
#include "bpf/runtime_steps.h"

enum {
	SENT_FUNCTION_SLOTS = 1 << 16,
	THREAD_HINT_SLOTS = 1 << 12,
	CODE_HINT_SLOTS = 1 << 16,
	NOTED_FRAME_SLOTS = 1 << 9,
	SMALLEST_FRAME_BYTES = 48,
	MAX_SENT_BYTES =
		256 << 10, /* In one sample. The worker reads any other functions itself. */
};

/* The opener adds a recipe to both. BPF adds each new family of a program that is known. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 2048);
	__type(key, __u64);
	__type(value, struct loaded_runtime);
} runtime_families SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 512);
	__type(key, __u64);
	__type(value, struct loaded_runtime); /* Its bias is of no use. */
} runtime_programs SEC(".maps");

/* Each has one slot for a hash. A slot that another takes over only costs some work again. */
struct runtime_caches {
	__u32 sent_functions[SENT_FUNCTION_SLOTS];
	__u64 thread_hints[THREAD_HINT_SLOTS];
	__u32 code_hints[CODE_HINT_SLOTS];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct runtime_caches));
} runtime_caches SEC(".maps");

struct cpu_walk {
	struct runtime_walk walk;
	__s64 sendable_bytes;
	__u64 is_urgent; /* The reader has to read the process, which may not live long. */
	struct v8_noted_frame noted_frames[NOTED_FRAME_SLOTS];
};

/* One for each draft. Only whoever has that draft uses it. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, 4);
	__uint(value_size, sizeof(struct cpu_walk));
} runtime_walks SEC(".maps");

static __always_inline struct cpu_walk *current_walk(void)
{
	return bpf_map_lookup_elem(&runtime_walks, &(__u32){ draft_slot() });
}

static __always_inline struct runtime_caches *find_caches(void)
{
	return bpf_map_lookup_elem(&runtime_caches, &(__u32){ 0 });
}

INLINED bool walk_read(struct runtime_walk *walk, __u64 address, void *out, __u64 size)
{
	return bpf_probe_read_user(out, size, (void *)address) == 0;
}

INLINED struct runtime_frame *walk_frame_at(struct runtime_walk *walk, __u64 index)
{
	struct sample_draft *draft = current_draft();
	__u64 offset = sizeof(walk->head) + index * sizeof(struct runtime_frame);

	return draft ? section_room(draft, offset, sizeof(struct runtime_frame)) : NULL;
}

INLINED __u32 *walk_code_hint(struct runtime_walk *walk, __u64 hash)
{
	struct runtime_caches *caches = find_caches();

	if (!caches)
		return NULL;
	/* Otherwise clang 19 adds to the pointer before it tests it, which Linux 6.1 refuses. */
	KEEP_AS_IS(caches);
	return &caches->code_hints[hash % CODE_HINT_SLOTS];
}

INLINED struct v8_noted_frame *walk_noted_frame(struct runtime_walk *walk, __u64 fp)
{
	struct cpu_walk *own = current_walk();
	__u64 slot = fp / SMALLEST_FRAME_BYTES;

	if (!own)
		return NULL;
	KEEP_AS_IS(own);
	KEEP_AS_IS(slot);
	return &own->noted_frames[slot % NOTED_FRAME_SLOTS];
}

INLINED void walk_copy_own(void *out, const void *from, __u64 size)
{
	bpf_probe_read_kernel(out, size, from);
}

static __always_inline __u32 tag_of_key(__u64 key)
{
	return (key >> 32) + state.function_wishes.epoch;
}

INLINED bool walk_is_new(struct runtime_walk *walk, __u64 key)
{
	struct runtime_caches *caches = find_caches();

	return caches && caches->sent_functions[key % SENT_FUNCTION_SLOTS] != tag_of_key(key);
}

static __always_inline void note_as_sent(__u64 key)
{
	struct runtime_caches *caches = find_caches();

	if (caches)
		caches->sent_functions[key % SENT_FUNCTION_SLOTS] = tag_of_key(key);
}

/* Sends the record of the CPU's walk. If there is no room for it, a later sample tries again. */
GLOBAL_FUNCTION int send_record(__u64 key, int is_copied)
{
	struct cpu_walk *own = current_walk();
	void *ring = current_ring();
	if (!own || !ring || own->sendable_bytes <= 0)
		return 0;

	struct function_record *record = &own->walk.record;
	__u64 size = function_record_size(record);
	own->sendable_bytes -= (__s64)size;
	barrier_var(size);
	/* If it was not copied, a page is absent, and only the opener can wait for that. */
	if (!is_copied || (size <= sizeof(*record) &&
			   bpf_ringbuf_output(ring, record, size, BPF_RB_NO_WAKEUP) == 0))
		note_as_sent(key);
	return 0;
}

INLINED void walk_send_record(struct runtime_walk *walk)
{
	send_record(walk->record.function.key, !walk->has_failed_read);
}

INLINED __s64 walk_sendable_bytes(struct runtime_walk *walk)
{
	struct cpu_walk *own = current_walk();

	return own ? own->sendable_bytes : 0;
}

GLOBAL_FUNCTION int send_function(void)
{
	struct cpu_walk *own = current_walk();

	if (own && own->sendable_bytes > 0)
		send_record(own->walk.key, runtime_walk_copy_function(&own->walk));
	return 0;
}

INLINED void walk_meet_function(struct runtime_walk *walk)
{
	if (walk_is_new(walk, walk->key))
		send_function();
}

INLINED void walk_will_need(struct runtime_walk *walk, __u64 key)
{
	struct cpu_walk *own = current_walk();

	if (own && walk_is_new(walk, key)) {
		own->is_urgent = true;
		note_as_sent(key);
	}
}

/* Returns whether the current process runs a known runtime. If so, puts it in the CPU's walk. */
GLOBAL_FUNCTION int find_runtime(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct mm_struct *mm = task->mm;
	struct inode *inode = mm->exe_file->f_inode;
	__u64 key = runtime_program_key(inode->i_ino, inode->i_size, (__u32)task->cred->uid.val);
	__u64 family_key = runtime_family_key(inode->i_size, mm->start_stack);
	const struct loaded_runtime *known = bpf_map_lookup_elem(&runtime_families, &family_key);
	struct cpu_walk *own = current_walk();
	if (!own)
		return false;

	struct loaded_runtime *out = &own->walk.runtime;
	if (known) {
		*out = *known;
		return true;
	}

	known = bpf_map_lookup_elem(&runtime_programs, &key);
	if (!known)
		return false;
	*out = *known;
	out->bias = find_loaded_binary(out->recipe.dynamic_vaddr);
	if (out->bias == NOT_LOADED)
		return false;
	bpf_map_update_elem(&runtime_families, &family_key, out, BPF_NOEXIST);
	return true;
}

/* Returns whether the reader should be woken. */
GLOBAL_FUNCTION int append_runtime_frames(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct runtime_caches *caches = find_caches();
	struct sample_draft *draft = current_draft();
	struct cpu_walk *own = current_walk();
	if (!caches || !draft || !own)
		return 0;

	struct runtime_walk *walk = &own->walk;
	const struct sample *sample = &draft->sample;
	if (!find_runtime())
		return 0;

	__u64 allowance = ring_allowance(), max_frames = allowance / sizeof(struct runtime_frame);
	__u64 *hint = &caches->thread_hints[sample->task.tid % THREAD_HINT_SLOTS];
	own->sendable_bytes = allowance < MAX_SENT_BYTES ? (__s64)allowance : MAX_SENT_BYTES;
	walk->record.sample.time_ns = sample->time_ns;
	walk->thread_block = thread_pointer(task);
	walk->thread = walk_thread_of(sample, &HOST_ABI);
	own->is_urgent = false;
	walk->epoch = state.function_wishes.epoch;
	walk->max_frames = max_frames < RUNTIME_MAX_FRAMES ? max_frames : RUNTIME_MAX_FRAMES;
	walk->head.keying.has_lines = state.function_wishes.wants_lines;
	walk->head.keying.seed =
		mix_word(mix_word(sample->task.start_ns, sample->task.pid), task->self_exec_id) +
		walk->runtime.recipe_id;
	walk->thread_hint = *hint;
	runtime_walk_run(walk);
	*hint = walk->thread_hint;
	add_section(draft, SECTION_RUNTIME, &walk->head, sizeof(walk->head),
		    walk->frame_count * sizeof(struct runtime_frame));
	if (walk->head.copied_pc)
		copy_section(draft, SECTION_JIT_CODE, bpf_probe_read_user,
			     (void *)walk->head.copied_pc, RUNTIME_JIT_CODE_BYTES,
			     RUNTIME_JIT_CODE_BYTES);
	return own->is_urgent != 0;
}
