#include "unwinders/x86/x86_64.h"

#include "binary/elf_file.h"
#include "unwinders/rule.h"
#include "unwinders/snapshot.h"
#include "unwinders/x86/x86.h"

enum {
	START_CONTEXT_BYTES = 26,
	RETPOLINE_BYTES = 12, /* Its call and its trap. */
	CLONE_NUMBER = 56,
	CLONE3_NUMBER = 435,
	SIGCONTEXT_OFFSET = 40,
	UCONTEXT_BYTES = 304,
	SIGNAL_COUNT = 64,
};

/* mov $SYS_rt_sigreturn, %rax; syscall */
static const uint8_t sigreturn_code[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };
/* glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
static const uint8_t start_context_code[] = { 0x48, 0x89, 0xdc, 0x48, 0x8b,
					      0x3c, 0x24, 0x48, 0x85, 0xff };
/* The end of glibc's setcontext, after its FDE: mov 0x88(%rdx), %rdx; xor %eax, %eax; ret */
static const uint8_t set_context_code[] = { 0x48, 0x8b, 0x92, 0x88, 0, 0, 0, 0x31, 0xc0, 0xc3 };
/* A return thunk: lfence; jmp back; lea 8(%rsp), %rsp; ret */
static const uint8_t return_thunk_code[] = { 0x0f, 0xae, 0xe8, 0xeb, 0xf9, 0x48,
					     0x8d, 0x64, 0x24, 0x08, 0xc3 };
/* A retpoline that its own function calls: jmp over it; call its tail; pause */
static const uint8_t inline_thunk_code[] = { 0xeb, 0x11, 0xe8, 0x07, 0, 0, 0, 0xf3, 0x90 };

/* A retpoline's "mov %reg, (%rsp); ret" runs with its jump target above the return address. */
static bool is_retpoline_tail(const struct x86_context *context)
{
	for (size_t distance = 0; distance <= 4; distance += 4) {
		const uint8_t *code = context->bytes + X86_CONTEXT_BYTES - distance;

		if ((code[0] & 0xfb) == 0x48 && code[1] == 0x89 && (code[2] & 0xc7) == 0x04 &&
		    code[3] == 0x24 && code[4] == 0xc3)
			return true;
	}
	return false;
}

static bool is_at_return_thunk(const struct x86_context *context, size_t distance)
{
	return x86_starts_back(context, distance, return_thunk_code, sizeof(return_thunk_code));
}

/* Returns the CFA's offset from SP, or 0 if this is no place in a thunk that tables get wrong. */
static int32_t thunk_cfa_offset(const struct x86_context *context)
{
	if (is_retpoline_tail(context) || is_at_return_thunk(context, 5))
		return 16;
	if (is_at_return_thunk(context, 10) ||
	    x86_starts_back(context, 2, inline_thunk_code, sizeof(inline_thunk_code)))
		return 8;
	return 0;
}

/* GCC sets the offset for the tail of an inline thunk, and never sets it back. */
static bool is_false_cfa_offset(const struct elf_file *file, uint64_t elf_vaddr,
				uint64_t last_row_size, int32_t offset)
{
	if (offset != 16 || last_row_size < RETPOLINE_BYTES)
		return false;

	struct x86_context context = x86_read_context(file, elf_vaddr, false);
	return x86_starts_back(&context, 5, return_thunk_code, 5) && thunk_cfa_offset(&context);
}

static bool is_in_start_context(const struct x86_context *context, size_t *distance)
{
	for (*distance = 0; *distance < START_CONTEXT_BYTES; ++*distance)
		if (x86_starts_back(context, *distance, start_context_code,
				    sizeof(start_context_code)))
			return true;
	return false;
}

/* Boost.Context gives a fiber this to return to: xor %rdi, %rdi; call _exit; hlt */
static bool is_at_boost_finish(const struct x86_context *context)
{
	static const uint8_t code[] = { 0x48, 0x31, 0xff, 0xe8 };
	const uint8_t *at = context->bytes + X86_CONTEXT_BYTES;

	at += x86_landing_pad_size(at);
	return memcmp(at, code, sizeof(code)) == 0 && at[sizeof(code) + sizeof(int32_t)] == 0xf4;
}

static bool is_leaving_set_context(const struct x86_context *context)
{
	return x86_starts_back(context, 7, set_context_code, sizeof(set_context_code)) ||
	       x86_starts_back(context, 9, set_context_code, sizeof(set_context_code));
}

/*
 * greenlet moves to another coroutine's place on the stack, and then calls a function that copies
 * that one's frames back: add %reg, %rsp; add %reg, %rbp; call restore
 */
static bool is_restoring_greenlet(const struct x86_context *context, bool is_return)
{
	for (size_t distance = is_return ? 11 : 3; distance <= (is_return ? 11U : 6U);
	     distance += 3) {
		const uint8_t *code = context->bytes + X86_CONTEXT_BYTES - distance;

		if ((code[0] & 0xfb) == 0x48 && code[1] == 0x01 && (code[2] & 0xc7) == 0xc4 &&
		    code[3] == code[0] && code[4] == 0x01 && code[5] == code[2] + 1)
			return true;
	}
	return false;
}

/*
 * glibc's clone and clone3 end their FDE before the system call, which returns twice:
 * mov $NUMBER, %eax; syscall; test %rax, %rax; jl error; jz child; ret
 */
