/*
 * The probes on a target's allocator. One notes a function's arguments, and the same or a later one
 * sees its result. Only a few blocks are chosen, and only those cost a stack.
 */
#pragma once

#include <linux/mman.h>

#include "bpf/heap_events.bpf.h"

#define HEAP_WINDOW_NS 100000000ULL
#define LONGEST_HEAP_PERIOD (1ULL << 30)
#define MAP_FAILED (-1ULL)

enum {
	STRATUM_BITS = 24,
	/* With more calls than this inside one, that one has returned unseen. */
	MAX_NESTED_CALLS = 32,
};

/* The outermost call of the allocator in which a thread is. */
struct heap_call {
	__u64 sp; /* At its entry, and so at its return. Zero if there is no call. */
	__u64 function;
	__u64 arguments[HEAP_ARGUMENTS];
	__u64 began_ns; /* Only if it may release memory that the worker knows. */
	__u32 operation;
	__u16 nested_calls;
	__u16 has_jumped_away;
};

/* A stretch of one period's bytes, in fractions of it. The byte at a random point is chosen. */
struct stratum {
	__u32 filled;
	__u32 point; /* Counts from 1, so 0 means that it is yet to be drawn. */
};

struct heap_thread {
	struct heap_call call;
	/* What the last call gave. They are here as a program's stack is too small. */
	struct sample_heap block;
	__u64 weight; /* Zero for no record. */
	struct stratum strata[HEAP_SIZE_CLASSES];
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, MAX_HEAP_SITES);
	__type(key, __u32);
	__type(value, struct heap_site);
} heap_sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_HEAP_BLOCKS);
	__type(key, struct heap_block);
	__type(value, __u8);
} heap_blocks SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct heap_thread);
} heap_threads SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct heap_cpu);
} heap_cpus SEC(".maps");

static __always_inline struct heap_cpu *current_heap_cpu(void)
{
	return bpf_map_lookup_elem(&heap_cpus, &(__u32){ 0 });
}

static __always_inline struct heap_thread *current_heap_thread(void)
{
	return bpf_task_storage_get(&heap_threads, bpf_get_current_task_btf(), NULL,
				    BPF_LOCAL_STORAGE_GET_F_CREATE);
}

static __always_inline __u64 value_of(void *registers, const struct heap_value *value)
{
	__u64 place = value->word, word = 0;

	barrier_var(place);
	if (place <= SAMPLE_REGISTERS)
		bpf_probe_read_kernel(&word, sizeof(word), (__u64 *)registers + place);
	return word + value->offset;
}

/* Returns whether the block was being watched. */
static __always_inline bool unwatch(__u64 address)
{
	struct heap_block block = { address, current_owner() };

	/* A search takes no lock, and nearly all blocks are not there. */
	if (!bpf_map_lookup_elem(&heap_blocks, &block))
		return false;
	bpf_map_delete_elem(&heap_blocks, &block);
	return true;
}

static __always_inline bool watch(__u64 address)
{
	return bpf_map_update_elem(&heap_blocks, &(struct heap_block){ address, current_owner() },
				   &(__u8){ 0 }, BPF_ANY) == 0;
}

/* A block that realloc was given is out of the table meanwhile: its address may be reused. */
static __always_inline void settle_old_block(const struct heap_call *call, bool is_kept)
{
	__u64 address = call->arguments[HEAP_POINTER];

	if (call->operation == HEAP_REALLOCATE && call->began_ns && !(is_kept && watch(address)))
		send_release(HEAP_FREED, address, 0, call->began_ns);
}

/* Returns whether a call at this SP is the outermost, and if so clears the way for it. */
GLOBAL_FUNCTION int is_outermost_call(struct heap_call *call, __u64 sp, __u64 function)
{
	struct heap_state *heap = heap_state();

	if (!call || !heap)
		return false;
	if (sp < call->sp && !call->has_jumped_away && call->nested_calls < MAX_NESTED_CALLS) {
		call->nested_calls++;
		return false;
	}

	bool is_tail_call = sp == call->sp && function != call->function;
	if (!is_tail_call && call->arguments[HEAP_SIZE])
		atomic_add(&heap->missed_calls, 1 + call->nested_calls);
	settle_old_block(call, is_tail_call);
	return true;
}

static __always_inline void begin_call(void *registers, const struct heap_site *site,
				       struct heap_call *call)
{
	__u64 sp = value_of(registers, &site->entry_sp);
	__u64 function = probed_address(registers) - site->entry_distance;

