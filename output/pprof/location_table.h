/* The locations of a pprof message, with their functions and mappings. */
#pragma once

#include "output/pprof/string_table.h"
#include "output/stack_walk.h"

/* A stack as pprof has it: one of its locations on top of a shorter path. */
struct pprof_path {
	uint32_t caller;
	uint32_t place;
};

struct pprof_mapping {
	uint32_t locations;
	bool has_lines;
};

/* Each table's numbers are the IDs in the message. It must not move once it is initialized. */
struct pprof_locations {
	const struct profile *profile;
	struct byte_buffer *out;
	struct pprof_strings *strings;

	struct intern_table functions;
	struct intern_table mapping_keys;
	VECTOR(struct pprof_mapping) mappings;
	struct intern_table places; /* pprof's locations, which are not the profile's. */
	VECTOR(bool) place_is_written;

	struct stack_walk walk;
	VECTOR(struct pprof_path) paths;
	VECTOR(uint32_t) sample_places; /* Those of one sample, the leaf first. */
	struct byte_buffer row, part;
};

/* They go into the same message as the strings, and fail it when memory runs out. */
void pprof_locations_init(struct pprof_locations *locations, struct pprof_strings *strings,
			  bool skips_kernel);
void pprof_locations_release(struct pprof_locations *locations);

/* Adds the stack's field to a sample, and to the message any locations that are new. */
void pprof_locations_put_stack(struct pprof_locations *locations, uint32_t stack,
			       struct byte_buffer *sample);
/* Call it after the last stack. */
void pprof_locations_put_mappings(struct pprof_locations *locations);
