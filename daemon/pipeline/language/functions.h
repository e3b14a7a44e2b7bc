/*
 * The functions of interpreted programs, by the keys that their frames have, and a location for
 * each place in them. BPF describes a function when it first meets it. One that is not known all
 * the same is read through the opener, and counts only if it still has that key.
 */
#pragma once

#include "base/hash_map.h"
#include "bpf/runtime.h"
#include "daemon/host/target_access.h"
#include "daemon/pipeline/locations.h"

enum {
	RECENT_PLACES = 4096
};

/* Set the first five fields, and zero the rest. */
struct language_functions {
	struct locations *locations;
	const struct target_access *access;
	bool wants_lines;
	size_t max_bytes;
	volatile struct function_wishes *wishes; /* BPF's; or NULL. */

	/*
	 * When the young have half of the memory, they become the old. Samples that are still on
	 * their way then find their functions, and BPF describes those that are still in use,
	 * which become young again.
	 */
	struct hash_map young;
	struct hash_map old;
	size_t young_bytes;
	size_t old_bytes;
	bool has_filled; /* The young have, since language_functions_age was last called. */
	bool has_recent; /* Until then, `recent` takes no memory. */
	struct recent_place {
		uint64_t key;
		int32_t position;
		uint32_t location;
	} recent[RECENT_PLACES];
};

/* Takes the payload of a SECTION_FUNCTION. */
void language_functions_add(struct language_functions *functions, const void *payload, size_t size);

/* If they take more than `min_bytes`: frees those that were not used since they last aged. */
void language_functions_age(struct language_functions *functions, size_t min_bytes);

/* The process, and the interpreter in it, that some frames are from. */
struct function_source {
	const struct task_ref *task;
	const struct sample_runtime *head;
	const char *path;
};

/*
 * The result lasts until the next call, and is NULL if memory runs out. The process is asked once
 * for each key and address. If that fails, a function with no runtime takes its place, or one whose
 * lines were cut stays as it is.
 */
const struct language_function *language_functions_find(struct language_functions *functions,
							const struct function_source *source,
							const struct runtime_frame *frame);

uint32_t language_functions_locate_unknown(struct language_functions *functions,
					   const struct function_source *source);

/*
 * Returns 0 if there is no room. If the function cannot be named, that is the location of
 * "[unknown]", and `*is_unknown` is set.
 */
uint32_t language_functions_locate(struct language_functions *functions,
				   const struct function_source *source, struct runtime_frame frame,
				   bool *is_unknown);

/* Call it when the profile's locations are emptied. */
void language_functions_forget_locations(struct language_functions *functions);
