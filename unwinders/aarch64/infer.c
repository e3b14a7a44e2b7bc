/*
 * Rules for code that has no table.
 *
 * Neither the link register nor the frame pointer can be trusted alone: one is stale after a call,
 * and the other is the caller's in a leaf, a prologue and an epilogue. So the instructions are
 * followed to a return, which shows where the return address is, and the caller's SP too.
 */
#include "unwinders/aarch64/infer.h"

enum {
	MAX_INSTRUCTIONS = 4096, /* Ciphers are unrolled. */
	MAX_EPILOGUE = 24,
	MAX_PROLOGUE = 24,
	MAX_STUB = 6,
	MAX_ENTRY_CODE = 32,
	STUB_SCRATCH = 16,
	STUB_TARGET = 17,
};

static bool slot_offset(struct a64_value value, struct a64_value cfa, int16_t *out)
{
	int32_t offset = value.offset - cfa.offset;

	*out = (int16_t)offset;
	return value.kind == A64_LOADED && value.base == cfa.base && offset < 0 &&
	       offset >= INT16_MIN && (value.base != AARCH64_SP || value.offset >= 0);
}

bool a64_rule_from_values(struct a64_value sp, struct a64_value pc, struct a64_value fp,
			  struct unwind_rule *out)
{
	bool from_sp = a64_is_sum(sp, AARCH64_SP), in_link = a64_is_original(pc, AARCH64_LR);
	struct unwind_rule rule = { .kind = from_sp ? RULE_FROM_SP : RULE_FROM_FP,
				    .cfa_offset = sp.offset };

	if ((!from_sp && !a64_is_sum(sp, AARCH64_FP)) || sp.offset < 0 ||
	    (!a64_is_original(fp, AARCH64_FP) && !slot_offset(fp, sp, &rule.fp_offset)))
		return false;

	/* Assembly makes a whole record, and then reads it by halves, or only its first half. */
	bool in_record = in_link ? fp.base == AARCH64_FP && fp.offset == 0 :
				   pc.kind == A64_LOADED && pc.base == AARCH64_FP && pc.offset == 8;
	if (in_link && from_sp)
		rule.kind = RULE_FROM_LINK;
	else if (in_record && rule.fp_offset)
		rule.pc_offset = (int16_t)(rule.fp_offset + 8);
	else if (!slot_offset(pc, sp, &rule.pc_offset))
		return false;
	*out = rule;
	return true;
}

bool a64_rule_at_exit(const struct a64_flow *flow, struct unwind_rule *out)
{
	const struct a64_value *registers = flow->path.registers;
	unsigned link = flow->next.operation == A64_RETURN ? flow->next.base : AARCH64_LR;

	return a64_rule_from_values(registers[AARCH64_SP], registers[link], registers[AARCH64_FP],
				    out);
}

bool a64_follows_epilogue(struct a64_reader *reader, uint64_t pc, bool must_load_link)
{
	bool raises_sp = false, loads_link = !must_load_link;

	for (int i = 0; i < MAX_EPILOGUE && !(raises_sp && loads_link); i++) {
		struct a64_instruction instruction = a64_read(reader, pc -= A64_LENGTH);
		bool adds = instruction.operation == A64_ADD ||
			    instruction.operation == A64_ADD_REGISTER;

		if (a64_changes_flow(&instruction))
			break;
		if (instruction.base != AARCH64_SP)
			continue;
		if (a64_writes(&instruction, AARCH64_SP)) {
			if ((adds ? instruction.operand : instruction.writeback) < 0)
				break;
			raises_sp = true;
		}
		loads_link |= a64_writes(&instruction, AARCH64_LR);
	}
	return raises_sp && loads_link;
}

/*
 * Linkers write no CFI for their stubs, which are: adrp x16; ldr x17, [x16, #N]; perhaps
 * add x16, x16, #N and autia1716; br x17. Returns the address of the adrp, or 0.
 */
static uint64_t start_of_stub(struct a64_reader *reader, uint64_t jump)
{
	if (a64_word_at(reader, jump) != 0xd61f0220)
		return 0;
	for (uint64_t at = jump - 2 * A64_LENGTH; jump - at <= 4 * A64_LENGTH; at -= A64_LENGTH)
		if ((a64_word_at(reader, at) & 0x9f00001f) == 0x90000010 &&
		    (a64_word_at(reader, at + A64_LENGTH) & 0xffc003ff) == 0xf9400211)
			return at;
	return 0;
}

