/* Drops the samples that a reader did not ask for. */
#pragma once

#include "output/pattern/pattern.h"
#include "output/profile.h"

/* Each may be NULL. A pattern is tried on the process's name and on each frame's. */
struct narrowing {
	struct pattern *focus;
	struct pattern *ignore;
	const char *thread;
};

static inline bool narrowing_is_set(const struct narrowing *narrowing)
{
	return narrowing->focus || narrowing->ignore || narrowing->thread;
}

enum name_match {
	MATCH_FOCUS = 1 << 0,
	MATCH_IGNORE = 1 << 1,
};

/* Returns the bits of the patterns that match the name, or -errno. */
int narrowing_match_name(const struct narrowing *narrowing, const char *name, struct error *err);

/*
 * Stacks and strings stay, though no key may refer to them. If a pattern is too costly to run, it
 * fails with -E2BIG and leaves the profile whole.
 */
int profile_narrow(struct profile *profile, const struct narrowing *narrowing, struct error *err);

/* As pattern_find, but a script's function such as "run (app.py)" also matches as just "run". */
int function_name_matches(struct pattern *pattern, const char *name, struct error *err);
