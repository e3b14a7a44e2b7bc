/*
 * V8's steps of a walk. Its frames are on the native stack and keep frame pointers, so the worker
 * unwinds them. But what they point to may have moved or gone by then. So this follows the same
 * chain in the interrupt, and notes the function and the code of each frame under its FP.
 *
 * Code that calls into V8, or that V8 calls, may use FP for data. The stack is then searched for
 * the chain. A dead frame that is taken for a live one does no harm, since the worker's own
 * unwinding decides which FPs count.
 */
#pragma once

#include "bpf/v8_code_search.h"

enum {
	V8_FRAME_BYTES_BELOW = 64, /* The slots that are read. */
	V8_ENTRY_MARKER = 2,

	V8_SEARCHED_STACK_BYTES = 256 << 10,
	V8_STACK_REACH = 64 << 20,
	V8_WORDS_PER_SEARCH = 32,
	V8_SEARCHED_RETURN_BYTES = 256,
	V8_FRAME_UNCHANGED_NS = 1500000,
};

/* Frames are mostly close, so this reads ahead. */
WALK_STEP int v8_move_window(struct runtime_walk *walk, __u64 start, __u64 end)
{
	if (!walk)
		return false;

	__u64 size = ((end - 1) | (SAMPLE_PAGE_SIZE - 1)) + 1 - start;
	KEEP_AS_IS(size);
	size = size < WINDOW_BYTES ? size : WINDOW_BYTES;
	walk->window_address = start;
	walk->window_size = v8_read(walk, start, walk->frame_bytes, size) ? size : 0;
	return walk->window_size > 0;
}

/* Brings a part of the stack into the window, unless it is there. */
INLINED bool v8_read_stack(struct runtime_walk *walk, __u64 start, __u64 end)
{
	start = start > walk->thread.sp ? start : walk->thread.sp;
	return (start >= walk->window_address && end <= walk->window_address + walk->window_size) ||
	       v8_move_window(walk, start, end);
}

/* Returns 0 outside the window, and so for a slot that has not been pushed yet. */
INLINED __u64 v8_stack_word(const struct runtime_walk *walk, __u64 address)
{
	__u64 offset = address - walk->window_address;

	return offset < walk->window_size ? copied_word(walk->frame_bytes, offset, WINDOW_BYTES) :
					    0;
}

WALK_STEP int v8_has_function_slots(const struct runtime_walk *walk, __u64 fp)
{
	return walk && v8_is_object(v8_stack_word(walk, fp - V8_SLOT_CONTEXT)) &&
	       v8_is_object(v8_stack_word(walk, fp - V8_SLOT_CLOSURE));
}

INLINED bool v8_may_be_callers_fp(const struct runtime_walk *walk, __u64 link, __u64 fp)
{
	return link - fp - 1 < walk->v8.stack_top - fp - 1 && link % sizeof(__u64) == 0;
}

/*
 * Adds the present frame's function or code, as it is noted. Returns whether there was room.
 * It is inlined because it runs for each frame, and calls are dear under the kernel's mitigations.
 */
INLINED bool v8_add_entry(struct runtime_walk *walk, __u32 flags)
{
	const struct v8_noted_frame *noted = &walk->v8.noted;
	const struct v8_reference *object = flags == V8_FUNCTION ? &noted->function : &noted->code;
	/* The offset means something only if the frame is interpreted, which the worker decides. */
	__u64 slot = v8_stack_word(walk, walk->v8.fp - V8_SLOT_BYTECODE_OFFSET);
	__s32 offset = slot && !(__u32)slot ? v8_integer(slot) : NO_POSITION;
	__s32 position = flags == V8_FUNCTION ? offset : (__s32)noted->code_size;
	struct runtime_frame *entry = walk_new_frame(walk);

	if (!entry)
		return false;
	*entry = (struct runtime_frame){
		object->key, object->address, walk->v8.fp, position, { flags }
	};
	return true;
}

/* Whether the code that was met last is known to be that of the present frame's function. */
WALK_STEP int v8_is_frames_own(struct runtime_walk *walk)
{
	if (!walk || !walk->v8.frame_function)
		return false;

	const struct v8_code *code = &walk->v8.code;
	if (code->kind == V8_BASELINE)
		return code->data == v8_stack_word(walk, walk->v8.fp - V8_SLOT_BYTECODE);
	return v8_is_optimized(code->kind) && v8_function_of_code(walk) == walk->v8.frame_function;
}

