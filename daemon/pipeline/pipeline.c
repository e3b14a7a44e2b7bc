#include "daemon/pipeline/pipeline.h"

#include <malloc.h>

#include "base/clock.h"
#include "daemon/pipeline/kernel_names.h"
#include "daemon/pipeline/recent_stacks.h"
#include "daemon/pipeline/task_labels.h"
#include "unwinders/arch.h"

enum {
	MAX_PROFILE_BYTES = 1 << 30, /* If there is no ceiling on memory. */
	MAX_KEPT_NAME_BYTES = 4 << 20,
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
	struct kernel_names kernel;
	struct task_labels labeller;
	uint64_t swept_ns;
	struct unwound_stack unwound;
	struct frame_stage stage;
	struct recent_stacks recent;
};

static void on_program_ended(void *context, struct process *process)
{
	jit_names_settle(&((struct pipeline *)context)->namer.jit, process);
}

static void on_kernel_code(void *context, const struct side_band_record *record)
{
	const struct mapping_report *code = &record->mapping;

	jit_symbols_add(&((struct pipeline *)context)->kernel.added_code, code->start,
			code->end - code->start, record->time_ns, code->path);
}

static size_t quarter_of_ceiling(const struct pipeline *pipeline, size_t otherwise)
{
	return pipeline->options.max_memory_bytes ? pipeline->options.max_memory_bytes / 4 :
						    otherwise;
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
	if (options->max_memory_bytes)
		mallopt(M_MMAP_THRESHOLD, LARGE_TABLE_BYTES);
	pipeline->options = *options;
	pipeline->options.naming.max_cache_bytes =
		quarter_of_ceiling(pipeline, DEFAULT_CACHE_BYTES);
	namer_init(&pipeline->namer, &pipeline->options.naming, access);
	pipeline->namer.profile.tick_ms = options->tick_ms;
	pipeline->namer.profile.origin_ms = options->origin_ms;
	pipeline->tracker =
		(struct tracker){ .source = source,
				  .listener = { on_program_ended, on_kernel_code, pipeline },
				  .access = access };
	kernel_names_init(&pipeline->kernel, &pipeline->namer.locations, access);
	pipeline->labeller.access = access;
	pipeline->stage.namer = &pipeline->namer;
	pipeline->stage.rewriter = options->rewriter;
	return pipeline;
}

struct profile *pipeline_profile(struct pipeline *pipeline)
{
	return &pipeline->namer.profile;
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

static enum cause unwind_sample(struct pipeline *pipeline, const struct sample_view *view,
				struct process_code *code)
{
	struct unwound_stack *unwound = &pipeline->unwound;

	/* perf does not tell ARM-mode code from Thumb. */
	if (view->snapshot.is_bare && view->snapshot.arch->mode_bit) {
		uint64_t pc = view->snapshot.registers.values[view->snapshot.arch->pc];

		unwound->frames[0] = (struct unwind_frame){ .runtime_addr = pc,
							    .region = process_code_find(code, pc) };
		unwound->count = 1;
		return CAUSE_32_BIT;
	}

	unwind_stack(&view->snapshot, &(struct code_map){ process_code_find, code },
		     pipeline->options.naming.preference, unwound);
	for (size_t i = 0; i + 1 < unwound->count; i++)
		pipeline->tally.counts.steps[unwound->frames[i].rule.method]++;
	if (unwound->stop == STOP_NONE)
		return CAUSE_NONE;

	if (code->met_doubtful_mapping)
		return CAUSE_MAPPINGS_LOST;

	/* If some mappings are unknown, a return address outside all code may still be right. */
	bool is_partial = code->process->is_partial;
	if (unwound->frames[0].region && !(is_partial && unwound->stop == STOP_BAD_RETURN_ADDRESS))
		return cause_of_stop(unwound, view);

	uint64_t gap_end_ns = pipeline->tracker.gap_end_ns;
	return code->time_ns <= gap_end_ns || (is_partial && gap_end_ns) ? CAUSE_MAPPINGS_LOST :
									   CAUSE_UNKNOWN_CODE;
}

/* Returns a stack whose only frame is the mark for the cause. */
static uint32_t mark_stack(struct pipeline *pipeline, enum cause cause)
{
	struct namer *namer = &pipeline->namer;
	uint32_t remedy = advisor_for_stack(&namer->advisor, cause, NULL, NULL, 0);

	return profile_add_stack(
		&namer->profile, 0,
		tally_incomplete(&pipeline->tally, &namer->locations, cause, 0, remedy));
}

/* Returns the mark that stands for the callers of the last frame, or 0 if there is no room. */
static uint32_t mark_gap(struct pipeline *pipeline, enum cause cause,
			 const struct process_code *code, const struct unwind_frame *last)
{
	struct namer *namer = &pipeline->namer;
	uint32_t location = namer_locate(namer, code, last);

	if (!location)
		return 0;

	uint32_t path = profile_location(&namer->profile, location)->binary;
	return tally_incomplete(&pipeline->tally, &namer->locations, cause, path,
				advisor_for_stack(&namer->advisor, cause, code, last, path));
}

/* Returns 0 if there is no room. */
static uint32_t add_user_frames(struct pipeline *pipeline, const struct sample_view *view,
				struct process *process, enum verdict *verdict)
{
	struct namer *namer = &pipeline->namer;
	struct process_code code = { &namer->images, process, view->sample->time_ns, false };
	const struct unwound_stack *unwound = &pipeline->unwound;
	enum cause cause = unwind_sample(pipeline, view, &code);
	struct native_stack stack = { view, &code, unwound, .gap_depth = unwound->count };

