#include "daemon/pipeline/pipeline.h"

#include <errno.h>
#include <malloc.h>

#include "base/clock.h"
#include "daemon/pipeline/ceiling.h"
#include "daemon/pipeline/heap/heap_rows.h"
#include "daemon/pipeline/renewal.h"
#include "daemon/pipeline/sample_times.h"
#include "daemon/pipeline/task_labels.h"
#include "daemon/pipeline/wait_rows.h"
#include "daemon/pipeline/wakers.h"

enum {
	MAX_TRIES_IN_FULL = 3, /* A binary that does not fit is refused after the second. */
	MAX_SPARED_DEPTH = 64, /* Of the stacks in a block that has no room for all. */
	LARGE_TABLE_BYTES = 256 << 10,
};

_Static_assert((int)VERDICT_EXACT == PROFILE_EXACT &&
		       (int)VERDICT_INCOMPLETE == PROFILE_INCOMPLETE &&
		       (int)VERDICT_COUNT == PROFILE_VERDICT_COUNT,
	       "the profile takes the unwinder's verdicts as they are");

/* A CPU may still be writing a sample from a moment ago, which the side band must not overtake. */
#define SAMPLE_DELAY_NS (50 * NS_PER_MS)

struct pipeline {
	struct pipeline_options options;
	struct pipeline_clock clock;
	struct tally tally;
	struct tracker tracker;
	struct namer namer;
	struct task_labels labeller;
	struct sample_times times; /* Only if the profile is kept. */
	struct wakers wakers;
	struct live_memory live;
	uint64_t swept_ns;
	struct ceiling ceiling;
	struct renewal renewal;
	uint64_t starved_until_ns; /* Till then no stack is tried, as shedding has not helped. */
	bool has_dropped_detail; /* From locations, which must then be made afresh. */
	struct stack_builder builder;
};

static void on_program_ended(void *context, struct process *process)
{
	struct pipeline *pipeline = context;

	process->announced_ns = 0;
	jvms_end_program(&pipeline->builder.java.jvms, process);
	jit_names_settle(&pipeline->namer.jit, process);
}

static void on_kernel_code(void *context, const struct side_band_record *record)
{
	const struct mapping_report *code = &record->mapping;

	jit_symbols_add(&((struct pipeline *)context)->builder.kernel.added_code, code->start,
			code->end - code->start, record->time_ns, code->path);
}

struct pipeline *pipeline_new(const struct pipeline_options *options,
			      const struct target_access *access, struct side_band_source source)
{
	struct pipeline *pipeline = calloc(1, sizeof(*pipeline));
	if (!pipeline)
		return NULL;

	/*
	 * Pin the size at which malloc uses mmap. glibc otherwise raises it after a large free;
	 * large tables then come from the heap, and the holes that they leave stay resident.
	 */
	size_t max_bytes = options->max_memory_bytes;
	if (max_bytes)
		mallopt(M_MMAP_THRESHOLD, LARGE_TABLE_BYTES);
	pipeline->options = *options;
	pipeline->options.naming.max_cache_bytes =
		max_bytes ? max_bytes / SHARE_OF_CACHE : DEFAULT_CACHE_BYTES;
	pipeline->options.naming.has_memory_ceiling = max_bytes;
	namer_init(&pipeline->namer, &pipeline->options.naming, access);
	pipeline->namer.profile.tick_ms = options->tick_ms;
	pipeline->namer.profile.origin_ms = options->origin_ms;
	pipeline->tracker =
		(struct tracker){ .source = source,
				  .listener = { on_program_ended, on_kernel_code, pipeline },
				  .access = access,
				  .max_mappings = max_bytes / SHARE_OF_MAPPINGS / MAPPING_BYTES,
				  .queue.max_bytes = max_bytes / SHARE_OF_SIDE_BAND };
	pipeline->labeller.access = access;
	pipeline->live = (struct live_memory){ .profile = &pipeline->namer.profile,
					       .counts = &pipeline->tally.heap,
					       .state = options->heap };
	pipeline->ceiling = (struct ceiling){ max_bytes,	!options->keeps_profile,
					      &pipeline->namer, &pipeline->tracker,
					      &pipeline->tally, &pipeline->builder.java.jvms };

	struct stack_builder *builder = pipeline->wakers.builder = &pipeline->builder;
	builder->namer = builder->stage.namer = &pipeline->namer;
	builder->tracker = &pipeline->tracker;
	builder->tally = &pipeline->tally;
	builder->reads_runtimes = options->function_wishes;
	builder->rewriter = options->rewriter;
	language_frames_init(&builder->language, &pipeline->namer, options->function_wishes);
	java_frames_init(&builder->java, &pipeline->namer);
	kernel_names_init(&builder->kernel, &pipeline->namer.locations, access);
	return pipeline;
}

