/*
 * Checks a table's rule against the instructions, where that is cheap and proves something.
 *
 * Tables of hand-written assembly leave out pushes or note them late, and GCC's do not say when
 * a frame stops being the way back. A wrong rule can lead to a whole stack that is false.
 */
#include "unwinders/row.h"
#include "unwinders/x86/reader.h"
#include "unwinders/x86/x86.h"

enum {
	THUNK_TRAP_BYTES = 7,
	MAX_ROW_BYTES = 16384,
	MAX_PATHS = 128,
	MAX_SP_CHANGE = 1 << 24,
	MAX_PROLOGUE_INSTRUCTIONS = 5,
	MAX_EPILOGUE_INSTRUCTIONS = 16,
	MAX_EPILOGUE_STEP = INT16_MAX / MAX_EPILOGUE_INSTRUCTIONS, /* So that offsets fit a rule. */
	MAX_HANDOVER_INSTRUCTIONS = 96,
};

enum sp_state {
	SP_KNOWN,
	SP_COMPUTED,
	SP_LOADED, /* From memory, without having been computed first: it is another context's. */
};

struct path {
	uint64_t pc;
	enum sp_state sp;
	int32_t cfa_offset; /* From SP. */
	int32_t cfa_from_fp; /* Zero unless FP holds a copy of SP. */
	int16_t fp_offset;
};

struct flow {
	int16_t word;
	uint64_t start;
	uint64_t size;
	bool moves_sp;
	size_t path_count;
	struct path paths[MAX_PATHS];
	uint8_t visited[MAX_ROW_BYTES / 8];
};

static void correct(const struct code_reader *reader, struct unwind_rule *rule, enum rule_kind kind,
		    int32_t cfa_offset, int16_t fp_offset)
{
	*rule = (struct unwind_rule){ .kind = kind,
				      .cfa_offset = cfa_offset,
				      .pc_offset = (int16_t)-code_reader_word(reader),
				      .fp_offset = fp_offset,
				      .method = rule->method,
				      .flags = RULE_CORRECTED };
}

static void move_sp(struct path *path, int64_t distance)
{
	int64_t offset = path->cfa_offset - distance;

	if (llabs(offset) < MAX_SP_CHANGE)
		path->cfa_offset = (int32_t)offset;
	else if (path->sp == SP_KNOWN)
		path->sp = SP_COMPUTED;
}

static void pop_fp(const struct flow *flow, struct path *path)
{
	if (path->fp_offset == -path->cfa_offset)
		path->fp_offset = 0;
	path->cfa_from_fp = 0;
	move_sp(path, flow->word);
}

/* Returns whether the path goes on to the next instruction. */
static bool follow(struct flow *flow, struct path *path, const struct x86_instruction *instruction)
{
	switch (instruction->effect) {
	case X86_PUSH:
	case X86_PUSH_GLOBAL:
	case X86_PUSH_FP:
		move_sp(path, -flow->word);
		if (instruction->effect == X86_PUSH_FP && !path->fp_offset &&
		    path->cfa_offset <= INT16_MAX)
			path->fp_offset = (int16_t)-path->cfa_offset;
		break;
	case X86_POP_FP:
		pop_fp(flow, path);
		break;
	case X86_SP_FROM_FP:
		path->sp = path->cfa_from_fp ? SP_KNOWN : SP_COMPUTED;
		path->cfa_offset = path->cfa_from_fp;
		move_sp(path, instruction->operand);
		if (instruction->length == X86_LEAVE_LENGTH)
			pop_fp(flow, path);
		break;
	case X86_FP_FROM_SP:
		path->cfa_from_fp = path->sp == SP_KNOWN ? path->cfa_offset : 0;
		return true;
	case X86_CLOBBER:
		path->cfa_from_fp = 0;
		return true;
	case X86_ADJUST_SP:
		move_sp(path, instruction->operand);
		break;
	case X86_SET_SP:
	case X86_LOAD_SP:
		if (path->sp == SP_KNOWN)
			path->sp = instruction->effect == X86_LOAD_SP ? SP_LOADED : SP_COMPUTED;
		break;
	case X86_BRANCH:
	case X86_JUMP:
		if (instruction->is_direct && flow->path_count < MAX_PATHS) {
			flow->paths[flow->path_count] = *path;
			flow->paths[flow->path_count++].pc += instruction->operand;
		}
		return instruction->effect == X86_BRANCH;
	case X86_RETURN:
	case X86_JUMP_GLOBAL:
	case X86_TRAP:
		return false;
	default:
		return true;
	}
	/* A row's last instruction is meant to. */
	flow->moves_sp |= path->pc - flow->start < flow->size;
	return true;
}

static bool visit(struct flow *flow, uint64_t pc)
{
	uint64_t offset = pc - flow->start;

	if (offset >= flow->size || (flow->visited[offset / 8] >> offset % 8 & 1))
		return false;
	flow->visited[offset / 8] |= 1 << offset % 8;
	return true;
}

