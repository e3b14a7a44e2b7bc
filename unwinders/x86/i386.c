/* i386: the sequences that its tables leave out or get wrong, and its signal frames. */
#include "binary/elf_file.h"
#include "unwinders/rule.h"
#include "unwinders/snapshot.h"
#include "unwinders/x86/reader.h"
#include "unwinders/x86/x86.h"

/* DWARF register numbers. */
enum {
	EAX,
	ECX,
	EDX,
	EBX,
	ESP,
	EBP,
	ESI,
	EDI,
	EIP,
};

enum {
	WORD = 4,
	/* Three arguments, a siginfo, and the start of a ucontext. */
	RT_SIGCONTEXT_OFFSET = 12 + 128 + 20,
	START_BYTES = 48,
	MAX_SAVED_REGISTERS = 4,
	MAX_FRAME_ALIGNMENT = 64,
};

/* Code, and the distances from its start at which a PC counts as inside it. */
struct sequence {
	const char *code;
	uint8_t size;
	int8_t first;
	int8_t last;
};

#define CODE(bytes) bytes, sizeof(bytes) - 1

/* mov $SYS_rt_sigreturn, %eax; int $0x80 */
static const struct sequence rt_sigreturn = { CODE("\xb8\xad\0\0\0\xcd\x80"), 0, 7 };
/* pop %eax; mov $SYS_sigreturn, %eax; int $0x80 */
static const struct sequence old_sigreturn = { CODE("\x58\xb8\x77\0\0\0\xcd\x80"), 0, 8 };
/* Where glibc's makecontext has a fiber return: lea (%esp,%ebx,4), %esp; cmpl $0, (%esp) */
static const struct sequence fiber_root = { CODE("\x8d\x24\x9c\x83\x3c\x24\0\x74"), 0, 30 };
/* setcontext and swapcontext, from their load of SP: they load edi, esi, ebp and ebx. */
static const struct sequence context_load = {
	CODE("\x8b\x78\x24\x8b\x70\x28\x8b\x68\x2c\x8b\x58\x34"), -7, 21
};
/* glibc's _start has its own thunk, under a table that denies it a caller: mov (%esp), %ebx; ret */
static const struct sequence start_thunk = { CODE("\x8b\x1c\x24\xc3"), 0, 3 };
/* glibc's clone and clone3, from the system call, where their FDE ends, to the parent's return. */
static const struct sequence clone_calls[] = {
	{ CODE("\xb8\x78\0\0\0\x89\x19\xcd\x80\x5f\x5e\x5b\x85\xc0\x0f\x8c"), 7, 22 },
	{ CODE("\xb8\xb3\x01\0\0\xcd\x80\x85\xc0\x74\x09\x5e\x5b\x0f\x8c"), 5, 19 },
};

static bool is_inside(const struct x86_context *context, const struct sequence *sequence,
		      int *distance)
{
	for (*distance = (int)sequence->first; *distance <= sequence->last; ++*distance)
		if (memcmp(context->bytes + X86_CONTEXT_BYTES - *distance, sequence->code,
			   sequence->size) == 0)
			return true;
	return false;
}

static struct unwind_rule signal_rule(int32_t sigcontext_offset, int distance)
{
	return (struct unwind_rule){ .kind = RULE_SIGNAL_RETURN,
				     .cfa_offset = sigcontext_offset,
				     .flags = RULE_INTERRUPTS | (distance ? 0 : RULE_PLANTED) };
}

static bool match_sequence(const struct elf_file *file, const struct x86_context *context,
			   uint64_t pc, bool is_return, struct unwind_rule *rule)
{
	int distance;

	if (is_inside(context, &old_sigreturn, &distance) &&
	    (is_return || distance < old_sigreturn.last)) {
		*rule = signal_rule(distance ? 0 : WORD, distance);
	} else if (is_inside(context, &rt_sigreturn, &distance) &&
		   (is_return || distance < rt_sigreturn.last)) {
		*rule = signal_rule(RT_SIGCONTEXT_OFFSET, distance);
	} else if (is_inside(context, &fiber_root, &distance)) {
		*rule = (struct unwind_rule){ .kind = RULE_OUTERMOST,
					      .flags = distance ? 0 : RULE_PLANTED };
	} else if (!is_return && is_inside(context, &context_load, &distance)) {
		*rule = (struct unwind_rule){ .kind = RULE_SWITCHING };
	} else if (!is_return && pc - file->entry < START_BYTES &&
		   is_inside(context, &start_thunk, &distance)) {
		*rule = arch_i386.rule_after_call;
		rule->flags = RULE_CORRECTED;
	} else if (is_inside(context, &clone_calls[0], &distance) ||
		   is_inside(context, &clone_calls[1], &distance)) {
		*rule = x86_infer_rule(file, pc, false);
		rule->flags = RULE_ROOT_IN_CHILD | RULE_CORRECTED;
		return rule->kind == RULE_FROM_SP;
	} else {
		return false;
	}
	return true;
}

