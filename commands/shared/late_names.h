/* Gives names to the frames of finished profiles that have only an address and a build ID. */
#pragma once

#include "commands/shared/debug_sources.h"
#include "output/input.h"

struct late_input {
	struct profile *profile;
	enum input_format format;
	const char *name; /* For messages. */
};

/*
 * Does nothing unless sources are given. Call it before profiles are merged or filtered. Files are
 * opened through `access`, or if that is NULL, with this process's own rights.
 *
 * A frame that stays unnamed gets a remedy that says why, if the search has shown that. Comments
 * that no longer hold are removed. `account` receives lines for the user, or NULL; free it.
 */
int late_names_apply(const struct debug_sources *sources, const struct target_access *access,
		     const struct late_input *inputs, size_t count, char **account,
		     struct error *err);
