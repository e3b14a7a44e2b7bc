/*
 * Rules from ARM-mode instructions.
 *
 * Compilers disagree on what r11 points at, and most code keeps data in it, so no step trusts it
 * unseen. The instructions are followed from the PC to a return, which shows where the caller's
 * registers are. A call may never return, so what lies beyond one counts only in a frame of GCC's,
 * where r11 points at the return address.
 */
#include <stdlib.h>

#include "unwinders/arm/arm.h"
#include "unwinders/row.h"

enum {
	MAX_INSTRUCTIONS = 2048,
	MAX_PATHS = 64,
	MAX_PROLOGUE_INSTRUCTIONS = 24,
	MAX_OFFSET = 1 << 24,
	FRAME_REGISTERS = 1 << ARM_FP | 1 << ARM_LR,
	ARGUMENT_REGISTERS = 0xf,
};

enum content {
	UNKNOWN,
	SUM, /* base + offset */
	SLOT, /* *(base + offset) */
};

/* In terms of SP, FP and LR as they are at the PC in question. */
struct value {
	uint8_t content;
	uint8_t base;
	int32_t offset;
};

struct saved {
	struct value address;
	struct value value;
};

struct path {
	uint64_t pc;
	struct value sp, fp, lr;
	struct saved saved_fp, saved_lr; /* By the path itself. */
	bool passed_call;
	bool passed_system_call;
	bool left_gcc_frame;
	bool needs_fp_check; /* It is GCC's frame only if FP points at the return address. */
};

struct search {
	struct path paths[MAX_PATHS]; /* Also the record of the branch targets already taken. */
	size_t path_count;
	bool passed_call;
	struct unwind_rule rule;
};

enum outcome {
	GOES_ON,
	DEAD_END,
	FOUND,
};

static struct value value_of(uint8_t number)
{
	return (struct value){ SUM, number, 0 };
}

static bool is_same(struct value a, struct value b)
{
	return a.content != UNKNOWN && a.content == b.content && a.base == b.base &&
	       a.offset == b.offset;
}

static struct value plus(struct value value, int64_t distance)
{
	if (value.content != SUM || llabs(value.offset + distance) > MAX_OFFSET)
		return (struct value){ .content = UNKNOWN };
	value.offset += (int32_t)distance;
	return value;
}

/* Where a register lies, among those of a list that begins at `start`. */
static struct value slot_in(struct value start, uint16_t list, unsigned number)
{
	return plus(start, (int64_t)ARM_WORD * __builtin_popcount(list & ((1U << number) - 1)));
}

static struct value load(const struct path *path, struct value address)
{
	if (is_same(address, path->saved_lr.address))
		return path->saved_lr.value;
	if (is_same(address, path->saved_fp.address))
		return path->saved_fp.value;
	if (address.content != SUM || (address.base == ARM_SP && address.offset < 0))
		return (struct value){ .content = UNKNOWN };
	address.content = SLOT;
	return address;
}

static bool offset_from(struct value cfa, struct value slot, int16_t *out)
{
	*out = (int16_t)(slot.offset - cfa.offset);
	return slot.content == SLOT && slot.base == cfa.base && *out < 0 &&
	       *out == slot.offset - cfa.offset;
}

static enum outcome found_return(struct search *search, const struct path *path)
{
	bool from_sp = path->sp.base == ARM_SP, in_link = is_same(path->lr, value_of(ARM_LR));
	struct unwind_rule rule = { .cfa_offset = path->sp.offset, .flags = RULE_PROVEN };

	if ((path->passed_call && !path->left_gcc_frame) || path->sp.offset < 0 ||
	    (!in_link && !offset_from(path->sp, path->lr, &rule.pc_offset)) ||
	    (!is_same(path->fp, value_of(ARM_FP)) &&
	     !offset_from(path->sp, path->fp, &rule.fp_offset)))
		return DEAD_END;

