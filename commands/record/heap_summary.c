#include "commands/record/heap_summary.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "daemon/pipeline/heap/probe_plan.h"

enum {
	BYTES_TEXT_SIZE = 32
};

static const struct {
	enum heap_trait trait;
	const char *advice;
} other_heaps[] = {
	{ HEAP_RUNS_GO,
	  "Go's own heap is not seen; for that, use net/http/pprof and go tool pprof, or give that profile to cairn report" },
	{ HEAP_RUNS_JAVA,
	  "the JVM's heap counts only as a whole; for its objects, use jcmd PID GC.class_histogram, or JFR's jdk.OldObjectSample" },
	{ HEAP_RUNS_JAVASCRIPT,
	  "the objects in V8's heap are not seen; for those, use node --heap-prof, or a heap snapshot" },
	{ HEAP_IS_SANITIZED,
	  "a sanitizer has an allocator of its own, of which only a part is seen; use its own report of leaks, or a build without it" },
	{ HEAP_IS_32_BIT, "32-bit processes are not probed; for those, use heaptrack" },
	{ HEAP_DEFIES_PROBES,
	  "the code of a file could not be followed, so any allocator in it is not probed; use heaptrack" },
};

const char *heap_advice_without_malloc(uint32_t traits)
{
	for (size_t i = 0; i < ARRAY_LEN(other_heaps); i++)
		if (traits & other_heaps[i].trait)
			return other_heaps[i].advice;
	return "a static program needs its symbols, so run a build that is not stripped";
}

static const char *format_bytes(double bytes, char out[BYTES_TEXT_SIZE])
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;

	for (; bytes >= 1024 && unit + 1 < ARRAY_LEN(units); unit++)
		bytes /= 1024;
	snprintf(out, BYTES_TEXT_SIZE, "%.*f %s", unit > 0, bytes, units[unit]);
	return out;
}

/* A trap's cost is known to about a fifth, which says little once traps take most of the time. */
const char *heap_format_slowdown(double slowdown, char out[SLOWDOWN_TEXT_SIZE])
{
	if (slowdown > 4)
		return "over 300%";
	snprintf(out, SLOWDOWN_TEXT_SIZE, "about %.0f%%", 100 * slowdown);
	return out;
}

/*
 * Two standard deviations, as if each block were chosen by itself; the true error is smaller. One
 * more block stands for the stacks of which none was chosen.
 */
static double sampling_error(const struct summary *summary)
{
	const struct heap_counts *counts = &summary->tally->heap;

	return 2 * sqrt(counts->variance + pow((double)counts->longest_period, 2));
}

static double slowdown(const struct summary *summary)
{
	return slowdown_of(summary->heap->cpu_ns, summary->heap->overhead_ns);
}

void heap_summary_write(const struct summary *summary, FILE *stream)
{
	char live[BYTES_TEXT_SIZE], error[BYTES_TEXT_SIZE], allocated[BYTES_TEXT_SIZE];
	char slower[SLOWDOWN_TEXT_SIZE];

	if (summary->heap->is_too_slow)
		fprintf(stream,
			"cairn detached early, as the target had become %s slower, so this is the heap of that moment; to go on, raise --max-slowdown, or make it none\n",
			heap_format_slowdown(summary->heap->recent_slowdown, slower));
	fprintf(stream, "%s still live (give or take %s), of %s allocated; counts are %s bytes\n",
		format_bytes((double)summary->heap_total.of[COLUMN_WEIGHT], live),
		format_bytes(sampling_error(summary), error),
		format_bytes((double)summary->heap_total.of[COLUMN_ALLOCATED], allocated),
		summary->shows_allocated ? "all those" : "the live");
	fprintf(stream,
		"the probes made the target %s slower: they took %.2f of its %.2f s of CPU time",
		heap_format_slowdown(slowdown(summary), slower),
		(double)(summary->heap->overhead_ns < summary->heap->cpu_ns ?
				 summary->heap->overhead_ns :
				 summary->heap->cpu_ns) /
			NS_PER_SECOND,
		(double)summary->heap->cpu_ns / NS_PER_SECOND);
	if (summary->heap->held_ns)
		fprintf(stream, ", and its new processes waited %.2f s for them",
			(double)summary->heap->held_ns / NS_PER_SECOND);
	fputc('\n', stream);
}

