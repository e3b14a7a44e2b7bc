/*
 * The mistakes that glibc's and OpenSSL's assembly make in their tables. Each function keeps a real
 * return address where its table says that its own is, so that trusting it gives a false stack.
 */
#include "program.h"

#define FUNCTION(name, body)                                                                       \
	void name(void *decoy);                                                                    \
	__asm__(".pushsection .text; .type " #name ", @function\n" #name ": .cfi_startproc\n" body \
		"\n.cfi_endproc; .size " #name ", . - " #name "; .popsection")

__attribute__((used)) APART static void helper(void)
{
	sink++;
}

FUNCTION(notes_no_pushes, "push %rbp; push %rdi; push %rdi; mov $3, %ebp\n"
			  "1: call helper; dec %ebp; jnz 1b\n"
			  "pop %rdi; pop %rdi; pop %rbp; ret");

FUNCTION(notes_no_frame, "push %rbp; mov %rsp, %rbp; and $-64, %rsp; push %rdi; push %rdi\n"
			 "call helper; mov %rbp, %rsp; pop %rbp; ret");

FUNCTION(keeps_counting_from_sp,
	 "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	 "mov %rsp, %rbp; mov $64, %eax; sub %rax, %rsp; mov %rdi, 8(%rsp); call helper\n"
	 "leave; .cfi_def_cfa_offset 8; ret");

FUNCTION(notes_no_pops, "push %rdi; .cfi_def_cfa_offset 16; push %rbp; .cfi_def_cfa_offset 24\n"
			".cfi_offset %rbp, -24; mov %rdi, %rbp; pop %rbp; pop %rdi; nop; ret");

FUNCTION(notes_no_leave,
	 "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	 "mov %rsp, %rbp; .cfi_def_cfa_register %rbp; call helper; leave; nop; ret");

/* This table is right, but only if rax is taken to outlive the call. */
FUNCTION(spares_rax, "nop; ret");
FUNCTION(counts_from_rax, "mov %rsp, %rax; .cfi_def_cfa_register %rax; and $-64, %rsp\n"
			  "call spares_rax; mov %rax, %rsp; .cfi_def_cfa_register %rsp; ret");

/* So is this one, of a preserve_most function with a switch. It resembles libgcc's unwinder. */
FUNCTION(preserves_most,
	 "push %rdx; .cfi_def_cfa_offset 16; push %rcx; .cfi_def_cfa_offset 24\n"
	 "push %rax; .cfi_def_cfa_offset 32; .cfi_offset %rdx, -16; .cfi_offset %rcx, -24\n"
	 ".cfi_offset %rax, -32; mov $20, %ecx\n"
	 "1: dec %ecx; jnz 1b; call helper; lea 2f(%rip), %rcx; jmp *%rcx\n"
	 "2: pop %rax; .cfi_def_cfa_offset 24; pop %rcx; .cfi_def_cfa_offset 16\n"
	 "pop %rdx; .cfi_def_cfa_offset 8; ret");

APART static void run_all(void)
{
	void *decoy = __builtin_return_address(0);

	notes_no_pushes(decoy);
	notes_no_frame(decoy);
	keeps_counting_from_sp(decoy);
	notes_no_pops(decoy);
	notes_no_leave(decoy);
	counts_from_rax(decoy);
	preserves_most(decoy);
	sink++;
}

int main(void)
{
	accept_signals(0);
	for (int i = 0; i < 10; i++)
		run_all();
	return 0;
}
