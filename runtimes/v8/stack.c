#include "runtimes/v8/stack.h"

#include "runtimes/v8/leaf.h"

enum {
	WORD = sizeof(uint64_t),
	MAX_FRAME_BYTES = 8 << 20, /* An FP further from SP is on another stack. */
	/* Baseline code loads two registers, and calls a builtin that makes its frame. */
	BASELINE_PROLOGUE_BYTES = 24,
	/* AArch64 makes room for four slots one instruction before it stores the closure. */
	HALF_MADE_FRAME_BYTES = 4 * WORD,
	/* A builtin without a frame saves a few registers when it calls the write barrier, or C. */
	FRAMELESS_CALLER_BYTES = 16 * WORD,
	/* A copy of the builtins is known by its size, which differs from theirs by the padding. */
	BUILTINS_PADDING_BYTES = 128 << 10,
};

/* The interpreter's registers, by DWARF number. */
static const struct {
	uint8_t bytecode;
	uint8_t offset;
} x86_64_interpreter = { 12, 9 }, aarch64_interpreter = { 20, 19 };

struct step {
	struct v8_stack *stack;
	struct walk *walk;
	const struct unwind_frame *frame;
	bool is_interrupted;
	/* The entries for the frame's FP. */
	const struct runtime_frame *first;
	const struct runtime_frame *end;
};

static enum v8_kind kind_of(const struct runtime_frame *entry)
{
	return entry->v8_flags & V8_KIND_MASK;
}

/* The entries are mostly in the order of the frames, so the search goes on where the last ended. */
static void find_entries(struct step *step)
{
	struct v8_stack *stack = step->stack;
	const struct runtime_frame *last = stack->entries + stack->entry_count;

	for (size_t i = 0; i < stack->entry_count && !step->first; i++) {
		const struct runtime_frame *entry =
			&stack->entries[(stack->next_entry + i) % stack->entry_count];

		if (entry->entry_address == step->frame->fp)
			step->first = entry;
	}
	step->end = step->first;
	while (step->end && step->end < last && step->end->entry_address == step->frame->fp)
		step->end++;
	if (step->end)
		stack->next_entry = step->end - stack->entries;
}

/* `flags` are those that the code's entry must have. */
static struct v8_place find_place(const struct step *step, uint64_t pc, bool is_return,
				  uint32_t flags)
{
	for (const struct runtime_frame *entry = step->first; entry != step->end; entry++) {
		uint64_t offset =
			pc - entry->function_address - step->stack->recipe->v8.header_bytes;

		if (kind_of(entry) != V8_FUNCTION && (entry->v8_flags & flags) == flags &&
		    offset - is_return < (uint32_t)entry->position)
			return (struct v8_place){ entry, offset, is_return };
	}
	return (struct v8_place){ 0 };
}

/* Returns 0 for a slot that has not been pushed. */
static uint64_t read_slot(const struct step *step, uint64_t fp, uint64_t below)
{
	uint64_t word;

	return fp - below >= step->frame->sp &&
			       snapshot_read(step->walk->snapshot, fp - below, &word) ?
		       word :
		       0;
}

static bool has_function_slots(const struct step *step, uint64_t fp)
{
	return v8_is_object(read_slot(step, fp, V8_SLOT_CONTEXT)) &&
	       v8_is_object(read_slot(step, fp, V8_SLOT_CLOSURE));
}

/* Where the stack was not copied, the chain has each frame's record, but not what the frame is. */
static bool has_only_record(const struct step *step)
{
	const struct snapshot *snapshot = step->walk->snapshot;
	uint64_t fp = step->frame->fp, word;

	for (uint64_t below = V8_SLOT_CONTEXT; below <= V8_SLOT_CLOSURE; below += WORD)
		if (fp - below >= step->frame->sp && !snapshot_read(snapshot, fp - below, &word))
			return snapshot_read(snapshot, fp, &word);
	return false;
}

/* Returns 0 if the frame has no marker. */
static unsigned frame_type_at(const struct step *step, uint64_t fp)
{
	uint64_t marker = read_slot(step, fp, V8_SLOT_CONTEXT);

	return marker % 2 == 0 && marker / 2 < V8_FRAME_TYPES ? marker / 2 : 0;
}

/* Until a new frame has its marker, the caller's has to tell what the code is. */
static uint64_t telling_frame(const struct step *step)
{
	uint64_t fp = step->frame->fp;

	return fp == step->frame->sp ? read_slot(step, fp, 0) : fp;
}

static bool is_in_wasm(const struct step *step)
{
	return step->stack->recipe->v8.wasm_frame_types >>
		       frame_type_at(step, telling_frame(step)) &
	       1;
}

static bool has_noted_function(const struct v8_stack *stack, uint64_t fp)
{
	for (size_t i = 0; i < stack->entry_count; i++)
		if (stack->entries[i].entry_address == fp)
			return kind_of(&stack->entries[i]) == V8_FUNCTION;
	return false;
}