/* Finds the state before the instruction that holds the address. */
static bool flow_to(struct flow *flow, struct code_reader *reader, uint64_t elf_vaddr,
		    struct path *out)
{
	while (flow->path_count) {
		struct path path = flow->paths[--flow->path_count];
		struct x86_instruction instruction;

		while (visit(flow, path.pc) && code_reader_decode(reader, path.pc, &instruction)) {
			if (elf_vaddr - path.pc < instruction.length) {
				*out = path;
				return true;
			}
			path.pc += instruction.length;
			if (!follow(flow, &path, &instruction))
				break;
		}
	}
	return false;
}

/*
 * Following every row would cost several times as much as reading it. The likely ones are a
 * function's first, which with no directives is its only one, and one that begins by copying SP.
 */
static bool is_doubtful_row(struct code_reader *reader, const struct rule_site *site)
{
	struct x86_instruction first;

	/* Nothing has run at a row's start. An SFrame row has no other address. */
	if (site->pc - site->is_return == site->row->start)
		return false;
	return site->is_first_row || (code_reader_decode(reader, site->row->start, &first) &&
				      first.effect == X86_FP_FROM_SP);
}

/* A row that counts from SP says that SP stands still. Returns whether it changed the rule. */
static bool audit_row(struct code_reader *reader, const struct rule_site *site,
		      struct unwind_rule *rule)
{
	uint64_t size = site->row->end - site->row->start;
	struct path path = { site->row->start, .cfa_offset = rule->cfa_offset,
			     .fp_offset = rule->fp_offset };
	struct flow flow = { .word = code_reader_word(reader),
			     .start = site->row->start,
			     .size = size < MAX_ROW_BYTES ? size : MAX_ROW_BYTES,
			     .path_count = 1,
			     .paths = { path } };

	if (!flow_to(&flow, reader, site->pc - site->is_return, &path) && flow.moves_sp)
		path.sp = SP_COMPUTED;
	if (path.sp == SP_KNOWN && path.cfa_offset == rule->cfa_offset)
		return false;

	if (path.sp == SP_LOADED)
		rule->kind = RULE_SWITCHING;
	else if (path.sp == SP_KNOWN && path.cfa_offset > 0)
		correct(reader, rule, RULE_FROM_SP, path.cfa_offset, path.fp_offset);
	else if (path.cfa_from_fp > 0 && path.fp_offset)
		correct(reader, rule, RULE_FROM_FP, path.cfa_from_fp, path.fp_offset);
	else
		*rule = x86_infer_rule(reader->file, site->pc, site->is_return);
	return true;
}

/* What straight code, from the PC to a return, shows. Offsets are from SP at the PC. */
struct epilogue {
	bool knows_slots;
	bool pops_fp;
	bool pops_arguments;
	int32_t fp_slot;
	int32_t return_slot;
};

/* A return thunk calls over its trap, drops what the call pushed, and returns. */
static bool calls_return_thunk(struct code_reader *reader, uint64_t pc,
			       const struct x86_instruction *call)
{
	struct x86_instruction drop, last;

	pc += call->length + THUNK_TRAP_BYTES;
	return call->is_direct && call->operand == THUNK_TRAP_BYTES &&
	       code_reader_decode(reader, pc, &drop) && drop.effect == X86_ADJUST_SP &&
	       drop.operand == code_reader_word(reader) &&
	       code_reader_decode(reader, pc + drop.length, &last) && last.effect == X86_RETURN;
}

static bool read_epilogue(struct code_reader *reader, uint64_t pc, struct epilogue *out)
{
	struct x86_instruction instruction;

	*out = (struct epilogue){ .knows_slots = true };
	for (int i = 0; i < MAX_EPILOGUE_INSTRUCTIONS; i++, pc += instruction.length) {
		if (!code_reader_decode(reader, pc, &instruction))
			return false;

		switch (instruction.effect) {
		case X86_PLAIN:
			break;
		case X86_SET_SP:
			out->knows_slots = false;
			break;
		case X86_POP_FP:
		case X86_ADJUST_SP:
			if (instruction.operand < 0 || instruction.operand > MAX_EPILOGUE_STEP)
				return false;
			if (instruction.effect == X86_POP_FP) {
				out->pops_fp = true;
				out->fp_slot = out->return_slot;
			}
			out->return_slot += (int32_t)instruction.operand;
			break;
		case X86_JUMP:
			if (!instruction.is_direct)
				return false;
			pc += instruction.operand;
			break;
		case X86_CALL:
			return calls_return_thunk(reader, pc, &instruction);
		case X86_RETURN:
			out->pops_arguments = instruction.operand != 0;
			return true;
		default:
			return false;
		}
	}
	return false;
}

/* A return finds its address at SP, and leaves the caller's FP in the register. */
static void audit_epilogue(struct code_reader *reader, const struct rule_site *site,
			   struct unwind_rule *rule)
{
	struct epilogue epilogue;

