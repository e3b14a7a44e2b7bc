/* Reads a profile, be it folded stacks, perf script's text or pprof; plain, zstd or gzip. */
#pragma once

#include "output/profile.h"

struct error;

#define TAKE_NEWER_COUNTS "keep only the newer with sed -E 's/ [^ ]+( [^ ]+)$/\\1/'"

/* These three are the same for both kinds of text. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_STACK_NAME "[no stack]"
enum {
	INPUT_MAX_FRAMES = 100000
};

enum input_format {
	INPUT_FOLDED,
	INPUT_PERF_SCRIPT,
	INPUT_PPROF,
	INPUT_FOREIGN_PPROF, /* Its addresses are offsets in files. */
	INPUT_HISTORY, /* Which input_read does not read. */
};

/* The caller provides the two profiles, empty. */
struct input_file {
	struct profile *profile;
	/*
	 * Folded text may have two counts on each line, and this receives the first. If it is NULL,
	 * such text is refused.
	 */
	struct profile *baseline;
	const char *path; /* For a command that a message suggests. May be NULL or "-". */
	enum input_format format;
	bool has_baseline;
	bool has_fractions; /* Counts were rounded. */
	/* The file has one line, which ends in two numbers. Only the last was read as a count. */
	bool may_have_baseline;
};

int input_read(int fd, struct input_file *out, struct error *err);
