/* Copies a log to standard output, with each frame's function and line after it. */
#pragma once

#include "commands/symbolize/module.h"

enum {
	MAX_LOGGED_MODULES = 64
};

struct logged_module {
	char *name; /* As the log has it. */
	struct module *module; /* NULL if it cannot be read. */
};

/* Set the first three, and zero the rest. */
struct annotator {
	bool is_json;
	struct debug_directories directories;
	VECTOR(struct module *) given; /* Owned. Each stands for logged files of its base name. */

	struct logged_module logged[MAX_LOGGED_MODULES]; /* When full, the oldest gives way. */
	size_t next_slot;
	bool follows_signal; /* The last frame was the kernel's return from a handler. */
};

void annotator_release(struct annotator *annotator);
/* `size` includes the line break, if there is one. */
void annotator_copy_line(struct annotator *annotator, const char *line, size_t size);
