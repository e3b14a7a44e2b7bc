#include "daemon/pipeline/sample_view.h"

#include "base/cursor.h"
#include "bpf/heap.h"
#include "bpf/runtime.h"
#include "bpf/stack_layout.h"
#include "unwinders/arch.h"

_Static_assert((int)SAMPLE_REGISTERS <= REGISTER_COUNT, "a snapshot holds all that is sampled");
_Static_assert((int)SAMPLE_PAGE_SIZE == WINDOW_PAGE_SIZE, "holes are counted alike");

enum {
	HEAD_BYTES = sizeof(struct sample_stack),
	WAITS_BYTES = WAIT_KIND_COUNT * sizeof(struct sample_wait),
	FUNCTION_BYTES = sizeof(struct runtime_function) + (size_t)PIECE_LINES * PIECE_STRIDE,
};

/* Whoever reads a payload relies on these sizes. */
static const struct {
	size_t min;
	size_t max;
} sizes[SECTION_COUNT] = {
	[SECTION_KERNEL_STACK] = { sizeof(uint64_t), SAMPLE_MAX_KERNEL_FRAMES * sizeof(uint64_t) },
	[SECTION_CHAIN] = { sizeof(uint64_t),
			    sizeof(uint64_t) + SAMPLE_MAX_CHAIN_LINKS * sizeof(struct chain_link) },
	[SECTION_STACK] = { HEAD_BYTES, HEAD_BYTES + SAMPLE_MAX_STACK_BYTES },
	[SECTION_SECOND_STACK] = { HEAD_BYTES, HEAD_BYTES + SAMPLE_MAX_SECOND_BYTES },
	[SECTION_ARGUMENTS] = { 0, SAMPLE_MAX_ARGUMENT_BYTES },
	[SECTION_CGROUP] = { 0, SAMPLE_MAX_CGROUP_BYTES },
	[SECTION_GO] = { sizeof(struct sample_go), sizeof(struct sample_go) },
	[SECTION_WAITS] = { WAITS_BYTES, WAITS_BYTES },
	[SECTION_RUNTIME] = { sizeof(struct sample_runtime),
			      sizeof(struct sample_runtime) +
				      RUNTIME_MAX_FRAMES * sizeof(struct runtime_frame) },
	[SECTION_FUNCTION] = { FUNCTION_BYTES, FUNCTION_BYTES + RUNTIME_MAX_LINE_BYTES },
	[SECTION_JIT_CODE] = { 0, RUNTIME_JIT_CODE_BYTES },
	[SECTION_HEAP] = { sizeof(struct sample_heap), sizeof(struct sample_heap) },
	[SECTION_WAKER] = { sizeof(struct sample_waker), sizeof(struct sample_waker) },
};

/*
 * Another CPU wrote the record, so each section's header and each step of unwinding would wait for
 * its own cache line. This is inlined because GCC drops a call to a function that only prefetches.
 */
static inline __attribute__((always_inline)) void prefetch(const uint8_t *record, size_t size)
{
	enum {
		LINE_BYTES = 64,
		MAX_BYTES = 64 << 10,
	};

	for (size_t offset = 0; offset < size && offset < MAX_BYTES; offset += LINE_BYTES)
		__builtin_prefetch(record + offset);
}

static bool find_sections(struct cursor cur, struct section out[SECTION_COUNT])
{
	memset(out, 0, SECTION_COUNT * sizeof(*out));
	while (cursor_remaining(&cur)) {
		uint32_t tag = cursor_le32(&cur), size = cursor_le32(&cur);
		const void *payload =
			cursor_bytes(&cur, section_span(size) - sizeof(struct section_header));

		if (tag >= SECTION_COUNT)
			continue;
		if (size < sizes[tag].min || size > sizes[tag].max)
			return false;
		out[tag] = (struct section){ payload, size };
	}
	return !cur.failed;
}

static struct stack_window window_of(struct section section)
{
	static const __u64 no_holes[SAMPLE_HOLE_WORDS];
	const struct sample_stack *head = section.payload;

	if (!head)
		return (struct stack_window){ 0 };

	bool has_holes = memcmp(head->holes, no_holes, sizeof(no_holes)) != 0;
	return (struct stack_window){ head->address, section.size - HEAD_BYTES,
				      (const uint8_t *)(head + 1),
				      has_holes ? (const uint64_t *)head->holes : NULL };
}

static struct goroutine goroutine_of(const struct sample *sample, const struct sample_go *go)
{
	struct goroutine goroutine = { .stack_low = go->goroutine_low,
				       .stack_high = go->goroutine_high,
				       .thread_stack_base = go->thread_stack_base };

	if (!goroutine_holds(&goroutine, sample->registers[stack_abi_of(sample->machine)->sp]) &&
	    goroutine_holds(&goroutine, go->goroutine_sp)) {
		goroutine.pc = go->goroutine_pc;
		goroutine.sp = go->goroutine_sp;
		goroutine.link = go->goroutine_link;
	}
	return goroutine;
}

bool sample_view_init(struct sample_view *view, const void *record, size_t size)
{
	struct cursor cur = cursor_over(record, size);
	const struct sample *sample = view->sample =
		(const void *)cursor_bytes(&cur, sizeof(*sample));
	struct cursor sections = cursor_take(&cur, sample ? sample->section_bytes : 0);

	prefetch(record, cur.offset);
	if (!sample || !find_sections(sections, view->sections))
		return false;

	const struct sample_go *go = view->sections[SECTION_GO].payload;
	const uint64_t *chain = view->sections[SECTION_CHAIN].payload;
	const struct stack_abi *abi = sample_own_abi(sample);
	struct snapshot *snapshot = &view->snapshot;
	*snapshot = (struct snapshot){
		.arch = arch_of_machine(abi->machine),
		.registers.known = (UINT64_C(1) << abi->register_count) - 1,
		.in_kernel = sample->flags & SAMPLE_IN_KERNEL,
		.in_system_call = sample->flags & SAMPLE_IN_SYSTEM_CALL,
		.runs_go = go,
		.on_fiber = sample->flags & SAMPLE_ON_FIBER,
		.is_bare = sample->flags & SAMPLE_FROM_PERF,
		.initial_sp = sample->initial_sp,
		.stack = window_of(view->sections[SECTION_STACK]),
		.second_stack = window_of(view->sections[SECTION_SECOND_STACK]),
		.goroutine = go ? goroutine_of(sample, go) : (struct goroutine){ 0 },
	};
	if (chain) {
		snapshot->chain_end = chain[0];
		snapshot->chain = (const struct chain_link *)(chain + 1);
		snapshot->chain_length =
			(view->sections[SECTION_CHAIN].size - sizeof(*chain)) / LINK_BYTES;
	}
	for (size_t i = 0; i < abi->register_count; i++)
		snapshot->registers.values[i] = sample_own_register(sample, i);
	return true;
}
