#include "commands/top/figures.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/log.h"
#include "commands/shared/verdicts.h"

void figures_count(struct figures *figures, const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		const struct profile_key *key = profile_key(profile, id);
		const uint64_t *values = profile->values.items[id - 1].of;

		figures->samples += key->state == PROFILE_RUNNING ? values[COLUMN_COUNT] : 0;
		figures->weights[key->state] += values[COLUMN_WEIGHT];
	}
	profile_weigh_verdicts(profile, figures->verdicts);
}

uint64_t figures_weight(const struct figures *figures)
{
	uint64_t sum = 0;

	for (size_t state = 0; state < PROFILE_STATE_COUNT; state++)
		sum += figures->weights[state];
	return sum;
}

double figures_load(const struct figures *figures, const struct top_options *options, double weight)
{
	double per_second =
		figures->duration_ms ? weight * MS_PER_SECOND / (double)figures->duration_ms : 0;

	if (options->sampled.event.kind)
		return per_second;
	return per_second / NS_PER_SECOND * (options->output.mode == MODE_CPU ? 100 : 1);
}

__attribute__((format(printf, 2, 3))) static void append(char line[FIGURES_LINE_SIZE],
							 const char *format, ...)
{
	size_t used = strlen(line);
	va_list args;

	va_start(args, format);
	vsnprintf(line + used, FIGURES_LINE_SIZE - used, format, args);
	va_end(args);
}

/* What matters most comes first, as a narrow window cuts the line. */
const char *figures_tell_trust(const struct figures *figures, const struct top_options *options,
			       char out[FIGURES_LINE_SIZE])
{
	const uint64_t *verdicts = figures->verdicts;
	uint64_t weight = verdicts[PROFILE_EXACT] + verdicts[PROFILE_FRAME_POINTER] +
			  verdicts[PROFILE_INCOMPLETE];

	snprintf(out, FIGURES_LINE_SIZE, "%.1f%% incomplete, %.1f%% lost",
		 honest_percent(verdicts[PROFILE_INCOMPLETE], weight),
		 honest_percent(figures->lost, figures->taken + figures->lost));
	if (verdicts[PROFILE_FRAME_POINTER])
		append(out, ", %.1f%% by frame pointer",
		       honest_percent(verdicts[PROFILE_FRAME_POINTER], weight));
	if (options->output.mode == MODE_CPU)
		append(out, "; %" PRIu64 " sample%s in", figures->samples,
		       plural(figures->samples));
	else
		append(out, "; over");
	append(out, " %.1f s", (double)figures->duration_ms / MS_PER_SECOND);
	return out;
}

const char *figures_tell_load(const struct figures *figures, const struct top_options *options,
			      char out[FIGURES_LINE_SIZE])
{
	double loads[PROFILE_STATE_COUNT];

	for (size_t state = 0; state < PROFILE_STATE_COUNT; state++)
		loads[state] = figures_load(figures, options, (double)figures->weights[state]);
	out[0] = '\0';
	if (options->sampled.event.kind) {
		append(out, "%.0f %s a second", loads[PROFILE_RUNNING],
		       options->sampled.event.kind->name);
	} else if (options->output.mode == MODE_CPU) {
		append(out, "%.1f%% of one CPU", loads[PROFILE_RUNNING]);
	} else {
		append(out, "threads: ");
		if (options->output.mode == MODE_WALL)
			append(out, "%.2f running, ", loads[PROFILE_RUNNING]);
		if (figures->weights[PROFILE_QUEUED])
			append(out, "%.2f waiting for a CPU, ", loads[PROFILE_QUEUED]);
		append(out, "%.2f blocked", loads[PROFILE_BLOCKED]);
		if (figures->weights[PROFILE_PARKED])
			append(out, ", %.2f never woke", loads[PROFILE_PARKED]);
	}
	return out;
}

const char *figures_tell_omissions(const struct top_options *options, const struct outlook *outlook,
				   char out[FIGURES_LINE_SIZE])
{
	char short_waits[64];

	snprintf(short_waits, sizeof(short_waits), "waits under %g ms",
		 (double)options->sampled.min_wait_ns / NS_PER_MS);
	const char *const omissions[] = {
		options->output.mode == MODE_OFF_CPU ? "time on a CPU" : NULL,
		outlook->misses_kernel ? "what the kernel does" : NULL,
		options->sampled.min_wait_ns ? short_waits : NULL,
		outlook->hides_idle ? "threads that never woke" : NULL,
		narrowing_is_set(&options->output.narrowing) ? "what the filters leave out" : NULL,
	};

	out[0] = '\0';
	for (size_t i = 0; i < ARRAY_LEN(omissions); i++)
		if (omissions[i])
			append(out, "%s%s", out[0] ? ", " : "not counted: ", omissions[i]);
	return out;
}
