#include "daemon/pipeline/pipeline.h"

#include <malloc.h>

#include "base/clock.h"
#include "daemon/pipeline/process_code.h"
#include "unwinders/arch.h"

/* With no ceiling on memory, these limits apply. With one, each part gets a share of it. */
enum {
	MAX_PROFILE_BYTES = 1 << 30,
	MAX_IMAGE_BYTES = 256 << 20,
	MAX_JIT_BYTES = 256 << 20,
	MAX_KEPT_NAME_BYTES = 4 << 20,
	LARGE_TABLE_BYTES = 256 << 10,
};

_Static_assert((int)VERDICT_EXACT == PROFILE_EXACT &&
		       (int)VERDICT_INCOMPLETE == PROFILE_INCOMPLETE &&
		       (int)VERDICT_COUNT == PROFILE_VERDICT_COUNT,
	       "the profile takes the unwinder's verdicts as they are");

/* A CPU may still be writing a sample from a moment ago, which the side band must not overtake. */
#define SAMPLE_DELAY_NS (50 * NS_PER_MS)

static void on_program_ended(void *context, struct process *process)
{
	jit_names_settle(&((struct pipeline *)context)->jit, process);
}

static void on_kernel_code(void *context, const struct side_band_record *record)
{
	const struct mapping_report *code = &record->mapping;

	jit_symbols_add(&((struct pipeline *)context)->kernel.added_code, code->start,
			code->end - code->start, record->time_ns, code->path);
}

static void on_image_settling(void *context, struct image *image)
{
	native_names_settle(&((struct pipeline *)context)->native, image);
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

	/* glibc would raise this as tables are freed, and their holes count against the ceiling. */
	if (options->max_memory_bytes)
		mallopt(M_MMAP_THRESHOLD, LARGE_TABLE_BYTES);
	pipeline->options = *options;
	profile_init(&pipeline->profile);
	pipeline->profile.tick_ms = options->tick_ms;
	pipeline->profile.origin_ms = options->origin_ms;
	locations_init(&pipeline->locations, &pipeline->profile);
	pipeline->tracker =
		(struct tracker){ .source = source,
				  .listener = { on_program_ended, on_kernel_code, pipeline },
				  .access = access };
	images_init(
		&pipeline->images,
		&(struct image_settings){ access, options->preference, options->debug_directories,
					  options->debug_directory_count, options->max_descriptors,
					  quarter_of_ceiling(pipeline, MAX_IMAGE_BYTES),
					  on_image_settling, pipeline });
	pipeline->native = (struct native_names){ .locations = &pipeline->locations,
						  .activity = access->activity,
						  .inlines = options->inlines,
						  .lines = options->lines,
						  .downloads = options->downloads };
	kernel_names_init(&pipeline->kernel, &pipeline->locations, access);
	pipeline->labeller.access = access;
	pipeline->jit =
		(struct jit_names){ .locations = &pipeline->locations,
				    .access = access,
				    .max_memory = quarter_of_ceiling(pipeline, MAX_JIT_BYTES) };
	return pipeline;
}

