#include "commands/shared/verdicts.h"

#include <stdio.h>

double honest_percent(uint64_t part, uint64_t whole)
{
	if (part == 0 || part >= whole)
		return part ? 100 : 0;

	double percent = 100.0 * (double)part / (double)whole;
	if (percent < 0.1)
		return 0.1;
	return percent > 99.9 ? 99.9 : percent;
}

const char *verdicts_format(const uint64_t counts[PROFILE_VERDICT_COUNT],
			    char out[VERDICTS_TEXT_SIZE])
{
	uint64_t all =
		counts[PROFILE_EXACT] + counts[PROFILE_FRAME_POINTER] + counts[PROFILE_INCOMPLETE];

	snprintf(
		out, VERDICTS_TEXT_SIZE,
		"%.1f%% exact, %.1f%% by frame pointer (a caller may be missing), %.1f%% incomplete",
		honest_percent(counts[PROFILE_EXACT], all),
		honest_percent(counts[PROFILE_FRAME_POINTER], all),
		honest_percent(counts[PROFILE_INCOMPLETE], all));
	return out;
}
