#include "output/noise.h"

#include "base/clock.h"
#include "base/scoped.h"
#include "output/function_totals.h"

/*
 * A long wait is measured and not sampled, so it must not count as one huge sample. Where one run
 * is all that is known, waits get the noise that they would have if they were sampled at 100 Hz.
 * Several runs show the true noise by their spread, so the floor is then only 1 ms, which is the
 * period at which record samples short waits.
 */
#define WAIT_SAMPLE_NS (10 * NS_PER_MS)
#define WAIT_SAMPLE_WITH_RUNS_NS NS_PER_MS
/* Folded text does not tell a heap's period, so it is taken to be the shortest usual one. */
#define HEAP_SAMPLE_BYTES 16384

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

static bool counts_weighed_samples(const struct profile *profile)
{
	const struct column_type *columns = profile->measure.columns;

	return strcmp(columns[COLUMN_COUNT].name, "samples") == 0 && columns[COLUMN_WEIGHT].unit[0];
}

uint64_t noise_guess_period(const struct profile *profile)
{
	/* True counts may have a common divisor too, but hardly a large one, or many of them. */
	enum {
		FEW_ROWS = 3,
		LARGE_PERIOD = 100000,
		MANY_ROWS = 20,
	};
	size_t rows = profile->values.count;
	uint64_t period = 0;

	if (profile_has_wait_marks(profile) || profile->period || counts_weighed_samples(profile))
		return 1;
	for (size_t i = 0; i < rows; i++)
		period = common_divisor(profile->values.items[i].of[COLUMN_COUNT], period);
	return period && rows >= (period >= LARGE_PERIOD ? FEW_ROWS : MANY_ROWS) ? period : 1;
}

double noise_counts_per_sample(const struct profile *profile, uint64_t total, size_t baseline_runs)
{
	const struct column_type *columns = profile->measure.columns;
	struct profile_value sum = profile_total(profile);
	bool has_weights = columns[COLUMN_WEIGHT].unit[0] && sum.of[COLUMN_WEIGHT];
	/* cairn's folded text has no weights, and its waits are in microseconds. */
	double weight_per_count =
		has_weights && total ? (double)sum.of[COLUMN_WEIGHT] / (double)total : NS_PER_US;

	if (!total)
		return 1;
	if (profile_has_wait_marks(profile))
		return (baseline_runs > 1 ? WAIT_SAMPLE_WITH_RUNS_NS : WAIT_SAMPLE_NS) /
		       weight_per_count;
	if (has_weights && profile->period)
		return fmax(1, (double)profile->period / weight_per_count);
	if (!has_weights && intern_find(&profile->strings, ALLOCATED_MARK))
		return HEAP_SAMPLE_BYTES;
	if (counts_weighed_samples(profile) && sum.of[COLUMN_COUNT])
		return (double)total / (double)sum.of[COLUMN_COUNT];
	return (double)noise_guess_period(profile);
}

/* Welford's running mean and sum of squared deviations. */
struct moments {
	double mean;
	double squares;
};

struct function_moments {
	struct moments of[FUNCTION_TIME_COUNT];
};

static void add_observation(struct moments *moments, double value, size_t number)
{
	double deviation = value - moments->mean;

	moments->mean += deviation / (double)number;
	moments->squares += deviation * (value - moments->mean);
}

/* Both the baseline's mean and the new side vary, each less the more runs it has. */
static double spread_of(struct moments moments, size_t runs, uint32_t new_runs)
{
	double variance = moments.squares / (double)(runs - 1);

	return moments.mean > 0 ?
		       sqrt(variance * (1.0 / (double)runs + 1.0 / new_runs)) / moments.mean :
		       0;
}

/* `run` counts from 1, as the tasks do. Index 0 of `functions` takes the total. */
static bool observe_run(const struct comparison *comparison, const struct call_tree *tree,
			uint32_t run, double scale, struct function_moments *functions)
{
	const struct profile *profile = &comparison->profile;
	SCOPED(heap) uint64_t *self = calloc(tree->nodes.count + 1, sizeof(*self));
	uint64_t total = 0;

	if (!self)
		return false;
	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		if (profile_key(profile, id)->task != run)
			continue;
		self[tree->key_nodes[id]] += profile->values.items[id - 1].of[COLUMN_COUNT];
		total += profile->values.items[id - 1].of[COLUMN_COUNT];
	}
	add_observation(&functions[0].of[TIME_TOTAL], scale * (double)total, run);
	for (enum function_time time = 0; time < FUNCTION_TIME_COUNT; time++) {
		SCOPED(heap) struct function_total *totals = function_totals_for(tree, self, time);

		if (!totals)
			return false;
		for (uint32_t id = 1; id <= tree->labels.count; id++)
			add_observation(&functions[id].of[time],
					scale * (double)function_time_of(&totals[id], time), run);
	}
	return true;
}

bool noise_measure_spreads(struct comparison *comparison, const double *run_scales,
			   uint32_t new_runs)
{
	struct report report = { &comparison->profile, &comparison->view,
				 .comparison = comparison };
	size_t runs = comparison->baseline_runs;
	SCOPED(call_tree) struct call_tree tree;

	if (call_tree_init(&tree, &report, CALLS_FOLDED) < 0)
		return false;

	SCOPED(heap)
	struct function_moments *functions = calloc(tree.labels.count + 1, sizeof(*functions));
	bool ok = functions;
	for (uint32_t run = 1; ok && run <= runs; run++)
		ok = observe_run(comparison, &tree, run, run_scales[run - 1], functions);
	for (uint32_t id = 1; ok && id <= tree.labels.count; id++) {
		struct spread spread;

		for (enum function_time time = 0; time < FUNCTION_TIME_COUNT; time++)
			spread.of[time] = spread_of(functions[id].of[time], runs, new_runs);
		ok = intern_add(&comparison->spread_labels, intern_string(&tree.labels, id)) &&
		     vector_push(&comparison->spreads, spread);
	}
	if (ok)
		comparison->total_spread = spread_of(functions[0].of[TIME_TOTAL], runs, new_runs);
	return ok;
}
