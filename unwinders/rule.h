/* The flat rule: all that the usual step from a frame to its caller needs. */
#pragma once

#include <stdint.h>

enum unwind_method {
	METHOD_FP, /* A frame pointer, or the instructions of code that has no table. */
	METHOD_DWARF,
	METHOD_SFRAME,
	METHOD_GO,
	METHOD_HOTSPOT, /* The JVM's own tables and instructions. */
	METHOD_V8, /* Frame pointers, which all of V8's frames keep. */
	METHOD_COUNT,
};

enum rule_kind {
	/*
	 * CFA = (SP or FP) + cfa_offset. The caller has PC = *(CFA + pc_offset), FP = *(CFA +
	 * fp_offset) and SP = CFA.
	 */
	RULE_FROM_SP,
	RULE_FROM_FP,
	RULE_FROM_LINK, /* As RULE_FROM_SP, but the PC is still in the link register. */
	RULE_FROM_LINK_AND_FP, /* The same, for RULE_FROM_FP. */
	RULE_CHECKED_FRAME, /* As RULE_FROM_SP, but only if FP points at the PC's slot. */
	RULE_THUMB, /* Code that is not unwound. */
	RULE_ROW, /* Too much for a flat rule: evaluate the whole row. */
	RULE_OUTERMOST,
	RULE_SIGNAL_RETURN, /* The kernel's signal frame is at SP + cfa_offset. */
	RULE_FRAME_POINTER, /* No table: FP may point at the caller's FP and PC. */
	RULE_GO_FRAME, /* As RULE_FROM_SP, but FP is restored only if it points at its slot. */
	RULE_GO_SWITCH, /* It moves between a goroutine's stack and its thread's. */
	RULE_SWITCHING, /* The thread is between two stacks, or two frames. */
	RULE_HANDOVER, /* CFA = FP + cfa_offset, but libgcc is overwriting the saved registers. */
};

enum rule_flag {
	RULE_ENTRY_CODE = 1 << 0, /* Outermost, if SP is where the program started. */
	RULE_NOT_AFTER_CALL = 1 << 1, /* No call returns here: a return address is false. */
	RULE_PLANTED = 1 << 2, /* A return address that was stored, not made by a call. */
	RULE_INTERRUPTS = 1 << 3, /* The caller was interrupted: its PC is no return address. */
	RULE_PROVEN = 1 << 4, /* The instructions show that this step without a table is right. */
	RULE_FP_AT_OFFSET = 1 << 5, /* FP is the frame pointer only if it points at its slot. */
	RULE_GO_HIDDEN = 1 << 6, /* A stand-in for the frame that switched stacks. */
	RULE_GO_SCHEDULER = 1 << 7, /* Its callers no longer work for the paused goroutine. */
	RULE_GO_MAY_BE_ROOT = 1 << 8, /* Outermost, if no goroutine is paused. */
	RULE_CORRECTED = 1 << 9, /* The code overruled the row, so other registers are lost. */
	RULE_FP_RESTORED = 1 << 10, /* FP is the caller's again, whatever the row says. */
	RULE_ROOT_IN_CHILD = 1 << 11, /* Outermost, if the system call's result is zero. */
	RULE_HAS_RECORD = 1 << 12, /* FP points at its slot, so that it can stand in for SP. */
	RULE_BEFORE_RECORD =
		1 << 13, /* FP and the link register are still as the caller left them. */
	RULE_GO_CALLS_C = 1 << 14,
	RULE_GO_CALLED_BY_C = 1 << 15,
};

struct unwind_rule {
	int32_t cfa_offset;
	int16_t pc_offset;
	int16_t fp_offset; /* Zero if FP is unchanged. */
	uint8_t kind;
	uint8_t method;
	uint16_t flags;
};
