#include "output/table/gate.h"

#include <errno.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/scoped.h"

enum {
	MAX_DESCRIBED = 10
};

void gate_release(struct gate *gate)
{
	call_tree_release(&gate->tree);
	change_list_release(&gate->growths);
}

double gate_share_of(const struct gate *gate, double amount)
{
	return amount / (gate->comparison->scale * (double)gate->comparison->totals[SIDE_BASELINE]);
}

static bool judge(struct gate *gate, struct change change)
{
	/* 110 against 100 is not more than 10%, although floating point may say so. */
	if (gate_share_of(gate, change.amount) <= gate->threshold + 1e-12)
		return true;
	gate->passes &= change_is_noise(&change);
	return vector_push(&gate->growths.rows, change);
}

static bool has_failed(const struct gate *gate, const char *label)
{
	for (size_t i = 0; i < gate->growths.rows.count; i++)
		if (gate->growths.rows.items[i].label == label &&
		    !change_is_noise(&gate->growths.rows.items[i]))
			return true;
	return false;
}

static bool judge_functions(struct gate *gate, enum function_time time)
{
	SCOPED(change_list) struct change_list functions = { 0 };
	bool ok = change_list_fill(&functions, &gate->tree, gate->comparison, time) == 0;

	for (size_t i = 0; ok && i < functions.rows.count; i++)
		if (time == TIME_SELF || !has_failed(gate, functions.rows.items[i].label))
			ok = judge(gate, functions.rows.items[i]);
	return ok;
}

int gate_init(struct gate *gate, const struct comparison *comparison, double threshold,
	      struct error *err)
{
	struct report report = { &comparison->profile, &comparison->view,
				 .comparison = comparison };

	*gate = (struct gate){ comparison, threshold, .passes = true };
	for (enum side side = 0; side < SIDE_COUNT; side++)
		if (!comparison->totals[side])
			return error_set(
				err, -ENODATA,
				"--fail-above cannot judge, as the %s has no samples; check the filters, and that the program ran",
				side == SIDE_NEW ? "new profile" : "baseline");

	if (comparison->stray_run)
		return error_set(
			err, -ENODATA,
			"--fail-above cannot judge, as '%s' has less than a third of another run's total; leave out a run that failed",
			comparison->stray_run);
	if (comparison->mixes_whole_runs)
		return error_set(
			err, -ENODATA,
			"--fail-above cannot judge a whole run of a command against a part of one; let the command end without -d, or compare with --normalize none or share");

	bool ok = call_tree_init(&gate->tree, &report, CALLS_FOLDED) == 0 &&
		  judge(gate, change_of_total(comparison)) && judge_functions(gate, TIME_SELF) &&
		  judge_functions(gate, TIME_LANGUAGE_SELF);
	return ok ? 0 : error_no_memory(err);
}

static void describe_growth(const struct gate *gate, const struct change *growth, FILE *stream)
{
	static const char *const times[FUNCTION_TIME_COUNT] = {
		[TIME_SELF] = " itself",
		[TIME_TOTAL] = "",
		[TIME_LANGUAGE_SELF] = " with its native callees"
	};
	const struct comparison *comparison = gate->comparison;

	fprintf(stream, "  %+.1f%%  %s%s, from %.0f to %" PRIu64 " %s",
		100 * gate_share_of(gate, growth->amount), growth->label ?: "the total",
		times[growth->time], comparison->scale * (double)growth->before, growth->after,
		profile_count_unit(&comparison->profile));
	if (change_is_noise(growth))
		fprintf(stream, "; within %s of %.1f%%, so it does not count",
			comparison_noise_name(comparison),
			100 * gate_share_of(gate, growth->noise));
	else if (growth->label && growth->label[0] == '[' && !growth->before)
		fputs("; if the baseline has names for that code, give its debug file with --debug-dir",
		      stream);
	fputc('\n', stream);
}

void gate_describe(const struct gate *gate, FILE *stream)
{
	size_t count = gate->growths.rows.count;
	double total_noise = gate_share_of(gate, change_of_total(gate->comparison).noise);

	fprintf(stream,
		"%s: %s grew by more than %g%% of the baseline's total, and beyond the noise\n",
		gate->passes ? "check passed" : "check failed",
		gate->passes ? "nothing" : "what follows", 100 * gate->threshold);
	for (size_t i = 0; i < count && i < MAX_DESCRIBED; i++)
		describe_growth(gate, &gate->growths.rows.items[i], stream);
	if (count > MAX_DESCRIBED)
		fprintf(stream, "  and %zu more\n", count - MAX_DESCRIBED);
	if (gate->passes && gate->threshold > 0 && total_noise > gate->threshold)
		fprintf(stream,
			"warning: the total's noise is %.1f%%, so a growth of %g%% would pass too; take more samples, or give more runs\n",
			100 * total_noise, 100 * gate->threshold);
}
