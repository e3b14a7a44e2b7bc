#include "daemon/run/worker.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/exit_status.h"
#include "base/whole_io.h"
#include "daemon/host/host.h"
#include "daemon/host/thread_copy.h"
#include "daemon/run/block_sender.h"
#include "daemon/run/feed.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/sandbox.h"
#include "output/history/segment.h"

enum {
	MAX_IMAGE_DESCRIPTORS = 512,
	CLOCK_STEP_MS = 500,
};

struct worker {
	struct worker_start start;
	struct remote_access remote;
	struct feed feed;
	struct pipeline *pipeline;
	struct block_sender sender;
	uint64_t unsent_since_ns;
	struct hash_map
		sleepers; /* Threads whose last wait is in their own record, not the ring's. */
};

static unsigned descriptors_for_images(void)
{
	rlim_t share = sysconf(_SC_OPEN_MAX) / 4;

	return share < MAX_IMAGE_DESCRIPTORS ? share : MAX_IMAGE_DESCRIPTORS;
}

static void drain_side_band(void *context, struct side_band_queue *queue)
{
	feed_drain_side_band(&((struct worker *)context)->feed, queue);
}

static enum membership membership_of(void *context, uint32_t pid)
{
	const struct worker_start *start = &((struct worker *)context)->start;

	return target_membership(start->plan->target, start->sampler, pid);
}

static void show_counts(const struct worker *worker)
{
	const struct sample_counts *counts = &pipeline_tally(worker->pipeline)->counts;
	struct worker_watch *watch = worker->start.watch;

	watch->samples = counts->samples;
	watch->incomplete = counts->verdicts[VERDICT_INCOMPLETE];
	watch->lost = counts->lost;
}

static void on_sample(void *context, const void *record, size_t size)
{
	struct worker *worker = context;
	const struct sample *sample = record;
	uint64_t stop_ns = pipeline_clock(worker->pipeline)->end_ns = worker->start.watch->stop_ns;
	bool is_late = stop_ns && sample->time_ns > stop_ns;

	if (!is_late || !hash_map_get(&worker->sleepers, sample->task.tid).number)
		pipeline_add_sample(worker->pipeline, record, size);
	show_counts(worker);
	activity_rest(&worker->start.watch->activity);
}

/* What the last worker left in the ring has lost its side band, and may be what killed it. */
static void on_leftover(void *context, const void *record, size_t size)
{
	struct worker *worker = context;

	(void)record;
	(void)size;
	pipeline_tally(worker->pipeline)->counts.lost++;
	show_counts(worker);
}