static const char *explain_failure(int failure)
{
	if (failure == EUSERS)
		return "there were too many; choose fewer";
	if (failure == EOWNERDEAD)
		return "the kernel binds probes to a process's first thread, and that has exited; use heaptrack";
	return strerror(failure);
}

static void note_what_is_unseen(const struct summary *summary, json_t *notes)
{
	const volatile struct heap_figures *figures = summary->heap;

	if (!summary->runs_command || summary->worker_restarts)
		add_note(notes, "memory that was allocated before %s is unknown, and is not shown",
			 summary->worker_restarts ? "the worker was replaced" : "cairn attached");
	if (figures->late)
		add_note(
			notes,
			"%u new process%s or librar%s ran for up to %.0f ms without probes, and what was allocated then is unknown",
			figures->late, figures->late == 1 ? "" : "es",
			figures->late == 1 ? "y" : "ies",
			ceil((double)figures->longest_delay_ns / NS_PER_MS));
	if (figures->unprobed)
		add_note(notes, "%u of the processes could not be probed: %s", figures->unprobed,
			 explain_failure(figures->failure));
	if (figures->without_malloc)
		add_note(notes, "no malloc was found in %u of the processes: %s",
			 figures->without_malloc, heap_advice_without_malloc(0));
	for (size_t i = 0; i < ARRAY_LEN(other_heaps); i++)
		if (figures->traits & other_heaps[i].trait)
			add_note(notes, "%s", other_heaps[i].advice);
	if (figures->traits & HEAP_RUNS_PYTHON)
		add_note(
			notes,
			"Python puts objects of up to 512 bytes in arenas, each of which counts for the stack that first needed it; with PYTHONMALLOC=malloc, each object counts for its own");
}

void heap_summary_add_notes(const struct summary *summary, json_t *notes)
{
	const volatile struct heap_state *state = summary->sampler->heap.state;
	const struct heap_counts *counts = &summary->tally->heap;
	char bytes[BYTES_TEXT_SIZE];

	note_what_is_unseen(summary, notes);
	if (counts->bytes_at_exit)
		add_note(notes,
			 "%s of the live memory is what processes had not freed when they exited",
			 format_bytes((double)counts->bytes_at_exit, bytes));
	if (counts->unwatched_bytes)
		add_note(
			notes,
			"the table of live blocks was full, so %s count as allocated and never as live; raise --period",
			format_bytes((double)counts->unwatched_bytes, bytes));
	if (counts->doubtful_bytes)
		add_note(notes, "%s are not shown as live, since their release may have been lost",
			 format_bytes((double)counts->doubtful_bytes, bytes));
	if (state->missed_calls)
		add_note(
			notes,
			"%llu call%s of the allocator did not return where a probe saw it, and %s left out",
			state->missed_calls, plural(state->missed_calls),
			state->missed_calls == 1 ? "is" : "are");
	if (state->missed_frees)
		add_note(
			notes,
			"%llu sampled block%s must have been freed by a function that cairn does not know; others like them may pass for leaks",
			state->missed_frees, plural(state->missed_frees));
}

json_t *heap_summary_json(const struct summary *summary)
{
	const volatile struct heap_state *state = summary->sampler->heap.state;
	const volatile struct heap_figures *figures = summary->heap;
	const struct heap_counts *counts = &summary->tally->heap;
	json_t *object = json_pack("{s:f, s:b}", "slowdown", slowdown(summary), "detached",
				   figures->is_too_slow);

	set_count(object, "live_bytes", summary->heap_total.of[COLUMN_WEIGHT]);
	set_count(object, "live_bytes_error", (uint64_t)sampling_error(summary));
	set_count(object, "allocated_bytes", summary->heap_total.of[COLUMN_ALLOCATED]);
	set_count(object, "unwatched_bytes", counts->unwatched_bytes);
	set_count(object, "doubtful_bytes", counts->doubtful_bytes);
	set_count(object, "missed_calls", state->missed_calls);
	set_count(object, "missed_frees", state->missed_frees);
	set_count(object, "late_processes", figures->late);
	set_count(object, "unprobed_processes", figures->unprobed + figures->without_malloc);
	set_count(object, "target_cpu_ms", figures->cpu_ns / NS_PER_MS);
	set_count(object, "probes_cpu_ms", figures->overhead_ns / NS_PER_MS);
	return object;
}
