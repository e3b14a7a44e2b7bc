/* Profiles made into one, with names that line up across builds, and the scale between the sides.
 */
#pragma once

#include <math.h>

#include "output/box_kind.h"
#include "output/view.h"

struct error;

enum side {
	SIDE_BASELINE,
	SIDE_NEW,
	SIDE_COUNT,
};

enum normalization {
	NORMALIZE_AUTO, /* By time if all profiles tell it, and otherwise not at all. */
	NORMALIZE_TIME,
	NORMALIZE_SHARE,
	NORMALIZE_NONE,
};

/* The ways to add up a function's time. */
enum function_time {
	TIME_SELF,
	TIME_TOTAL,
	TIME_LANGUAGE_SELF, /* A language's function, with its native callees. */
	FUNCTION_TIME_COUNT,
};

enum {
	/* Among a thousand functions that did not change, about three pass this by chance. */
	NOISE_DEVIATIONS = 3,
	COMPARISON_TEXT_SIZE = 1536,
};

/* Standard deviations from run to run, each as a share of the baseline's count. */
struct spread {
	double of[FUNCTION_TIME_COUNT];
};

struct comparison {
	/*
	 * Its only column is the count to show. A key's is_baseline tells its side, and the
	 * baseline's runs each have a task of their own.
	 */
	struct profile profile;
	struct view view; /* To be used with it. */
	VECTOR(uint8_t) origins; /* An enum code_origin for each location, the first at 0. */
	uint64_t totals[SIDE_COUNT]; /* The baseline's is the sum of its runs. */
	double counts_per_sample[SIDE_COUNT];
	double scale; /* A baseline count times this is comparable with a new one. */
	/* Lines that give both totals, the scale's reason, and caveats. */
	char text[COMPARISON_TEXT_SIZE];

	/* Only one side is a whole run of a command, so the other may have been cut short. */
	bool mixes_whole_runs;
	/* The name of a run of the baseline that is too small to have been like the others; or
	 * NULL. */
	const char *stray_run;

	/* With one run as the baseline there are no spreads. */
	size_t baseline_runs;
	double total_spread;
	struct intern_table spread_labels;
	VECTOR(struct spread) spreads; /* One for each of those. */
};

/* One profile, and the view that gives its counts. */
struct compared {
	const struct profile *profile;
	struct view view;
	const char *name; /* Needed only for one of several runs. */
};

/*
 * The last of `profiles` is the new side, and each of the others is one run of the baseline. The
 * frames of the result are functions, binaries or files, as `by` says. The comparison needs its
 * deinit either way.
 */
int comparison_init(struct comparison *comparison, const struct compared *profiles, size_t count,
		    enum table_subject by, enum normalization normalization, struct error *err);
void comparison_deinit(struct comparison *comparison);
#define comparison_release comparison_deinit /* For SCOPED(comparison). */

/* The spread of a function, by its label in folded text; 0 if it has none. */
double comparison_spread(const struct comparison *comparison, const char *label,
			 enum function_time time);
/* The same by a box's plain name and its kind, as the page has them. */
double comparison_spread_of_box(const struct comparison *comparison, const char *name,
				enum box_kind kind, enum function_time time);

/* The rest take a baseline count that has not been scaled. */
static inline double comparison_change(const struct comparison *comparison, uint64_t before,
				       uint64_t after)
{
	return (double)after - comparison->scale * (double)before;
}

/*
 * How large a change may be by chance. Counts of samples are taken to be Poisson's. The runs'
 * spread includes that noise, but a few runs can agree by luck, so the larger of the two counts.
 * A box takes the spread of its function's TIME_TOTAL.
 */
static inline double comparison_noise(const struct comparison *comparison, uint64_t before,
				      uint64_t after, double spread)
{
	double variance = (double)after * comparison->counts_per_sample[SIDE_NEW] +
			  (double)before * comparison->counts_per_sample[SIDE_BASELINE] *
				  comparison->scale * comparison->scale;

	return NOISE_DEVIATIONS * fmax(sqrt(variance), spread * comparison->scale * (double)before);
}

/* For counts that are no function's. It takes the spread of the total. */
static inline bool comparison_is_noise(const struct comparison *comparison, uint64_t before,
				       uint64_t after)
{
	return fabs(comparison_change(comparison, before, after)) <=
	       comparison_noise(comparison, before, after, comparison->total_spread);
}

/* Follows "within". */
static inline const char *comparison_noise_name(const struct comparison *comparison)
{
	return comparison->baseline_runs > 1 ? "the noise of the baseline's runs" :
					       "sampling noise";
}
