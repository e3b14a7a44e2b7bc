/* x86-64's registers. */
#pragma once

#include "unwinders/arch.h"

/* DWARF register numbers (System V psABI, "DWARF Register Number Mapping"). */
enum x86_64_register {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	X86_RBP,
	X86_RSP,
	X86_R8,
	X86_R9,
	X86_R10,
	X86_R11,
	X86_R12,
	X86_R13,
	X86_R14,
	X86_R15,
	X86_RIP,
};