/* Whether the leaf has just been called, so that the frame at FP is not its own. */
static bool has_fresh_return_address(const struct step *step)
{
	uint64_t sp = step->frame->sp, top = read_slot(step, sp, 0);

	if (step->walk->snapshot->arch->link)
		return true;
	return walk_find_region(step->walk,
				top == step->frame->fp ? read_slot(step, sp + WORD, 0) : top);
}

/* A leaf's instructions are copied only if they are in the heap. */
static bool has_copied_code(const struct step *step)
{
	return step->stack->copied_code.size && step->stack->copied_pc == step->frame->pc;
}

/* JavaScript calls no other generated code that is outside the heap. */
static bool is_wasm_called_by_script(const struct step *step)
{
	return step->frame == step->walk->out->frames && !has_copied_code(step) &&
	       has_noted_function(step->stack, telling_frame(step)) &&
	       (step->frame->fp == step->frame->sp || has_fresh_return_address(step));
}

/* V8 wants its builtins near the heap's code. Where it cannot map them there, it copies them. */
static bool is_in_builtins(const struct step *step)
{
	const struct code_region *region = step->frame->region;
	uint64_t excess = region->end - region->start - step->stack->recipe->v8.builtins_bytes;

	return region->kind == REGION_BINARY ||
	       (excess + BUILTINS_PADDING_BYTES < 2 * (uint64_t)BUILTINS_PADDING_BYTES &&
		!is_in_wasm(step));
}

static enum v8_code_class classify(const struct step *step, const struct runtime_frame *code)
{
	if (code && kind_of(code) == V8_REGEXP)
		return V8_CLASS_REGEXP;
	if (code)
		return kind_of(code) == V8_STUB ? V8_CLASS_BUILTIN : V8_CLASS_SCRIPT;
	if (is_in_builtins(step))
		return V8_CLASS_BUILTIN;
	if (frame_type_at(step, step->frame->fp) == step->stack->recipe->v8.regexp_frame_type)
		return V8_CLASS_REGEXP;
	return is_in_wasm(step) || is_wasm_called_by_script(step) ? V8_CLASS_WASM : V8_CLASS_OTHER;
}

/* For compiled JavaScript that was interrupted. */
static bool is_frameless(const struct step *step, struct v8_place place)
{
	bool is_own = place.code->v8_flags & V8_IS_FRAMES_OWN;
	bool is_baseline = kind_of(place.code) == V8_BASELINE;
	size_t prologue_bytes = is_baseline && place.offset < BASELINE_PROLOGUE_BYTES ?
					BASELINE_PROLOGUE_BYTES - place.offset :
					0;

	/* Being of the frame's function is no proof, since the function may have called itself. */
	if (step->frame != step->walk->out->frames || !has_copied_code(step))
		return !is_own;

	struct cursor instructions = step->stack->copied_code;
	size_t rest_of_code = (uint32_t)place.code->position - place.offset;
	instructions.size = instructions.size < rest_of_code ? instructions.size : rest_of_code;
	return v8_leaf_is_frameless(step->walk->snapshot->arch, instructions, prologue_bytes);
}

/* Returns the first return address into the frame's own code that is this close to SP. */
static struct v8_place find_pushed_place(const struct step *step, uint64_t bytes)
{
	const struct unwind_frame *frame = step->frame;
	struct v8_place place = { 0 };

	for (uint64_t at = frame->sp; at < frame->sp + bytes && at < frame->fp && !place.code;
	     at += WORD)
		place = find_place(step, read_slot(step, at, 0), true, V8_IS_FRAMES_OWN);
	return place;
}

/* Without a frame, the return address is in the link register or under at most one pushed word. */
static struct v8_place find_calling_place(const struct step *step)
{
	const struct walk *walk = step->walk;

	if (!walk->snapshot->arch->link)
		return find_pushed_place(step, 2 * (uint64_t)WORD);
	return walk->link_frame == walk->out->count - 1 ?
		       find_place(step, walk->link & walk->address_bits, true, V8_IS_FRAMES_OWN) :
		       (struct v8_place){ 0 };
}

/*
 * Whether the registers may still be this frame's: a bytecode's handler is running for it, with or
 * without a frame of its own.
 */
static bool is_near_handler(const struct step *step)
{
	const struct unwind_frame *leaf = step->walk->out->frames;

	return step->frame == leaf || (step->frame == leaf + 1 && leaf->rule.method == METHOD_V8 &&
				       !step->stack->frames[0].has_function);
}

