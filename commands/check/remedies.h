/* The gaps that a survey shows, each with the flag that mends it. */
#pragma once

#include "commands/check/survey.h"
#include "daemon/pipeline/advice/binary_remedies.h"

enum {
	MAX_REMEDIES = 15 /* More than there are gaps. */
};

struct remedy {
	const char *gap; /* A lasting name, for scripts. */
	struct remedy_text advice;
};

enum frame_pointers {
	FRAME_POINTERS_UNKNOWN,
	FRAME_POINTERS_OMITTED,
	FRAME_POINTERS_PARTLY,
	FRAME_POINTERS_KEPT,
};

enum frame_pointers survey_frame_pointers(const struct survey *survey);
/* Returns how many there are. The gravest comes first. */
size_t remedies_find(const struct survey *survey, const struct binary_facts *facts,
		     const char *path, struct remedy out[MAX_REMEDIES]);