static bool find_stub_rule(struct a64_reader *reader, uint64_t pc, struct unwind_rule *out)
{
	const uint32_t push_for_resolver = 0xa9bf7bf0; /* stp x16, x30, [sp, #-16]! */
	uint64_t jump = pc;

	for (int i = 0; i < MAX_STUB; i++, jump += A64_LENGTH) {
		struct a64_instruction instruction = a64_read(reader, jump);

		if (a64_changes_flow(&instruction))
			break;
		if ((instruction.written & ~(1U << STUB_SCRATCH | 1U << STUB_TARGET)) &&
		    a64_word_at(reader, jump) != push_for_resolver)
			return false;
	}

	uint64_t start = start_of_stub(reader, jump);
	bool has_pushed = start && pc >= start &&
			  a64_word_at(reader, start - A64_LENGTH) == push_for_resolver;
	/* This is as certain as a table, and stands in for one. */
	*out = (struct unwind_rule){ .kind = RULE_FROM_LINK,
				     .cfa_offset = has_pushed ? 16 : 0,
				     .method = METHOD_DWARF };
	return start != 0;
}

bool a64_is_at_exit(const struct a64_flow *flow)
{
	if (flow->next.operation != A64_JUMP_REGISTER)
		return flow->next.operation == A64_RETURN;
	return start_of_stub(flow->reader, flow->path.pc) ||
	       a64_follows_epilogue(flow->reader, flow->path.pc, true);
}

bool a64_is_before_record(struct a64_reader *reader, uint64_t pc)
{
	for (int i = 0; i < MAX_PROLOGUE; i++, pc += A64_LENGTH) {
		struct a64_instruction instruction = a64_read(reader, pc);

		if (a64_makes_record(&instruction))
			return true;
		if (a64_changes_flow(&instruction) || a64_writes(&instruction, AARCH64_FP) ||
		    a64_writes(&instruction, AARCH64_LR))
			break;
	}
	return false;
}

/* GCC makes indirect tail calls through these two, and so do linkers' veneers. */
static bool may_be_tail_call(const struct a64_instruction *instruction)
{
	return instruction->operation == A64_JUMP_REGISTER &&
	       (instruction->base == STUB_SCRATCH || instruction->base == STUB_TARGET);
}

/* Returns whether it found an exit. If not, it may still have improved the rule. */
static bool find_exit(struct a64_reader *reader, uint64_t pc, bool after_call, bool passes_calls,
		      struct unwind_rule *rule)
{
	struct a64_flow flow;
	const struct a64_path *path = &flow.path;
	struct unwind_rule found;
	bool goes_on = true;

	a64_flow_start(&flow, reader, pc, MAX_INSTRUCTIONS);
	if (after_call) {
		flow.path.registers[AARCH64_LR] = (struct a64_value){ 0 };
		flow.path.passed_call = true;
	}
	while (goes_on) {
		if (a64_is_at_exit(&flow) && a64_rule_at_exit(&flow, rule)) {
			rule->flags = (path->passed_call ? 0 : RULE_PROVEN) |
				      (a64_saves_record(rule) ? RULE_HAS_RECORD : 0);
			return true;
		}
		if (may_be_tail_call(&flow.next) && !path->passed_call &&
		    a64_rule_at_exit(&flow, &found))
			*rule = found;
		/* A function that never returns still has a prologue. */
		if (a64_makes_record(&flow.next) && rule->kind == RULE_FRAME_POINTER &&
		    a64_is_original(path->registers[AARCH64_LR], AARCH64_LR) &&
		    a64_is_original(path->registers[AARCH64_FP], AARCH64_FP))
			rule->flags |= RULE_BEFORE_RECORD;

		bool ends = flow.next.operation == A64_CALL && !passes_calls;
		goes_on = ends ? a64_flow_leave_path(&flow) : a64_flow_step(&flow);
	}
	return false;
}

struct unwind_rule aarch64_infer_rule(const struct elf_file *file, uint64_t pc, bool is_return)
{
	struct a64_reader reader = { .file = file };
	bool after_call = is_return && a64_follows_call(&reader, pc);
	struct unwind_rule rule;

	if (!is_return && find_stub_rule(&reader, pc, &rule))
		return rule;

	rule = (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
	if (after_call || !find_exit(&reader, pc, false, false, &rule))
		find_exit(&reader, pc, after_call, true, &rule);
	if (!after_call && a64_is_before_record(&reader, pc))
		rule.flags |= RULE_BEFORE_RECORD;
	return rule;
}

uint64_t aarch64_entry_code_size(const struct elf_file *file)
{
	struct a64_reader reader = { .file = file };
	uint64_t pc = file->entry;

	if (!elf_file_is_code(file, pc))
		return 0;
	for (int i = 0; i < MAX_ENTRY_CODE; i++) {
		enum a64_operation operation = a64_read(&reader, pc).operation;
		/* glibc's ends with a call of __libc_start_main and one of abort. */
		bool is_second_call = i && operation == A64_CALL && a64_follows_call(&reader, pc);

		pc += A64_LENGTH;
		if (operation >= A64_JUMP || is_second_call)
			break;
	}
	return pc - file->entry;
}