/* The interpreter stores its offset in the frame only before a call. */
static int32_t find_bytecode_offset(const struct step *step, const struct runtime_frame *function)
{
	const struct snapshot *snapshot = step->walk->snapshot;
	typeof(x86_64_interpreter) numbers =
		snapshot->arch->link ? aarch64_interpreter : x86_64_interpreter;
	const uint64_t *values = snapshot->registers.values;
	/* It counts from the pointer to the array, which has its lowest bit set. */
	int32_t first = step->stack->recipe->v8.bytecode_bytes - 1, offset = function->position;

	if (offset == NO_POSITION)
		return NO_POSITION;
	if (is_near_handler(step) && values[numbers.offset] <= INT32_MAX &&
	    (int32_t)values[numbers.offset] >= first &&
	    values[numbers.bytecode] == read_slot(step, step->frame->fp, V8_SLOT_BYTECODE))
		offset = (int32_t)values[numbers.offset];
	return offset >= first - 1 ? offset - first : NO_POSITION;
}

static void describe_frame(const struct step *step, struct v8_place at_pc, struct v8_frame *out)
{
	const struct unwind_frame *frame = step->frame;
	bool may_be_half_made = step->walk->snapshot->arch->link && step->is_interrupted &&
				frame->fp - frame->sp == HALF_MADE_FRAME_BYTES;
	bool is_script = out->class == V8_CLASS_SCRIPT;

	/* Compiled code makes a second frame, with a marker, if it calls C++ by itself. */
	if (is_script && step->is_interrupted && is_frameless(step, at_pc))
		out->frameless = at_pc;
	else if (is_script && (may_be_half_made || !frame_type_at(step, frame->fp)))
		out->place = at_pc;
	if (!out->place.code && step->is_interrupted)
		out->place = find_calling_place(step);
	if (!out->place.code && !may_be_half_made && step->end - step->first > 1) {
		out->place = find_pushed_place(step, FRAMELESS_CALLER_BYTES);
		/* Outside a call, the true address may be in a register, and this a stale one. */
		out->place_is_doubtful = step->is_interrupted;
	}
	out->has_function =
		out->place.code || (!may_be_half_made && has_function_slots(step, frame->fp));
	if (!out->has_function || !step->first || kind_of(step->first) != V8_FUNCTION)
		return;

	out->function = step->first;
	if (out->place.code)
		return;
	out->bytecode_offset = find_bytecode_offset(step, out->function);
	out->is_interpreted = out->class == V8_CLASS_BUILTIN && !step->is_interrupted &&
			      out->bytecode_offset != NO_POSITION;
}

static enum unwind_stop follow_record(const struct step *step)
{
	struct walk *walk = step->walk;
	uint64_t record = step->frame->fp, pc, fp;

	if (record < step->frame->sp || record % WORD != 0)
		return STOP_RUNTIME;
	if (!snapshot_read(walk->snapshot, record, &fp) ||
	    !snapshot_read(walk->snapshot, record + WORD, &pc))
		return STOP_NOT_CAPTURED;
	walk->next = (struct position){ .pc = pc & walk->address_bits,
					.sp = record + 2 * (uint64_t)WORD,
					.fp = fp,
					.is_return = true,
					.sp_is_loose = walk->snapshot->arch->frame_record_floats };
	return STOP_NONE;
}

static bool has_called_v8(const struct step *step)
{
	const struct unwind_frame *frame = step->frame;

	return frame != step->walk->out->frames && frame[-1].rule.method == METHOD_V8;
}

bool v8_stack_step(void *context, struct walk *walk, struct unwind_frame *frame,
		   enum unwind_stop *out)
{
	struct step step = { context, walk, frame, .is_interrupted = !walk->next.is_return };
	struct v8_frame *described = &step.stack->frames[frame - walk->out->frames];

	/* JSPI gives WebAssembly a stack of its own, whose frames call JavaScript on the thread's.
	 */
	if (!step.is_interrupted && frame->fp - frame->sp > MAX_FRAME_BYTES &&
	    has_called_v8(&step)) {
		*described = (struct v8_frame){ .class = V8_CLASS_WASM };
		step.stack->is_on_wasm_stack = true;
		frame->rule.method = METHOD_V8;
		*out = STOP_RUNTIME;
		return true;
	}
	find_entries(&step);

	struct v8_place at_pc = find_place(&step, frame->pc, !step.is_interrupted, 0);
	*described =
		(struct v8_frame){ classify(&step, at_pc.code), .bytecode_offset = NO_POSITION };
	describe_frame(&step, at_pc, described);

	bool may_hide_function = has_only_record(&step);
	/* An add-on may have a JIT of its own. */
	if (described->class == V8_CLASS_OTHER && !described->has_function && !may_hide_function)
		return false;

	frame->rule.method = METHOD_V8;
	frame->followed_fp = true;
	*out = may_hide_function ? STOP_NOT_CAPTURED : follow_record(&step);
	if (step.stack->is_cut && described->has_function && !step.first) {
		described->has_function = false;
		*out = STOP_RUNTIME;
	}
	return true;
}

struct cursor v8_stack_code_at(const struct v8_stack *stack, struct v8_place place)
{
	uint64_t start = place.code ? place.code->function_address : 0;

	return start + stack->recipe->v8.header_bytes + place.offset == stack->copied_pc ?
		       stack->copied_code :
		       (struct cursor){ 0 };
}
