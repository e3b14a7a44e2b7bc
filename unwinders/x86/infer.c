/*
 * Rules for code that has no table.
 *
 * A frame pointer is wrong in a leaf without a frame, in a prologue and in an epilogue. So the
 * instructions are followed forwards from the PC, along each branch, until one shows the state
 * of the frame: a return, the making of a frame, or its removal.
 */
#include "binary/elf_file.h"
#include "unwinders/rule.h"
#include "unwinders/x86/reader.h"
#include "unwinders/x86/x86.h"

enum {
	MAX_INSTRUCTIONS = 1024,
	MAX_PATHS = 64,
	MAX_SP_CHANGE = 1 << 24,
	MAX_EPILOGUE = 16,
	MAX_ENTRY_CODE = 128,
};

/* Offsets are from SP as it is at the PC in question. */
struct path {
	uint64_t pc;
	int64_t sp;
	int64_t written_up_to; /* The end of the highest slot that the path has pushed. */
	bool pushed_fp;
	bool calls_resolver;
	bool passed_call; /* A call may never return, and then another function follows it. */
};

struct search {
	struct code_reader reader;
	struct path paths[MAX_PATHS]; /* Also the record of the branch targets already taken. */
	size_t path_count;
	struct unwind_rule rule;
};

enum outcome {
	GOES_ON,
	DEAD_END,
	FOUND,
};

static void add_path(struct search *search, struct path path, int64_t distance)
{
	path.pc += distance;
	for (size_t i = 0; i < search->path_count; i++)
		if (search->paths[i].pc == path.pc)
			return;
	if (search->path_count < MAX_PATHS)
		search->paths[search->path_count++] = path;
}

static enum outcome found_return_slot(struct search *search, const struct path *path, int64_t slot,
				      uint16_t flags)
{
	int16_t word = code_reader_word(&search->reader);

	if (path->passed_call || slot < 0 || slot < path->written_up_to)
		return DEAD_END;

	search->rule = (struct unwind_rule){ .kind = RULE_FROM_SP,
					     .cfa_offset = (int32_t)slot + word,
					     .pc_offset = (int16_t)-word,
					     .flags = flags };
	return FOUND;
}

/* GCC's realigned frames hold only a copy of the return address, and end by setting SP again. */
static bool sets_sp_again(struct code_reader *reader, uint64_t pc)
{
	struct x86_instruction instruction;

	for (int i = 0; i < MAX_EPILOGUE && code_reader_decode(reader, pc, &instruction); i++) {
		enum x86_effect effect = instruction.effect;

		if (effect != X86_PLAIN && effect != X86_ADJUST_SP && effect != X86_POP_FP)
			return effect == X86_SET_SP;
		pc += instruction.length;
	}
	return false;
}

static enum outcome found_frame(struct search *search, const struct path *path, uint16_t flags)
{
	if (path->pushed_fp)
		return DEAD_END;

	search->rule.flags =
		sets_sp_again(&search->reader, path->pc) ? flags & ~RULE_PROVEN : flags;
	search->rule.cfa_offset = (int32_t)path->sp;
	return FOUND;
}

