/* What a profile lacks, how much each lack matters, and its remedy: for `record` and `query`. */
#pragma once

#include <stdio.h>

#include "daemon/host/target_access.h"
#include "daemon/pipeline/advice/remedy.h"
#include "output/profile.h"

enum {
	MAX_LOGGED_SHORTFALLS = 3 /* Of each kind. */
};

enum shortfall_kind {
	SHORTFALL_INCOMPLETE,
	SHORTFALL_UNNAMED,
	SHORTFALL_UNNAMED_JIT,
	SHORTFALL_INTERPRETER, /* Its own frames stand in for the script's. */
	SHORTFALL_NAMED_JIT, /* No lack, but a sign that an interpreter does name the script's. */
	SHORTFALL_LANGUAGE, /* Likewise: frames that were read from the interpreter. */
	SHORTFALL_NONE,
};

/* The frames of one kind that have the same binary and remedy. The numbers are the profile's. */
struct shortfall {
	enum shortfall_kind kind;
	uint32_t binary;
	bool has_several_binaries; /* Only a mark can, which stands above the frame at fault. */
	uint32_t remedy; /* Zero in history from before remedies were stored. */
	uint32_t location; /* One of the frames. For an incomplete stack, its mark. */
	struct profile_value self; /* Of the samples in which such a frame is the innermost. */
	/*
	 * Of the samples with such a frame, apart from the native frames that every thread starts
	 * with: their sum in the profile's shown column, and their count.
	 */
	uint64_t stacks;
	uint64_t stack_samples;
};

struct shortfalls {
	const struct profile *profile;
	struct advice_setting setting;
	/* If set, a remedy that is not stored is found from this host's copy of the binary. */
	const struct target_access *host;
	VECTOR(struct shortfall) list; /* By self time, and then by `stacks`. */
	struct profile_value total;
	uint64_t estimated; /* Like `stacks`, of the stacks that have a FRAME_ESTIMATE. */
};

/* Set the fields before `list`, and zero the rest. Returns false when memory runs out. */
bool shortfalls_find(struct shortfalls *shortfalls, bool shows_kernel);
void shortfalls_release(struct shortfalls *shortfalls);

static inline bool shortfall_is_unnamed(const struct shortfall *item)
{
	return item->kind == SHORTFALL_UNNAMED || item->kind == SHORTFALL_UNNAMED_JIT;
}