uint32_t pipeline_frame_location(struct pipeline *pipeline, const struct process_code *code,
				 const struct unwind_frame *frame)
{
	if (!frame->region)
		return locations_mark(&pipeline->locations, "[unknown]");

	const struct mapping *mapping = mapping_of_region(frame->region);
	if (mapping->image)
		return native_location(&pipeline->native, mapping->image,
				       frame->runtime_addr - frame->region->bias);
	if (frame->rule.kind == RULE_SIGNAL_RETURN)
		return locations_mark(&pipeline->locations, "[sigreturn]");
	if (frame->region->kind == REGION_GENERATED)
		return jit_location(&pipeline->jit, code->process, frame->runtime_addr,
				    code->time_ns);
	if (frame->region->kind == REGION_PROBE)
		return locations_mark(&pipeline->locations, "[uprobes]");
	return unreadable_location(&pipeline->native, mapping, frame->runtime_addr);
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
		     pipeline->options.preference, unwound);
	for (size_t i = 0; i + 1 < unwound->count; i++)
		pipeline->tally.counts.steps[unwound->frames[i].rule.method]++;
	if (unwound->stop == STOP_NONE)
		return CAUSE_NONE;

	if (code->met_doubtful_mapping)
		return CAUSE_MAPPINGS_LOST;

	/* A return address outside all code is no binary's fault if mappings are missing. */
	bool is_partial = code->process->is_partial;
	if (unwound->frames[0].region && !(is_partial && unwound->stop == STOP_BAD_RETURN_ADDRESS))
		return cause_of_stop(unwound, view->sample);

	uint64_t gap_end_ns = pipeline->tracker.gap_end_ns;
	return code->time_ns <= gap_end_ns || (is_partial && gap_end_ns) ? CAUSE_MAPPINGS_LOST :
									   CAUSE_UNKNOWN_CODE;
}

static uint32_t mark_stack(struct pipeline *pipeline, enum cause cause, uint32_t binary)
{
	return profile_add_stack(
		&pipeline->profile, 0,
		tally_incomplete(&pipeline->tally, &pipeline->locations, cause, binary));
}

/* Only code in a binary is sure to keep its name. Other frames have a key of 0. */
static struct recent_frame identify(const struct unwind_frame *frame)
{
	const struct image *image = frame->region ? mapping_of_region(frame->region)->image : NULL;
	uint64_t elf_vaddr = image ? frame->runtime_addr - frame->region->bias : UINT64_MAX;

	return (struct recent_frame){ elf_vaddr <= UINT32_MAX ? image->key : 0, elf_vaddr, 0 };
}

/* Cuts the recent stack down to the frames that it shares with this one. */
static void keep_shared_callers(struct recent_stack *recent, const struct unwound_stack *unwound)
{
	size_t shared = 0;

	for (; shared < recent->count && shared < unwound->count; shared++) {
		struct recent_frame frame = identify(&unwound->frames[unwound->count - 1 - shared]);

		if (frame.image_key != recent->frames[shared].image_key ||
		    frame.elf_vaddr != recent->frames[shared].elf_vaddr)
			break;
	}
	recent->count = shared;
}

static void prefetch_locations(const struct pipeline *pipeline, size_t innermost_count)
{
	struct location_key keys[INTERN_BATCH];
	size_t count = innermost_count < INTERN_BATCH ? innermost_count : INTERN_BATCH;

	for (size_t i = 0; i < count; i++) {
		struct recent_frame frame = identify(&pipeline->unwound.frames[i]);

		keys[i] = (struct location_key){ frame.image_key, frame.elf_vaddr, 0 };
	}
	intern_prefetch(&pipeline->locations.keys, keys, count);
}

static uint32_t add_whole_stack(struct pipeline *pipeline, const struct process_code *code,
				uint32_t tid)
{
	const struct unwound_stack *unwound = &pipeline->unwound;
	struct recent_stack *recent = recent_stack_of(&pipeline->recent, tid);

	keep_shared_callers(recent, unwound);
	prefetch_locations(pipeline, unwound->count - recent->count);

	uint32_t stack = recent->count ? recent->frames[recent->count - 1].stack : 0;
	for (size_t depth = recent->count; depth < unwound->count; depth++) {
		const struct unwind_frame *frame = &unwound->frames[unwound->count - 1 - depth];
		struct recent_frame entry = identify(frame);

		stack = entry.stack = profile_add_stack(
			&pipeline->profile, stack, pipeline_frame_location(pipeline, code, frame));
		if (!stack)
			break;
		if (entry.image_key && depth == recent->count && depth < RECENT_DEPTH)
			recent->frames[recent->count++] = entry;
	}
	return stack;
}

