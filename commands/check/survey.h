/* What one binary has, and lacks, for whole and named stacks. */
#pragma once

#include "symbolizer/symbolizer.h"
#include "unwinders/rule.h"

enum {
	MAX_LISTED = 5
};

enum table_kind {
	TABLE_EH_FRAME,
	TABLE_DEBUG_FRAME,
	TABLE_SFRAME,
	TABLE_GO,
	TABLE_COUNT,
};

struct table_facts {
	bool is_present;
	bool is_in_debug_file;
	unsigned version; /* Zero if it is unknown. */
	uint64_t bytes;
	uint64_t functions;
	uint64_t covered_bytes;
};

struct bare_function {
	struct code_range range;
	char name[NAME_SIZE]; /* Empty for code with no symbol, which may be several functions. */
};

struct disagreement {
	struct code_range range;
	char name[NAME_SIZE];
	struct unwind_rule cfi;
	struct unwind_rule sframe;
};

enum line_source {
	LINES_NONE,
	LINES_DWARF,
	LINES_DEBUG_FILE,
	LINES_GO,
};

struct survey {
	const struct binary *binary;
	uint64_t code_bytes;
	uint64_t covered_bytes; /* By any table. */
	uint64_t debug_only_bytes; /* By .debug_frame alone. */
	uint64_t thumb_bytes;
	struct table_facts tables[TABLE_COUNT];

	/* Only a function that has a frame can show whether it keeps the pointer. */
	uint64_t framed_functions;
	uint64_t fp_functions;

	size_t bare_count; /* The largest are listed. */
	struct bare_function bare[MAX_LISTED];
	size_t disagreement_count; /* The first are listed. */
	struct disagreement disagreements[MAX_LISTED];

	enum symbol_source names;
	enum line_source lines;
	bool lacks_split_dwarf;
};

/* The survey borrows the binary. */
int survey_binary(struct binary *binary, struct survey *out, struct error *err);

static inline size_t listed(size_t count)
{
	return count < MAX_LISTED ? count : MAX_LISTED;
}
