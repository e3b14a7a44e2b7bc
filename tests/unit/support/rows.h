/* Unwind rows as text, such as "cfa=rsp+16 rbp=[cfa-16] rip=[cfa-8]". */
#pragma once

#include "unwinders/row.h"
#include "unwinders/x86/x86_64.h"

enum {
	ALL_REGISTERS = (2 << X86_RIP) - 1,
	SFRAME_REGISTERS = 1 << X86_RBP | 1 << X86_RSP | 1 << X86_RIP,
};

struct row_text {
	char text[512];
};

/* Shows the registers in the mask that have a rule. A NULL row reads as "none". */
struct row_text row_describe(const struct unwind_row *row, uint32_t registers);
