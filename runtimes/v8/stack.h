/*
 * Steps over V8's frames, and matches each with what the walk noted of it.
 *
 * Every frame of V8's has a frame record, but much of its code has no frame: FP is then still the
 * caller's. So each unwound frame stands for two things: the code at its PC, and the frame at its
 * FP, which that code may or may not own.
 */
#pragma once

#include "base/cursor.h"
#include "bpf/runtime.h"
#include "unwinders/walk.h"

/* The code at a frame's PC. */
enum v8_code_class {
	V8_CLASS_SCRIPT, /* Compiled JavaScript. */
	V8_CLASS_BUILTIN,
	V8_CLASS_REGEXP,
	V8_CLASS_WASM,
	V8_CLASS_OTHER, /* Generated code that the walk has said nothing of. */
};

/* A place in compiled JavaScript. */
struct v8_place {
	const struct runtime_frame *code; /* NULL for none. */
	uint32_t offset;
	bool is_return;
};

static inline bool v8_place_is_optimized(struct v8_place place)
{
	return place.code && v8_is_optimized(place.code->v8_flags & V8_KIND_MASK);
}

struct v8_frame {
	enum v8_code_class class;
	struct v8_place frameless; /* The PC's place, if its code runs without a frame. */

	/* The rest is of the frame at FP. */
	bool has_function; /* By the look of its slots. */
	const struct runtime_frame *function; /* May be NULL even then. */
	struct v8_place place;
	bool place_is_doubtful;
	/* If it has no place: where the interpreter is, should the frame be the interpreter's. */
	int32_t bytecode_offset;
	bool is_interpreted; /* For sure. */
};

/* One stack. Set the first six fields, and zero the next two. */
struct v8_stack {
	const struct runtime_recipe *recipe;
	const struct runtime_frame *entries;
	size_t entry_count;
	bool is_cut; /* The entries end before the stack does. */
	/* The instructions at `copied_pc`: the PC, or the innermost return into optimized code. */
	struct cursor copied_code;
	uint64_t copied_pc;

	size_t next_entry; /* Where the next search begins. */
	bool is_on_wasm_stack; /* The last frame is. */
	struct v8_frame frames[UNWIND_MAX_FRAMES]; /* For those that METHOD_V8 has stepped over. */
};

/* As a runtime_code's `step`, with a v8_stack as the context. */
bool v8_stack_step(void *context, struct walk *walk, struct unwind_frame *frame,
		   enum unwind_stop *out);

/* Returns the instructions from the place on. They are empty unless the sample has them. */
struct cursor v8_stack_code_at(const struct v8_stack *stack, struct v8_place place);