struct profile *pipeline_profile(struct pipeline *pipeline)
{
	return &pipeline->namer.profile;
}

const struct target_access *pipeline_access(const struct pipeline *pipeline)
{
	return pipeline->labeller.access;
}

struct tally *pipeline_tally(struct pipeline *pipeline)
{
	return &pipeline->tally;
}

struct pipeline_clock *pipeline_clock(struct pipeline *pipeline)
{
	return &pipeline->clock;
}

int64_t pipeline_wall_ms(const struct pipeline *pipeline, uint64_t time_ns)
{
	return ((int64_t)time_ns + pipeline->clock.wall_offset_ns) / (int64_t)NS_PER_MS;
}

void pipeline_adopt(struct pipeline *pipeline, uint32_t pid, bool is_launcher)
{
	struct process *process = tracker_adopt(&pipeline->tracker, pid);

	if (process)
		process->is_launcher = is_launcher;
}

bool pipeline_expect_runtime(struct pipeline *pipeline, const struct sample_task *task,
			     bool tries_program)
{
	const struct target_access *access = pipeline->tracker.access;
	struct task_ref process = { .ids = *task };
	if (pipeline->options.naming.skips_runtimes)
		return false;

	struct found_runtime found = runtime_seek(access, &process, tries_program);
	if (found.code_address && found.recipe.kind == RUNTIME_HOTSPOT)
		return jvms_expect(&pipeline->builder.java.jvms, &process, &found);
	return found.code_address && pipeline->builder.reads_runtimes &&
	       access->announce_runtime(access->context, &process, found.code_address);
}

static uint64_t time_within_run_ns(const struct pipeline *pipeline, const struct sample *sample)
{
	uint64_t end_ns = pipeline->clock.end_ns;

	return end_ns && sample->time_ns > end_ns ? end_ns : sample->time_ns;
}

static uint32_t tick_at(struct pipeline *pipeline, uint64_t time_ns)
{
	struct profile *profile = &pipeline->namer.profile;
	int64_t time_ms = pipeline_wall_ms(pipeline, time_ns);

	return pipeline->options.keeps_profile ?
		       sample_times_tick(&pipeline->times, profile, time_ms) :
		       profile_tick_of(profile, time_ms);
}

static struct heap_moment moment_of(struct pipeline *pipeline, const struct sample *sample)
{
	return (struct heap_moment){ sample->task.pid, tick_at(pipeline, sample->time_ns),
				     sample->time_ns };
}

/* Adds all that the rows refer to, and counts nothing. Returns false if there is no room. */
static bool make_rows(struct pipeline *pipeline, const struct sample_view *view,
		      const struct ended_waits *waits, struct process *process,
		      struct stack_cut cut, struct sample_rows *rows)
{
	const struct sample *sample = view->sample;
	struct profile *profile = &pipeline->namer.profile;

	errno = 0;
	struct profile_task task = task_labels_find(&pipeline->labeller, profile, process, view);
	if (errno == ENOMEM) {
		/* The process must not remember the labels that are missing. */
		if (process)
			process->labels = (struct profile_task){ 0 };
		return false;
	}
	if (pipeline->options.view)
		view_trim_task(pipeline->options.view, &task);

	struct profile_key key = { .tick = tick_at(pipeline, time_within_run_ns(pipeline, sample)),
				   .task = profile_add_task(profile, task) };
	if (!key.task || !stack_builder_add(&pipeline->builder, view, process, cut, &rows->stack) ||
	    errno == ENOMEM)
		return false;

	key.verdict = rows->stack.verdict;
	rows->count = 0;
	if (view->sections[SECTION_WAITS].payload)
		return wait_rows_add(rows, waits, key, &pipeline->namer.locations);
	if (view->sections[SECTION_HEAP].payload)
		return heap_rows_add(rows, view, key, &pipeline->namer.locations);
	key.stack = rows->stack.stack;
	rows->items[rows->count++] =
		(struct sample_row){ key, .value = { { 1, sample->weight_ns } } };
	return true;
}