/* Adds the code that was met last, and sends it ahead if it is new. Returns whether it fits. */
INLINED bool v8_add_code(struct runtime_walk *walk, bool is_own)
{
	const struct v8_code *code = &walk->v8.code;
	bool is_optimized = v8_is_optimized(code->kind);

	if ((is_optimized || (code->kind == V8_BASELINE && walk->head.keying.has_lines)) &&
	    walk_is_new(walk, code->key) && walk_sendable_bytes(walk) > 0) {
		if (is_optimized)
			v8_list_functions(walk);
		v8_describe_code(walk);
		walk_send_record(walk);
	}
	walk->thread_hint = code->header;
	walk->v8.noted.code = (struct v8_reference){ code->key, code->header };
	walk->v8.noted.code_size = code->size;
	walk->v8.noted.code_kind = code->kind;
	return v8_add_entry(walk, code->kind | (is_own ? V8_IS_FRAMES_OWN : 0));
}

/* Adds the present frame's function, if it has one. Returns whether there was room. */
WALK_STEP int v8_add_function(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	__u64 fp = walk->v8.fp, closure = v8_stack_word(walk, fp - V8_SLOT_CLOSURE);
	__u64 function = v8_read_field(walk, closure, V8_LAYOUT(walk)->closure_function);
	if (!v8_meet_function(walk, function))
		return true;

	walk->v8.frame_function = function;
	walk->v8.noted.function =
		(struct v8_reference){ walk->v8.function.key, walk->v8.function.address };
	return v8_add_entry(walk, V8_FUNCTION);
}

/* Those instructions, in the code that was met last, show which inlined call a slow path is for. */
INLINED void v8_want_instructions_after_call(struct runtime_walk *walk, __u64 return_address)
{
	if (!walk->head.copied_pc && v8_is_optimized(walk->v8.code.kind))
		walk->head.copied_pc = return_address;
}

/*
 * A leaf without a frame has left its caller's FP in place, so the chain does not have the caller's
 * PC. This tries one place for it: the link register as number 0, and then the stack's words.
 * Returns whether that leads into code of the present frame's function, or a regular expression.
 */
WALK_STEP int v8_try_return_address(struct runtime_walk *walk, __u64 number)
{
	if (!walk)
		return false;

	__u64 word = number ? copied_word(walk->code_bytes, (number - 1) * sizeof(__u64),
					  V8_SEARCHED_RETURN_BYTES) :
			      walk->thread.link;
	/* Finding code is dear, so most words are passed over. */
	bool is_near = v8_is_near(word, walk->thread_hint);
	bool is_unlike_data = word % sizeof(__u64) > 1 || number == !walk->thread.link;

	if (!(walk->thread_hint ? is_near : is_unlike_data) || !v8_find_code(walk, word - 1) ||
	    (walk->v8.code.kind != V8_REGEXP && !v8_is_frames_own(walk)))
		return false;
	v8_want_instructions_after_call(walk, word);
	return true;
}

INLINED bool v8_find_calling_code(struct runtime_walk *walk, __u64 max_bytes)
{
	__u64 size = walk->v8.fp - walk->v8.callee_end;

	size = size < max_bytes ? size : max_bytes;
	KEEP_AS_IS(size);
	if (size > V8_SEARCHED_RETURN_BYTES ||
	    !v8_read(walk, walk->v8.callee_end, walk->code_bytes, size))
		return false;
	for (__u64 number = 0; number <= V8_SEARCHED_RETURN_BYTES / sizeof(__u64); number++) {
		KEEP_AS_IS(size);
		if (number * sizeof(__u64) > size)
			break;
		if (v8_try_return_address(walk, number))
			return true;
	}
	return false;
}