	if (site->may_be_noted && sp == call->sp && function == call->function &&
	    !call->has_jumped_away)
		return;
	if (call->sp && !is_outermost_call(call, sp, function))
		return;

	*call = (struct heap_call){ sp, function, .operation = site->operation };
	for (int i = 0; i < HEAP_ARGUMENTS; i++)
		call->arguments[i] = value_of(registers, &site->arguments[i]);
	if (call->operation == HEAP_MAP || call->operation == HEAP_REMAP ||
	    (call->operation == HEAP_REALLOCATE && unwatch(call->arguments[HEAP_POINTER])))
		call->began_ns = bpf_ktime_get_ns();
}

/* It is told before the memory is released, and so before another thread can have it. */
GLOBAL_FUNCTION int release(int operation, __u64 address, __u64 size)
{
	if (operation == HEAP_UNMAP && address % SAMPLE_PAGE_SIZE == 0)
		send_release(HEAP_UNMAPPED, address, size, 0);
	else if (operation != HEAP_UNMAP && address && unwatch(address))
		send_release(HEAP_FREED, address, 0, 0);
	return 0;
}

static __always_inline __u32 size_class_of(__u64 size)
{
	__u32 class = 0;

	/* Without a branch, each of which would double the verifier's work. */
	for (__u32 step = HEAP_SIZE_CLASSES / 2; step; step /= 2) {
		__u64 rest = size >> (class + step);

		barrier_var(rest);
		class += (-rest >> 63) * step;
	}
	return class % HEAP_SIZE_CLASSES;
}

static __always_inline __u32 draw_point(void)
{
	return 1 + (bpf_get_prandom_u32() >> (32 - STRATUM_BITS));
}

/*
 * Every byte has the same chance, and a block weighs a period for each of its bytes that is chosen.
 * So weights have no bias, and no pattern of sizes can fall in step with the choice.
 */
GLOBAL_FUNCTION __u64 weigh_block(struct heap_thread *thread, __u64 size, __u64 period)
{
	if (!thread || size >= period)
		return size;

	struct stratum *stratum = &thread->strata[size_class_of(size)];
	__u32 point = stratum->point ?: draw_point();
	/* A small block may fill only a fraction of a step, so chance does the rounding. */
	__u64 blur = period >> STRATUM_BITS || period & (period - 1) ?
			     bpf_get_prandom_u32() % period :
			     0;
	__u32 end = stratum->filled + ((size << STRATUM_BITS) + blur) / period;
	__u64 chosen = stratum->filled < point && point <= end;

	if (end >> STRATUM_BITS) {
		end %= 1 << STRATUM_BITS;
		point = draw_point();
		chosen += point <= end;
	}
	*stratum = (struct stratum){ end, point };
	return chosen * period;
}

static __always_inline __u64 heap_period(struct pace *pace)
{
	if (settings.keeps_heap_period)
		return settings.heap_period;
	return paced_period(pace, bpf_ktime_get_ns(), HEAP_WINDOW_NS, settings.heap_period,
			    LONGEST_HEAP_PERIOD);
}

/* The block has only its address so far. Like the next, this returns its weight. */
GLOBAL_FUNCTION __u64 end_allocation(struct heap_thread *thread)
{
	struct heap_cpu *cpu = current_heap_cpu();
	struct heap_state *heap = heap_state();
	if (!thread || !cpu || !heap)
		return 0;

	const struct heap_call *call = &thread->call;
	struct sample_heap *block = &thread->block;

	block->size = call->arguments[HEAP_SIZE] * call->arguments[HEAP_COUNT];
	settle_old_block(call, !block->address && block->size);
	if (!block->address)
		return 0;
	if (unwatch(block->address)) {
		atomic_add(&heap->missed_frees, 1);
		send_release(HEAP_FREED, block->address, 0, 0);
	}

	struct pace *pace = &cpu->paces[size_class_of(block->size)];
	__u64 weight = weigh_block(thread, block->size, heap_period(pace));

	pace->records += weight != 0;
	if (weight && !watch(block->address))
		block->event = HEAP_ALLOCATED_UNWATCHED;
	return weight;
}

/* Mappings are few, and can be cut up later, so each is recorded. */
GLOBAL_FUNCTION __u64 end_mapping(const struct heap_call *call, struct sample_heap *block)
{
	if (!call || !block)
		return 0;

	const __u64 *arguments = call->arguments;
	bool is_remap = call->operation == HEAP_REMAP;

	block->event = is_remap ? HEAP_REMAPPED : HEAP_MAPPED;
	block->size = arguments[HEAP_SIZE];
	block->began_ns = call->began_ns;
	block->old_address = arguments[HEAP_POINTER];
	/* What cannot be accessed only reserves addresses. */
	if (is_remap || ((arguments[HEAP_FLAGS] & MAP_ANONYMOUS) && (__u32)arguments[HEAP_COUNT]))
		return block->size;
	return 0;
}