/* Tries with as much detail as there is room for, and then with less. */
static bool fit_rows(struct pipeline *pipeline, const struct sample_view *view,
		     const struct ended_waits *waits, struct process *process,
		     struct sample_rows *rows)
{
	enum cause full = pipeline->ceiling.max_bytes ? CAUSE_MEMORY_CEILING : CAUSE_PROFILE_FULL;
	enum sample_room room = ceiling_room_for(&pipeline->ceiling, process);
	struct stack_cut cut = { 0 }, starved = { CAUSE_MEMORY_CEILING, .drops_kernel = true };

	if (room == ROOM_FOR_NOTHING)
		return false;
	if (!process || view->sample->time_ns < pipeline->starved_until_ns)
		return make_rows(pipeline, view, waits, process, starved, rows);
	if (room == ROOM_FOR_TASK)
		cut = (struct stack_cut){ full, .drops_kernel = true };
	else if (view->sample->time_ns < pipeline->clock.resumed_ns)
		cut.cause = CAUSE_RELOAD;
	else if (room == ROOM_FOR_LEAF)
		cut = (struct stack_cut){ full, .keeps_leaf = true };

	for (int tries = 0; tries < MAX_TRIES_IN_FULL; tries++) {
		if (make_rows(pipeline, view, waits, process, cut, rows))
			return true;
		if (errno != ENOMEM)
			return make_rows(
				pipeline, view, waits, process,
				(struct stack_cut){ CAUSE_PROFILE_FULL, .drops_kernel = true },
				rows);
		ceiling_relieve(&pipeline->ceiling);
	}
	/* Trying so hard for each sample would leave no time to read the next. */
	pipeline->starved_until_ns = view->sample->time_ns + NS_PER_SECOND;
	return make_rows(pipeline, view, waits, process, starved, rows);
}

static bool count_rows(struct pipeline *pipeline, const struct sample_rows *rows)
{
	struct profile *profile = &pipeline->namer.profile;

	for (const struct sample_row *row = rows->items; row < rows->items + rows->count; row++) {
		if (!profile_count(profile, row->key, row->value)) {
			ceiling_relieve(&pipeline->ceiling);
			if (!profile_count(profile, row->key, row->value))
				return false;
		}
		if (row->stretch.weight && pipeline->options.keeps_profile)
			sample_times_add_wait(&pipeline->times, profile, row->key, row->stretch);
	}
	return true;
}

/* Leaves out what came after the end of the run. Returns whether anything of the record counts. */
static bool clip_to_run(const struct pipeline *pipeline, const struct sample_view *view,
			struct ended_waits *waits)
{
	uint64_t end_ns = time_within_run_ns(pipeline, view->sample);
	uint64_t late_ns = view->sample->time_ns - end_ns;

	waits->end_ns = (int64_t)end_ns + pipeline->clock.wall_offset_ns;
	return view->sections[SECTION_WAITS].payload ? ended_waits_read(waits, view, late_ns) :
						       !late_ns;
}

static const struct sample_waker *waker_within_run(const struct pipeline *pipeline,
						   const struct sample_view *view)
{
	const struct sample_waker *waker = view->sections[SECTION_WAKER].payload;
	uint64_t end_ns = pipeline->clock.end_ns;

	return waker && (!end_ns || waker->time_ns <= end_ns) ? waker : NULL;
}

static void count_sample(struct pipeline *pipeline, const struct sample_view *view,
			 struct process *process)
{
	const struct sample *sample = view->sample;
	const struct sample_waker *waker = waker_within_run(pipeline, view);
	const struct sample_heap *heap = view->sections[SECTION_HEAP].payload;
	struct sample_counts *counts = &pipeline->tally.counts;
	size_t known_rows = profile_rows(&pipeline->namer.profile);
	struct ended_waits waits;
	struct sample_rows rows;

	if (!clip_to_run(pipeline, view, &waits) ||
	    (heap && !live_memory_wants(&pipeline->live, sample->task.pid, heap)))
		return;

