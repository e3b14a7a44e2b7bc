/* Reads a profile in whichever format it is: folded stacks or pprof; plain, zstd or gzip. */
#pragma once

#include "output/profile.h"

struct error;

#define TAKE_NEWER_COUNTS "keep only the newer with sed -E 's/ [^ ]+( [^ ]+)$/\\1/'"

/* The caller provides the two profiles, empty. */
struct input_file {
	struct profile *profile;
	/* Takes the first counts of folded text that has two. If it is NULL, such text is refused.
	 */
	struct profile *baseline;
	bool has_baseline;
	bool has_fractions; /* Counts were rounded. */
	bool may_have_baseline; /* Its only line ends in two numbers, of which the last was taken.
				 */
};

int input_read(int fd, struct input_file *out, struct error *err);
