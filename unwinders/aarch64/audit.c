/*
 * Checks a table's rule against the instructions.
 *
 * LLVM before 15 describes a frame once, after its prologue. That row then holds to the function's
 * end, over epilogues and over blocks that have no frame. Assembly may describe nothing at all.
 * Either would drop or double a caller in a stack that looks whole.
 */
#include "unwinders/aarch64/infer.h"
#include "unwinders/row.h"

enum {
	MAX_ROW_INSTRUCTIONS = 2048,
	MAX_INSTRUCTIONS = 1024,
	MAX_HANDOVER_INSTRUCTIONS = 48,
};

/* Apart, as a value too large for an int makes every name in its enum unsigned. */
enum {
	FRAME_REGISTERS = 1U << AARCH64_FP | 1U << AARCH64_LR | 1U << AARCH64_SP,
};

static void correct(struct unwind_rule *rule, struct unwind_rule truth)
{
	truth.method = rule->method;
	truth.flags = RULE_CORRECTED;
	*rule = truth;
}

static bool is_in_row(const struct unwind_row *row, uint64_t pc)
{
	return pc >= row->start && pc < row->end;
}

/* A row's last instruction is meant to. */
static bool changes_frame(struct a64_reader *reader, const struct unwind_row *row)
{
	uint64_t pc = row->start;

	for (int i = 0; i < MAX_ROW_INSTRUCTIONS && pc + A64_LENGTH < row->end; i++) {
		if (a64_read(reader, pc).written & FRAME_REGISTERS)
			return true;
		pc += A64_LENGTH;
	}
	return false;
}

/* Where a register's value from the path's origin is now, in terms of the present `base`. */
static struct a64_value whereabouts(const struct a64_path *path, unsigned number, unsigned base)
{
	struct a64_value slot = a64_path_slot_of(path, number);

	if (a64_is_original(path->registers[number], number))
		return path->registers[number];
	return (struct a64_value){ slot.kind ? A64_LOADED : A64_UNKNOWN, base,
				   slot.offset - path->registers[base].offset };
}

/* `stated` holds at the path's origin. */
static bool rule_after_path(const struct a64_path *path, const struct unwind_rule *stated,
			    struct unwind_rule *out)
{
	unsigned base =
		a64_is_sum(path->registers[AARCH64_SP], AARCH64_SP) ? AARCH64_SP : AARCH64_FP;
	struct a64_value cfa = { A64_SUM, base, stated->cfa_offset - path->registers[base].offset };
	struct a64_value fp = whereabouts(path, AARCH64_FP, base);

	if (stated->fp_offset && cfa.offset + stated->fp_offset >= 0)
		fp = (struct a64_value){ A64_LOADED, base, cfa.offset + stated->fp_offset };
	else if (stated->fp_offset)
		fp = (struct a64_value){ .kind = A64_SUM, .base = AARCH64_FP };
	return a64_is_sum(path->registers[base], AARCH64_SP) &&
	       a64_rule_from_values(cfa, whereabouts(path, AARCH64_LR, base), fp, out);
}

/* The row leaves the return address in its register, but its code works on the frame. */
static void audit_link_row(struct a64_reader *reader, const struct rule_site *site, bool after_call,
			   struct unwind_rule *rule)
{
	uint64_t wanted = site->pc - (site->is_return ? A64_LENGTH : 0);
	struct unwind_rule truth;
	struct a64_flow flow;
	bool goes_on = true;

	a64_flow_start(&flow, reader, site->row->start, MAX_ROW_INSTRUCTIONS);
	while (goes_on && flow.path.pc != wanted)
		goes_on = is_in_row(site->row, flow.path.pc) ? a64_flow_step(&flow) :
							       a64_flow_leave_path(&flow);
	if (after_call)
		flow.path.registers[AARCH64_LR] = (struct a64_value){ 0 };

	if (goes_on && rule_after_path(&flow.path, rule, &truth)) {
		if (truth.kind != rule->kind || truth.cfa_offset != rule->cfa_offset ||
		    truth.fp_offset != rule->fp_offset)
			correct(rule, truth);
		return;
	}

