/* How the commands say what share of stacks is whole. */
#pragma once

#include "output/profile.h"

enum {
	VERDICTS_TEXT_SIZE = 128
};

/* Rounds to one decimal, but to 0 or 100 only what is exactly that. */
double honest_percent(uint64_t part, uint64_t whole);
/* Returns `out`. */
const char *verdicts_format(const uint64_t counts[PROFILE_VERDICT_COUNT],
			    char out[VERDICTS_TEXT_SIZE]);
