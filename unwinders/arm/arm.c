/* 32-bit Arm. An odd PC is one in Thumb code, whose frame is named and ends the stack. */
#include "unwinders/arm/arm.h"

#include "binary/elf_file.h"
#include "unwinders/rule.h"

enum {
	THUMB_BIT = 1,
	SIGINFO_BYTES = 128,
	/* Five words of a ucontext, and three of its sigcontext. */
	SIGNAL_REGISTERS_OFFSET = 8 * ARM_WORD,
	MAX_ENTRY_CODE = 128,
	MAX_LONGJMP_TAIL = 32 * ARM_WORD,
};

/* Returns 0 if there is none. */
static uint32_t code_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	return elf_file_number_at(file, elf_vaddr, ARM_WORD);
}

/* mov r7, #SYS_sigreturn or #SYS_rt_sigreturn; svc 0 */
static bool match_sigreturn(const struct elf_file *file, uint64_t start, struct unwind_rule *rule)
{
	uint32_t first = code_at(file, start);

	if ((first != 0xe3a07077 && first != 0xe3a070ad) ||
	    arm_decode_at(file, start + ARM_WORD).effect != ARM_SYSTEM_CALL)
		return false;
	*rule = (struct unwind_rule){ .kind = RULE_SIGNAL_RETURN,
				      .cfa_offset = first == 0xe3a070ad ? SIGINFO_BYTES : 0,
				      .method = METHOD_DWARF,
				      .flags = RULE_INTERRUPTS };
	return true;
}

static bool follows_call(const struct elf_file *file, uint64_t pc)
{
	uint32_t before = code_at(file, (pc & ~(uint64_t)THUMB_BIT) - ARM_WORD);

	if (pc & THUMB_BIT) /* bl or blx to a label; blx to a register */
		return (before & 0xc000f800) == 0xc000f000 || (before & 0xff870000) == 0x47800000;
	/* Before blx, a call through a pointer began with mov lr, pc. */
	return pc % ARM_WORD == 0 &&
	       (arm_decode(before).effect == ARM_CALL ||
		(code_at(file, pc - ARM_WORD - ARM_WORD) & 0x0fffffff) == 0x01a0e00f);
}

/* Before ARMv5, a conditional return is a pop and a jump. Only the flags tell whether it popped. */
static bool follows_conditional_pop(const struct elf_file *file, uint64_t pc)
{
	struct arm_instruction before = arm_decode_at(file, pc - ARM_WORD);

	return before.effect == ARM_POP && before.is_conditional && !(before.list & 1 << ARM_PC);
}

/* glibc's longjmp, once it has set SP and then LR from other registers. */
static bool is_leaving_longjmp(const struct elf_file *file, uint64_t pc)
{
	for (uint64_t back = ARM_WORD; back <= MAX_LONGJMP_TAIL; back += ARM_WORD) {
		struct arm_instruction instruction = arm_decode_at(file, pc - back);

		if (instruction.effect == ARM_ADD && instruction.written == 1 << ARM_SP)
			return instruction.source < ARM_FP &&
			       arm_decode_at(file, pc - back + ARM_WORD).written == 1 << ARM_LR;
		if (instruction.effect == ARM_RETURN || instruction.effect == ARM_PUSH)
			break;
	}
	return false;
}

static bool recognize(const struct elf_file *file, uint64_t pc, bool is_return,
		      struct unwind_rule *rule)
{
	if (pc & THUMB_BIT) {
		rule->kind = RULE_THUMB;
	} else if (match_sigreturn(file, pc, rule)) {
		rule->flags |= RULE_PLANTED;
		return true;
	} else if (!is_return &&
		   (follows_conditional_pop(file, pc) || is_leaving_longjmp(file, pc))) {
		rule->kind = RULE_SWITCHING;
		return true;
	} else {
		match_sigreturn(file, pc - (is_return ? 2 * ARM_WORD : ARM_WORD), rule);
	}
	if (is_return && !follows_call(file, pc))
		rule->flags |= RULE_NOT_AFTER_CALL;
	return rule->kind == RULE_THUMB || rule->kind == RULE_SIGNAL_RETURN;
}

/* Go is not unwound here. */
static struct unwind_rule go_frame_rule(const struct elf_file *file, uint64_t pc, bool is_return,
					int32_t frame_size)
{
	(void)file;
	(void)pc;
	(void)is_return;
	(void)frame_size;
	return (struct unwind_rule){ .kind = RULE_FRAME_POINTER };
}

/* As far as its first call, which does not return. */
static uint64_t entry_code_size(const struct elf_file *file)
{
	for (uint64_t size = 0; size < MAX_ENTRY_CODE && !(file->entry & THUMB_BIT);
	     size += ARM_WORD) {
		enum arm_effect effect = arm_decode_at(file, file->entry + size).effect;

		if (effect == ARM_CALL || effect == ARM_JUMP)
			return size + ARM_WORD;
	}
	return 0;
}

static struct instruction_kind classify(const struct elf_file *file, uint64_t elf_vaddr)
{
	const uint32_t nop = 0xe320f000, old_nop = 0xe1a00000, lld_trap = 0xd4d4d4d4;
	uint32_t code = code_at(file, elf_vaddr);
	struct arm_instruction instruction = arm_decode(code);
	struct instruction_kind kind = { .length = elf_vaddr % ARM_WORD ? 0 : ARM_WORD };

	if (code == nop || code == old_nop || code == lld_trap)
		kind.role = ROLE_FILLER;
	else if (instruction.effect == ARM_ADD && instruction.written == 1 << ARM_FP &&
		 instruction.source == ARM_SP)
		kind.role = ROLE_SETS_FP;
	else if (instruction.effect == ARM_CALL)
		kind.role = ROLE_CALL;
	else if (instruction.effect == ARM_RETURN)
		kind.role = ROLE_RETURN;
	if (code >> 24 == 0xeb) /* bl */
		kind.callee = elf_vaddr + ARM_WORD + ARM_WORD + ((int32_t)(code << 8) >> 6);
	return kind;
}

const struct arch arch_arm = {
	.machine = EM_ARM,
	.word_size = ARM_WORD,
	.sp = ARM_SP,
	.fp = ARM_FP,
	.pc = ARM_PC,
	.result = ARM_R0,
	.link = ARM_LR,
	.register_count = ARM_PC + 1,
	.mode_bit = THUMB_BIT,
	.frame_records_vary = true,
	.rule_after_call = { .kind = RULE_FROM_LINK },
	.signal_registers_offset = SIGNAL_REGISTERS_OFFSET,
	.recognize = recognize,
	.audit_rule = arm_audit_rule,
	.infer_rule = arm_infer_rule,
	.go_frame_rule = go_frame_rule,
	.entry_code_size = entry_code_size,
	.classify = classify,
};