	truth = aarch64_infer_rule(reader->file, site->pc, site->is_return);
	bool has_lost_link = !a64_is_original(flow.path.registers[AARCH64_LR], AARCH64_LR) &&
			     !a64_path_slot_of(&flow.path, AARCH64_LR).kind;
	/* swapcontext keeps it in the context that it leaves, and is entered again near its end. */
	if (goes_on ? has_lost_link : truth.kind == RULE_FRAME_POINTER)
		correct(rule, (struct unwind_rule){ .kind = RULE_SWITCHING });
	else if (truth.flags & RULE_PROVEN)
		correct(rule, truth);
	else
		*rule = truth;
}

static bool is_in_function(const struct rule_site *site, uint64_t pc)
{
	return pc - site->function_start < site->function_size;
}

/* Whether the function has a prologue, and a way from its start to the PC that avoids it. */
static bool bypasses_prologue(struct a64_reader *reader, const struct rule_site *site)
{
	bool has_prologue = false, reaches_pc = false, goes_on = true;
	struct a64_flow flow;

	a64_flow_start(&flow, reader, site->function_start, MAX_INSTRUCTIONS);
	while (goes_on) {
		const struct a64_instruction *next = &flow.next;
		bool is_inside = is_in_function(site, flow.path.pc);

		reaches_pc |= flow.path.pc == site->pc;
		has_prologue |= is_inside && a64_writes(next, AARCH64_SP) &&
				(next->operation == A64_ADD ? next->operand : next->writeback) < 0;
		goes_on = is_inside && !(next->written & FRAME_REGISTERS) ?
				  a64_flow_step(&flow) :
				  a64_flow_leave_path(&flow);
	}
	return has_prologue && reaches_pc;
}

static bool is_at_tail_call(const struct a64_flow *flow, const struct rule_site *site,
			    const struct unwind_rule *stated)
{
	const struct a64_instruction *next = &flow->next;
	bool may_leave = next->operation == A64_JUMP_REGISTER ||
			 (next->operation == A64_JUMP &&
			  !is_in_function(site, flow->path.pc + next->operand));

	return may_leave && is_in_function(site, flow->path.pc) &&
	       a64_follows_epilogue(flow->reader, flow->path.pc, stated->kind != RULE_FROM_LINK);
}

/* Code that goes on to push the link register has no frame now. */
static bool has_made_frame(const struct a64_path *path)
{
	struct a64_value slot = a64_path_slot_of(path, AARCH64_LR);

	return slot.kind && slot.offset < 0 && path->highest_sp == 0;
}

/* Follows the code up to its first call. Returns false if that shows nothing against the row. */
static bool look_ahead(struct a64_reader *reader, const struct rule_site *site,
		       const struct unwind_rule *stated, struct unwind_rule *out)
{
	struct a64_flow flow;

	*out = (struct unwind_rule){ .kind = RULE_FROM_LINK };
	a64_flow_start(&flow, reader, site->pc, MAX_INSTRUCTIONS);
	do {
		if (a64_is_at_exit(&flow) || is_at_tail_call(&flow, site, stated))
			return a64_rule_at_exit(&flow, out);
		if (flow.next.operation == A64_CALL)
			return stated->kind != RULE_FROM_LINK && has_made_frame(&flow.path);
	} while (a64_flow_step(&flow));
	return bypasses_prologue(reader, site);
}

static void audit_way_out(struct a64_reader *reader, const struct rule_site *site,
			  struct unwind_rule *rule)
{
	struct unwind_rule truth;

	if (!look_ahead(reader, site, rule, &truth) || truth.kind == RULE_FROM_FP)
		return;
	/*
	 * If a function saves only FP, older assemblers write its slot where SFrame expects that of
	 * the link register.
	 */
	bool may_be_fp_slot =
		rule->method == METHOD_SFRAME && rule->kind == RULE_FROM_SP && !rule->fp_offset;
	/* A slot stays good after it has been loaded, until SP passes it. FP does not. */
	bool is_slot_passed = rule->kind == RULE_FROM_SP && rule->cfa_offset + rule->pc_offset < 0;
	if (((may_be_fp_slot || is_slot_passed) && truth.kind == RULE_FROM_LINK) ||
	    (rule->kind == RULE_FROM_FP ? !truth.fp_offset : truth.cfa_offset != rule->cfa_offset))
		correct(rule, truth);
}

