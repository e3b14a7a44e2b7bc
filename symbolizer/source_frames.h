/* What is known of the source at one address. */
#pragma once

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "symbolizer/demangle.h"

enum {
	MAX_SOURCE_FRAMES = 64
};

struct source_frame {
	char function[NAME_SIZE];
	const char *file; /* NULL if unknown. */
	uint32_t line; /* Zero if unknown. */
	uint32_t start_line; /* Where the function is defined; zero if unknown. */
};

/* The function that holds the address, then each call that is inlined in the one before. */
struct source_frames {
	size_t count; /* At least 1. */
	struct source_frame frames[MAX_SOURCE_FRAMES];
};

/* Room for each frame's file. */
typedef char source_paths[MAX_SOURCE_FRAMES][PATH_MAX];

/* Adds a blank frame, for which there must be room. */
static inline struct source_frame *source_frames_add(struct source_frames *frames)
{
	struct source_frame *frame = &frames->frames[frames->count++];

	frame->function[0] = '\0';
	frame->file = NULL;
	frame->line = frame->start_line = 0;
	return frame;
}
