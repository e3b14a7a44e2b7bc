/*
 * Names for addresses that were stored earlier, when their binary had no symbols. What is stored is
 * often less than the address that ran, so this gives only what holds for all that it can stand
 * for.
 */
#pragma once

#include "symbolizer/source.h"

enum address_precision {
	ADDRESS_EXACT,
	/* In a call, or else just after it: profilers differ in what they store for a caller. */
	ADDRESS_OF_CALLER,
	/* The start of the FDE that held the code. Only code with no FDE has its own address. */
	ADDRESS_OF_FDE,
};

enum late_outcome {
	LATE_NAMED,
	LATE_NO_SYMBOL,
	LATE_SEVERAL_FUNCTIONS, /* The address can stand for any of them. */
	LATE_NEEDS_BINARY, /* It may be so, and a debug file alone cannot rule that out. */
	LATE_OUTCOME_COUNT,
};

struct late_namer;

/* Borrows the binary, whose own file may be a debug file. Returns NULL when memory runs out. */
struct late_namer *late_namer_new(struct binary *binary);
void late_namer_free(struct late_namer *namer);
DEFINE_SCOPED(late_namer, struct late_namer, late_namer_free)

/* Sets `out` if the address is named. It is valid until the next call. Sort addresses for speed. */
enum late_outcome late_namer_find(struct late_namer *namer, uint64_t elf_vaddr,
				  enum address_precision precision,
				  const struct source_frames **out);
bool late_namer_is_function_start(struct late_namer *namer, uint64_t elf_vaddr);