/* Only a function that uses __builtin_eh_return saves the registers that carry an exception. */
static bool raises_exceptions(const struct unwind_row *row)
{
	return row->registers[AARCH64_X0].kind == VALUE_AT_SUM &&
	       row->registers[AARCH64_X0 + 1].kind == VALUE_AT_SUM;
}

/* __builtin_eh_return adds an argument register to SP. Large frames use other registers. */
static bool moves_to_handler(const struct a64_instruction *instruction)
{
	return instruction->operation == A64_ADD_REGISTER && instruction->target == AARCH64_SP &&
	       instruction->operand > 0 && instruction->second < 8;
}

/*
 * libgcc's _Unwind_RaiseException and its kin end in three steps: a call that overwrites their
 * saved registers with the handler's, a call of a hook for debuggers, and a return that moves SP.
 */
static bool is_handing_over(struct a64_reader *reader, uint64_t pc)
{
	int calls = 0;

	for (int i = 0; i < MAX_HANDOVER_INSTRUCTIONS && calls <= 1; i++) {
		struct a64_instruction instruction = a64_read(reader, pc);

		if (moves_to_handler(&instruction))
			return true;
		if (instruction.operation > A64_JUMP)
			return false;
		calls += instruction.operation == A64_CALL;
		pc += instruction.operation == A64_JUMP ? instruction.operand : A64_LENGTH;
	}
	return false;
}

/* After the last row that saves anything, only autiasp may come between that move and the end. */
static bool is_ending_handover(struct a64_reader *reader, uint64_t pc)
{
	for (int back = -1; back <= 2; back++) {
		struct a64_instruction instruction =
			a64_read(reader, pc - (int64_t)back * A64_LENGTH);

		if (moves_to_handler(&instruction))
			return true;
		if (back > 0 && a64_changes_flow(&instruction))
			break;
	}
	return false;
}

/*
 * glibc's _dl_runtime_resolve ends by popping two words that the PLT pushed. Its table leaves them
 * out of the frame, so the caller's SP would come out too low.
 */
static bool audit_resolver(struct a64_reader *reader, const struct rule_site *site,
			   struct unwind_rule *rule)
{
	const uint32_t pop = 0xa8c17bf1, jump = 0xd61f0200; /* ldp x17, x30, [sp], #16; br x16 */
	uint64_t last = site->function_start + site->function_size - A64_LENGTH;
	bool is_last = site->pc == last;
	bool is_first = site->pc == site->function_start && !rule->cfa_offset;

	if ((rule->pc_offset <= 0 && !is_first && !is_last) ||
	    a64_word_at(reader, last - A64_LENGTH) != pop || a64_word_at(reader, last) != jump)
		return false;
	correct(rule, (struct unwind_rule){ .kind = is_last ? RULE_FROM_LINK : RULE_FROM_SP,
					    .cfa_offset = is_last ? 0 : rule->cfa_offset + 16,
					    .pc_offset = is_last ? 0 : -8 });
	return true;
}

/* _dl_runtime_profile, for LD_AUDIT, has the same fault. It frees 16 bytes more than it takes. */
static bool is_profiling_resolver(struct a64_reader *reader, const struct rule_site *site)
{
	uint64_t last = site->function_start + site->function_size - A64_LENGTH;

	if (a64_word_at(reader, last) != 0xd61f03c0) /* br x30 */
		return false;

	struct a64_instruction frees = a64_read(reader, last - A64_LENGTH);
	struct a64_instruction takes = a64_read(reader, site->function_start + A64_LENGTH);
	return a64_writes(&frees, AARCH64_SP) && a64_writes(&takes, AARCH64_SP) &&
	       frees.operand + takes.operand == 16;
}

/* Outside a PIE, glibc's _start ends in a stub that jumps to main, and the table of a root covers
 * it. */
