/*
 * Finds the live parts of a thread's user stacks, and follows its frame pointers. BPF runs this
 * code for the current thread, and user space for a thread that stands still.
 *
 * A call chain may lie on two stacks: a signal handler's and the interrupted one, or a goroutine's
 * or a fiber's and its thread's. The first stack may be large; the second has a lower limit.
 */
#pragma once

#include <stdbool.h>

#include "bpf/machine.h"
#include "bpf/sample.h"

/* In BPF, a call through a memory_reader compiles only once it has been inlined. */
#define INLINED static inline __attribute__((always_inline))

enum {
	LINK_BYTES = 16,
	ORDINARY_LINKS = 128, /* As far as perf follows a chain. */
	MAX_CHAIN_DESCENTS =
		16, /* A chain may change stacks. One that keeps descending is a loop. */
	DEAD_STACK_BYTES = 64 << 10,
	/* The code that switches to a fiber keeps this much at most below the last frame record. */
	SWITCH_FRAME_BYTES = 512,
	LOWEST_MAPPING = 0x10000,
	/* How far below a known top SP may be, and still be taken for that stack's. */
	MAIN_STACK_REACH = 128 << 20,
	MAIN_STACK_REACH_32 = 96 << 20, /* Other mappings begin some 120 MiB below. */
	THREAD_STACK_REACH = 8 << 20,
	ENTRY_STACK_SLACK = 256, /* Entry code pops words that lie above the initial SP. */
	OTHER_STACK_BYTES = 32 << 10,
	/* The top that Go gives a thread's own stack leaves out its first frames. */
	GO_THREAD_STACK_SLACK = 1024,
	/* Below that top, an idle thread uses less than this, and a thread in a callback more. */
	GO_IDLE_THREAD_BYTES = 128,
};

struct memory_reader {
	/* Returns `size`, or else how many bytes are known to precede the first absent page. */
	unsigned long (*read)(void *context, unsigned long address, void *out, unsigned long size);
	void *context;
};

struct planned_stack {
	struct sample_stack head;
	__u32 size;
	__u16 ends_at_hole; /* The stack's top is unknown. */
	__u16 has_holes;
};

/* What has been found out about a thread's stacks. To begin, set `facts` and zero the rest. */
struct stack_plan {
	struct thread_facts facts;
	struct sample_go go;
	struct planned_stack first;
	struct planned_stack second;
	__u64 chain_end;
	__u64 chain_links;
	__u64 chain_descents_left;
	__u64 chain_last_link;
	__u64 chain_last_run; /* The link that the chain reached by its last long jump. */
	/* A return address was not aligned. In a linked list that FP points at, all words are. */
	__u64 chain_met_code;
};

/* A failed read costs a page fault, so values that cannot be pointers are not tried. */
INLINED bool may_point_at_word(__u64 value, __u64 word_size)
{
	return (value & (word_size - 1)) == 0 && value >= LOWEST_MAPPING &&
	       value < USER_ADDRESS_END;
}

/* The high bits may hold a signature. */
INLINED bool may_be_code(__u64 value)
{
	return value >= LOWEST_MAPPING;
}

INLINED bool may_be_pointer(__u64 value)
{
	return may_point_at_word(value, sizeof(__u64));
}

INLINED __u32 sample_word_size(const struct sample *sample)
{
	return sample->flags & SAMPLE_IS_32_BIT ? sizeof(__u32) : sizeof(__u64);
}

/* Returns the ABI of the thread's code, which need not be the one that numbers its registers. */
static inline const struct stack_abi *sample_own_abi(const struct sample *sample)
{
	return !sample->machine && (sample->flags & SAMPLE_IS_32_BIT) ?
		       &HOST_32_BIT_ABI :
		       stack_abi_of(sample->machine);
}

/* `number` is by sample_own_abi(). BPF stores a 32-bit thread's registers by the host's numbers. */
static inline __u64 sample_own_register(const struct sample *sample, __u32 number)
{
	const struct stack_abi *own = sample_own_abi(sample);

	if (own == stack_abi_of(sample->machine))
		return sample->registers[number];
	return (__u32)sample->registers[own->host_registers[number]];
}

/* `link` begins with the two words of a frame record. This gives each of them 64 bits. */
INLINED void widen_link(__u64 *link, __u32 word_size)
{
	if (word_size == sizeof(__u32)) {
		link[1] = link[0] >> 32;
		link[0] = (__u32)link[0];
	}
}

