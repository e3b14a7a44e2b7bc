/* Gives a place in JavaScript its locations: one for its function, and one for each inlined call.
 */
#pragma once

#include "daemon/pipeline/image.h"
#include "daemon/pipeline/language/functions.h"
#include "runtimes/v8/calls.h"
#include "runtimes/v8/stack.h"

enum {
	RECENT_SCRIPT_PLACES = 1 << 14,
	MAX_RECENT_CALLS = 12,
};

/* Set `functions`, and zero the rest. */
struct script_places {
	struct language_functions *functions;
	bool is_used; /* Until then, `recent` takes no memory. */
	uint64_t sizes_image_key;
	struct v8_bytecode_sizes sizes;
	struct recent_script_place {
		uint64_t key;
		uint8_t count;
		uint8_t flags;
		uint32_t locations[MAX_RECENT_CALLS];
	} recent[RECENT_SCRIPT_PLACES];
};

/* What is asked for. With a place in optimized code, `function` and its offset do not count. */
struct place_query {
	const struct function_source *source;
	const struct image *image;
	struct v8_place place;
	struct cursor instructions; /* From the place on. They may be empty. */
	const struct runtime_frame *function;
	int32_t bytecode_offset; /* Or NO_POSITION. */
	bool is_estimate;
	bool has_no_script_callee; /* So it may be in a path of which the tables say nothing. */
};

enum place_flag {
	PLACE_IS_ESTIMATE = 1 << 0,
	PLACE_IS_BUILTIN = 1 << 1, /* If that has no name, there is no location. */
	PLACE_IS_UNKNOWN = 1 << 2, /* One of the locations is "[unknown]". */
	PLACE_HAS_ESTIMATED_CALLS = 1
				    << 3, /* The outermost function is the only one that is sure. */
	PLACE_IS_GUESS = 1 << 4, /* It is an estimate even if it has called JavaScript. */
};

struct place_locations {
	unsigned flags;
	size_t count;
	uint32_t items[V8_MAX_CALLS]; /* The innermost comes first. Each is 0 if it had no room. */
};

void script_places_locate(struct script_places *places, const struct place_query *query,
			  struct place_locations *out);

/* Call it when the profile's locations are emptied. */
void script_places_forget_locations(struct script_places *places);
