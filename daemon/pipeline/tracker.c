#include "daemon/pipeline/tracker.h"

#include <errno.h>

#include "base/clock.h"
#include "daemon/host/proc_files.h"
#include "daemon/pipeline/mapping_budget.h"

enum {
	MAX_PROCESSES = 65536,
	CROWDED_PROCESSES = MAX_PROCESSES / 4 * 3,
	MAX_MAPS_READS = 3,
	/*
	 * Reading a list of mappings that is longer than this holds up the samples of all
	 * processes. So a rest follows, several times as long, in which no other such list is read.
	 */
	SLOW_MAPS_BYTES = 512 << 10,
	RESTS_PER_SLOW_READ = 4,
};

/* Other threads can outlive the leader. One that is forgotten too early is just read again. */
#define EXIT_GRACE_NS (2 * NS_PER_SECOND)
#define REREAD_NS (60 * NS_PER_SECOND)

void tracker_refill(struct tracker *tracker)
{
	tracker->drained_ns = clock_ns(CLOCK_MONOTONIC);
	side_band_queue_begin(&tracker->queue);
	tracker->source.drain(tracker->source.context, &tracker->queue);
	side_band_queue_end(&tracker->queue);
}

static struct process *find_process(const struct tracker *tracker, uint32_t pid)
{
	return hash_map_get(&tracker->processes, pid).pointer;
}

static void end_program(struct tracker *tracker, struct process *process)
{
	tracker->listener.program_ended(tracker->listener.context, process);
	address_space_deinit(&process->space);
	process->forked_ns = 0;
}

static bool free_process(void *process, void *tracker)
{
	end_program(tracker, process);
	free(process);
	return true;
}

static void forget_process(struct tracker *tracker, uint32_t pid)
{
	struct process *process = find_process(tracker, pid);

	if (process) {
		hash_map_remove(&tracker->processes, pid);
		free_process(process, tracker);
	}
}

static bool take_if_exited(void *process, void *tracker)
{
	return ((struct process *)process)->may_have_exited && free_process(process, tracker);
}

static bool take_if_crowded(void *process, void *context)
{
	struct tracker *tracker = context;

	return tracker->processes.count > CROWDED_PROCESSES && free_process(process, tracker);
}

/* For a parent and its child. A live process that is forgotten is just read again. */
static void make_room(struct tracker *tracker)
{
	mapping_budget_keep(tracker);
	if (tracker->processes.count + 2 <= MAX_PROCESSES)
		return;
	hash_map_sweep(&tracker->processes, take_if_exited, tracker);
	hash_map_sweep(&tracker->processes, take_if_crowded, tracker);
}

static struct process *find_or_add_process(struct tracker *tracker, uint32_t pid)
{
	struct process *known = find_process(tracker, pid);
	if (known)
		return known;

	SCOPED(heap) struct process *process = malloc(sizeof(*process));
	if (!process ||
	    !hash_map_put(&tracker->processes, (struct hash_slot){ pid, .pointer = process }))
		return NULL;

	*process =
		(struct process){ .task.ids = { .pid = pid, .tid = pid }, .needs_reading = true };
	if (tracker->max_mappings / 2 < MAX_MAPPINGS)
		process->space.limit = tracker->max_mappings / 2;
	return MOVE(process);
}

/*
 * /proc shows the present, and the samples are in the past. Takes out of `space` what has changed
 * since, and returns the time from which the rest can be trusted.
 */
static uint64_t rewind_space(const struct tracker *tracker, uint32_t pid,
			     struct address_space *space)
{
	const struct side_band_queue *queue = &tracker->queue;
	uint64_t trusted_from_ns = tracker->gap_end_ns;

	for (size_t i = queue->next; i < queue->records.count; i++) {
		const struct queued_record *queued = &queue->records.items[i];
		const struct side_band_record *record = &queued->record;

		if (queued->gap_end_ns > trusted_from_ns)
			trusted_from_ns = queued->gap_end_ns;
		if (record->pid != pid)
			continue;
		if (record->kind == SIDE_BAND_MAPPING && record->time_ns >= trusted_from_ns)
			address_space_expect(space, &record->mapping);
		else if (record->kind == SIDE_BAND_EXEC ||
			 (record->kind == SIDE_BAND_FORK && record->parent_pid != pid))
			address_space_deinit(space);
	}
	return trusted_from_ns;
}