/* Returns 0 if the word cannot be read. */
INLINED __u64 read_user_word(struct memory_reader memory, __u64 address, __u32 word_size)
{
	__u64 word = 0;

	memory.read(memory.context, address, &word, word_size);
	return word;
}

INLINED __u64 read_pointer(struct memory_reader memory, __u64 address)
{
	return may_be_pointer(address) ? read_user_word(memory, address, sizeof(__u64)) : 0;
}

/* How Go's `g` (a goroutine) begins, in every release from 1.17 on. Its `m` is its thread. */
struct go_g {
	__u64 stack_low;
	__u64 stack_high;
	__u64 unused[4];
	__u64 m;
	__u64 paused_sp;
	__u64 paused_pc;
	__u64 unused_too[2];
	__u64 paused_link[2]; /* The first, unless the release has a word of zero before it. */
};

enum {
	/* m.curg moves between releases; it is the field here that points back at the `m`. */
	GO_FIRST_CURG_OFFSET = 184,
	GO_LAST_CURG_OFFSET = 200,
	GO_MAX_TLS_BYTES = 8192,
	TLS_WORDS_PER_READ = 16,
};

INLINED bool read_g(struct memory_reader memory, __u64 address, struct go_g *g)
{
	return may_be_pointer(address) &&
	       memory.read(memory.context, address, g, sizeof(*g)) == sizeof(*g) &&
	       g->stack_low < g->stack_high && may_be_pointer(g->stack_high);
}

/* Returns whether a `g` is at the address. If so, describes the stacks of that `g`'s thread. */
INLINED bool read_go_stacks(struct memory_reader memory, __u64 g_address, struct sample_go *out)
{
	struct go_g g, own;

	if (!read_g(memory, g_address, &g) || !read_g(memory, read_pointer(memory, g.m), &own) ||
	    own.m != g.m)
		return false;

	*out = (struct sample_go){ .m = own.m,
				   .thread_stack_low = own.stack_low,
				   .thread_stack_high = own.stack_high,
				   .thread_stack_base = own.paused_sp };
	/* The `g` in hand may be the thread's own, or the one for signals. */
	for (int offset = GO_FIRST_CURG_OFFSET; offset <= GO_LAST_CURG_OFFSET; offset += 8) {
		if (read_g(memory, read_pointer(memory, own.m + offset), &g) && g.m == own.m) {
			out->goroutine_low = g.stack_low;
			out->goroutine_high = g.stack_high;
			out->goroutine_pc = g.paused_pc;
			out->goroutine_sp = g.paused_sp;
			out->goroutine_link = g.paused_link[0] ?: g.paused_link[1];
			break;
		}
	}
	return true;
}

INLINED bool runs_go(const struct stack_plan *plan)
{
	return plan->go.m;
}

INLINED bool is_on_goroutine(const struct sample_go *go, __u64 sp)
{
	return sp - go->goroutine_low < go->goroutine_high - go->goroutine_low;
}

/*
 * On a thread that Go made without the C library, the thread pointer is inside the `m`. It is zero
 * on an architecture that keeps the `g` only in a register.
 */
INLINED bool is_on_bare_go_thread(const struct sample_go *go, __u64 sp, __u64 pointer)
{
	return sp - go->thread_stack_low < go->thread_stack_high - go->thread_stack_low &&
	       (!pointer || pointer - go->m <= GO_LAST_CURG_OFFSET);
}

/* Returns the top of the stack that holds `sp`, or 0. */
INLINED __u64 stack_top(const struct sample *sample, const struct stack_plan *plan, __u64 sp)
{
	__u64 pointer = plan->facts.thread_pointer;

	if (is_on_goroutine(&plan->go, sp))
		return plan->go.goroutine_high;
	if (sample->initial_sp + ENTRY_STACK_SLACK - sp <=
	    (sample->flags & SAMPLE_IS_32_BIT ? MAIN_STACK_REACH_32 : MAIN_STACK_REACH))
		return sp > sample->initial_sp ? sp : sample->initial_sp;
	if (is_on_bare_go_thread(&plan->go, sp, pointer))
		return plan->go.thread_stack_high + GO_THREAD_STACK_SLACK;
	/*
	 * A new thread's control block is at the top of its stack, and a fork inherits both. The
	 * thread that called exec has its block elsewhere, perhaps above a fiber's stack.
	 */
	if (plan->facts.forked_without_exec && pointer - sp <= THREAD_STACK_REACH)
		return pointer;
	return 0;
}

