/*
 * Assembly whose table is wrong, or absent. Where a table is wrong, trusting it finds a real return
 * address in the link register or on the stack, and so gives a false stack.
 */
#include "program.h"

#define BARE(name, body)                                                                       \
	void name(void *decoy);                                                                \
	__asm__(".pushsection .text; .balign 4; .type " #name ", %function\n" #name ":\n" body \
		"\n.size " #name ", . - " #name "; .popsection")
#define FUNCTION(name, body) BARE(name, ".cfi_startproc\n" body "\n.cfi_endproc")

#define PUSH_RECORD "stp x29, x30, [sp, #-16]!\n"
#define NOTE_RECORD ".cfi_def_cfa_offset 16; .cfi_offset x29, -16; .cfi_offset x30, -8\n"
#define POP_RECORD "ldp x29, x30, [sp], #16\n"

__attribute__((used)) APART static void helper(void)
{
	sink++;
}

FUNCTION(notes_no_frame, PUSH_RECORD "mov x29, sp; bl helper; nop\n" POP_RECORD "ret");
FUNCTION(notes_no_pushes, "stp x0, x0, [sp, #-32]!; nop; add sp, sp, #32; ret");
FUNCTION(notes_no_epilogue,
	 PUSH_RECORD NOTE_RECORD "mov x29, sp; bl helper\n" POP_RECORD "nop; ret");
FUNCTION(notes_no_tail_call,
	 PUSH_RECORD NOTE_RECORD "mov x29, sp; bl helper\n" POP_RECORD "nop; b helper");
/* Clang 20 notes that the frame is gone before autiasp, but that its slots are only after it. */
FUNCTION(keeps_slots_below_sp,
	 "paciasp\n" PUSH_RECORD NOTE_RECORD "mov x29, sp; bl helper\n" POP_RECORD
	 ".cfi_def_cfa_offset 0; autiasp; .cfi_restore x29; .cfi_restore x30; ret");
FUNCTION(has_block_without_frame,
	 "cbnz x0, 1f\n" PUSH_RECORD NOTE_RECORD "bl helper\n" POP_RECORD "ret\n"
	 "1: nop; nop; ret");
FUNCTION(keeps_link_in_register, "mov x15, x30; .cfi_register x30, x15; bl bare_leaf; ret x15");

BARE(bare_leaf, "mov x1, #3\n1: subs x1, x1, #1; b.ne 1b; ret");
BARE(bare_signed,
     "paciasp\n" PUSH_RECORD "mov x29, sp; bl bare_leaf; bl helper\n" POP_RECORD "autiasp; ret");
BARE(bare_with_data, "ldr x1, 1f; b 2f\n1: .quad 0xd65f03c0a8c17bfd\n2: nop; ret");
BARE(bare_record_on_top, "sub sp, sp, #48; stp x29, x30, [sp, #32]; add x29, sp, #32; bl helper\n"
			 "ldp x29, x30, [sp, #32]; add sp, sp, #48; ret");

APART static void run_all(void)
{
	void *decoy = __builtin_return_address(0);

	notes_no_frame(decoy);
	notes_no_pushes(decoy);
	notes_no_epilogue(decoy);
	notes_no_tail_call(decoy);
	keeps_slots_below_sp(decoy);
	has_block_without_frame(decoy);
	keeps_link_in_register(decoy);
	bare_signed(decoy);
	bare_with_data(decoy);
	bare_record_on_top(decoy);
	sink++;
}

int main(void)
{
	accept_signals(0);
	for (int i = 0; i < 10; i++)
		run_all();
	return 0;
}