static bool is_stub_after_root(struct a64_reader *reader, const struct rule_site *site)
{
	uint64_t last = site->function_start + site->function_size - A64_LENGTH;

	return !site->is_return && last - site->pc <= A64_LENGTH &&
	       a64_read(reader, last).operation == A64_JUMP &&
	       a64_is_hint(reader, last - A64_LENGTH) &&
	       a64_follows_call(reader, last - A64_LENGTH);
}

/*
 * GCC's -mharden-sls has a function call thunks at its own end, under its own last row. Each is
 * "mov x16, xN; br x16", and a barrier follows them.
 */
static bool is_in_call_thunk(struct a64_reader *reader, const struct rule_site *site)
{
	const uint32_t jump = 0xd61f0200, dsb = 0xd5033f9f, sb = 0xd50330ff;
	uint64_t start = site->pc - (a64_word_at(reader, site->pc) == jump ? A64_LENGTH : 0);
	uint64_t pc = start;

	for (int i = 0; i < AARCH64_LR && (a64_word_at(reader, pc) & 0xffe0ffff) == 0xaa0003f0 &&
			a64_word_at(reader, pc + A64_LENGTH) == jump;
	     i++)
		pc += 2 * A64_LENGTH;
	return !site->is_return && pc != start &&
	       (a64_word_at(reader, pc) == dsb || a64_word_at(reader, pc) == sb);
}

/* Compilers also save FP as a spare register, or to fill a pair. */
static bool sets_fp(struct a64_reader *reader, const struct rule_site *site)
{
	uint64_t pc = site->function_start;

	for (int i = 0; i < MAX_INSTRUCTIONS && is_in_function(site, pc); i++, pc += A64_LENGTH) {
		struct a64_instruction instruction = a64_read(reader, pc);

		if (a64_writes(&instruction, AARCH64_FP) && instruction.operation != A64_LOAD)
			return a64_makes_record(&instruction);
	}
	return false;
}

void aarch64_audit_rule(const struct elf_file *file, const struct rule_site *site,
			struct unwind_rule *rule)
{
	struct a64_reader reader = { .file = file };
	const struct unwind_row *row = site->row;

	if (rule->kind == RULE_OUTERMOST ? is_stub_after_root(&reader, site) :
					   is_in_call_thunk(&reader, site)) {
		correct(rule, (struct unwind_rule){ .kind = RULE_FROM_LINK });
		return;
	}
	if (row->is_signal_frame || rule->kind == RULE_OUTERMOST || rule->kind == RULE_SWITCHING ||
	    audit_resolver(&reader, site, rule))
		return;

	if (is_profiling_resolver(&reader, site)) {
		*rule = aarch64_infer_rule(file, site->pc, site->is_return);
		return;
	}

	/* Inside a system call, the PC follows an instruction that left the link register alone. */
	bool after_call = site->is_return && a64_follows_call(&reader, site->pc);
	/* longjmp and setcontext describe their argument, which is not who called them. */
	bool describes_argument = row->cfa.kind == VALUE_IS_SUM && row->cfa.base == AARCH64_X0;

	if (describes_argument ||
	    (rule->kind == RULE_FROM_LINK && is_ending_handover(&reader, site->pc))) {
		rule->kind = RULE_SWITCHING;
	} else if (raises_exceptions(row) && is_handing_over(&reader, site->pc)) {
		bool callers_stand = after_call && a64_saves_record(rule);

		correct(rule, (struct unwind_rule){ .kind = callers_stand ? RULE_HANDOVER :
									    RULE_SWITCHING,
						    .cfa_offset = -rule->fp_offset });
	} else if (rule->kind == RULE_FROM_LINK && changes_frame(&reader, row)) {
		audit_link_row(&reader, site, after_call, rule);
	} else if (rule->kind != RULE_ROW && !after_call &&
		   (rule->kind != RULE_FROM_LINK || rule->cfa_offset)) {
		audit_way_out(&reader, site, rule);
	}

	if (rule->kind == RULE_FROM_SP && a64_saves_record(rule) && sets_fp(&reader, site))
		rule->flags |= RULE_HAS_RECORD;
	if (!after_call && a64_is_before_record(&reader, site->pc))
		rule->flags |= RULE_BEFORE_RECORD;
}