struct stack_range {
	__u64 start;
	__u64 top; /* Zero if it is unknown. */
};

/* Returns an SP on the other stack that Go's call chain passes through, or 0. */
INLINED __u64 other_go_sp(const struct sample_go *go, __u64 sp)
{
	if (!is_on_goroutine(go, sp))
		return is_on_goroutine(go, go->goroutine_sp) ? go->goroutine_sp : 0;
	return go->thread_stack_high - go->thread_stack_base > GO_IDLE_THREAD_BYTES ?
		       go->thread_stack_base :
		       0;
}

INLINED bool is_on_signal_stack(const struct thread_facts *facts, __u64 sp)
{
	return sp - facts->signal_stack < facts->signal_stack_size;
}

/* Returns the SP that the outermost signal on the alternate stack interrupted, or 0. */
INLINED __u64 search_signal_stack(struct memory_reader memory, const struct signal_layout layout,
				  __u32 word_size, const struct thread_facts *facts, __u64 sp)
{
	__u64 base = facts->signal_stack, top = base + facts->signal_stack_size;

	for (__u64 depth = layout.min_depth; layout.alignment && depth <= layout.max_depth;
	     depth += layout.alignment) {
		__u64 anchor = (top - depth) / layout.alignment * layout.alignment;

		if (anchor < sp)
			break;
		if (read_user_word(memory, anchor + layout.mark_offset, word_size) ==
		    (layout.mark_is_stack_base ? base : anchor + layout.mark_bias))
			return read_user_word(memory, anchor + layout.saved_sp_offset, word_size);
	}
	return 0;
}

INLINED void set_stacks(struct sample *sample, struct stack_plan *plan, struct stack_range first,
			struct stack_range second)
{
	__u64 size = first.top - first.start;

	if (!first.top) {
		size = OTHER_STACK_BYTES;
		plan->first.ends_at_hole = true;
		sample->flags |= SAMPLE_ON_FIBER;
	} else if (size > SAMPLE_MAX_STACK_BYTES) {
		size = SAMPLE_MAX_STACK_BYTES;
		sample->flags |= SAMPLE_STACK_CUT;
		/* The chain may bridge the gap, but not the C library's frames at the root. */
		if (!second.start)
			second = (struct stack_range){ first.top - SAMPLE_MAX_SECOND_BYTES,
						       first.top };
	}
	plan->first.head.address = first.start;
	plan->first.size = size;

	size = second.top - second.start;
	plan->second.head.address = second.start;
	plan->second.size = size < SAMPLE_MAX_SECOND_BYTES ? size : SAMPLE_MAX_SECOND_BYTES;
}

/*
 * Decides which bytes to copy, once `go` is known. `interrupted_sp` is what search_signal_stack
 * found, or 0. Returns whether there may be callers outside those bytes.
 */
INLINED bool plan_stacks(struct sample *sample, struct stack_plan *plan, __u64 sp,
			 __u64 interrupted_sp, __u32 red_zone_bytes)
{
	struct stack_range first = { sp - red_zone_bytes, stack_top(sample, plan, sp) },
			   second = { 0 };
	bool may_go_on = runs_go(plan) && !is_on_goroutine(&plan->go, sp);
	__u64 other_sp = interrupted_sp;

	if (is_on_signal_stack(&plan->facts, sp)) {
		first.top = plan->facts.signal_stack + plan->facts.signal_stack_size;
		may_go_on = true;
	} else if (runs_go(plan)) {
		other_sp = other_go_sp(&plan->go, sp);
	}
	if (other_sp)
		second = (struct stack_range){ other_sp - red_zone_bytes,
					       stack_top(sample, plan, other_sp) };

	/* If only one of them fits the limit of a second stack, that one becomes the second. */
	bool second_is_cut = second.top - second.start > SAMPLE_MAX_SECOND_BYTES;
	if (second_is_cut && second.top && first.top - first.start <= SAMPLE_MAX_SECOND_BYTES)
		set_stacks(sample, plan, second, first);
	else
		set_stacks(sample, plan, first, second);
	return may_go_on || second_is_cut || plan->first.ends_at_hole ||
	       (sample->flags & SAMPLE_STACK_CUT);
}