static int64_t wall_clock_offset_ns(void)
{
	return (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
}

/* Nothing of a target is read until the sandbox is entered. */
static int prepare(struct worker *worker, struct error *err)
{
	const struct worker_start *start = &worker->start;
	const struct worker_plan *plan = start->plan;
	struct pipeline_options options = plan->pipeline;
	SCOPED(pid_list) struct pid_list members = { 0 };

	/* The side-band rings count as locked memory for one who has no capabilities. */
	host_raise_limit(RLIMIT_MEMLOCK);
	host_raise_limit(RLIMIT_NOFILE);
	options.naming.max_descriptors = descriptors_for_images();
	remote_access_init(&worker->remote, start->opener_channel, &start->watch->activity);
	target_list_members(plan->target, &members);

	struct perf_target target = { plan->target->kind, plan->target->cgroups, plan->rate_hz };
	int rc = feed_init(&worker->feed, start->sampler, &worker->remote,
			   (struct feed_options){ target, !start->watch->stop_ns }, err);
	if (rc == 0)
		rc = sampler_give_up_control(start->sampler, err);
	if (rc == 0)
		rc = sandbox_enter(plan->max_memory_bytes, err);
	if (rc < 0)
		return rc;

	worker->pipeline =
		pipeline_new(&options, &worker->remote.access,
			     (struct side_band_source){ drain_side_band, membership_of, worker });
	if (!worker->pipeline)
		return error_no_memory(err);
	pipeline_tally(worker->pipeline)->counts = start->ledger.counts;
	pipeline_clock(worker->pipeline)->wall_offset_ns = wall_clock_offset_ns();
	feed_read_all(&worker->feed, on_leftover, worker);
	worker->unsent_since_ns = clock_ns(CLOCK_MONOTONIC);
	if (!worker->feed.events)
		return 0;

	sampler_start_waits(start->sampler, worker->unsent_since_ns);
	rc = feed_start(&worker->feed, err);
	for (size_t i = 0; rc == 0 && i < members.pids.count; i++) {
		pipeline_adopt(worker->pipeline, members.pids.items[i],
			       members.pids.items[i] == plan->launcher_pid);
		if (worker->feed.reader)
			perf_reader_adopt(worker->feed.reader, members.pids.items[i]);
		activity_rest(&start->watch->activity);
	}
	return rc;
}

static void tell(const struct worker *worker, struct worker_message message, int fd)
{
	if (channel_send(worker->start.supervisor_channel, &message, sizeof(message), fd) < 0)
		_exit(EXIT_FAILED);
}

/* If no block can be made, the supervisor counts its samples as lost and starts afresh. */
static void send_block(struct worker *worker, uint64_t until_ns)
{
	struct pipeline *pipeline = worker->pipeline;
	struct ledger *ledger = &worker->start.ledger;
	bool keeps_profile = worker->start.plan->answer;

	pipeline_tally(pipeline)->counts.throttles += worker->feed.throttles;
	worker->feed.throttles = 0;
	pipeline_settle(pipeline, !keeps_profile);
	activity_rest(&worker->start.watch->activity);

	uint64_t lost = sampler_lost(worker->start.sampler) +
			pipeline_tally(pipeline)->counts.lost + worker->start.watch->lost_elsewhere;
	struct profile_span span = { pipeline_wall_ms(pipeline, worker->unsent_since_ns),
				     pipeline_wall_ms(pipeline, until_ns),
				     lost - ledger->lost_in_blocks };
	if (span.end_ms < span.start_ms)
		span.end_ms = span.start_ms;

	SCOPED(fd)
	int fd =
		block_sender_make(&worker->sender, pipeline_profile(pipeline), span, keeps_profile);
	if (fd < 0)
		_exit(EXIT_FAILED);
	*ledger = (struct ledger){ pipeline_tally(pipeline)->counts, lost };
	tell(worker, (struct worker_message){ .news = NEWS_BLOCK, .ledger = *ledger }, fd);
	if (until_ns > worker->unsent_since_ns)
		worker->unsent_since_ns = until_ns;
	if (!keeps_profile)
		pipeline_forget_samples(pipeline);
}

/* Returns whether to go on. */
static bool wait_for_samples(const struct worker *worker)
{
	uint64_t due_ns = worker->unsent_since_ns + BLOCK_INTERVAL_MS * NS_PER_MS;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t timeout_ns = worker->start.plan->read_interval_ms * NS_PER_MS;
	struct pollfd waits[1 + MAX_FEED_WAITS] = { { .fd = worker->start.supervisor_channel,
						      .events = POLLIN } };
	size_t count = 1 + feed_list_waits(&worker->feed, waits + 1);

	if (worker->feed.next_search_ns < due_ns)
		due_ns = worker->feed.next_search_ns;
	if (now_ns + timeout_ns > due_ns)
		timeout_ns = due_ns > now_ns ? due_ns - now_ns : 0;
	ppoll(waits, count,
	      &(struct timespec){ (time_t)(timeout_ns / NS_PER_SECOND),
				  (long)(timeout_ns % NS_PER_SECOND) },
	      NULL);
	return !waits[0].revents;
}

static void visit_sleepers(struct worker *worker, int fd, sample_handler *handler)
{
	SCOPED(heap) struct sample_record *record = malloc(sizeof(*record));
	uint64_t size;

	for (off_t at = 0;
	     record && pread_whole(fd, &size, sizeof(size), at) == 0 && size <= sizeof(*record) &&
	     pread_whole(fd, record, size, at + (off_t)sizeof(size)) == 0;
	     at += (off_t)(sizeof(size) + size))
		handler(worker, record, size);
}

static void note_sleeper(void *context, const void *record, size_t size)
{
	const struct sample *sample = record;

	(void)size;
	if (sample->flags & SAMPLE_IS_WAIT)
		hash_map_put(&((struct worker *)context)->sleepers,
			     (struct hash_slot){ sample->task.tid, .number = true });
}

static void finish_sampling(struct worker *worker)
{
	feed_stop(&worker->feed);
	pipeline_tally(worker->pipeline)->counted_by_perf = worker->feed.counted;

	bool collects = worker->start.plan->collects_sleepers;
	SCOPED(fd)
	int fd = collects ? remote_access_collect_sleepers(&worker->remote,
							   worker->start.watch->stop_ns) :
			    -1;

	pipeline_tally(worker->pipeline)->counts.lost += collects && fd < 0;
	if (fd >= 0)
		visit_sleepers(worker, fd, note_sleeper);
	feed_read_all(&worker->feed, on_sample, worker);
	if (fd >= 0)
		visit_sleepers(worker, fd, on_sample);
	pipeline_end_samples(worker->pipeline);
}

static void sample(struct worker *worker)
{
	struct pipeline *pipeline = worker->pipeline;

	while (wait_for_samples(worker)) {
		uint64_t read_until_ns = feed_read(&worker->feed, on_sample, worker);
		int64_t offset_ns = wall_clock_offset_ns();
		bool clock_stepped = llabs(offset_ns - pipeline_clock(pipeline)->wall_offset_ns) >
				     (int64_t)(CLOCK_STEP_MS * NS_PER_MS);

		pipeline_advance(pipeline, read_until_ns);
		activity_rest(&worker->start.watch->activity);
		if (!clock_stepped &&
		    read_until_ns < worker->unsent_since_ns + BLOCK_INTERVAL_MS * NS_PER_MS)
			continue;
		send_block(worker, read_until_ns);
		/* A little drift is let be, so that each span begins where the last one ended. */
		if (llabs(offset_ns - pipeline_clock(pipeline)->wall_offset_ns) >
		    (int64_t)(20 * NS_PER_MS))
			pipeline_clock(pipeline)->wall_offset_ns = offset_ns;
	}
	finish_sampling(worker);
}

static int restore_earlier_blocks(const struct worker *worker)
{
	struct segment_report report;
	struct merger merger;

	merger_init(&merger, pipeline_profile(worker->pipeline), SELECT_ALL);
	int rc = segment_read(worker->start.earlier_blocks_fd, &merger, &report);
	merger_deinit(&merger);
	return rc;
}

static int answer(const struct worker *worker, unsigned question, int fd)
{
	const struct worker_plan *plan = worker->start.plan;
	char buffer[64 << 10];
	FILE *stream = fdopen(fd, "w");
	if (!stream)
		return -errno;

	setvbuf(stream, buffer, _IOFBF, sizeof(buffer));
	int rc = plan->answer(plan->context, worker->pipeline, question, stream);
	bool failed = ferror(stream);
	if ((fclose(stream) != 0 || failed) && rc == 0)
		rc = errno ? -errno : -EIO;
	return rc;
}

static void answer_questions(const struct worker *worker)
{
	int channel = worker->start.supervisor_channel, fd;

	for (unsigned question; channel_receive(channel, &question, sizeof(question), &fd);)
		if (question != ORDER_STOP)
			tell(worker,
			     (struct worker_message){ .news = NEWS_ANSWERED,
						      .rc = answer(worker, question, fd) },
			     -1);
}

int worker_main(const struct worker_start *start)
{
	struct worker worker = { .start = *start };
	struct worker_message message = { .news = NEWS_CANNOT_START };

	block_sender_init(&worker.sender, start->plan->pipeline.naming.lines);
	if (prepare(&worker, &message.error) < 0) {
		tell(&worker, message, -1);
		return EXIT_FAILED;
	}
	tell(&worker,
	     (struct worker_message){ .news = NEWS_SAMPLING, .time_ns = worker.unsent_since_ns },
	     -1);
	if (worker.feed.events)
		sample(&worker);
	send_block(&worker, start->watch->stop_ns);
	block_sender_deinit(&worker.sender);

	if (start->plan->answer) {
		pipeline_finish(worker.pipeline);
		activity_rest(&start->watch->activity);
		if (start->earlier_blocks_fd >= 0 && restore_earlier_blocks(&worker) < 0)
			return EXIT_FAILED;
	}
	tell(&worker, (struct worker_message){ .news = NEWS_FINISHED }, -1);
	answer_questions(&worker);
	return EXIT_DONE;
}
