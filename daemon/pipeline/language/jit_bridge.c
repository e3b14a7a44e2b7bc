#include "daemon/pipeline/language/jit_bridge.h"

#include "daemon/pipeline/language/discovery.h"
#include "daemon/pipeline/language/roles.h"

enum {
	WORD_BYTES = sizeof(uint64_t),
	MAX_SEARCHED_BYTES = 2048, /* The loop's frame, and those of the JIT's code. */
	/* The loop calls a stub, which saves six registers and calls the compiled code. */
	MAX_STUB_BYTES = 10 * WORD_BYTES,
	MAX_BRIDGES = 256, /* In one stack. */
};

struct search {
	const struct snapshot *snapshot;
	struct process_code *code;
	struct image *interpreter;
	uint64_t jit_sp;
	uint64_t jit_fp;
	uint64_t entry_address;
};

/* Describes the frame that the word below `sp` returns to. Returns false if there is none. */
static bool read_caller(const struct search *search, uint64_t sp, struct unwind_frame *out)
{
	*out = (struct unwind_frame){ .sp = sp };
	if (!snapshot_read(search->snapshot, sp - WORD_BYTES, &out->pc))
		return false;
	out->runtime_addr = out->pc - 1;
	out->region = process_code_find(search->code, out->runtime_addr);
	if (!out->region || out->region->kind != REGION_BINARY)
		return out->region;
	return unwind_table_rule(out->region->table, out->pc - out->region->bias, true,
				 &out->rule) &&
	       !(out->rule.flags & RULE_NOT_AFTER_CALL);
}

/* Other generated code, such as Numba's, has C frames between it and the loop. */
static bool calls_generated_code(const struct search *search, uint64_t sp)
{
	struct unwind_frame stub;

	for (uint64_t below = WORD_BYTES; below <= MAX_STUB_BYTES; below += WORD_BYTES)
		if (sp - below <= search->jit_sp || (read_caller(search, sp - below, &stub) &&
						     stub.region->kind == REGION_GENERATED))
			return true;
	return false;
}

/* Whether the loop's frame can end there: above the entry, and with a return address. */
static bool may_be_cfa(const struct search *search, uint64_t cfa)
{
	struct unwind_frame caller;

	return cfa - search->entry_address - 1 < MAX_SEARCHED_BYTES &&
	       read_caller(search, cfa, &caller);
}

/* The JIT's code leaves the loop's frame pointer alone, or else has pushed it. */
static uint64_t find_fp(const struct search *search, const struct unwind_frame *loop)
{
	uint64_t fp = search->jit_fp;

	for (uint64_t slot = search->jit_sp; !may_be_cfa(search, fp + loop->rule.cfa_offset);
	     slot += WORD_BYTES)
		if (slot >= loop->sp || !snapshot_read(search->snapshot, slot, &fp))
			return 0;
	return fp;
}

/* Returns the CFA of the loop's frame that has this SP, or 0 if there is none. */
static uint64_t try_loop_frame(const struct search *search, uint64_t sp, struct unwind_frame *out)
{
	if (sp <= search->jit_sp || !read_caller(search, sp, out) ||
	    image_of_frame(out) != search->interpreter || out->rule.kind > RULE_FROM_FP ||
	    role_of_frame(search->interpreter, out) != ROLE_LOOP ||
	    !calls_generated_code(search, sp))
		return 0;
	if (out->rule.kind == RULE_FROM_FP)
		out->fp = find_fp(search, out);

	uint64_t cfa = (out->rule.kind == RULE_FROM_FP ? out->fp : sp) + out->rule.cfa_offset;
	return may_be_cfa(search, cfa) ? cfa : 0;
}

/*
 * Return addresses of earlier calls lie about, so an answer counts only if no other disagrees. The
 * loop's frame is always laid out alike, so such an answer also says where to look from then on.
 */
static bool find_loop_frame(const struct search *search, struct unwind_frame *out)
{
	uint64_t *known_depth = &search->interpreter->loop_sp_below_entry, found_cfa = 0;
	size_t found = 0;

	if (search->entry_address - search->jit_sp > MAX_SEARCHED_BYTES)
		return false;
	if (*known_depth && try_loop_frame(search, search->entry_address - *known_depth, out))
		return true;
	for (uint64_t sp = search->jit_sp + WORD_BYTES; sp <= search->entry_address;
	     sp += WORD_BYTES) {
		struct unwind_frame frame;
		uint64_t cfa = try_loop_frame(search, sp, &frame);

		if (!cfa)
			continue;
		if (found++ && cfa != found_cfa)
			return false;
		found_cfa = cfa;
		*out = frame;
	}
	if (found == 1)
		*known_depth = search->entry_address - out->sp;
	return found;
}

static uint64_t entry_above(struct section section, uint64_t sp)
{
	const struct sample_runtime *head = section.payload;
	const struct runtime_frame *frames = (const void *)(head + 1);

	for (size_t i = 0; i < (section.size - sizeof(*head)) / sizeof(*frames); i++)
		if (frames[i].entry_address > sp)
			return frames[i].entry_address;
	return 0;
}

/* The step from a JIT's frame can be trusted only if it led to the loop that holds the entry. */
static bool reaches_loop(const struct search *search, const struct unwound_stack *stack,
			 size_t index)
{
	while (index < stack->count &&
	       role_of_frame(search->interpreter, &stack->frames[index]) == ROLE_GENERATED)
		index++;
	return index + 1 < stack->count &&
	       role_of_frame(search->interpreter, &stack->frames[index]) == ROLE_LOOP &&
	       search->entry_address - stack->frames[index].sp <
		       stack->frames[index + 1].sp - stack->frames[index].sp;
}

static void append(struct unwound_stack *stack, size_t kept, const struct unwound_stack *rest)
{
	size_t room = UNWIND_MAX_FRAMES - kept, added = rest->count < room ? rest->count : room;

	memcpy(&stack->frames[kept], rest->frames, added * sizeof(*rest->frames));
	stack->count = kept + added;
	stack->stop = added < rest->count ? STOP_TOO_DEEP : rest->stop;
	/* No table vouches for the step. */
	stack->verdict = stack->stop == STOP_NONE ? VERDICT_FRAME_POINTER : VERDICT_INCOMPLETE;
}

void jit_bridge_mend(const struct sample_view *view, struct process_code *code,
		     struct unwound_stack *stack, struct unwound_stack *rest)
{
	struct section section = view->sections[SECTION_RUNTIME];
	const struct sample_runtime *head = section.payload;
	if (!head || stack->verdict == VERDICT_EXACT || view->snapshot.arch->machine != EM_X86_64)
		return;

	struct search search = { &view->snapshot, code,
				 .interpreter = interpreter_at(code, head->code_address).image };
	if (!search.interpreter || !search.interpreter->build.may_have_jit)
		return;

	for (size_t i = 0, bridges = 0; i < stack->count && bridges < MAX_BRIDGES; i++) {
		const struct code_region *region = stack->frames[i].region;
		struct unwind_frame loop;

		if (!region || region->kind != REGION_GENERATED || region->trampolines.stride)
			continue;
		search.jit_sp = stack->frames[i].sp;
		search.jit_fp = stack->frames[i].fp;
		search.entry_address = entry_above(section, search.jit_sp);
		if (reaches_loop(&search, stack, i) || !find_loop_frame(&search, &loop))
			continue;

		struct snapshot resumed = snapshot_resumed_at(view->snapshot, &loop);
		unwind_stack(&resumed, &(struct code_map){ process_code_find, .context = code },
			     code->images->options.preference, rest);
		append(stack, i + 1, rest);
		bridges++;
	}
}