static enum outcome follow(struct search *search, struct path *path,
			   const struct x86_instruction *instruction)
{
	int64_t word = code_reader_word(&search->reader);

	switch (instruction->effect) {
	case X86_PLAIN:
		return GOES_ON;
	case X86_PUSH:
	case X86_PUSH_GLOBAL:
	case X86_PUSH_FP:
		path->written_up_to =
			path->sp > path->written_up_to ? path->sp : path->written_up_to;
		path->sp -= word;
		path->pushed_fp |= instruction->effect == X86_PUSH_FP;
		path->calls_resolver = instruction->effect == X86_PUSH_GLOBAL;
		return GOES_ON;
	case X86_ADJUST_SP:
		path->sp += instruction->operand;
		return llabs(path->sp) < MAX_SP_CHANGE ? GOES_ON : DEAD_END;
	case X86_CALL:
		path->passed_call = true;
		return GOES_ON;
	case X86_BRANCH:
	case X86_JUMP:
		if (instruction->is_direct)
			add_path(search, *path, instruction->operand);
		return instruction->effect == X86_BRANCH ? GOES_ON : DEAD_END;
	case X86_RETURN:
		return found_return_slot(search, path, path->sp, RULE_PROVEN);
	case X86_JUMP_GLOBAL:
		/* The lazy resolver takes two words above the return address. */
		return found_return_slot(search, path,
					 path->sp + (path->calls_resolver ? 2 * word : 0),
					 RULE_PROVEN);
	case X86_FP_FROM_SP:
		/* With no push in sight, rbp may only be about to point at a variable. */
		return found_return_slot(search, path, path->sp + word,
					 path->pushed_fp ? RULE_PROVEN : 0);
	case X86_SP_FROM_FP:
		return found_frame(search, path, RULE_PROVEN);
	case X86_POP_FP:
		return found_frame(search, path, RULE_PROVEN | RULE_FP_AT_OFFSET);
	default:
		return DEAD_END;
	}
}

/* Whether the PC is at the jump that ends the first entry of a PLT. */
static bool follows_resolver_push(struct code_reader *reader, uint64_t pc)
{
	enum {
		PUSH_LENGTH = 6
	};
	struct x86_instruction push;

	return code_reader_decode(reader, pc - PUSH_LENGTH, &push) && push.length == PUSH_LENGTH &&
	       push.effect == X86_PUSH_GLOBAL;
}

/* Such a call always returns, and may come before the frame is made. */
static bool follows_thunk_call(struct code_reader *reader, uint64_t pc)
{
	enum {
		CALL_LENGTH = 5
	};
	struct x86_instruction call;

	return code_reader_decode(reader, pc - CALL_LENGTH, &call) && call.length == CALL_LENGTH &&
	       call.is_direct && call.effect == X86_PLAIN;
}

struct unwind_rule x86_infer_rule(const struct elf_file *file, uint64_t pc, bool is_return)
{
	struct search search = { .reader.file = file, .rule.kind = RULE_FRAME_POINTER };
	int budget = MAX_INSTRUCTIONS;

	add_path(&search,
		 (struct path){ .pc = pc,
				.passed_call = is_return && !follows_thunk_call(&search.reader, pc),
				.calls_resolver = follows_resolver_push(&search.reader, pc) },
		 0);
	for (size_t i = 0; i < search.path_count; i++) {
		struct path path = search.paths[i];
		struct x86_instruction instruction;
		enum outcome outcome = GOES_ON;

		while (outcome == GOES_ON && budget-- > 0 &&
		       code_reader_decode(&search.reader, path.pc, &instruction)) {
			path.pc += instruction.length;
			outcome = follow(&search, &path, &instruction);
		}
		if (outcome == FOUND)
			break;
	}
	return search.rule;
}

uint64_t x86_entry_code_size(const struct elf_file *file)
{
	struct code_reader reader = { .file = file };
	struct x86_instruction instruction;
	uint64_t limit = MAX_ENTRY_CODE;
	uint64_t size = 0;

	if (!elf_file_is_code(file, file->entry))
		return 0;
	while (size < limit && code_reader_decode(&reader, file->entry + size, &instruction)) {
		enum x86_effect effect = instruction.effect;

		size += instruction.length;
		if (effect == X86_RETURN || effect == X86_JUMP || effect == X86_JUMP_GLOBAL ||
		    effect == X86_TRAP)
			break;
		/* musl's entry code ends in a call, and the function that it calls comes next. */
		if (effect == X86_CALL && instruction.is_direct && instruction.operand >= 0 &&
		    size + instruction.operand < limit)
			limit = size + instruction.operand;
	}
	return size;
}