/* Returns 0 if there is no room. */
static uint32_t add_user_frames(struct pipeline *pipeline, const struct sample_view *view,
				struct process *process, enum verdict *verdict)
{
	struct process_code code = { &pipeline->images, process, view->sample->time_ns, false };
	const struct unwound_stack *unwound = &pipeline->unwound;
	enum cause cause = unwind_sample(pipeline, view, &code);
	uint32_t stack = 0;

	*verdict = cause == CAUSE_NONE ? unwound->verdict : VERDICT_INCOMPLETE;
	if (cause == CAUSE_NONE)
		return add_whole_stack(pipeline, &code, view->sample->task.tid);
	for (size_t i = unwound->count; i-- > 0;) {
		uint32_t location = pipeline_frame_location(pipeline, &code, &unwound->frames[i]);

		if (location && !stack) {
			stack = mark_stack(pipeline, cause,
					   profile_location(&pipeline->profile, location)->binary);
			if (!stack)
				return 0;
		}
		stack = profile_add_stack(&pipeline->profile, stack, location);
		if (!stack)
			return 0;
	}
	return stack;
}

static uint32_t add_mark(struct pipeline *pipeline, uint32_t stack, const char *text)
{
	return profile_add_stack(&pipeline->profile, stack,
				 locations_mark(&pipeline->locations, text));
}

/* Returns false if there is no room. A task that has neither kind of frame has stack 0. */
static bool add_frames(struct pipeline *pipeline, const struct sample_view *view,
		       struct process *process, uint32_t *stack, enum verdict *verdict)
{
	const struct sample *sample = view->sample;

	bool is_marked = sample->flags & (SAMPLE_KERNEL_STACK_CUT | SAMPLE_REGISTERS_UNSAVED);
	*verdict = is_marked ? VERDICT_INCOMPLETE : VERDICT_EXACT;
	if (sample->flags & SAMPLE_REGISTERS_UNSAVED)
		*stack = mark_stack(pipeline, CAUSE_REGISTERS_UNSAVED, 0);
	else if (sample->flags & SAMPLE_KERNEL_STACK_CUT)
		*stack = mark_stack(pipeline, CAUSE_KERNEL_STACK_CUT, 0);
	else if (sample->flags & SAMPLE_HAS_USER_STACK)
		*stack = process ? add_user_frames(pipeline, view, process, verdict) : 0;
	if (!*stack && (is_marked || (sample->flags & SAMPLE_HAS_USER_STACK)))
		return false;
	if (sample->flags & SAMPLE_IS_REMAINDER)
		return (*stack = add_mark(pipeline, 0, "[between samples]"));
	if (sample->kernel_frames == 0)
		return true;

	*stack = kernel_names_add_frames(&pipeline->kernel, *stack, sample, view->kernel_addresses);
	return *stack;
}

static bool is_full(const struct pipeline *pipeline)
{
	return profile_memory(&pipeline->profile) + intern_memory(&pipeline->locations.keys) >
	       quarter_of_ceiling(pipeline, MAX_PROFILE_BYTES);
}

/* Cuts off what came after the end of the run. Returns whether anything is left. */
static bool clip_waits(const struct pipeline *pipeline, const struct sample *sample,
		       struct sample_wait waits[WAIT_KIND_COUNT])
{
	uint64_t late_ns = pipeline->end_ns && sample->time_ns > pipeline->end_ns ?
				   sample->time_ns - pipeline->end_ns :
				   0;

	if (!(sample->flags & SAMPLE_IS_WAIT))
		return !late_ns;
	for (size_t kind = WAIT_KIND_COUNT; kind-- > 0;) {
		struct sample_wait *wait = &waits[kind];
		uint64_t cut_ns = late_ns < sample->waits[kind].length_ns ?
					  late_ns :
					  sample->waits[kind].length_ns;

		*wait = sample->waits[kind];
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
		if (!key.stack ||
		    !profile_count(&pipeline->profile, key,
				   (struct profile_value){ (wait.weight_ns + wait.length_ns / 2) /
								   wait.length_ns,
							   wait.weight_ns, wait.length_ns }))
			return false;
	}
	return true;
}

