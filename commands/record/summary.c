#include "commands/record/summary.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "commands/record/heap_summary.h"
#include "commands/shared/advice.h"
#include "commands/shared/verdicts.h"
#include "daemon/pipeline/heap/probe_plan.h"

enum {
	MAX_LISTED_CAUSES = 100,
	/* Samples are said to fall short if this many periods, and this share, have none. */
	MIN_MISSED_PERIODS = 5,
	MIN_MISSED_PERCENT = 25,
	MIN_SECOND_HAND_PERCENT = 5,
};

static const char *explain_no_samples(const struct summary *summary)
{
	if (summary->heap)
		return "the target allocated nothing, or too little to be sampled; put it under load, record for longer, or lower --period";
	if (summary->has_waits && summary->sampler->options.min_wait_ns)
		return "no thread waited long enough; record for longer, or lower --min-wait";
	if (summary->has_waits)
		return "no thread waited; record for longer";
	if (summary->event.period == 1)
		return "no such event happened; record for longer";
	if (summary->event.period)
		return "too few such events happened; record for longer, or lower --period";
	return "the target used no CPU, or too little to be sampled; put it under load, record for longer, or raise -F";
}

/* perf times each thread apart, so the part of a period that a thread leaves is never sampled. */
static bool note_shortfall(const struct summary *summary, json_t *notes)
{
	const struct tally *tally = summary->tally;
	uint64_t period =
		summary->event.kind ? summary->event.period : NS_PER_SECOND / summary->rate_hz;
	uint64_t due = period ? tally->counted_by_perf / period : 0;
	uint64_t taken = tally->counts.samples + summary->lost;

	if (!due || summary->worker_restarts || tally->counts.throttles ||
	    due < taken + MIN_MISSED_PERIODS || (due - taken) * 100 < due * MIN_MISSED_PERCENT)
		return false;
	if (summary->event.kind)
		add_note(notes,
			 "the samples cover only %" PRIu64 "%% of the target's %" PRIu64
			 " %s: perf misses threads that have fewer than one period; lower --period",
			 taken * 100 / due, tally->counted_by_perf, summary->event.kind->name);
	else
		add_note(
			notes,
			"the samples cover only %" PRIu64
			"%% of the target's %.2f s of CPU time: perf misses %sthreads that run for less than one period; raise -F, or use BPF%s",
			taken * 100 / due, (double)tally->counted_by_perf / NS_PER_SECOND,
			summary->sampler->misses_kernel ? "time in the kernel, and " : "",
			summary->is_root ? "" : ", with sudo");
	return true;
}

static void note_second_hand_waits(const struct summary *summary, json_t *notes)
{
	uint64_t waited_ns = summary->tally->second_hand_wait_ns;

	if (waited_ns && waited_ns / MIN_SECOND_HAND_PERCENT >=
				 profile_total(summary->profile).of[COLUMN_WEIGHT] / 100)
		add_note(
			notes,
			"%.2f s of waits were ended by a thread that had itself waited for most of that time, and may only have passed a lock on; see who woke that thread",
			(double)waited_ns / NS_PER_SECOND);
}

/* Returns an array of strings: what else limits the profile, each with its remedy. */
static json_t *gather_notes(const struct summary *summary)
{
	const struct tally *tally = summary->tally;
	const char *fewer_samples = remedy_fewer_samples(&summary->shortfalls->setting);
	uint64_t skipped = summary->sampler->losses->skipped;
	json_t *notes = json_array();
	struct remedy_text interpreter = { 0 }, estimates = { 0 };

	if (summary->heap)
		heap_summary_add_notes(summary, notes);
	note_second_hand_waits(summary, notes);
	if (!note_shortfall(summary, notes) && tally->counts.samples == 0 && summary->lost == 0 &&
	    (!summary->heap || (summary->heap->traits & HEAP_HAS_MALLOC)))
		add_note(notes, "%s", explain_no_samples(summary));
	if (summary->worker_restarts)
		add_note(
			notes,
			"the worker was replaced; samples from before that may lack lines, inlined calls and JIT names, and their causes are not listed");
	else if (summary->lost > skipped + tally->counts.shed[SHED_SAMPLES])
		add_note(notes, "cairn fell behind and lost samples; %s, or give it CPU time",
			 fewer_samples);
	if (skipped)
		add_note(
			notes,
			"%" PRIu64
			" of the lost samples fell in a BPF program or an operation on a BPF map, where the kernel takes none",
			skipped);
	if (tally->counts.shed[SHED_SAMPLES])
		add_note(notes,
			 "%" PRIu64
			 " of the lost samples had no room in memory; record for less time, or %s",
			 tally->counts.shed[SHED_SAMPLES], fewer_samples);
	if (tally->counts.shed[SHED_INLINED_CALLS])
		add_note(
			notes,
			"some lines or inlined calls are left out, as they did not fit in memory; raise ulimit -d");
	if (summary->lost && summary->sampler->is_short_of_memory)
		add_note(notes,
			 "the limit on locked memory kept perf's rings small; raise ulimit -Hl");
	if (tally->counts.side_band_gaps)
		add_note(notes,
			 "records of mappings were missed, so the processes' maps were read again");
	if (summary->throttled_ns)
		add_note(
			notes,
			"a cgroup's CPU quota throttled the target for %.2f s, summed over the CPUs; raise its cpu.max, or CPUQuota",
			(double)summary->throttled_ns / NS_PER_SECOND);
	if (tally->counts.throttles)
		add_note(notes, "the kernel throttled sampling, so counts are too low; %s",
			 fewer_samples);
	if (tally->old_perf_maps)
		add_note(
			notes,
			"JIT names came from %u perf map%s older than the run, and are wrong where code has been replaced since",
			tally->old_perf_maps, plural(tally->old_perf_maps));
	for (size_t i = 0; i < tally->oversized_count && i < MAX_LOGGED_SHORTFALLS; i++)
		add_note(
			notes,
			"%s has more than 1 GiB of DWARF, so it has no lines or inlined calls; build it with less, such as only line tables",
			profile_string(summary->profile, tally->oversized[i]));
	if (advice_on_interpreter(summary->shortfalls, &interpreter))
		add_note(notes, "%s", interpreter.text);
	if (advice_on_estimates(summary->shortfalls, &estimates))
		add_note(notes, "%s", estimates.text);
	return notes;
}