	if (in_link)
		rule.kind = from_sp ? RULE_FROM_LINK : RULE_FROM_LINK_AND_FP;
	else if (path->passed_call && path->needs_fp_check)
		rule.kind = RULE_CHECKED_FRAME;
	else
		rule.kind = from_sp ? RULE_FROM_SP : RULE_FROM_FP;
	search->rule = rule;
	search->passed_call = path->passed_call;
	return FOUND;
}

static enum outcome push(struct path *path, const struct arm_instruction *instruction)
{
	uint16_t list = instruction->list;

	/* After a call, this is the next function. */
	if (instruction->is_conditional ||
	    ((path->passed_call || path->passed_system_call) && (list & FRAME_REGISTERS)))
		return DEAD_END;
	path->sp = plus(path->sp, instruction->operand);
	if (list & 1 << ARM_FP)
		path->saved_fp = (struct saved){ slot_in(path->sp, list, ARM_FP), path->fp };
	if (list & 1 << ARM_LR)
		path->saved_lr = (struct saved){ slot_in(path->sp, list, ARM_LR), path->lr };
	return GOES_ON;
}

static enum outcome pop(struct search *search, struct path *path,
			const struct arm_instruction *instruction)
{
	uint16_t list = instruction->list;
	unsigned holder = list & 1 << ARM_PC ? ARM_PC : ARM_LR;
	struct value return_slot = slot_in(path->sp, list, holder);

	if (list & 1 << ARM_SP)
		return DEAD_END;
	if ((list & 1 << ARM_FP) && (list & 1 << holder)) {
		path->needs_fp_check = is_same(path->fp, value_of(ARM_FP)) &&
				       return_slot.base == ARM_SP &&
				       !path->saved_lr.address.content;
		path->left_gcc_frame = path->needs_fp_check || is_same(path->fp, return_slot);
	}
	if (list & 1 << ARM_FP)
		path->fp = load(path, slot_in(path->sp, list, ARM_FP));
	if (list & 1 << holder)
		path->lr = load(path, return_slot);
	path->sp = plus(path->sp, instruction->operand);
	return holder == ARM_PC && path->sp.content == SUM ? found_return(search, path) : GOES_ON;
}

static enum outcome assign(struct path *path, const struct arm_instruction *instruction)
{
	struct value result = { .content = UNKNOWN };

	if (instruction->effect == ARM_ADD && !instruction->is_conditional &&
	    (instruction->source == ARM_SP || instruction->source == ARM_FP))
		result = plus(instruction->source == ARM_SP ? path->sp : path->fp,
			      instruction->operand);
	if (instruction->written & 1 << ARM_SP)
		path->sp = result;
	if (instruction->written & 1 << ARM_FP)
		path->fp = result;
	if (instruction->written & 1 << ARM_LR)
		path->lr = (struct value){ .content = UNKNOWN };
	return (instruction->written & 1 << ARM_PC) && !instruction->is_conditional ? DEAD_END :
										      GOES_ON;
}

static void add_path(struct search *search, struct path path)
{
	for (size_t i = 0; i < search->path_count; i++)
		if (search->paths[i].pc == path.pc)
			return;
	if (search->path_count < MAX_PATHS)
		search->paths[search->path_count++] = path;
}

static enum outcome follow(struct search *search, struct path *path,
			   const struct arm_instruction *instruction)
{
	struct path taken = *path;
	enum outcome outcome = DEAD_END;

	switch (instruction->effect) {
	case ARM_PLAIN:
	case ARM_ADD:
		return assign(path, instruction);
	case ARM_SYSTEM_CALL:
		/* exit does not return, and then another function follows. */
		path->passed_system_call = true;
		return GOES_ON;
	case ARM_PUSH:
		return push(path, instruction);
	case ARM_CALL:
		path->passed_call = true;
		path->left_gcc_frame = false;
		path->lr = (struct value){ .content = UNKNOWN };
		return GOES_ON;
	case ARM_POP:
		if (!instruction->is_conditional)
			return pop(search, path, instruction);
		/* Without the PC, it pairs with a later instruction of the same condition. */
		if (!(instruction->list & 1 << ARM_PC))
			return DEAD_END;
		outcome = pop(search, &taken, instruction);
		break;
	case ARM_JUMP:
		taken.pc += instruction->operand;
		add_path(search, taken);
		break;
	case ARM_RETURN:
		if (path->sp.content == SUM)
			outcome = found_return(search, path);
		break;
	case ARM_TRAP:
		break;
	}
	if (outcome == FOUND)
		return FOUND;
	return instruction->is_conditional ? GOES_ON : DEAD_END;
}