static void count_sample(struct pipeline *pipeline, const struct sample_view *view,
			 struct process *process)
{
	const struct sample *sample = view->sample;
	struct profile *profile = &pipeline->profile;
	struct sample_counts *counts = &pipeline->tally.counts;
	struct profile_task task = { 0 };
	struct profile_key key = { 0 };
	struct sample_wait waits[WAIT_KIND_COUNT];
	enum verdict verdict;

	if (!clip_waits(pipeline, sample, waits))
		return;
	if (!is_full(pipeline) && add_frames(pipeline, view, process, &key.stack, &verdict)) {
		task = task_labels_find(&pipeline->labeller, profile, process, view);
		key.tick = profile_tick_of(profile, pipeline_wall_ms(pipeline, sample->time_ns));
	} else {
		verdict = VERDICT_INCOMPLETE;
		key.stack = mark_stack(pipeline, CAUSE_PROFILE_FULL, 0);
		key.tick =
			profile->keys.count ? profile_key(profile, profile->keys.count)->tick : 0;
	}
	if (pipeline->options.view)
		view_trim_task(pipeline->options.view, &task);
	key.task = profile_add_task(profile, task);
	key.verdict = verdict;

	if (sample->flags & SAMPLE_IS_WAIT ?
		    !count_waits(pipeline, key, waits, sample->flags & SAMPLE_NEVER_WOKE) :
		    !profile_count(profile, key,
				   (struct profile_value){ 1, sample->weight_ns, 0 })) {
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
	activity_rest(pipeline->native.activity);
	struct process *process =
		tracker_sampled(&pipeline->tracker, &sample->task, sample->time_ns,
				sample->flags & SAMPLE_HAS_USER_STACK);
	if (!process || !process->is_launcher)
		count_sample(pipeline, &view, process);
	images_trim(&pipeline->images);
}

void pipeline_advance(struct pipeline *pipeline, uint64_t time_ns)
{
	tracker_refill(&pipeline->tracker);
	tracker_advance(&pipeline->tracker, time_ns - SAMPLE_DELAY_NS);
	if (time_ns < pipeline->swept_ns + NS_PER_SECOND)
		return;

	pipeline->swept_ns = time_ns;
	tracker_sweep(&pipeline->tracker, time_ns);
	images_sweep(&pipeline->images, time_ns);
}

static bool settle_process(void *process, void *pipeline)
{
	jit_names_refresh(&((struct pipeline *)pipeline)->jit, process);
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
		hash_map_sweep(&tracker->processes, settle_process, pipeline);
		images_settle(&pipeline->images);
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

/* What libdw and the tables hold is only estimated, so the heap has the last word. */
static bool is_near_ceiling(const struct pipeline *pipeline)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd > pipeline->options.max_memory_bytes / 4 * 3;
}

void pipeline_forget_samples(struct pipeline *pipeline)
{
	struct profile *profile = &pipeline->profile;
	bool is_crowded = is_near_ceiling(pipeline);

	profile_clear_samples(profile);
	recent_stacks_clear(&pipeline->recent);
	if (is_crowded)
		images_close_least_recent(&pipeline->images);
	if (!is_crowded && profile_memory(profile) + intern_memory(&pipeline->locations.keys) <=
				   MAX_KEPT_NAME_BYTES)
		return;

	hash_map_sweep(&pipeline->tracker.processes, forget_names_of, NULL);
	jit_symbols_deinit(&pipeline->kernel.added_code);
	tally_deinit(&pipeline->tally);
	native_names_deinit(&pipeline->native);
	locations_deinit(&pipeline->locations);
	profile_deinit(profile);
	malloc_trim(0);
}

void pipeline_finish(struct pipeline *pipeline)
{
	tracker_deinit(&pipeline->tracker);
	images_deinit(&pipeline->images);
	native_names_download(&pipeline->native, pipeline->tracker.access);
	tally_finish(&pipeline->tally, &pipeline->locations);
}
