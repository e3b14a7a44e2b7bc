/*
 * Rules for code that has no table.
 *
 * A frame pointer is wrong in a leaf without a frame, in a prologue and in an epilogue, and
 * assembly keeps data in it. So the instructions are followed from the PC to a return, along each
 * branch. SP at that return shows where the return address is, and the pops before it show where
 * the caller's registers are.
 */
#include "unwinders/x86/flow.h"
#include "unwinders/x86/reader.h"
#include "unwinders/x86/x86.h"

enum {
	MAX_INSTRUCTIONS = 4096, /* Ciphers and codecs are unrolled. */
	MAX_WAITING = 48,
	MAX_TARGETS = 512,
	MAX_PROBE_LOOP_BYTES = 40,
	DIRECT_CALL_LENGTH = 5,
	GLOBAL_PUSH_LENGTH = 6,
};

/* What a path had to assume, from the least to the most. The least doubtful finding wins. */
enum doubt {
	DOUBT_NONE,
	/* That a call returns. One that does not may be followed by any other code. */
	DOUBT_CALL,
	/* That the code after an indirect jump, or after a call and its padding, comes next. */
	DOUBT_NEXT,
	DOUBT_COUNT,
};

struct path {
	uint64_t pc;
	struct x86_state state;
	enum doubt doubt;
	/* Of the call that was made with the highest SP. */
	struct x86_value sp_at_call;
	uint64_t after_call;
	bool in_epilogue; /* SP has risen, and no branch has come since. */
	bool calls_resolver;
	bool may_be_cold; /* Its last branch led far back, where compilers put calls of abort. */
};

struct search {
	struct code_reader reader;
	int word;
	int budget; /* Of instructions. */
	struct path waiting[MAX_WAITING];
	size_t waiting_count;
	uint64_t targets[MAX_TARGETS]; /* Of the branches that have been taken. */
	size_t target_count;

	/* The best finding so far. */
	enum doubt doubt;
	bool is_from_prologue;
	struct unwind_row *row;
};

static void put_off(struct search *search, const struct path *path, uint64_t pc, enum doubt doubt)
{
	for (size_t i = 0; i < search->target_count; i++)
		if (search->targets[i] == pc)
			return;
	if (search->target_count == MAX_TARGETS || search->waiting_count == MAX_WAITING)
		return;

	struct path *later = &search->waiting[search->waiting_count++];
	search->targets[search->target_count++] = pc;
	*later = *path;
	later->pc = pc;
	later->doubt = doubt > path->doubt ? doubt : path->doubt;
}

/* Of equal paths it takes the oldest, as compilers put the usual way first and errors last. */
static bool take_least_doubtful(struct search *search, struct path *out)
{
	size_t best = 0;

	for (size_t i = 1; i < search->waiting_count; i++)
		if (search->waiting[i].doubt < search->waiting[best].doubt)
			best = i;
	if (!search->waiting_count)
		return false;

	*out = search->waiting[best];
	memmove(&search->waiting[best], &search->waiting[best + 1],
		(--search->waiting_count - best) * sizeof(*out));
	return out->doubt < search->doubt || (out->doubt == DOUBT_NONE && search->is_from_prologue);
}

/* Only a switch to another context takes SP from an argument, or from outside the stack. */
static bool may_hold_return_address(const struct path *path, struct x86_value slot)
{
	if (slot.kind == X86_UNKNOWN || slot.base >= X86_REGISTER_COUNT ||
	    x86_state_stored(&path->state, slot))
		return false;
	if (slot.kind == X86_LOADED)
		return slot.base == X86_SP || slot.base == X86_FP;
	return slot.base == X86_SP ? slot.offset >= 0 : slot.base != X86_DI;
}

/* Decoding backwards can only try whether the bytes before `pc` are one instruction. */
static bool decode_before(struct code_reader *reader, uint64_t pc, size_t length,
			  struct x86_instruction *out)
{
	return code_reader_decode(reader, pc - length, out) && out->length == length;
}

/* Whether the code runs to a return, and calls nothing while it has a frame. */
static bool is_local_helper(struct search *search, uint64_t pc)
{
	struct x86_instruction instruction;
	bool has_frame = false;

	while (search->budget-- > 0 && code_reader_decode(&search->reader, pc, &instruction)) {
		enum x86_effect effect = instruction.effect;

		if (effect == X86_RETURN || (effect == X86_JUMP && !instruction.is_direct))
			return true;
		if (effect == X86_TRAP || effect == X86_JUMP_GLOBAL ||
		    (effect == X86_CALL && has_frame))
			break;
		has_frame |= effect == X86_PUSH || effect == X86_PUSH_FP || effect == X86_ADJUST_SP;
		/* A jump backwards closes a loop, whose way out usually comes next. */
		pc += instruction.length +
		      (effect == X86_JUMP && instruction.operand > 0 ? instruction.operand : 0);
	}
	return false;
}

/* The calls that assembly makes without a frame: through a register, or to a helper of its own. */
static bool follows_helper_call(struct search *search, uint64_t pc)
{
	struct x86_instruction call;

	for (size_t length = 2; length <= DIRECT_CALL_LENGTH; length++)
		if (decode_before(&search->reader, pc, length, &call) && call.effect == X86_CALL)
			return !call.is_direct || is_local_helper(search, pc + call.operand);
	return false;
}