static bool leaves_function(const struct arm_instruction *instruction)
{
	return !instruction->is_conditional &&
	       (instruction->effect == ARM_RETURN ||
		(instruction->effect == ARM_POP && instruction->list >= 1 << ARM_FP));
}

static bool find_return(const struct elf_file *file, uint64_t pc, bool is_return,
			struct search *search)
{
	int budget = MAX_INSTRUCTIONS;
	/* Inside a system call, LR is as it was. */
	bool after_system_call = arm_decode_at(file, pc - ARM_WORD).effect == ARM_SYSTEM_CALL;
	bool in_call = is_return && !after_system_call;

	search->path_count = 0;
	add_path(search,
		 (struct path){ pc, value_of(ARM_SP), value_of(ARM_FP),
				in_call ? (struct value){ .content = UNKNOWN } : value_of(ARM_LR),
				.passed_call = in_call, .passed_system_call = after_system_call });
	for (size_t i = 0; i < search->path_count; i++) {
		struct path path = search->paths[i];
		enum outcome outcome = GOES_ON;

		for (; outcome == GOES_ON && budget > 0; budget--, path.pc += ARM_WORD) {
			struct arm_instruction instruction = arm_decode_at(file, path.pc);

			outcome = follow(search, &path, &instruction);
		}
		if (outcome == FOUND)
			return true;
	}
	return false;
}

/* `start` is that of "push {..., fp, lr}". GCC then points FP at LR's slot, and lowers SP. */
static bool read_prologue(const struct elf_file *file, uint64_t start, uint64_t pc,
			  struct unwind_rule *out)
{
	struct path path = { .sp = value_of(ARM_SP) };
	struct arm_instruction instruction = arm_decode_at(file, start);

	push(&path, &instruction);
	for (uint64_t i = 1; i < MAX_PROLOGUE_INSTRUCTIONS && start + i * ARM_WORD < pc; i++) {
		instruction = arm_decode_at(file, start + i * ARM_WORD);
		if (instruction.effect != ARM_PLAIN && instruction.effect != ARM_ADD)
			break;
		assign(&path, &instruction);
	}
	if (!is_same(path.fp, path.saved_lr.address) || path.sp.content != SUM)
		return false;

	/* A function of variable arguments has pushed those first. */
	int64_t above = 0;
	for (uint64_t i = 1; i < MAX_PROLOGUE_INSTRUCTIONS && !above; i++) {
		instruction = arm_decode_at(file, start - i * ARM_WORD);
		if (instruction.effect == ARM_PUSH ||
		    (instruction.effect == ARM_ADD && instruction.written == 1 << ARM_SP))
			above = instruction.operand < 0 ? -instruction.operand : 0;
		else if (instruction.effect != ARM_PLAIN && instruction.effect != ARM_ADD)
			break;
	}
	if (above > (int64_t)ARM_WORD * __builtin_popcount(ARGUMENT_REGISTERS))
		return false;
	*out = (struct unwind_rule){ .kind = RULE_CHECKED_FRAME,
				     .cfa_offset = (int32_t)(above - path.sp.offset),
				     .pc_offset = (int16_t)(-above - ARM_WORD),
				     .fp_offset = (int16_t)(-above - ARM_WORD - ARM_WORD),
				     .flags = RULE_PROVEN };
	return true;
}

