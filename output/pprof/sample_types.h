/* Chooses which values of a pprof file's samples become which columns of the profile. */
#pragma once

#include "base/array.h"
#include "output/profile.h"

/* Both are strings of the profile. */
struct sample_type {
	uint32_t name;
	uint32_t unit;
};

struct sample_types {
	VECTOR(struct sample_type) all; /* One for each value of a sample. */

	/* Each is an index into `all`, or SIZE_MAX if the file has no such type. */
	size_t count_index, weight_index;
	size_t cpu_samples_index; /* In a profile of waits, the count of samples taken on a CPU. */
	size_t allocated_index; /* Only in cairn's own profile of a heap. */

	bool has_waits;
	uint64_t weight_scale; /* From the file's unit to the profile's. */
};

/* Sets the rest of `types`, and the profile's measure. `all` must not be empty. */
void sample_types_choose(struct sample_types *types, uint32_t default_name,
			 struct profile *profile);

/* Returns what converts a period in `unit` to the unit of weights, or 0 if nothing does. */
uint64_t sample_types_period_scale(const struct sample_types *types, const struct profile *profile,
				   uint32_t unit);
