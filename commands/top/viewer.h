/*
 * The confined process that decodes the worker's blocks for top. Each question comes with all that
 * it needs, so a viewer that dies is replaced with no loss.
 */
#pragma once

#include "commands/top/sheet.h"
#include "commands/top/window.h"
#include "daemon/sandbox/child.h"

struct viewer {
	const struct top_options *options;
	struct child child;
	/* Files in memory. The viewer holds the first two, and nothing is read back from them. */
	int request_fd;
	int segment_fd;
	FILE *answer;
};

#define NO_VIEWER ((struct viewer){ .request_fd = -1, .segment_fd = -1 })

int viewer_init(struct viewer *viewer, const struct top_options *options, struct error *err);
void viewer_deinit(struct viewer *viewer);

struct viewing {
	const struct window *window;
	const struct outlook *outlook;
};

/* These return 0 or -errno, which viewer_explain puts in words. */
int viewer_make_sheet(struct viewer *viewer, struct viewing viewing, struct sheet *out);
/* Leaves the tables in `answer`, as text under a heading or as JSON. */
int viewer_make_tables(struct viewer *viewer, struct viewing viewing);
int viewer_write_file(struct viewer *viewer, struct viewing viewing, struct encoding encoding,
		      FILE *stream);

const char *viewer_explain(int rc);