/* Adds what is known of the present frame. Returns whether there was room. */
INLINED bool v8_add_frame(struct runtime_walk *walk, bool has_function)
{
	struct v8_walk *v8 = &walk->v8;
	bool is_leaf = v8->pc == walk->thread.pc;
	bool is_innermost = has_function && !v8->has_added_function;
	bool has_code = v8_find_code(walk, v8->pc - !is_leaf);

	if (is_leaf && (has_code || v8->pc - v8->heap_page < V8_HEAP_PAGE_BYTES))
		walk->head.copied_pc = v8->pc;
	else if (is_innermost && has_code)
		v8_want_instructions_after_call(walk, v8->pc);
	/* Optimized code knows its function, but the leaf's may not be running in this frame. */
	v8->frame_function = 0;
	if (has_function && (is_innermost || !has_code || !v8_is_optimized(v8->code.kind)) &&
	    !v8_add_function(walk))
		return false;
	v8->has_added_function |= v8->frame_function;

	/* In V8 10, nothing but its PC shows that a frame is a regular expression's. */
	bool may_be_regexp =
		is_leaf && !has_code && V8_LAYOUT(walk)->regexp_frame_type == V8_FRAME_TYPES;

	if (has_code && !v8_add_code(walk, is_innermost && v8_is_frames_own(walk)))
		return false;
	if (!(is_innermost || may_be_regexp) || (has_code && !is_leaf))
		return true;

	/* Generated code has pushed at most one word, but a function of C any number. */
	__u64 max_bytes = has_code ? 2 * sizeof(__u64) : V8_SEARCHED_RETURN_BYTES;
	return !v8_find_calling_code(walk, max_bytes) || v8_add_code(walk, v8_is_frames_own(walk));
}

/*
 * Reading the heap for a frame takes up to five cache misses, which is too dear at high rates. But
 * most callers are then as they were in the last sample. The same PC and slots can stand for
 * another function only after a collection of the whole heap and a compilation, and those do not
 * fit between two samples that are so close.
 */
WALK_STEP int v8_recall_frame(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	struct v8_walk *v8 = &walk->v8;
	struct v8_noted_frame *noted = walk_noted_frame(walk, v8->fp);
	__u64 hash = mix_word(mix_word(walk->head.keying.seed + walk->epoch, v8->fp), v8->pc);

	hash = mix_word(hash, v8_stack_word(walk, v8->fp - V8_SLOT_CLOSURE));
	hash = mix_word(hash, v8_stack_word(walk, v8->fp - V8_SLOT_BYTECODE));
	v8->noted = (struct v8_noted_frame){ .signature = hash, .seen_ns = walk->thread.time_ns };
	if (!noted || noted->signature != hash ||
	    walk->thread.time_ns - noted->seen_ns > V8_FRAME_UNCHANGED_NS)
		return false;

	noted->seen_ns = walk->thread.time_ns;
	v8->noted = *noted;
	if (noted->function.address)
		v8_add_entry(walk, V8_FUNCTION);
	if (noted->code.address)
		v8_add_entry(walk, noted->code_kind);
	return true;
}

/* As v8_add_frame, and it spares the reads for a caller that the last sample had too. */
INLINED bool v8_add_or_recall_frame(struct runtime_walk *walk, bool has_function)
{
	bool is_caller = has_function && walk->v8.has_added_function;

	if (!has_function && walk->v8.has_passed_outermost_entry)
		return true;
	if (is_caller && v8_recall_frame(walk))
		return walk->head.ending == WALK_IS_WHOLE;
	walk->has_failed_read = false;
	if (!v8_add_frame(walk, has_function))
		return false;

	struct v8_noted_frame *noted = is_caller ? walk_noted_frame(walk, walk->v8.fp) : 0;
	if (noted && !walk->has_failed_read)
		*noted = walk->v8.noted;
	return true;
}

INLINED void v8_start_chain(struct v8_walk *v8, __u64 fp, __u64 pc, __u64 callee_end)
{
	v8->fp = fp;
	v8->pc = pc;
	v8->callee_end = callee_end;
	v8->has_passed_function = false;
}

/* The chain has led to a call from C++. This goes back to its start, now to add its frames. */
INLINED void v8_accept_trial(struct runtime_walk *walk)
{
	__u64 fp = walk->v8.trial_start, sp = walk->thread.sp;

	walk->v8.trial_start = 0;
	v8_start_chain(&walk->v8, fp, 0,
		       fp - sp > V8_SEARCHED_RETURN_BYTES ? fp - V8_SEARCHED_RETURN_BYTES : sp);
}