	bool fits = fit_rows(pipeline, view, &waits, process, &rows);
	if (sample->flags & SAMPLE_IS_WAKING) {
		if (fits && waker)
			wakers_note(&pipeline->wakers, sample->task.tid, waker, rows.stack);
		return;
	}
	if (fits)
		wakers_join(&pipeline->wakers, sample->task.tid, waker, &rows);
	if (!fits || !count_rows(pipeline, &rows)) {
		counts->lost++;
		counts->shed[SHED_SAMPLES]++;
		return;
	}
	if (heap && !rows.count)
		return;
	if (heap)
		live_memory_add(&pipeline->live, moment_of(pipeline, sample), heap,
				rows.items[0].key, rows.items[0].value.of[COLUMN_ALLOCATED]);
	if (process)
		process->profile_rows += profile_rows(&pipeline->namer.profile) - known_rows;
	if (rows.stack.mark)
		tally_count_mark(&pipeline->tally, rows.stack.mark);
	counts->samples++;
	counts->verdicts[rows.stack.verdict]++;
	counts->shed[SHED_STACKS] += rows.stack.cause == CAUSE_MEMORY_CEILING;
	counts->without_user_stack += !(sample->flags & SAMPLE_HAS_USER_STACK);
	counts->without_bytes += !!(sample->flags & SAMPLE_BYTES_DROPPED);
	counts->deferred_chains += !!(sample->flags & SAMPLE_CHAIN_DEFERRED);
}

static struct process *find_process(struct pipeline *pipeline, const struct sample *sample)
{
	bool needs_mappings = sample->flags & SAMPLE_HAS_USER_STACK;

	errno = 0;
	struct process *process =
		tracker_sampled(&pipeline->tracker, &sample->task, sample->time_ns, needs_mappings);
	if (process && !(process->needs_reading && errno == ENOMEM))
		return process;

	ceiling_relieve(&pipeline->ceiling);
	return tracker_sampled(&pipeline->tracker, &sample->task, sample->time_ns, needs_mappings);
}

void pipeline_add_sample(struct pipeline *pipeline, const void *record, size_t size)
{
	struct sample_view view;

	if (!sample_view_init(&view, record, size)) {
		pipeline->tally.counts.lost++;
		return;
	}
	if (view.sample->flags & SAMPLE_IS_FUNCTION) {
		struct section function = view.sections[SECTION_FUNCTION];

		if (function.payload)
			language_functions_add(&pipeline->builder.language.functions,
					       function.payload, function.size);
		return;
	}
	if (view.sample->flags & SAMPLE_IS_RELEASE) {
		if (view.sections[SECTION_HEAP].payload &&
		    view.sample->time_ns == time_within_run_ns(pipeline, view.sample))
			live_memory_release(&pipeline->live, moment_of(pipeline, view.sample),
					    view.sections[SECTION_HEAP].payload);
		return;
	}

	tracker_advance(&pipeline->tracker, view.sample->time_ns);
	activity_rest(pipeline->namer.native.activity);
	struct process *process = find_process(pipeline, view.sample);
	if (!process || !process->is_launcher)
		count_sample(pipeline, &view, process);
	images_trim(&pipeline->namer.images);
	jvms_trim(&pipeline->builder.java.jvms);
}

void pipeline_advance(struct pipeline *pipeline, uint64_t time_ns)
{
	tracker_refill(&pipeline->tracker);
	tracker_advance(&pipeline->tracker, time_ns - SAMPLE_DELAY_NS);
	if (time_ns < pipeline->swept_ns + NS_PER_SECOND)
		return;

	pipeline->swept_ns = time_ns;
	tracker_sweep(&pipeline->tracker, time_ns);
	images_sweep(&pipeline->namer.images, time_ns);
	ceiling_keep(&pipeline->ceiling);
}

uint64_t pipeline_watch_runtimes(struct pipeline *pipeline, uint64_t period_ns)
{
	return jvms_keep_watch(&pipeline->builder.java.jvms, period_ns);
}

void pipeline_end_samples(struct pipeline *pipeline)
{
	for (struct sample_rows rows; wakers_release(&pipeline->wakers, &rows);)
		pipeline->tally.counts.lost += !count_rows(pipeline, &rows);
	tracker_advance(&pipeline->tracker, UINT64_MAX);
}

