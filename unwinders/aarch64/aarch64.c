#include "unwinders/aarch64/aarch64.h"

#include "unwinders/aarch64/infer.h"
#include "unwinders/snapshot.h"

enum {
	/* A siginfo, a ucontext as far as its sigcontext, and the first word of that. */
	SIGNAL_REGISTERS_OFFSET = 128 + 176 + 8,
	MIN_SIGNAL_FRAME_BYTES = 4688,
	MAX_SIGNAL_FRAME_BYTES = 96 << 10, /* With the widest SVE and SME state. */
	STACK_ALIGNMENT = 16,
};

/* mov x8, #number; svc #0 */
static bool is_system_call(struct a64_reader *reader, uint64_t pc, uint32_t number)
{
	return a64_word_at(reader, pc) == (0xd2800008 | number << 5) &&
	       a64_word_at(reader, pc + A64_LENGTH) == 0xd4000001;
}

static bool is_sigreturn(struct a64_reader *reader, uint64_t pc)
{
	return is_system_call(reader, pc, 139);
}

static bool is_branch_if(struct a64_reader *reader, uint64_t pc, uint32_t condition)
{
	return (a64_word_at(reader, pc) & 0xff00001f) == (0x54000000 | condition);
}

/* glibc's clone and clone3 return twice, to: cmp x0, #0; b.eq child; b.lt error */
static bool has_cloned(struct a64_reader *reader, uint64_t pc)
{
	uint64_t call = pc - 2 * A64_LENGTH;

	return a64_word_at(reader, pc) == 0xf100001f && is_branch_if(reader, pc + A64_LENGTH, 0) &&
	       is_branch_if(reader, pc + 2 * A64_LENGTH, 0xb) &&
	       (is_system_call(reader, call, 220) || is_system_call(reader, call, 435));
}

/* glibc's __startcontext: a hint, or none; mov x0, x19; cbnz x0, setcontext; b exit */
static bool is_start_context(struct a64_reader *reader, uint64_t pc)
{
	if (a64_is_hint(reader, pc))
		pc += A64_LENGTH;
	return a64_word_at(reader, pc) == 0xaa1303e0 &&
	       (a64_word_at(reader, pc + A64_LENGTH) & 0xff00001f) == 0xb5000000 &&
	       a64_read(reader, pc + 2 * A64_LENGTH).operation == A64_JUMP;
}

/* While it runs, the link register still points at it. */
static bool is_in_start_context(struct a64_reader *reader, uint64_t pc)
{
	for (uint64_t back = 0; back <= 2; back++)
		if (is_start_context(reader, pc - back * A64_LENGTH))
			return true;
	return false;
}

/*
 * greenlet moves to another coroutine's place on the stack, and then calls a function that copies
 * that one's frames back: add sp, sp, xN; add x29, x29, xN; bl restore
 */
static bool is_restoring_greenlet(struct a64_reader *reader, uint64_t pc, bool is_return)
{
	const uint32_t any_register = 0x1f << 16;

	for (uint64_t back = is_return ? 3 : 1; back <= (is_return ? 3U : 2U); back++) {
		uint64_t first = pc - back * A64_LENGTH;

		if ((a64_word_at(reader, first) & ~any_register) == 0x8b2063ff &&
		    (a64_word_at(reader, first + A64_LENGTH) & ~any_register) == 0x8b0003bd)
			return true;
	}
	return false;
}

static bool recognize(const struct elf_file *file, uint64_t pc, bool is_return,
		      struct unwind_rule *rule)
{
	struct a64_reader reader = { .file = file };
	bool lacks_call = is_return && (pc % A64_LENGTH || !a64_follows_call(&reader, pc));
	uint16_t refusal = lacks_call ? RULE_NOT_AFTER_CALL : 0;

	/* At its start, at its system call, or inside that call. */
	if (is_sigreturn(&reader, pc))
		*rule = (struct unwind_rule){ .kind = RULE_SIGNAL_RETURN,
					      .flags = RULE_INTERRUPTS | RULE_PLANTED };
	else if (is_sigreturn(&reader, pc - (is_return ? 2 : 1) * (uint64_t)A64_LENGTH))
		*rule = (struct unwind_rule){ .kind = RULE_SIGNAL_RETURN,
					      .flags = RULE_INTERRUPTS | refusal };
	else if (lacks_call && is_start_context(&reader, pc))
		*rule = (struct unwind_rule){ .kind = RULE_OUTERMOST, .flags = RULE_PLANTED };
	else if (!is_return && is_in_start_context(&reader, pc))
		*rule = (struct unwind_rule){ .kind = RULE_OUTERMOST };
	else if (is_restoring_greenlet(&reader, pc, is_return))
		*rule = (struct unwind_rule){ .kind = RULE_SWITCHING, .flags = refusal };
	else if (has_cloned(&reader, pc) || has_cloned(&reader, pc - A64_LENGTH))
		*rule = (struct unwind_rule){ .kind = RULE_FROM_LINK,
					      .flags = RULE_ROOT_IN_CHILD | refusal };
	else {
		rule->flags |= refusal;
		return false;
	}
	/* These are as certain as a table, and stand in for one. */
	rule->method = METHOD_DWARF;
	return true;
}