/* For code that never returns. One that has made a call has saved LR, so that push is its own. */
static bool find_prologue(const struct elf_file *file, uint64_t pc, bool is_return,
			  struct unwind_rule *out)
{
	bool has_called = is_return && arm_decode_at(file, pc - ARM_WORD).effect == ARM_CALL;

	for (uint64_t i = 1; i < MAX_INSTRUCTIONS; i++) {
		struct arm_instruction instruction = arm_decode_at(file, pc - i * ARM_WORD);

		if (instruction.effect == ARM_PUSH && (instruction.list & FRAME_REGISTERS))
			return (instruction.list & FRAME_REGISTERS) == FRAME_REGISTERS &&
			       read_prologue(file, pc - i * ARM_WORD, pc, out);
		if (!has_called &&
		    (leaves_function(&instruction) || instruction.effect == ARM_CALL))
			break;
	}
	return false;
}

struct unwind_rule arm_infer_rule(const struct elf_file *file, uint64_t pc, bool is_return)
{
	struct unwind_rule rule = { .kind = RULE_FRAME_POINTER };
	struct search search;

	if (find_return(file, pc, is_return, &search))
		return search.rule;
	find_prologue(file, pc, is_return, &rule);
	return rule;
}

static bool restores_link(const struct arm_instruction *instruction)
{
	return instruction->effect == ARM_POP && !instruction->is_conditional &&
	       instruction->list >> ARM_LR == 1;
}

/* "pop {..., lr}", and then a jump. */
static bool read_tail_call(const struct elf_file *file, uint64_t pc, struct unwind_rule *out)
{
	for (uint64_t start = pc - ARM_WORD; start <= pc; start += ARM_WORD) {
		struct arm_instruction first = arm_decode_at(file, start);
		struct arm_instruction second = arm_decode_at(file, start + ARM_WORD);

		if (!restores_link(&first) ||
		    (second.effect != ARM_JUMP && !(second.written >> ARM_PC)))
			continue;
		*out = (struct unwind_rule){ .kind = RULE_FROM_LINK };
		if (start == pc)
			*out = (struct unwind_rule){
				.kind = RULE_FROM_SP,
				.cfa_offset = (int32_t)first.operand,
				.pc_offset = -ARM_WORD,
				.fp_offset = (int16_t)(first.list & 1 << ARM_FP ?
							       -ARM_WORD * __builtin_popcount(
										   first.list >>
										   ARM_FP) :
							       0)
			};
		return true;
	}
	return false;
}

/*
 * In a function that never returns, clang makes calls without saving LR, and the unwind table does
 * not say that LR is lost.
 */
static bool loses_link(const struct elf_file *file, const struct rule_site *site)
{
	bool calls = false;

	for (uint64_t i = 0; i < site->function_size / ARM_WORD && i < MAX_INSTRUCTIONS; i++) {
		struct arm_instruction instruction =
			arm_decode_at(file, site->function_start + i * ARM_WORD);

		if (instruction.effect == ARM_PUSH && (instruction.list & 1 << ARM_LR))
			return false;
		calls |= instruction.effect == ARM_CALL;
	}
	return calls;
}

/* clang's tables, and those of much assembly, do not follow an epilogue. */
void arm_audit_rule(const struct elf_file *file, const struct rule_site *site,
		    struct unwind_rule *rule)
{
	struct search search;

	if (site->is_return || site->row->is_signal_frame || rule->kind == RULE_OUTERMOST ||
	    rule->kind == RULE_SWITCHING)
		return;
	if (loses_link(file, site)) {
		*rule = (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
		return;
	}
	if ((!find_return(file, site->pc, false, &search) || search.passed_call) &&
	    !read_tail_call(file, site->pc, &search.rule))
		return;

	struct unwind_rule shown = search.rule;
	if (shown.kind == rule->kind && shown.cfa_offset == rule->cfa_offset &&
	    shown.fp_offset == rule->fp_offset)
		return;
	shown.method = rule->method;
	shown.flags = RULE_CORRECTED;
	*rule = shown;
}