static bool settle_process(void *process, void *jit_names)
{
	jit_names_refresh(jit_names, process);
	return false;
}

void pipeline_settle(struct pipeline *pipeline, bool all_names)
{
	struct sample_counts *counts = &pipeline->tally.counts;
	struct tracker *tracker = &pipeline->tracker;

	if (all_names) {
		hash_map_sweep(&tracker->processes, settle_process, &pipeline->namer.jit);
		images_settle(&pipeline->namer.images);
		advisor_settle(&pipeline->namer.advisor);
		ceiling_keep(&pipeline->ceiling);
	}
	counts->side_band_gaps += tracker->gaps;
	counts->side_band_lost += tracker->lost_records;
	counts->throttles += tracker->throttles;
	counts->shed[SHED_MAPPINGS] += tracker->dropped_mappings;
	counts->shed[SHED_JIT_NAMES] += pipeline->namer.jit.times_full;
	counts->shed[SHED_INLINED_CALLS] += pipeline->namer.unsettled_images;
	tracker->gaps = tracker->lost_records = tracker->throttles = tracker->dropped_mappings = 0;
	pipeline->namer.unsettled_images = pipeline->namer.jit.times_full = 0;
}

bool pipeline_shrink_for_block(struct pipeline *pipeline, enum shrink_step step)
{
	struct ceiling *ceiling = &pipeline->ceiling;

	if (step == SHRINK_CACHES)
		ceiling_relieve(ceiling);
	else if (step == SHRINK_INLINED_CALLS)
		pipeline->has_dropped_detail = ceiling_drop_inlined_calls(ceiling);
	else if (step == SHRINK_DEEP_STACKS)
		ceiling_cut_stacks(ceiling, MAX_SPARED_DEPTH);
	else
		return step == SHRINK_ALL_STACKS && ceiling_cut_stacks(ceiling, 0);
	return true;
}

static bool forget_rows_of(void *process, void *context)
{
	(void)context;
	((struct process *)process)->profile_rows = 0;
	return false;
}

static bool forget_names_of(void *pointer, void *context)
{
	struct process *process = pointer;

	(void)context;
	process->labels = (struct profile_task){ 0 };
	jit_names_forget_locations(process);
	return false;
}

void pipeline_forget_samples(struct pipeline *pipeline)
{
	struct profile *profile = &pipeline->namer.profile;

	profile_clear_samples(profile);
	recent_stacks_clear(&pipeline->builder.recent);
	hash_map_sweep(&pipeline->tracker.processes, forget_rows_of, NULL);
	renewal_tend(&pipeline->renewal, &pipeline->builder, pipeline->swept_ns);
	if (!pipeline->has_dropped_detail && !ceiling_needs_names_forgotten(&pipeline->ceiling))
		return;

	hash_map_sweep(&pipeline->tracker.processes, forget_names_of, NULL);
	pipeline->has_dropped_detail = false;
	jit_symbols_deinit(&pipeline->builder.kernel.added_code);
	tally_deinit(&pipeline->tally);
	language_frames_forget_locations(&pipeline->builder.language);
	java_frames_forget_locations(&pipeline->builder.java);
	advisor_forget(&pipeline->namer.advisor);
	native_names_deinit(&pipeline->namer.native);
	locations_deinit(&pipeline->namer.locations);
	profile_deinit(profile);
	malloc_trim(0);
}

void pipeline_finish(struct pipeline *pipeline)
{
	tracker_deinit(&pipeline->tracker);
	images_deinit(&pipeline->namer.images);
	native_names_download(&pipeline->namer.native, pipeline->tracker.access);
	advisor_settle(&pipeline->namer.advisor);
	if (pipeline->options.heap)
		live_memory_finish(&pipeline->live, tick_at(pipeline, pipeline->clock.end_ns),
				   pipeline->clock.exits_count_from_ns);
	sample_times_finish(&pipeline->times, &pipeline->namer.profile);
	ceiling_fit_for_writing(&pipeline->ceiling);
	pipeline_settle(pipeline, false);
	tally_finish(&pipeline->tally, &pipeline->namer.locations);
	pipeline->tally.oversized = pipeline->namer.native.oversized.items;
	pipeline->tally.oversized_count = pipeline->namer.native.oversized.count;
	pipeline->tally.old_perf_maps = pipeline->namer.jit.old_maps;
}