static void write_causes(const struct summary *summary, FILE *stream)
{
	const struct tally *tally = summary->tally;

	for (size_t i = 0; i < tally->incomplete.count && i < MAX_LOGGED_SHORTFALLS; i++) {
		const struct incomplete_count *count = &tally->incomplete.items[i];
		const char *path = profile_string(summary->profile, count->subject);
		char reason[CAUSE_TEXT_SIZE];

		cause_describe(count->cause, path, reason);
		advice_write_cause(honest_percent(count->samples, tally->counts.samples), reason,
				   profile_string(summary->profile, count->remedy), stream);
	}
}

/* One wait can be half of the time, and one block half of a heap. There, shares are of weight. */
static void write_verdicts(const struct summary *summary, FILE *stream)
{
	uint64_t times[PROFILE_VERDICT_COUNT];
	char shares[VERDICTS_TEXT_SIZE];
	bool weighs = profile_weigh_verdicts(summary->profile, times) &&
		      (summary->has_waits || summary->heap);

	fprintf(stream, "stacks: %s\n",
		verdicts_format(weighs ? times : summary->tally->counts.verdicts, shares));
	if (weighs)
		advice_write_incomplete(summary->shortfalls, stream);
	else
		write_causes(summary, stream);
	advice_write_unnamed(summary->shortfalls, stream);
}

static void write_states(const struct profile *profile, FILE *stream)
{
	double seconds[PROFILE_STATE_COUNT] = { 0 };

	for (uint32_t id = 1; id <= profile->keys.count; id++)
		seconds[profile_key(profile, id)->state] +=
			(double)profile->values.items[id - 1].of[COLUMN_WEIGHT] / NS_PER_SECOND;
	fputs("time of all threads: ", stream);
	if (seconds[PROFILE_RUNNING] > 0)
		fprintf(stream, "%.2f s running, ", seconds[PROFILE_RUNNING]);
	fprintf(stream,
		"%.2f s waiting for a CPU, %.2f s blocked, and %.2f s in threads that never woke; counts are microseconds\n",
		seconds[PROFILE_QUEUED], seconds[PROFILE_BLOCKED], seconds[PROFILE_PARKED]);
}

void summary_write_text(const struct summary *summary, FILE *stream)
{
	const struct sample_counts *counts = &summary->tally->counts;
	json_auto_t *notes = gather_notes(summary);
	char pace[64];

	if (summary->heap)
		snprintf(pace, sizeof(pace), "of allocations");
	else if (summary->event.period)
		snprintf(pace, sizeof(pace), "with a period of %" PRIu64, summary->event.period);
	else
		snprintf(pace, sizeof(pace), "at %u Hz", summary->rate_hz);
	fprintf(stream, "%" PRIu64 " sample%s in %.1f s %s, %" PRIu64 " lost\n", counts->samples,
		plural(counts->samples), (double)summary->elapsed_ns / NS_PER_SECOND, pace,
		summary->lost);
	if (counts->samples && summary->event.kind)
		fprintf(stream, "they stand for %" PRIu64 " %s, which is what the counts are\n",
			profile_total(summary->profile).of[COLUMN_WEIGHT],
			summary->event.kind->name);
	if (counts->samples && summary->has_waits)
		write_states(summary->profile, stream);
	if (summary->heap)
		heap_summary_write(summary, stream);
	if (counts->samples)
		write_verdicts(summary, stream);
	for (size_t i = 0; i < json_array_size(notes); i++)
		fprintf(stream, "%s\n", json_string_value(json_array_get(notes, i)));
}

static json_t *cause_json(const char *reason, const char *path, uint64_t samples,
			  const char *remedy)
{
	return json_pack("{s:s, s:s?, s:I, s:s}", "reason", reason, "binary", path[0] ? path : NULL,
			 "samples", (json_int_t)samples, "remedy", remedy);
}

