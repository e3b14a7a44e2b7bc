/* What the user is looking at. The viewer is told this with each question. */
#pragma once

#include "output/table/options.h"

enum level {
	LEVEL_PROCESSES,
	LEVEL_FUNCTIONS,
	LEVEL_CALLERS,
	LEVEL_TREE,
};

enum {
	SEARCH_SIZE = 128
};

/* A subject is a hash of a row's label, and so stays the same from one second to the next. */
struct place {
	enum level level;
	uint64_t process; /* A subject; or 0 for all. */
	uint64_t function; /* Whose callers are shown; or 0 for the first that --callers matches. */
	char search[SEARCH_SIZE];
};

struct outlook {
	struct place place;
	enum table_subject by;
	enum table_order sort;
	bool no_kernel;
	bool language_only;
	bool hides_idle; /* Threads that have not woken since the run began. */
	bool misses_kernel; /* Not a choice: this user may not sample it. */
	unsigned seconds;
};
