/* Finds the calls that are running at one place in optimized code: its own, and the inlined ones.
 */
#pragma once

#include "runtimes/v8/tables.h"
#include "unwinders/arch.h"

enum {
	V8_MAX_CALLS = 64,
	V8_POSITION_IS_WITHHELD = -2, /* Not even the function's first line may stand in for it. */
};

struct v8_site {
	uint32_t offset; /* In the code. */
	bool is_return; /* It is that of a return address. */
	/* These are the instructions from there on. They may be empty. */
	const struct arch *arch;
	struct cursor instructions;
};

enum v8_trust {
	V8_CALLS_ARE_SURE,
	/*
	 * They are sure at a call of JavaScript. Otherwise the place may be in a slow path that has
	 * no row in the table, and so seems to belong to whatever comes before it.
	 */
	V8_CALLS_MAY_BE_STALE,
	V8_CALLS_ARE_GUESSED, /* They are those of a place nearby, or only the code's own. */
};

struct v8_calls {
	enum v8_trust trust;
	bool has_doubtful_lines;
	bool code_has_inlined_calls; /* Anywhere. */
	size_t count;
	struct v8_call {
		struct v8_reference function;
		int32_t position; /* In the source. */
		int32_t bytecode_offset; /* Unless it is NO_POSITION, it stands in for that. */
	} items[V8_MAX_CALLS]; /* The innermost comes first. */
};

/* Returns false if the tables are broken. */
bool v8_calls_at(const struct v8_tables *code, const struct v8_site *site, struct v8_calls *out);