/* The thread that it is read through may exit meanwhile, while the process lives on. */
static bool read_maps(struct tracker *tracker, struct process *process, struct address_space *space)
{
	struct file_request request = { .kind = FILE_MAPS, .task = process->task };

	for (int reads = 0; reads < MAX_MAPS_READS; reads++) {
		SCOPED(stream) FILE *maps = target_open_stream(tracker->access, &request);

		process->read_ns = clock_ns(CLOCK_MONOTONIC);
		if (!maps || !address_space_read(space, maps, process->read_ns))
			continue;

		uint64_t end_ns = clock_ns(CLOCK_MONOTONIC);
		process->is_slow_to_read = ftell(maps) > SLOW_MAPS_BYTES;
		if (process->is_slow_to_read)
			tracker->next_slow_read_ns =
				end_ns + RESTS_PER_SLOW_READ * (end_ns - process->read_ns);
		return true;
	}
	return false;
}

static bool must_wait_to_be_read(const struct tracker *tracker, struct process *process)
{
	if (clock_ns(CLOCK_MONOTONIC) >= tracker->next_slow_read_ns)
		return false;
	if (!process->is_slow_to_read) {
		struct file_request request = { .kind = FILE_MAPS, .task = process->task };
		SCOPED(stream) FILE *maps = target_open_stream(tracker->access, &request);

		process->is_slow_to_read =
			maps && fseek(maps, SLOW_MAPS_BYTES, SEEK_SET) == 0 && getc(maps) != EOF;
	}
	return process->is_slow_to_read;
}

static uint32_t read_parent(const struct tracker *tracker, const struct process *process)
{
	struct file_request request = { .kind = FILE_STATUS, .task = process->task };
	SCOPED(stream) FILE *status = target_open_stream(tracker->access, &request);

	return proc_parse_status(status).parent;
}

static void read_process(struct tracker *tracker, struct process *process)
{
	struct address_space space = { .limit = process->space.limit };

	errno = 0;
	process->is_partial = !read_maps(tracker, process, &space);
	/* It is tried again at its next sample. */
	if (process->is_partial && errno == ENOMEM)
		return;
	tracker->added_mappings += space.count;
	tracker->dropped_mappings += space.dropped;
	if (process->is_partial) {
		space.dropped = process->space.dropped;
	} else {
		if (!process->task.ancestors[0])
			process->task.ancestors[0] = read_parent(tracker, process);
		tracker_refill(tracker);
		address_space_trust_from(&space, &process->space,
					 rewind_space(tracker, process->task.ids.pid, &space));
	}
	address_space_deinit(&process->space);
	process->space = space;
	process->needs_reading = process->missed_dropped_mapping = false;
}

static enum membership membership(const struct tracker *tracker, uint32_t pid)
{
	return pid ? tracker->source.membership(tracker->source.context, pid) : MEMBER_NO;
}

struct process *tracker_adopt(struct tracker *tracker, uint32_t pid)
{
	make_room(tracker);

	struct process *process = find_or_add_process(tracker, pid);
	if (process && process->needs_reading)
		read_process(tracker, process);
	return process;
}

static void apply_mapping(struct tracker *tracker, const struct side_band_record *record)
{
	struct process *process = find_process(tracker, record->pid);

	if (!process)
		return;

	size_t dropped = process->space.dropped;
	/* During a gap, a lost record may have replaced this mapping. Only /proc can tell. */
	if (record->time_ns < tracker->gap_end_ns)
		address_space_doubt(&process->space, &record->mapping, tracker->gap_end_ns);
	else
		address_space_map(&process->space, &record->mapping, record->time_ns);
	tracker->added_mappings++;
	tracker->dropped_mappings += process->space.dropped - dropped;
}

/* The record is a copy, because reading the parent refills the queue. */
static void apply_fork(struct tracker *tracker, struct side_band_record record)
{
	struct process *parent = find_process(tracker, record.parent_pid);

	if (record.pid == record.parent_pid) {
		if (parent)
			parent->is_single_threaded = false;
		return;
	}

	forget_process(tracker, record.pid);
	if (membership(tracker, record.parent_pid) == MEMBER_YES)
		parent = tracker_adopt(tracker, record.parent_pid);
	struct process *child =
		parent && record.pid ? find_or_add_process(tracker, record.pid) : NULL;
	if (!child)
		return;

	child->task.ancestors[0] = record.parent_pid;
	memcpy(child->task.ancestors + 1, parent->task.ancestors,
	       (MAX_ANCESTORS - 1) * sizeof(*parent->task.ancestors));
	child->is_single_threaded = true;
	child->is_partial = parent->is_partial;
	child->is_slow_to_read = parent->is_slow_to_read;
	child->forked_ns = child->last_seen_ns = record.time_ns;
	tracker->added_mappings += parent->space.count;
	child->needs_reading = !address_space_copy(&child->space, &parent->space) ||
			       parent->needs_reading || parent->space.count == 0 ||
			       record.time_ns < tracker->gap_end_ns;
}

