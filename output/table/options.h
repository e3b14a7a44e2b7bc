/* The choices of what a table shows, as text or as JSON. Zeroed, they are the defaults. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct pattern;

/* What one row adds up. */
enum table_subject {
	BY_FUNCTION,
	BY_BINARY,
	BY_FILE,
	BY_LINE,
	TABLE_SUBJECT_COUNT,
};

static const char *const table_subject_names[TABLE_SUBJECT_COUNT] = { "function", "binary", "file",
								      "line" };

static const char *const table_subject_titles[TABLE_SUBJECT_COUNT] = { "Function", "Binary", "File",
								       "Line" };

enum table_order {
	SORT_BY_SELF,
	SORT_BY_TOTAL,
};

#define NO_ROW_LIMIT UINT32_MAX

struct table_options {
	enum table_subject by;
	enum table_order sort;
	uint32_t limit; /* The most rows in each list; zero leaves that to the list. */
	bool tree;
	struct pattern *callers; /* Borrowed; may be NULL. */
};
