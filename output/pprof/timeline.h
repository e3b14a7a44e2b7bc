/*
 * The times of a profile's samples, which pprof has no place for. They go in fields that pprof's
 * own schema lacks, so other readers skip them, and the samples are the same with or without.
 */
#pragma once

#include "output/pprof/wire.h"
#include "output/profile.h"

/* Puts the profile's field, which has its tick and spans, in `out`. `scratch` is left empty. */
void pprof_timeline_put(const struct profile *profile, struct byte_buffer *scratch,
			struct byte_buffer *out);
/* Adds one moment to the bytes of a sample's field: a tick, and how much of the sample is in it. */
void pprof_moment_put(struct byte_buffer *moments, uint32_t tick, uint64_t amount);

/*
 * Another producer may use the same numbers for something else, so these two take a field that
 * makes no sense for one that is absent. They return 1 if they used it, 0 if not, or -ENOMEM.
 */

/* Sets the tick and the spans of a profile that has none. */
int pprof_timeline_read(struct cursor field, struct profile *profile);
/* Counts the value under the key, shared out among the ticks of the sample's moments. */
int pprof_moments_read(struct cursor field, struct profile *profile, struct profile_key key,
		       struct profile_value value);

/* The same two for a heap. Its columns cannot be spread alike, so each moment has them all. */
void pprof_heap_moment_put(struct byte_buffer *moments, uint32_t tick, struct profile_value value);
int pprof_heap_moments_read(struct cursor field, struct profile *profile, struct profile_key key,
			    struct profile_value value);