static void apply_exec(struct tracker *tracker, const struct side_band_record *record)
{
	struct process *process = membership(tracker, record->pid) == MEMBER_NO ?
					  find_process(tracker, record->pid) :
					  find_or_add_process(tracker, record->pid);
	if (!process)
		return;

	end_program(tracker, process);
	process->labels.labels[LABEL_COMMAND] = 0;
	process->needs_reading = record->time_ns < tracker->gap_end_ns;
	process->is_partial = process->is_launcher = process->may_have_exited = false;
	process->is_slow_to_read = false;
	process->is_single_threaded = !process->needs_reading;
	process->last_seen_ns = record->time_ns;
}

static void apply_exit(struct tracker *tracker, const struct side_band_record *record)
{
	struct process *process = find_process(tracker, record->pid);

	if (!process || record->tid != record->pid)
		return;
	process->may_have_exited = true;
	process->last_seen_ns = record->time_ns;
	/* Its last samples, in the kernel, need only its label. */
	if (process->is_single_threaded)
		end_program(tracker, process);
}

static bool doubt_process(void *pointer, void *context)
{
	struct process *process = pointer;

	(void)context;
	process->needs_reading = true;
	process->is_single_threaded = process->is_launcher = false;
	process->may_have_exited = true;
	return false;
}

static void apply(struct tracker *tracker, const struct queued_record *queued)
{
	const struct side_band_record *record = &queued->record;

	make_room(tracker);
	switch (record->kind) {
	case SIDE_BAND_MAPPING:
		apply_mapping(tracker, record);
		break;
	case SIDE_BAND_FORK:
		apply_fork(tracker, *record);
		break;
	case SIDE_BAND_EXEC:
		apply_exec(tracker, record);
		break;
	case SIDE_BAND_EXIT:
		apply_exit(tracker, record);
		break;
	case SIDE_BAND_KERNEL_CODE:
		tracker->listener.kernel_code_added(tracker->listener.context, record);
		break;
	case SIDE_BAND_THROTTLE:
		tracker->throttles++;
		break;
	case SIDE_BAND_LOST:
		tracker->lost_records += record->lost;
		if (queued->gap_end_ns) {
			tracker->gaps++;
			tracker->gap_end_ns = queued->gap_end_ns;
			hash_map_sweep(&tracker->processes, doubt_process, NULL);
		}
		break;
	}
}

void tracker_advance(struct tracker *tracker, uint64_t time_ns)
{
	if (time_ns >= tracker->drained_ns)
		tracker_refill(tracker);
	for (const struct queued_record *queued;
	     (queued = side_band_queue_take(&tracker->queue, time_ns));)
		apply(tracker, queued);
}

struct process *tracker_sampled(struct tracker *tracker, const struct sample_task *task,
				uint64_t time_ns, bool needs_mappings)
{
	make_room(tracker);

	struct process *process = find_process(tracker, task->pid);
	if (process && process->task.ids.start_ns && process->task.ids.start_ns != task->start_ns)
		forget_process(tracker, task->pid);
	process = find_or_add_process(tracker, task->pid);
	if (!process)
		return NULL;

	process->last_seen_ns = tracker->sampled_ns = time_ns;
	/* An exiting task has already lost its namespaces. */
	if (needs_mappings) {
		process->task.ids = *task;
		/* A JVM names its code only at its exit, so a live one must not be forgotten. */
		process->may_have_exited &= task->tid != task->pid && !process->needs_reading;
		/* There may be room by now for the mappings that were dropped. */
		process->needs_reading |=
			process->missed_dropped_mapping && time_ns > process->read_ns + REREAD_NS;
		if (process->needs_reading && !must_wait_to_be_read(tracker, process))
			read_process(tracker, process);
	}
	return process;
}

struct sweep {
	struct tracker *tracker;
	uint64_t time_ns;
};

static bool take_if_gone(void *pointer, void *context)
{
	const struct process *process = pointer;
	const struct sweep *sweep = context;
	bool is_crowded = sweep->tracker->processes.count > CROWDED_PROCESSES;

	bool is_dispensable = is_crowded || process->may_have_exited;
	return is_dispensable && process->last_seen_ns + EXIT_GRACE_NS < sweep->time_ns &&
	       free_process(pointer, sweep->tracker);
}

void tracker_sweep(struct tracker *tracker, uint64_t time_ns)
{
	hash_map_sweep(&tracker->processes, take_if_gone, &(struct sweep){ tracker, time_ns });
}

void tracker_deinit(struct tracker *tracker)
{
	hash_map_sweep(&tracker->processes, free_process, tracker);
	hash_map_deinit(&tracker->processes);
	side_band_queue_deinit(&tracker->queue);
}
