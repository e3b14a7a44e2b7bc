/* What the unwinder sees of a process: its mappings, each tied to its binary on first use. */
#pragma once

#include "daemon/pipeline/images.h"
#include "daemon/pipeline/tracker.h"

struct process_code {
	struct images *images;
	struct process *process;
	uint64_t time_ns;
	bool met_doubtful_mapping; /* A mapping was ignored, as its records may be lost. */
	bool missed_dropped_mapping; /* An address was in no mapping, and some were dropped. */
	bool met_refused_binary; /* It does not fit in memory. */
	/* These two mean something only to a caller that clears errno first. */
	bool ran_out_of_memory;
	struct image *suspect; /* The last image that was found while there was still memory. */
};

/* Serves as the `find` of a code_map, with a process_code as the context. */
const struct code_region *process_code_find(void *context, uint64_t runtime_addr);

static inline const struct mapping *mapping_of_region(const struct code_region *region)
{
	return (const struct mapping *)region;
}

/* Returns NULL if the frame is in no binary that could be read. */
static inline struct image *image_of_frame(const struct unwind_frame *frame)
{
	return frame && frame->region ? mapping_of_region(frame->region)->image : NULL;
}