/*
 * A function removes its frame between its calls and its return. If the path removed none, a
 * call probably never returns, and the path has run on into the next function.
 */
static bool has_left_function(struct search *search, const struct path *path, struct x86_value slot)
{
	if (!x86_are_related(slot, path->sp_at_call) || slot.offset > path->sp_at_call.offset)
		return false;
	return slot.offset < path->sp_at_call.offset ||
	       !follows_helper_call(search, path->after_call);
}

/* Notes that the return address is in the slot, unless a better finding is at hand. */
static void note_return_slot(struct search *search, const struct path *path, struct x86_value slot,
			     bool is_from_prologue)
{
	struct x86_value fp_source = path->state.sources[X86_FP];
	enum doubt doubt = path->doubt;

	/*
	 * V8's code finds the saved FP through FP, but restores SP by adding a constant. A rule has
	 * only one base register, so count the return address from FP too.
	 */
	bool has_record = x86_is_sum(slot, X86_SP) && x86_is_sum(fp_source, X86_FP);
	if (has_record)
		slot = x86_plus(fp_source, search->word);
	if (doubt == DOUBT_NONE &&
	    (has_record || !x86_is_from_sp_or_fp(slot) || path->state.forgot_stores))
		doubt = DOUBT_CALL;

	bool is_better = doubt < search->doubt ||
			 (doubt == search->doubt && search->is_from_prologue && !is_from_prologue);
	if (!is_better || !may_hold_return_address(path, slot) ||
	    has_left_function(search, path, slot))
		return;
	search->doubt = doubt;
	search->is_from_prologue = is_from_prologue;
	x86_state_to_row(&path->state, slot, arch_of_file(search->reader.file), search->row);
}

/* A loop that touches each page of a large frame moves SP by more than one turn of it shows. */
static bool is_probe_loop(struct search *search, uint64_t end, int64_t distance)
{
	struct x86_instruction instruction;
	int64_t moved = 0;

	if (distance >= 0 || distance < -MAX_PROBE_LOOP_BYTES)
		return false;
	for (uint64_t pc = end + distance;
	     pc < end && code_reader_decode(&search->reader, pc, &instruction) &&
	     instruction.effect != X86_RETURN;
	     pc += instruction.length)
		if (instruction.effect == X86_ADJUST_SP)
			moved += instruction.operand;
	return moved < 0;
}

/* These return whether the path goes on to the next instruction. */

static bool follow_jump(struct search *search, struct path *path,
			const struct x86_instruction *jump)
{
	bool in_epilogue = path->in_epilogue;

	if (jump->is_direct) {
		path->in_epilogue &= jump->effect == X86_JUMP;
		if (jump->effect == X86_BRANCH && is_probe_loop(search, path->pc, jump->operand))
			x86_state_lose_sp(&path->state);
		path->may_be_cold = jump->effect == X86_BRANCH && jump->operand < INT8_MIN;
		put_off(search, path, path->pc + jump->operand, DOUBT_NONE);
		path->may_be_cold = false;
		return jump->effect == X86_BRANCH;
	}

	/*
	 * After an epilogue it is a tail call. Otherwise what comes next is usually a case of its
	 * jump table or, if it is a tail call after all, another function. Either starts with the
	 * SP that the jump's real target gets.
	 */
	if (in_epilogue) {
		path->doubt = path->doubt ?: DOUBT_CALL;
		note_return_slot(search, path, path->state.registers[X86_SP], false);
	} else {
		put_off(search, path, path->pc, DOUBT_NEXT);
	}
	return false;
}

static bool follow_call(struct search *search, struct path *path)
{
	struct x86_value sp = path->state.registers[X86_SP];
	/* Padding suggests that the call ended its function. */
	bool is_padded = x86_classify(search->reader.file, path->pc).role == ROLE_FILLER;
	enum doubt doubt = is_padded ? DOUBT_NEXT : DOUBT_CALL;

	/* The cold code of other functions follows, and leads to their returns. */
	if (path->may_be_cold)
		return false;
	if (!path->after_call ||
	    (x86_are_related(sp, path->sp_at_call) && sp.offset > path->sp_at_call.offset)) {
		path->sp_at_call = sp;
		path->after_call = path->pc;
	}
	path->in_epilogue = false;
	if (path->doubt < doubt)
		put_off(search, path, path->pc, doubt);
	return path->doubt >= doubt;
}

/* A function that never returns may still be about to make a frame record. */
static bool follow_new_record(struct search *search, const struct path *path)
{
	struct x86_value sp = path->state.registers[X86_SP];
	const struct x86_value *top = x86_state_stored(&path->state, sp);
	struct path seen = *path;

	/* After a call, this is the start of another function. */
	if (x86_are_related(sp, path->sp_at_call) && top && x86_is_sum(*top, X86_FP))
		return false;
	if (path->doubt != DOUBT_NONE)
		return true;
	/* With no push in sight, rbp may only be about to point at a variable. */
	if (!top || !x86_is_sum(*top, X86_FP))
		seen.doubt = DOUBT_NEXT;
	note_return_slot(search, &seen, x86_plus(sp, search->word), true);
	return true;
}