/* Takes one frame of the chain. */
WALK_STEP int v8_follow_chain(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	struct v8_walk *v8 = &walk->v8;
	__u64 fp = v8->fp;
	v8_read_stack(walk, fp - V8_FRAME_BYTES_BELOW, fp + LINK_BYTES);

	__u64 link = v8_stack_word(walk, fp), pc = v8_stack_word(walk, fp + sizeof(__u64));
	bool has_function = v8_has_function_slots(walk, fp);
	if (!v8->trial_start && !v8_add_or_recall_frame(walk, has_function))
		return false;
	v8->has_passed_function |= has_function;

	/* A frame of C++ may have the marker by chance, but it has not called JavaScript. */
	if (v8->has_passed_function &&
	    v8_stack_word(walk, fp - V8_SLOT_CONTEXT) == V8_ENTRY_MARKER) {
		__u64 last_exit = v8_stack_word(walk, fp + V8_LAYOUT(walk)->entry_last_exit);

		if (v8->trial_start) {
			v8_accept_trial(walk);
			return true;
		}
		v8->has_passed_function = false;
		v8->has_passed_outermost_entry |= !last_exit;
		/* This skips the C++ in between, which need not keep frame pointers. */
		if (v8_may_be_callers_fp(walk, last_exit, fp)) {
			link = last_exit;
			pc = 0;
		}
	}
	v8->fp = v8_may_be_callers_fp(walk, link, fp) ? link : 0;
	v8->pc = pc & (USER_ADDRESS_END - 1);
	v8->callee_end = fp + LINK_BYTES;
	return v8->fp || !v8->has_passed_outermost_entry;
}

/* Returns whether the word may be the record of one of V8's frames, or of its callee. */
WALK_STEP int v8_start_trial(struct runtime_walk *walk, __u64 fp)
{
	if (!walk || !v8_may_be_callers_fp(walk, v8_stack_word(walk, fp), fp))
		return false;

	__u64 marker = v8_stack_word(walk, fp - V8_SLOT_CONTEXT);
	bool has_type = marker % 2 == 0 && marker > V8_ENTRY_MARKER && marker < 2 * V8_FRAME_TYPES;
	bool is_called_by_v8 =
		walk->thread_hint &&
		v8_is_near(v8_stack_word(walk, fp + sizeof(__u64)), walk->thread_hint);
	if (!has_type && !is_called_by_v8 && !v8_has_function_slots(walk, fp))
		return false;
	v8_start_chain(&walk->v8, fp, 0, fp);
	walk->v8.trial_start = fp;
	walk->v8.searched_until = fp + sizeof(__u64);
	return true;
}

/* Looks at a few words of the stack. */
WALK_STEP int v8_search_stack(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	struct v8_walk *v8 = &walk->v8;
	__u64 start = v8->searched_until, end = start + V8_WORDS_PER_SEARCH * sizeof(__u64);
	if (start >= v8->stack_top || start - walk->thread.sp > V8_SEARCHED_STACK_BYTES)
		return false;

	v8->searched_until = end;
	if (!v8_read_stack(walk, start - V8_SLOT_CLOSURE, end + sizeof(__u64))) {
		/* The slots below it were in the page before, which may be the absent one. */
		v8->searched_until = (start | (SAMPLE_PAGE_SIZE - 1)) + 1 + V8_SLOT_CLOSURE;
		return true;
	}
	for (__u64 i = 0; i < V8_WORDS_PER_SEARCH; i++) {
		__u64 fp = start + i * sizeof(__u64);
		__u64 link =
			copied_word(walk->frame_bytes, fp - walk->window_address, WINDOW_BYTES);

		if (link - fp - 1 < V8_STACK_REACH && v8_start_trial(walk, fp))
			break;
		/* Otherwise clang enters the loop in its middle, which Linux 6.1 refuses. */
		KEEP_AS_IS(link);
	}
	return true;
}

WALK_STEP int v8_begin(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	const struct walk_thread *thread = &walk->thread;
	struct v8_walk *v8 = &walk->v8;
	__u64 sp = thread->sp, to_block = walk->thread_block - sp;
	__u64 to_start = thread->initial_sp - sp;
	__u64 reach = to_block < to_start ? to_block : to_start;

	/* Each thread has an isolate of its own, whose serial numbers start afresh. */
	walk->head.keying.seed = mix_word(walk->head.keying.seed, thread->tid);
	walk->head.ending = WALK_IS_WHOLE;
	v8->stack_top = sp + (reach < V8_STACK_REACH ? reach : SAMPLE_MAX_STACK_BYTES);
	v8->searched_until = sp;
	if (v8_may_be_callers_fp(walk, thread->fp, sp - 1))
		v8_start_chain(v8, thread->fp, thread->pc, sp);
	return true;
}

/* Returns whether the walk goes on. */
INLINED bool v8_step(struct runtime_walk *walk)
{
	if (walk->v8.reads >= V8_MAX_READS)
		return walk_end(walk, WALK_IS_TOO_DEEP);
	return walk->v8.fp ? v8_follow_chain(walk) : v8_search_stack(walk);
}
