/* The formats that a profile can be written in, and how a file's name chooses one. */
#pragma once

#include <stdio.h>

#include "output/report.h"

struct error;

/* What a format shows whatever the view says, and so what the profile must keep. */
enum format_need {
	NEEDS_LINES = 1 << 0,
	NEEDS_TASKS = 1 << 1, /* All their labels. */
	NEEDS_TICKS = 1 << 2,
};

struct format {
	const char *name;
	const char *extensions[2];
	int (*write)(const struct report *report, FILE *stream);
	unsigned needs;
	bool compares;
	bool shows_source;
	bool is_table; /* It has rows as the view's table options choose them, and no stacks. */
};

struct encoding {
	const struct format *format;
	bool compressed;
};

/*
 * With several outputs, whether this path's ending decides its format, in place of the format that
 * `name` asks for.
 */
bool path_overrules_format(const char *path, const char *name);

/* `name` overrides what the path's ending says, and may be NULL. */
int encoding_choose(const char *path, const char *name, struct encoding *out, struct error *err);

/* Returns 0 or -errno. The caller still has to flush the stream. */
int encoding_write(const struct encoding *encoding, const struct report *report, FILE *stream);