	*verdict = cause == CAUSE_NONE ? unwound->verdict : VERDICT_INCOMPLETE;
	if (cause != CAUSE_NONE) {
		stack.gap_mark =
			mark_gap(pipeline, cause, &code, &unwound->frames[unwound->count - 1]);
		if (!stack.gap_mark)
			return 0;
	}
	if (!frame_stage_run(&pipeline->stage, stack))
		return 0;
	return recent_stacks_add(&pipeline->recent, &pipeline->stage, view->sample->task.tid);
}

static uint32_t add_mark(struct pipeline *pipeline, uint32_t stack, const char *text)
{
	return profile_add_stack(&pipeline->namer.profile, stack,
				 locations_mark(&pipeline->namer.locations, text));
}

/* Returns false if there is no room. A task that has neither kind of frame has stack 0. */
static bool add_frames(struct pipeline *pipeline, const struct sample_view *view,
		       struct process *process, uint32_t *stack, enum verdict *verdict)
{
	const struct sample *sample = view->sample;

	bool is_unfollowed = (sample->flags & SAMPLE_HAS_USER_STACK) &&
			     sample->time_ns < pipeline->clock.resumed_ns;
	bool is_marked = is_unfollowed ||
			 (sample->flags & (SAMPLE_KERNEL_STACK_CUT | SAMPLE_REGISTERS_UNSAVED));
	*verdict = is_marked ? VERDICT_INCOMPLETE : VERDICT_EXACT;
	if (sample->flags & SAMPLE_REGISTERS_UNSAVED)
		*stack = mark_stack(pipeline, CAUSE_REGISTERS_UNSAVED);
	else if (sample->flags & SAMPLE_KERNEL_STACK_CUT)
		*stack = mark_stack(pipeline, CAUSE_KERNEL_STACK_CUT);
	else if (is_unfollowed)
		*stack = mark_stack(pipeline, CAUSE_RELOAD);
	else if (sample->flags & SAMPLE_HAS_USER_STACK)
		*stack = process ? add_user_frames(pipeline, view, process, verdict) : 0;
	if (!*stack && (is_marked || (sample->flags & SAMPLE_HAS_USER_STACK)))
		return false;
	if (sample->flags & SAMPLE_IS_REMAINDER)
		return (*stack = add_mark(pipeline, 0, "[between samples]"));
	if (!view->sections[SECTION_KERNEL_STACK].size)
		return true;

	*stack = kernel_names_add_frames(&pipeline->kernel, *stack, view);
	return *stack;
}

static size_t profile_and_keys_memory(const struct namer *namer)
{
	return profile_memory(&namer->profile) + intern_memory(&namer->locations.keys);
}

/* Cuts from the waits what came after the end of the run. Returns whether the sample counts. */
static bool clip_waits(const struct pipeline *pipeline, const struct sample_view *view,
		       struct sample_wait waits[WAIT_KIND_COUNT])
{
	const struct sample *sample = view->sample;
	const struct sample_wait *whole = view->sections[SECTION_WAITS].payload;
	uint64_t end_ns = pipeline->clock.end_ns;
	uint64_t late_ns = end_ns && sample->time_ns > end_ns ? sample->time_ns - end_ns : 0;

	if (!whole)
		return !late_ns;
	for (size_t kind = WAIT_KIND_COUNT; kind-- > 0;) {
		struct sample_wait *wait = &waits[kind];
		uint64_t cut_ns = late_ns < whole[kind].length_ns ? late_ns : whole[kind].length_ns;

		*wait = whole[kind];
		late_ns -= cut_ns;
		wait->length_ns -= cut_ns;
		wait->weight_ns =
			wait->length_ns && wait->weight_ns > cut_ns ? wait->weight_ns - cut_ns : 0;
	}
	return waits[WAIT_BLOCKED].weight_ns || waits[WAIT_QUEUED].weight_ns;
}

static bool count_waits(struct pipeline *pipeline, struct profile_key key,
			const struct sample_wait *waits, bool never_woke)
{
	uint32_t caller = key.stack;

	for (size_t kind = 0; kind < WAIT_KIND_COUNT; kind++) {
		struct sample_wait wait = waits[kind];

		if (!wait.weight_ns)
			continue;
		key.state = kind == WAIT_QUEUED ? PROFILE_QUEUED :
			    never_woke		? PROFILE_PARKED :
						  PROFILE_BLOCKED;
		key.stack = add_mark(pipeline, caller,
				     kind == WAIT_QUEUED ? QUEUED_MARK : BLOCKED_MARK);

		struct profile_value value = { {
			[COLUMN_COUNT] = (wait.weight_ns + wait.length_ns / 2) / wait.length_ns,
			[COLUMN_WEIGHT] = wait.weight_ns,
			[COLUMN_LONGEST_WAIT] = wait.length_ns,
		} };
		if (!key.stack || !profile_count(&pipeline->namer.profile, key, value))
			return false;
	}
	return true;
}

static void count_sample(struct pipeline *pipeline, const struct sample_view *view,
			 struct process *process)
{
	const struct sample *sample = view->sample;
	struct profile *profile = &pipeline->namer.profile;
	struct sample_counts *counts = &pipeline->tally.counts;
	struct profile_task task = { 0 };
	struct profile_key key = { 0 };
	struct sample_wait waits[WAIT_KIND_COUNT] = { 0 };
	enum verdict verdict;