/* Notes that the page `done` bytes into the stack cannot be read. Returns how far to skip. */
INLINED __u32 skip_absent_page(struct planned_stack *stack, __u32 done, __u32 red_zone_bytes)
{
	__u64 offset = stack->head.address % SAMPLE_PAGE_SIZE + done;
	__u64 page = offset / SAMPLE_PAGE_SIZE, word = page / 64;

	/* With no top to aim for, a hole above the red zone is taken for the end. */
	if (stack->ends_at_hole && done >= red_zone_bytes) {
		stack->size = done;
		return 0;
	}
	stack->has_holes = true;
	/* Without the barrier, clang may index by a copy that the verifier knows no bound for. */
	asm volatile("" : "+r"(word));
	if (word < SAMPLE_HOLE_WORDS)
		stack->head.holes[word] |= 1ULL << page % 64;
	return SAMPLE_PAGE_SIZE - offset % SAMPLE_PAGE_SIZE;
}

INLINED void begin_chain(struct stack_plan *plan, __u64 fp)
{
	plan->chain_end = fp;
	plan->chain_descents_left = MAX_CHAIN_DESCENTS;
}

/* Frames that have returned lie just below SP, and still look like a chain. */
INLINED bool is_dead_frame(const struct stack_plan *plan, __u64 frame)
{
	return plan->first.head.address - frame - 1 < DEAD_STACK_BYTES &&
	       !plan->first.ends_at_hole && !runs_go(plan);
}

/* Reads the frame record at the end of the chain, and moves that end on to its caller's. */
INLINED bool read_link(struct memory_reader memory, __u32 word_size, struct stack_plan *plan,
		       __u64 *link)
{
	__u64 frame = plan->chain_end, size = 2ULL * word_size;

	if (!may_point_at_word(frame, word_size) ||
	    memory.read(memory.context, frame, link, size) != size)
		return false;
	widen_link(link, word_size);
	plan->chain_end = link[0];
	link[0] = frame;
	return true;
}

INLINED bool is_in_first_stack(const struct stack_plan *plan, __u64 address)
{
	return address - plan->first.head.address < plan->first.size;
}

INLINED bool leaves_first_stack(const struct stack_plan *plan, __u32 word_size)
{
	return !is_in_first_stack(plan, plan->chain_end) &&
	       may_point_at_word(plan->chain_end, word_size);
}

/*
 * Passes a link that the first stack's bytes hold anyway. Returns false if the end of the chain is
 * not among them, or is no frame record.
 */
INLINED bool skip_copied_link(struct memory_reader memory, __u32 word_size, struct stack_plan *plan)
{
	__u64 link[2] = { 0 };

	if (!is_in_first_stack(plan, plan->chain_end))
		return false;
	if (read_link(memory, word_size, plan, link) && may_be_code(link[1]) &&
	    plan->chain_end != link[0])
		return true;
	plan->chain_end = 0;
	return false;
}

/* Reads the next frame record, and writes it to `link`. Returns whether the chain goes on. */
INLINED bool follow_link(struct memory_reader memory, __u32 word_size, struct stack_plan *plan,
			 __u64 *link)
{
	if (is_dead_frame(plan, plan->chain_end) || !read_link(memory, word_size, plan, link))
		return false;
	plan->chain_links++;
	if (!may_be_code(link[1]))
		return false;
	if (link[0] - plan->chain_last_link > OTHER_STACK_BYTES)
		plan->chain_last_run = link[0];
	plan->chain_last_link = link[0];
	plan->chain_met_code |= link[1] & (word_size - 1);
	if (plan->chain_links == ORDINARY_LINKS && !plan->chain_met_code)
		return false;
	return plan->chain_end > link[0] || plan->chain_descents_left-- != 0;
}

/*
 * A chain that leads from a fiber back to its thread's own stack ends there, in the C library,
 * whose frames need their bytes. So that stack becomes the second. Call this after the last link.
 */
INLINED void plan_return_to_own_stack(const struct sample *sample, struct stack_plan *plan)
{
	__u64 link = plan->chain_last_run, start = link - SWITCH_FRAME_BYTES;

	if (!link || is_in_first_stack(plan, link) || plan->second.size || runs_go(plan))
		return;

	__u64 top = stack_top(sample, plan, link);
	if (!top)
		return;
	if (top - start > SAMPLE_MAX_SECOND_BYTES)
		start = top - SAMPLE_MAX_SECOND_BYTES;
	plan->second.head.address = start;
	plan->second.size = top - start;
}