	if (!read_epilogue(reader, site->pc, &epilogue))
		return;

	if (!epilogue.knows_slots) {
		/* After GCC's realigned frames, the row finds the saved FP through the restored
		 * one. */
		if (!epilogue.pops_fp &&
		    site->row->registers[arch_of_file(reader->file)->fp].kind ==
			    VALUE_AT_EXPRESSION)
			rule->flags |= RULE_FP_RESTORED;
		return;
	}

	int32_t cfa_offset = epilogue.return_slot + code_reader_word(reader);
	int16_t fp_offset = (int16_t)(epilogue.pops_fp ? epilogue.fp_slot - cfa_offset : 0);
	if (rule->kind == RULE_FROM_SP && rule->cfa_offset == cfa_offset)
		rule->fp_offset = fp_offset;
	/* i386's lazy resolver jumps by a return that pops its arguments. */
	else if (rule->kind == RULE_FROM_SP ? !epilogue.pops_arguments : !epilogue.pops_fp)
		correct(reader, rule, RULE_FROM_SP, cfa_offset, fp_offset);
}

/*
 * A function that uses __builtin_eh_return saves the two registers that carry an exception. One
 * that is declared preserve_most, as V8's slow paths are, saves those and CX too.
 */
static bool raises_exceptions(const struct elf_file *file, const struct unwind_row *row)
{
	unsigned ax = 0, dx = file->is_64_bit ? 1 : 2, cx = file->is_64_bit ? 2 : 1;

	return row->registers[ax].kind == VALUE_AT_SUM && row->registers[dx].kind == VALUE_AT_SUM &&
	       row->registers[cx].kind != VALUE_AT_SUM;
}

/*
 * libgcc's _Unwind_RaiseException and its kin end in three steps: a call that overwrites their
 * saved registers and return address with the handler's, a call of a hook for debuggers, and
 * "jmp *%rcx". From the first of those, the row leads to frames that did not call them.
 */
static bool is_handing_over(struct code_reader *reader, uint64_t pc)
{
	struct x86_instruction instruction;
	int calls = 0;

	for (int i = 0; i < MAX_HANDOVER_INSTRUCTIONS; i++) {
		if (!code_reader_decode(reader, pc, &instruction))
			return false;

		enum x86_effect effect = instruction.effect;
		calls += effect == X86_CALL;
		if (calls > 1 || effect == X86_RETURN || effect == X86_TRAP)
			return false;
		if (effect == X86_JUMP && !instruction.is_direct)
			return true;

		pc += instruction.length;
		if (effect == X86_JUMP)
			pc += instruction.operand;
	}
	return false;
}

/* Whether the function makes a frame record before `pc`, at once or after checking its stack. */
static bool has_made_record(struct code_reader *reader, uint64_t start, uint64_t pc)
{
	struct x86_instruction instruction;
	enum x86_effect last = X86_PLAIN;

	for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && start < pc &&
			code_reader_decode(reader, start, &instruction);
	     i++, start += instruction.length) {
		if (last != X86_PLAIN && last != X86_BRANCH)
			return last == X86_PUSH_FP && instruction.effect == X86_FP_FROM_SP;
		last = instruction.effect;
	}
	return false;
}

/* OCaml's rows count from SP, and do not say that FP was saved or that it makes a chain. */
static void audit_frame_record(struct code_reader *reader, const struct rule_site *site,
			       struct unwind_rule *rule)
{
	int16_t record_size = (int16_t)(2 * code_reader_word(reader));

	if (rule->kind == RULE_FROM_SP && !rule->fp_offset && rule->cfa_offset >= record_size &&
	    has_made_record(reader, site->function_start, site->pc)) {
		rule->fp_offset = (int16_t)-record_size;
		rule->flags |= RULE_HAS_RECORD;
	}
}

void x86_audit_rule(const struct elf_file *file, const struct rule_site *site,
		    struct unwind_rule *rule)
{
	struct code_reader reader = { .file = file };

	if (site->row->is_signal_frame || rule->kind == RULE_OUTERMOST ||
	    rule->kind == RULE_SWITCHING)
		return;

	if (raises_exceptions(file, site->row) && is_handing_over(&reader, site->pc)) {
		/* After its last call it also overwrites a caller's return address. */
		bool callers_stand = site->is_return && rule->kind == RULE_FROM_FP;

		rule->kind = callers_stand ? RULE_HANDOVER : RULE_SWITCHING;
		rule->flags |= RULE_CORRECTED;
		return;
	}
	if (rule->kind == RULE_FROM_SP && rule->pc_offset == -code_reader_word(&reader) &&
	    is_doubtful_row(&reader, site) && audit_row(&reader, site, rule))
		return;
	audit_frame_record(&reader, site, rule);
	if (!site->is_return)
		audit_epilogue(&reader, site, rule);
}