static bool recognize(const struct elf_file *file, uint64_t pc, bool is_return,
		      struct unwind_rule *rule)
{
	struct x86_context context = x86_read_context(file, pc, is_return);
	bool matched = match_sequence(file, &context, pc, is_return, rule);

	if (matched)
		rule->method = METHOD_DWARF;
	if (is_return && !(rule->flags & RULE_PLANTED) && !x86_follows_call(file, &context, pc))
		rule->flags |= RULE_NOT_AFTER_CALL;
	return matched;
}

/* Code that returns has a caller. The vDSO's entry point is such: it makes system calls. */
static uint64_t entry_code_size(const struct elf_file *file)
{
	struct code_reader reader = { .file = file };
	struct x86_instruction instruction;
	uint64_t size = x86_entry_code_size(file);

	for (uint64_t at = 0;
	     at < size && code_reader_decode(&reader, file->entry + at, &instruction);
	     at += instruction.length)
		if (instruction.effect == X86_RETURN)
			return 0;
	return size;
}

/* Go keeps no frame pointer here. */
static struct unwind_rule go_frame_rule(const struct elf_file *file, uint64_t pc, bool is_return,
					int32_t frame_size)
{
	(void)file;
	(void)pc;
	(void)is_return;
	return (struct unwind_rule){ .kind = RULE_FROM_SP,
				     .cfa_offset = frame_size + WORD,
				     .pc_offset = -WORD };
}

/*
 * GCC realigns the stack in every main, and then makes a frame around a copy of the return address.
 * Among the registers that the frame saves is a pointer to just above the original.
 */
static uint64_t sp_above_frame(const struct snapshot *snapshot, uint64_t fp)
{
	uint64_t top = fp + WORD + WORD, caller_fp, copy, pointer, original;

	if (top % 16 != 0 || !snapshot_read(snapshot, fp, &caller_fp) ||
	    !snapshot_read(snapshot, fp + WORD, &copy))
		return top;
	for (uint64_t i = 1; i <= MAX_SAVED_REGISTERS; i++)
		if (snapshot_read(snapshot, fp - i * WORD, &pointer) &&
		    pointer - WORD - top < MAX_FRAME_ALIGNMENT && caller_fp - fp >= pointer - fp &&
		    snapshot_read(snapshot, pointer - WORD, &original) && original == copy)
			return pointer;
	return top;
}

/* Each register's word in a struct sigcontext, which a signal rule's offset leads to. */
static const uint8_t signal_slots[] = { [EDI] = 4, [ESI] = 5,  [EBP] = 6,  [ESP] = 7, [EBX] = 8,
					[EDX] = 9, [ECX] = 10, [EAX] = 11, [EIP] = 14 };

static const struct signal_signs signal_signs = {
	.distances = { 2 * WORD, 0, WORD + RT_SIGCONTEXT_OFFSET, RT_SIGCONTEXT_OFFSET },
	.distance_count = 4,
	.tag_offset = 15 * WORD,
	.tag = 0x23, /* The code segment, under a 64-bit kernel. */
	.kept_registers = 1 << EBX | 1 << EBP | 1 << ESI | 1 << EDI,
};

const struct arch arch_i386 = {
	.machine = EM_386,
	.word_size = WORD,
	.sp = ESP,
	.fp = EBP,
	.pc = EIP,
	.result = EAX,
	.register_count = EIP + 1,
	.libgcc_columns = 18,
	.rule_after_call = { .kind = RULE_FROM_SP, .cfa_offset = WORD, .pc_offset = -WORD },
	.signal_slots = signal_slots,
	.recognize = recognize,
	.audit_rule = x86_audit_rule,
	.follows_system_call = x86_follows_system_call,
	.infer_rule = x86_infer_rule,
	.infer_row = x86_infer_row,
	.go_frame_rule = go_frame_rule,
	.entry_code_size = entry_code_size,
	.sp_above_frame = sp_above_frame,
	.signal_signs = &signal_signs,
	.classify = x86_classify,
};
