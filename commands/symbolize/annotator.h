/* Copies a log to standard output, with each frame's function and line after it. */
#pragma once

#include "commands/symbolize/calls.h"

enum {
	MAX_LOGGED_IMAGES = 64
};

struct logged_image {
	char *name; /* As the log has it. */
	struct image *image; /* NULL if it cannot be read. */
};

/* Set the first three, and zero the rest. */
struct annotator {
	bool is_json;
	struct debug_directories directories;
	VECTOR(struct image *) given; /* Owned. Each stands for logged files of its base name. */

	struct logged_image logged[MAX_LOGGED_IMAGES]; /* When full, the oldest gives way. */
	size_t next_slot;
	bool follows_signal; /* The last frame was the kernel's return from a handler. */
};

void annotator_release(struct annotator *annotator);
/* `size` includes the line break, if there is one. */
void annotator_copy_line(struct annotator *annotator, const char *line, size_t size);