static json_t *incomplete_json(const struct summary *summary)
{
	const struct profile *profile = summary->profile;
	json_t *list = json_array();

	for (size_t i = 0; i < summary->tally->incomplete.count && i < MAX_LISTED_CAUSES; i++) {
		const struct incomplete_count *count = &summary->tally->incomplete.items[i];
		const char *path = profile_string(profile, count->subject);
		char reason[CAUSE_TEXT_SIZE];

		cause_describe(count->cause, path, reason);
		json_array_append_new(
			list, cause_json(reason, cause_names_runtime(count->cause) ? "" : path,
					 count->samples, profile_string(profile, count->remedy)));
	}
	return list;
}

static json_t *unnamed_json(const struct summary *summary)
{
	static const char *const reasons[] = { [NAME_NO_SYMBOL] = "no symbol",
					       [NAME_WRONG_DEBUG_FILE] =
						       "debug file of another build",
					       [NAME_UNREADABLE_FILE] = "unreadable file",
					       [NAME_NO_JIT_SYMBOL] = "no JIT symbol",
					       [NAME_JIT_FILE_REFUSED] = "JIT file refused",
					       [NAME_KERNEL_HIDDEN] = "kernel addresses hidden" };
	const struct shortfalls *shortfalls = summary->shortfalls;
	const struct locations *locations = summary->tally->locations;
	json_t *list = json_array();

	for (size_t i = 0; i < shortfalls->list.count && json_array_size(list) < MAX_LISTED_CAUSES;
	     i++) {
		const struct shortfall *item = &shortfalls->list.items[i];
		enum name_gap gap =
			item->kind == SHORTFALL_UNNAMED ? NAME_NO_SYMBOL : NAME_NO_JIT_SYMBOL;
		struct remedy_text buffer;

		if (!shortfall_is_unnamed(item))
			continue;
		/* The locations of an earlier worker come after those that have a gap. */
		if (item->location <= locations->gaps.count)
			gap = locations_gap(locations, item->location) ?: gap;

		json_t *cause = cause_json(
			reasons[gap], profile_string(summary->profile, item->binary),
			item->self.of[COLUMN_COUNT], advice_remedy(shortfalls, item, &buffer));
		json_object_set_new(cause, "stacks", json_integer((json_int_t)item->stack_samples));
		json_array_append_new(list, cause);
	}
	return list;
}

int summary_write_json(const struct summary *summary, FILE *stream)
{
	const struct tally *tally = summary->tally;
	json_auto_t *root = json_object();
	json_t *steps = json_object();

	set_count(root, "samples", tally->counts.samples);
	set_count(root, "lost", summary->lost);
	set_count(root, "skipped", summary->sampler->losses->skipped);
	set_count(root, "exact", tally->counts.verdicts[VERDICT_EXACT]);
	set_count(root, "frame_pointer", tally->counts.verdicts[VERDICT_FRAME_POINTER]);
	set_count(root, "incomplete", tally->counts.verdicts[VERDICT_INCOMPLETE]);
	set_count(steps, "fp", tally->counts.steps[METHOD_FP]);
	set_count(steps, "dwarf", tally->counts.steps[METHOD_DWARF]);
	set_count(steps, "sframe", tally->counts.steps[METHOD_SFRAME]);
	set_count(steps, "go", tally->counts.steps[METHOD_GO]);
	set_count(steps, "hotspot", tally->counts.steps[METHOD_HOTSPOT]);
	set_count(steps, "v8", tally->counts.steps[METHOD_V8]);
	json_object_set_new(root, "steps", steps);

	json_object_set_new(root, "capture", json_string(summary->sampler->operations->name));
	set_count(root, "deferred_chains", tally->counts.deferred_chains);
	set_count(root, "rate_hz", summary->event.period || summary->heap ? 0 : summary->rate_hz);
	set_count(root, "period", summary->event.period ?: summary->sampler->options.heap_period);
	set_count(root, "duration_ms", summary->elapsed_ns / NS_PER_MS);
	set_count(root, "without_user_stack", tally->counts.without_user_stack);
	set_count(root, "without_stack_bytes", tally->counts.without_bytes);
	set_count(root, "side_band_gaps", tally->counts.side_band_gaps);
	set_count(root, "side_band_lost", tally->counts.side_band_lost);
	set_count(root, "throttles", tally->counts.throttles);
	set_count(root, "quota_throttled_ms", summary->throttled_ns / NS_PER_MS);
	json_object_set_new(root, "unit", json_string(profile_count_unit(summary->profile)));
	set_count(root, "worker_restarts", summary->worker_restarts);
	json_object_set_new(root, "incomplete_causes", incomplete_json(summary));
	json_object_set_new(root, "unnamed_causes", unnamed_json(summary));
	if (summary->heap)
		json_object_set_new(root, "heap", heap_summary_json(summary));
	json_object_set_new(root, "notes", gather_notes(summary));

	if (json_dumpf(root, stream, JSON_INDENT(2)) != 0)
		return errno ? -errno : -ENOMEM;
	fputc('\n', stream);
	return 0;
}