static bool is_in_clone(const struct x86_context *context)
{
	static const uint8_t call[] = { 0, 0, 0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c };
	static const uint8_t end[] = { 0x74, 0x01, 0xc3 };

	for (size_t distance = 5; distance <= 14; distance++) {
		const uint8_t *code = context->bytes + X86_CONTEXT_BYTES - distance;
		unsigned number = code[1] | code[2] << 8;

		if (code[0] == 0xb8 && (number == CLONE_NUMBER || number == CLONE3_NUMBER) &&
		    memcmp(code + 3, call, sizeof(call)) == 0 &&
		    memcmp(code + 4 + sizeof(call), end, sizeof(end)) == 0)
			return true;
	}
	return false;
}

static struct unwind_rule rule_from_sp(int32_t cfa_offset, uint16_t flags)
{
	return (struct unwind_rule){
		.kind = RULE_FROM_SP, .cfa_offset = cfa_offset, .pc_offset = -8, .flags = flags
	};
}

static bool match_sequence(const struct x86_context *context, bool is_return,
			   struct unwind_rule *rule)
{
	size_t size = sizeof(sigreturn_code), distance;
	int32_t thunk_offset = is_return ? 0 : thunk_cfa_offset(context);

	/* At its start, at its system call, or inside that call. */
	bool at_sigreturn = x86_starts_back(context, 0, sigreturn_code, size);
	if (at_sigreturn ||
	    x86_starts_back(context, is_return ? size : size - 2, sigreturn_code, size))
		*rule = (struct unwind_rule){
			.kind = RULE_SIGNAL_RETURN,
			.flags = RULE_INTERRUPTS | (at_sigreturn ? RULE_PLANTED : 0),
		};
	else if (is_in_start_context(context, &distance))
		*rule = (struct unwind_rule){ .kind = RULE_OUTERMOST,
					      .flags = distance ? 0 : RULE_PLANTED };
	else if (is_return && is_at_boost_finish(context))
		*rule = (struct unwind_rule){ .kind = RULE_OUTERMOST, .flags = RULE_PLANTED };
	else if ((!is_return && is_leaving_set_context(context)) ||
		 is_restoring_greenlet(context, is_return))
		*rule = (struct unwind_rule){ .kind = RULE_SWITCHING };
	else if (thunk_offset)
		*rule = rule_from_sp(thunk_offset, RULE_CORRECTED);
	else if (is_in_clone(context))
		*rule = rule_from_sp(8, RULE_ROOT_IN_CHILD);
	else
		return false;
	return true;
}

static bool recognize(const struct elf_file *file, uint64_t pc, bool is_return,
		      struct unwind_rule *rule)
{
	struct x86_context context = x86_read_context(file, pc, is_return);
	bool matched = match_sequence(&context, is_return, rule);

	/* These are as certain as a table, and stand in for the CFI that covers them. */
	if (matched)
		rule->method = METHOD_DWARF;
	if (is_return && !(rule->flags & RULE_PLANTED) && !x86_follows_call(file, &context, pc))
		rule->flags |= RULE_NOT_AFTER_CALL;
	return matched;
}

/* A signal frame is a struct ucontext. This is each register's word in its struct sigcontext. */
static const uint8_t signal_slots[] = {
	[X86_R8] = 0,	[X86_R9] = 1,	[X86_R10] = 2,	[X86_R11] = 3,	[X86_R12] = 4,
	[X86_R13] = 5,	[X86_R14] = 6,	[X86_R15] = 7,	[X86_RDI] = 8,	[X86_RSI] = 9,
	[X86_RBP] = 10, [X86_RBX] = 11, [X86_RDX] = 12, [X86_RAX] = 13, [X86_RCX] = 14,
	[X86_RSP] = 15, [X86_RIP] = 16,
};

/* Every handler gets the signal's number, its siginfo, the ucontext below that, and a zero. */
static bool find_in_arguments(const struct registers *registers, uint64_t *out)
{
	const uint64_t *values = registers->values;

	*out = values[X86_RDX];
	return values[X86_RSI] - *out == UCONTEXT_BYTES && *out % 16 == 0 &&
	       values[X86_RDI] - 1 < SIGNAL_COUNT && values[X86_RAX] == 0;
}

static const struct signal_signs signal_signs = {
	.distances = { 8, 0 },
	.distance_count = 2,
	.tag_offset = SIGCONTEXT_OFFSET + 18 * 8,
	.tag = 0x002b000000000033, /* The selectors ss, fs, gs and cs. */
	.kept_registers = 1 << X86_RBX | 1 << X86_RBP | 0xf << X86_R12,
	.find_in_arguments = find_in_arguments,
};

const struct arch arch_x86_64 = {
	.machine = EM_X86_64,
	.word_size = 8,
	.sframe_abi = 3,
	.sp = X86_RSP,
	.fp = X86_RBP,
	.pc = X86_RIP,
	.result = X86_RAX,
	.register_count = X86_RIP + 1,
	.libgcc_columns = 18,
	.rule_after_call = { .kind = RULE_FROM_SP, .cfa_offset = 8, .pc_offset = -8 },
	.signal_registers_offset = SIGCONTEXT_OFFSET,
	.signal_slots = signal_slots,
	.recognize = recognize,
	.audit_rule = x86_audit_rule,
	.is_false_cfa_offset = is_false_cfa_offset,
	.follows_system_call = x86_follows_system_call,
	.infer_rule = x86_infer_rule,
	.infer_row = x86_infer_row,
	.entry_code_size = x86_entry_code_size,
	.signal_signs = &signal_signs,
	.classify = x86_classify,
};