	if (!clip_waits(pipeline, view, waits))
		return;
	bool is_full = profile_and_keys_memory(&pipeline->namer) >
		       quarter_of_ceiling(pipeline, MAX_PROFILE_BYTES);
	if (!is_full && add_frames(pipeline, view, process, &key.stack, &verdict)) {
		task = task_labels_find(&pipeline->labeller, profile, process, view);
		key.tick = profile_tick_of(profile, pipeline_wall_ms(pipeline, sample->time_ns));
	} else {
		verdict = VERDICT_INCOMPLETE;
		key.stack = mark_stack(pipeline, CAUSE_PROFILE_FULL);
		key.tick =
			profile->keys.count ? profile_key(profile, profile->keys.count)->tick : 0;
	}
	if (pipeline->options.view)
		view_trim_task(pipeline->options.view, &task);
	key.task = profile_add_task(profile, task);
	key.verdict = verdict;

	if (view->sections[SECTION_WAITS].payload ?
		    !count_waits(pipeline, key, waits, sample->flags & SAMPLE_NEVER_WOKE) :
		    !profile_count(profile, key,
				   (struct profile_value){ { 1, sample->weight_ns } })) {
		counts->lost++;
		return;
	}
	counts->samples++;
	counts->verdicts[verdict]++;
	counts->without_user_stack += !(sample->flags & SAMPLE_HAS_USER_STACK);
	counts->without_bytes += !!(sample->flags & SAMPLE_BYTES_DROPPED);
	counts->deferred_chains += !!(sample->flags & SAMPLE_CHAIN_DEFERRED);
}

void pipeline_add_sample(struct pipeline *pipeline, const void *record, size_t size)
{
	struct sample_view view;

	if (!sample_view_init(&view, record, size)) {
		pipeline->tally.counts.lost++;
		return;
	}

	const struct sample *sample = view.sample;
	tracker_advance(&pipeline->tracker, sample->time_ns);
	activity_rest(pipeline->namer.native.activity);
	struct process *process =
		tracker_sampled(&pipeline->tracker, &sample->task, sample->time_ns,
				sample->flags & SAMPLE_HAS_USER_STACK);
	if (!process || !process->is_launcher)
		count_sample(pipeline, &view, process);
	images_trim(&pipeline->namer.images);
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
}

void pipeline_end_samples(struct pipeline *pipeline)
{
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

	counts->side_band_gaps += tracker->gaps;
	counts->side_band_lost += tracker->lost_records;
	counts->throttles += tracker->throttles;
	tracker->gaps = tracker->lost_records = tracker->throttles = 0;
	if (all_names) {
		hash_map_sweep(&tracker->processes, settle_process, &pipeline->namer.jit);
		images_settle(&pipeline->namer.images);
		advisor_settle(&pipeline->namer.advisor);
	}
}

static bool forget_names_of(void *pointer, void *context)
{
	struct process *process = pointer;

	(void)context;
	process->labels = (struct profile_task){ 0 };
	jit_names_forget_locations(process);
	return false;
}

/* The sizes of libdw's data and of the tables are only estimates, so this asks malloc. */
static bool is_near_ceiling(const struct pipeline *pipeline)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd > pipeline->options.max_memory_bytes / 4 * 3;
}

void pipeline_forget_samples(struct pipeline *pipeline)
{
	struct profile *profile = &pipeline->namer.profile;
	bool is_crowded = is_near_ceiling(pipeline);

	profile_clear_samples(profile);
	recent_stacks_clear(&pipeline->recent);
	if (is_crowded)
		images_close_least_recent(&pipeline->namer.images);
	if (!is_crowded && profile_and_keys_memory(&pipeline->namer) <= MAX_KEPT_NAME_BYTES)
		return;

	hash_map_sweep(&pipeline->tracker.processes, forget_names_of, NULL);
	jit_symbols_deinit(&pipeline->kernel.added_code);
	tally_deinit(&pipeline->tally);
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
	tally_finish(&pipeline->tally, &pipeline->namer.locations);
	pipeline->tally.oversized = pipeline->namer.native.oversized.items;
	pipeline->tally.oversized_count = pipeline->namer.native.oversized.count;
}