/* Go keeps the return address at SP, and FP below it. A large frame is removed in two steps. */
static struct unwind_rule go_frame_rule(const struct elf_file *file, uint64_t pc, bool is_return,
					int32_t frame_size)
{
	struct a64_reader reader = { .file = file };
	bool in_link = !frame_size || (!is_return && a64_follows_epilogue(&reader, pc, true));

	return (struct unwind_rule){ .kind = in_link ? RULE_FROM_LINK : RULE_GO_FRAME,
				     .cfa_offset = frame_size,
				     .fp_offset = in_link ? 0 : -8 };
}

/* Above its frame, the kernel puts a record of the FP and the link register that it saved there. */
static bool find_signal_frame(const struct snapshot *snapshot, uint64_t fp, uint64_t *out)
{
	uint64_t record[2], saved[2];

	if (!snapshot_read(snapshot, fp, &record[0]) ||
	    !snapshot_read(snapshot, fp + 8, &record[1]))
		return false;
	for (uint64_t size = MIN_SIGNAL_FRAME_BYTES; size <= MAX_SIGNAL_FRAME_BYTES;
	     size += STACK_ALIGNMENT) {
		uint64_t slot = fp - size + SIGNAL_REGISTERS_OFFSET + AARCH64_FP * sizeof(*saved);

		if (!snapshot_read(snapshot, slot, &saved[0]) ||
		    !snapshot_read(snapshot, slot + 8, &saved[1]))
			return false;
		if (memcmp(saved, record, sizeof(saved)) == 0) {
			*out = fp - size;
			return true;
		}
	}
	return false;
}

/*
 * A signature takes the bits above the address space, whose size is the kernel's choice. The
 * first stack is at the top of that space, so its address tells.
 */
static uint64_t signature_bits(const struct snapshot *snapshot)
{
	static const uint8_t smaller_spaces[] = { 39, 42, 47 };

	for (size_t i = 0; snapshot->initial_sp && i < sizeof(smaller_spaces); i++)
		if (snapshot->initial_sp >> (smaller_spaces[i] - 1) == 1)
			return UINT64_MAX << smaller_spaces[i];
	return UINT64_MAX << 48;
}

static struct instruction_kind classify(const struct elf_file *file, uint64_t elf_vaddr)
{
	const uint32_t nop = 0xd503201f, lld_trap = 0xd4d4d4d4;
	uint32_t word = a64_word_at(&(struct a64_reader){ .file = file }, elf_vaddr);
	struct a64_instruction instruction = a64_decode(word);
	struct instruction_kind kind = { .length = A64_LENGTH };

	if (word == nop || word == lld_trap)
		kind.role = ROLE_FILLER;
	else if (a64_makes_record(&instruction))
		kind.role = ROLE_SETS_FP;
	else if (instruction.operation == A64_CALL)
		kind.role = ROLE_CALL;
	else if (instruction.operation == A64_RETURN)
		kind.role = ROLE_RETURN;
	if (kind.role == ROLE_CALL && instruction.operand)
		kind.callee = elf_vaddr + instruction.operand;
	return kind;
}

static const struct signal_signs signal_signs = {
	.distance_count = 1,
	.tag_offset = SIGNAL_REGISTERS_OFFSET + 35 * 8,
	.tag = 0x0000021046508001, /* The size and the magic of the record of FP registers. */
	.kept_registers = 0x3ff << 19,
};

const struct arch arch_aarch64 = {
	.machine = EM_AARCH64,
	.sframe_abi = 2,
	.word_size = 8,
	.sp = AARCH64_SP,
	.fp = AARCH64_FP,
	.pc = AARCH64_PC,
	.result = AARCH64_X0,
	.link = AARCH64_LR,
	.register_count = AARCH64_PC + 1,
	.libgcc_columns = 98,
	.frame_record_floats = true,
	.rule_after_call = { .kind = RULE_FROM_LINK },
	.signal_registers_offset = SIGNAL_REGISTERS_OFFSET,
	.recognize = recognize,
	.audit_rule = aarch64_audit_rule,
	.infer_rule = aarch64_infer_rule,
	.go_frame_rule = go_frame_rule,
	.entry_code_size = aarch64_entry_code_size,
	.signal_signs = &signal_signs,
	.find_signal_frame = find_signal_frame,
	.signature_bits = signature_bits,
	.classify = classify,
};
