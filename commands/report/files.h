/* The files that `report` is given: read, named, accounted for, and added up. */
#pragma once

#include "commands/shared/debug_sources.h"
#include "commands/shared/presenting.h"

/* Zero it to begin. */
struct profile_files {
	VECTOR(const char *) paths[SIDE_COUNT]; /* Borrowed. */
	bool takes_standard_input;

	/* The baseline's files, the new side's, and one more: their sum, or a file's first counts.
	 */
	VECTOR(struct profile) profiles;
	VECTOR(struct presented) shown; /* As presenter_present takes them. */
};

void profile_files_deinit(struct profile_files *files);

int profile_files_add(struct profile_files *files, enum side side, const char *path,
		      struct error *err);
/* Fills `shown`, and logs what each file holds. The new side must have a file. */
int profile_files_read(struct profile_files *files, const struct view_options *options,
		       const struct debug_sources *debug_sources, struct error *err);
