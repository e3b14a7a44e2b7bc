/*
 * The shapes of assembly with no CFI in codecs and in libraries for big numbers. Each function
 * keeps a real return address in its frame and in rbp, so that a wrong rule gives a false stack.
 */
#include "program.h"

#define FUNCTION(name, body)                                                        \
	void name(void *decoy);                                                     \
	__asm__(".pushsection .text; .type " #name ", @function\n" #name ":\n" body \
		"\n.size " #name ", . - " #name "; .popsection")

__attribute__((used)) APART static void compiled(void)
{
	sink++;
}

FUNCTION(keeps_data_in_rbp,
	 "push %rbx; push %rbp; push %rdi; push %rdi; push %rdi; lea 8(%rsp), %rbp\n"
	 "mov $3, %ebx; 1: call compiled; dec %ebx; jnz 1b\n"
	 "add $24, %rsp; pop %rbp; pop %rbx; ret");

FUNCTION(keeps_sp_in_a_slot, "push %rbp; mov %rsp, %rax; and $-64, %rsp; push %rdi; push %rdi\n"
			     "push %rax; push %rdi; mov %rdi, %rbp; call compiled\n"
			     "mov 8(%rsp), %rsp; pop %rbp; ret");

/* The register that holds its SP is one that its callee saves and reuses. */
FUNCTION(keeps_sp_in_a_register, "push %rbx; mov %rsp, %rbx; and $-64, %rsp; push %rdi; push %rdi\n"
				 "call keeps_data_in_rbp; mov %rbx, %rsp; pop %rbx; ret");

FUNCTION(has_a_jump_table, "push %rbp; push %rdi; push %rdi; mov %rdi, %rbp\n"
			   "lea 2f(%rip), %rax; jmp *%rax\n"
			   "1: inc %edx; 2: inc %edx; pop %rdi; pop %rdi; pop %rbp; ret");

FUNCTION(calls_a_helper_without_a_frame, "call 1f; inc %edx; ret; 1: inc %edx; ret");

FUNCTION(makes_a_tail_call, "push %rdi; lea compiled(%rip), %rax; pop %rdi; jmp *%rax");

/* As V8's handlers of bytecode do. Its caller counts from rbp. */
FUNCTION(restores_fp_through_itself, "push %rbp; mov %rsp, %rbp; push %rdi; push %rdi\n"
				     "mov (%rbp), %rbp; add $24, %rsp; ret");
FUNCTION(has_a_frame, "push %rbp; mov %rsp, %rbp; call restores_fp_through_itself; leave; ret");

/* As libjpeg-turbo does. */
FUNCTION(pops_sp,
	 "push %rbp; mov %rsp, %rax; and $-32, %rsp; push %rax; mov %rsp, %rbp\n"
	 "push %rbx; push %rdi; pop %rdi; pop %rbx; mov %rbp, %rsp; pop %rsp; pop %rbp; ret");

FUNCTION(probes_its_stack, "push %rbp; mov %rsp, %rbp; lea -48(%rsp), %r11\n"
			   "1: sub $16, %rsp; mov %rdi, 8(%rsp); cmp %r11, %rsp; jne 1b\n"
			   "add $48, %rsp; pop %rbp; ret");

APART static void run_all(void)
{
	void *decoy = __builtin_return_address(0);

	keeps_data_in_rbp(decoy);
	keeps_sp_in_a_slot(decoy);
	keeps_sp_in_a_register(decoy);
	has_a_jump_table(decoy);
	calls_a_helper_without_a_frame(decoy);
	makes_a_tail_call(decoy);
	has_a_frame(decoy);
	pops_sp(decoy);
	probes_its_stack(decoy);
	sink++;
}

int main(void)
{
	accept_signals(0);
	for (int i = 0; i < 10; i++)
		run_all();
	return 0;
}
