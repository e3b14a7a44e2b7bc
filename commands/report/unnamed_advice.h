/* What `report` advises on the frames of a file that have a build ID and no name. */
#pragma once

#include "commands/shared/debug_sources.h"

/* Leaves out what the profile's comments say already. */
void unnamed_advice_log(const struct profile *profile, const struct debug_sources *sources,
			const struct view *view);