GLOBAL_FUNCTION int release_replaced_mapping(const struct heap_call *call, __u64 address)
{
	if (call && call->operation == HEAP_REMAP)
		send_release(HEAP_UNMAPPED, call->arguments[HEAP_POINTER],
			     call->arguments[HEAP_COUNT], call->began_ns);
	else if (call && call->operation == HEAP_MAP && (call->arguments[HEAP_FLAGS] & MAP_FIXED))
		send_release(HEAP_UNMAPPED, address, call->arguments[HEAP_SIZE], call->began_ns);
	return 0;
}

/* Returns whether there is more to do: a block to record, or a mapping. */
static __always_inline bool end_call(struct heap_thread *thread, __u64 result)
{
	struct heap_call *call = &thread->call;
	struct sample_heap *block = &thread->block;

	call->sp = 0;
	*block = (struct sample_heap){ HEAP_ALLOCATED, result, .function = call->function };
	if (call->operation == HEAP_MAP || call->operation == HEAP_REMAP) {
		thread->weight = end_mapping(call, block);
		return result != MAP_FAILED;
	}
	if (call->operation == HEAP_ALLOCATE_INTO) {
		if ((__u32)result || !may_be_target(process_id(bpf_get_current_task_btf())))
			return false;
		bpf_probe_read_user(&block->address, sizeof(block->address),
				    (void *)call->arguments[HEAP_POINTER]);
	}
	thread->weight = end_allocation(thread);
	return thread->weight;
}

/* Returns the thread if end_call has left more to do. Not inlined, to free its stack for that. */
static __attribute__((noinline)) struct heap_thread *pass_site(void *registers)
{
	const struct heap_site *site =
		bpf_map_lookup_elem(&heap_sites, &(__u32){ bpf_get_attach_cookie(registers) });
	struct heap_cpu *cpu = current_heap_cpu();
	struct heap_state *heap = heap_state();

	if (!site || !cpu || !heap)
		return NULL;
	cpu->work.traps[site->is_stepped & 1]++;
	if (!heap->is_on)
		return NULL;

	if (site->operation == HEAP_LOAD) {
		send_notice(&(struct heap_notice){ .event = HEAP_LOADS,
						   .pid = process_id(bpf_get_current_task_btf()) });
		return NULL;
	}

	/* With a size of 0, realloc may jump to free, whose return has no probe. */
	bool only_releases = site->operation == HEAP_FREE || site->operation == HEAP_UNMAP;
	if (only_releases || (site->operation == HEAP_REALLOCATE &&
			      !value_of(registers, &site->arguments[HEAP_SIZE])))
		release(site->operation, value_of(registers, &site->arguments[HEAP_POINTER]),
			value_of(registers, &site->arguments[HEAP_SIZE]));

	bool begins = site->operation && !only_releases;
	const struct heap_exit *exit =
		&site->exits[site->taken_flags >> branch_flags(registers) & 1];
	if (!begins && !exit->kind)
		return NULL;

	struct heap_thread *thread = current_heap_thread();
	if (!thread) {
		atomic_add(&heap->missed_calls, begins);
		if (site->operation == HEAP_REALLOCATE)
			release(HEAP_FREE, value_of(registers, &site->arguments[HEAP_POINTER]), 0);
		return NULL;
	}
	if (begins)
		begin_call(registers, site, &thread->call);
	if (!exit->kind || !thread->call.sp || thread->call.sp != value_of(registers, &exit->sp))
		return NULL;
	if (exit->kind == HEAP_RETURNS)
		return end_call(thread, value_of(registers, &exit->result)) ? thread : NULL;
	/* Its return may go unseen, so no later call is taken to be inside it. */
	thread->call.has_jumped_away = true;
	return NULL;
}

SEC("uprobe")
int probe_allocator(void *registers)
{
	struct heap_thread *thread = pass_site(registers);
	struct heap_cpu *cpu = thread ? current_heap_cpu() : NULL;

	if (!thread || !cpu)
		return 0;
	if (thread->weight) {
		__u64 start_ns = bpf_ktime_get_ns();

		send_allocation(&thread->block, thread->weight);
		cpu->work.recording_ns += bpf_ktime_get_ns() - start_ns;
	}
	release_replaced_mapping(&thread->call, thread->block.address);
	return 0;
}