static bool follow(struct search *search, struct path *path,
		   const struct x86_instruction *instruction)
{
	struct x86_value sp = path->state.registers[X86_SP];

	path->pc += instruction->length;
	x86_state_run(&path->state, instruction, search->word);
	switch (instruction->effect) {
	case X86_PUSH:
	case X86_PUSH_GLOBAL:
	case X86_PUSH_FP:
		path->calls_resolver = instruction->effect == X86_PUSH_GLOBAL;
		path->in_epilogue = false;
		return true;
	case X86_ADJUST_SP:
	case X86_POP_FP:
		path->in_epilogue = instruction->operand > 0;
		return true;
	case X86_SP_FROM_FP:
		path->in_epilogue = true;
		return true;
	case X86_FP_FROM_SP:
		return follow_new_record(search, path);
	case X86_CALL:
		return follow_call(search, path);
	case X86_BRANCH:
	case X86_JUMP:
		return follow_jump(search, path, instruction);
	case X86_JUMP_GLOBAL:
		/* The lazy resolver takes two words above the return address. */
		sp = x86_plus(sp, path->calls_resolver ? 2 * search->word : 0);
		__attribute__((fallthrough));
	case X86_RETURN:
		note_return_slot(search, path, sp, false);
		return false;
	case X86_TRAP:
		return false;
	default:
		return true;
	}
}

/* Whether the PC is at the jump that ends the first entry of a PLT. */
static bool follows_resolver_push(struct code_reader *reader, uint64_t pc)
{
	struct x86_instruction push;

	return decode_before(reader, pc, GLOBAL_PUSH_LENGTH, &push) &&
	       push.effect == X86_PUSH_GLOBAL;
}

/* Such a call always returns, and may come before the frame is made. */
static bool follows_thunk_call(struct code_reader *reader, uint64_t pc)
{
	struct x86_instruction call;

	return decode_before(reader, pc, DIRECT_CALL_LENGTH, &call) && call.is_direct &&
	       call.effect == X86_PLAIN;
}

static bool follows_pop(struct code_reader *reader, uint64_t pc)
{
	struct x86_instruction pop;

	return decode_before(reader, pc, 1, &pop) &&
	       (pop.effect == X86_ADJUST_SP || pop.effect == X86_POP_FP);
}

/* Returns DOUBT_COUNT if it found nothing. */
static enum doubt search_for_row(const struct elf_file *file, uint64_t pc, bool is_return,
				 struct unwind_row *out)
{
	/* Not cleared as a whole: the waiting paths are large and seldom used. */
	struct search search;
	search.reader = (struct code_reader){ .file = file };
	search.word = code_reader_word(&search.reader);
	search.budget = MAX_INSTRUCTIONS;
	search.waiting_count = search.target_count = 0;
	search.doubt = DOUBT_COUNT;
	search.is_from_prologue = false;
	search.row = out;

	struct path path = { .pc = pc,
			     .in_epilogue = follows_pop(&search.reader, pc),
			     .calls_resolver = follows_resolver_push(&search.reader, pc) };
	x86_state_init(&path.state);
	if (is_return && !follows_thunk_call(&search.reader, pc) &&
	    !x86_follows_system_call(file, pc))
		follow_call(&search, &path);
	else
		put_off(&search, &path, pc, DOUBT_NONE);
	while (take_least_doubtful(&search, &path)) {
		struct x86_instruction instruction;
		bool goes_on = true;

		while (goes_on && search.budget-- > 0 &&
		       code_reader_decode(&search.reader, path.pc, &instruction))
			goes_on = follow(&search, &path, &instruction);
	}
	return search.doubt;
}

bool x86_infer_row(const struct elf_file *file, uint64_t pc, bool is_return, struct unwind_row *out)
{
	return search_for_row(file, pc, is_return, out) != DOUBT_COUNT;
}

struct unwind_rule x86_infer_rule(const struct elf_file *file, uint64_t pc, bool is_return)
{
	struct unwind_row row;
	enum doubt doubt = search_for_row(file, pc, is_return, &row);

	if (doubt == DOUBT_COUNT)
		return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };

	struct unwind_rule rule = row.cfa.kind == VALUE_IS_SUM ?
					  row_flatten(&row, arch_of_file(file)) :
					  (struct unwind_rule){ .kind = RULE_ROW };
	bool pops_fp_last = rule.fp_offset && rule.fp_offset == 2 * rule.pc_offset;
	/* Any code that a call falls into and that sets SP from FP has the same frame record. */
	if (doubt == DOUBT_NONE ||
	    (rule.kind == RULE_FROM_FP && pops_fp_last && doubt == DOUBT_CALL))
		rule.flags |= RULE_PROVEN;
	if (rule.kind == RULE_FROM_SP && pops_fp_last)
		rule.flags |= RULE_HAS_RECORD | RULE_FP_AT_OFFSET;
	return rule;
}
