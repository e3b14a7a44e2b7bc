#include "daemon/run/worker.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/exit_status.h"
#include "base/scoped.h"
#include "daemon/capture/feed.h"
#include "daemon/host/host.h"
#include "daemon/run/block_sender.h"
#include "daemon/run/sleeper_reader.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/questions.h"
#include "output/history/segment.h"

enum {
	MAX_IMAGE_DESCRIPTORS = 512,
	CLOCK_STEP_MS = 500,
	MAX_EXPECTED_MEMBERS = 32, /* Searching more for an interpreter would delay the start. */
};

/* A command is searched for an interpreter after 1 ms, then 2 ms later, and so on up to this. */
#define LAST_SEARCH_DELAY_NS (16 * NS_PER_MS)

struct worker {
	struct worker_start start;
	bool only_finishes; /* Its forerunner died after the order to stop. */
	struct pid_list members;
	struct pipeline_options options;
	struct child_links *links;
	struct feed feed;
	struct pipeline *pipeline;
	struct block_sender sender;
	uint64_t unsent_since_ns;
	bool has_no_room_for_blocks; /* One that keeps its profile goes on without them. */
	struct sleeper_reader sleepers;
	uint64_t search_delay_ns; /* Until the next search of the command; 0 if there is none. */
	uint64_t runtime_wait_ns; /* The longest that a runtime lets samples wait. */
};

static unsigned descriptors_for_images(void)
{
	rlim_t share = sysconf(_SC_OPEN_MAX) / 4;

	return share < MAX_IMAGE_DESCRIPTORS ? share : MAX_IMAGE_DESCRIPTORS;
}

/* A limit that cairn was started with, as by ulimit -d, is a ceiling too. Zero is none. */
static uint64_t lower_to_data_limit(uint64_t max_bytes)
{
	struct rlimit given;

	if (getrlimit(RLIMIT_DATA, &given) != 0 || given.rlim_cur == RLIM_INFINITY)
		return max_bytes;
	return max_bytes && max_bytes < given.rlim_cur ? max_bytes : given.rlim_cur;
}

static void drain_side_band(void *context, struct side_band_queue *queue)
{
	cpu_events_drain(((struct worker *)context)->feed.events, queue);
}

/* It cannot look in /proc, so it goes by what the sampler shares with it. */
static enum membership membership_of(void *context, uint32_t pid)
{
	const struct sampler *sampler = ((struct worker *)context)->start.sampler;

	/* A process can be moved into a cgroup at any time. */
	if (sampler->target_kind == TARGET_CGROUPS)
		return MEMBER_MAYBE;
	if (sampler->target_kind == TARGET_ALL || sampler->operations->reports_only_targets)
		return MEMBER_YES;
	return sampler->operations->is_marked(sampler, pid) ? MEMBER_YES : MEMBER_NO;
}

static void show_counts(const struct worker *worker)
{
	const struct sample_counts *counts = &pipeline_tally(worker->pipeline)->counts;
	struct worker_watch *watch = worker->start.watch;

	watch->samples = counts->samples;
	watch->incomplete = counts->verdicts[VERDICT_INCOMPLETE];
	watch->lost = counts->lost;
}

static bool counts_open_waits(const struct worker *worker)
{
	return worker->start.plan->is_live && worker->start.sampler->options.collects_sleepers;
}

static void add_sample(struct worker *worker, const void *record, size_t size)
{
	if (counts_open_waits(worker))
		record = open_waits_trim(&worker->sleepers.open_waits, record, size);
	if (record)
		pipeline_add_sample(worker->pipeline, record, size);
	else
		pipeline_tally(worker->pipeline)->counts.lost++;
}

static void on_sample(void *context, const void *record, size_t size)
{
	struct worker *worker = context;
	const struct sample *sample = record;
	uint64_t stop_ns = worker->start.watch->stop_ns;

	/* The next worker will never see a sample that this one has read. */
	if (stop_ns && worker->start.watch->hands_over)
		stop_ns = 0;
	pipeline_clock(worker->pipeline)->end_ns = stop_ns;

	bool is_late = stop_ns && sample->time_ns > stop_ns;
	if (!is_late || !hash_map_get(&worker->sleepers.last_sleepers, sample->task.tid).number)
		add_sample(worker, record, size);
	show_counts(worker);
	activity_rest(worker->links->activity);
}

/* What a failed worker left in the ring has lost its side band, and may be what killed it. */
static void on_leftover(void *context, const void *record, size_t size)
{
	struct worker *worker = context;

	(void)size;
	pipeline_tally(worker->pipeline)->counts.lost +=
		!(((const struct sample *)record)->flags &
		  (SAMPLE_IS_FUNCTION | SAMPLE_IS_WAKING | SAMPLE_IS_RELEASE));
	show_counts(worker);
}

static int64_t wall_clock_offset_ns(void)
{
	return (int64_t)(clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC));
}

static struct advice_setting advice_setting_of(const struct worker_start *start)
{
	const struct naming_options *naming = &start->plan->pipeline.naming;

	return (struct advice_setting){
		.command = start->plan->answer || start->plan->is_live ? ADVISING_RECORD :
									 ADVISING_DAEMON,
		.samples_by_period =
			start->sampler->options.event.period || start->sampler->options.heap_period,
		.has_debug_directory = naming->debug_directories.paths.count,
		.downloads = naming->downloads,
		.is_live = start->plan->is_live,
		.skips_runtimes = naming->skips_runtimes,
		.unwinds_by_fp_alone = naming->preference == PREFER_FP,
		.reads_runtimes = sampler_reads_runtimes(start->sampler),
		.hides_kernel_from_root = host_sysctl("kptr_restrict", 0) >= 2,
	};
}

/* All that takes a path. It runs before the worker is confined, and reads nothing of a target. */
static int prepare(void *context, struct child_links *links)
{
	struct worker *worker = context;
	const struct worker_start *start = &worker->start;

	/* The side-band rings count as locked memory for a process that has no capabilities. */
	host_raise_limit(RLIMIT_MEMLOCK);
	host_raise_limit(RLIMIT_NOFILE);
	worker->links = links;
	worker->options = start->plan->pipeline;
	worker->options.max_memory_bytes = lower_to_data_limit(worker->options.max_memory_bytes);
	worker->options.keeps_profile = start->plan->answer;
	worker->options.function_wishes = start->sampler->function_wishes;
	worker->options.heap = start->sampler->heap.state;
	/* A block cannot hold what is live, so a worker that dies takes that with it. */
	worker->has_no_room_for_blocks = worker->options.heap;
	worker->options.naming.max_descriptors = descriptors_for_images();
	worker->options.naming.advice = advice_setting_of(start);
	target_list_members(start->plan->target, start->sampler, &worker->members);
	return feed_init(&worker->feed, start->sampler, &links->opener.capture, &links->err);
}

static void expect_runtimes(struct worker *worker, const struct pid_list *members)
{
	const struct worker_start *start = &worker->start;

	/* After a reload, samples are waiting. They will show any that a new capture lacks. */
	for (size_t i = 0;
	     !start->resumes_from_ns && i < members->pids.count && i < MAX_EXPECTED_MEMBERS; i++) {
		uint32_t pid = members->pids.items[i];

		if (pid == start->plan->launcher_pid)
			worker->search_delay_ns =
				sampler_reads_runtimes(start->sampler) ? NS_PER_MS : 0;
		else
			pipeline_expect_runtime(worker->pipeline,
						&(struct sample_task){ .pid = pid, .tid = pid },
						i < start->plan->target->named_count);
		activity_rest(worker->links->activity);
	}
}

/* An interpreter takes a few milliseconds to start, and a sample may not come in that time. */
static void expect_runtime_of_command(struct worker *worker)
{
	uint32_t pid = worker->start.plan->launcher_pid;

	worker->search_delay_ns *= 2;
	if (pipeline_expect_runtime(worker->pipeline,
				    &(struct sample_task){ .pid = pid, .tid = pid }, false) ||
	    worker->search_delay_ns > LAST_SEARCH_DELAY_NS)
		worker->search_delay_ns = 0;
}

static int start_sampling(struct worker *worker, struct error *err)
{
	const struct worker_start *start = &worker->start;
	SCOPED(pid_list) struct pid_list members = worker->members;

	worker->pipeline =
		pipeline_new(&worker->options, &worker->links->opener.access,
			     (struct side_band_source){ drain_side_band, membership_of, worker });
	if (!worker->pipeline)
		return error_no_memory(err);
	worker->sleepers = (struct sleeper_reader){ &worker->feed,    start->sampler,
						    worker->pipeline, worker->links->activity,
						    on_sample,	      .context = worker };
	pipeline_tally(worker->pipeline)->counts = start->ledger.counts;
	pipeline_clock(worker->pipeline)->wall_offset_ns = wall_clock_offset_ns();
	if (!start->resumes_from_ns)
		feed_read_all(&worker->feed, on_leftover, worker);
	worker->unsent_since_ns = start->resumes_from_ns ?: clock_ns(CLOCK_MONOTONIC);
	if (worker->only_finishes)
		return 0;

	expect_runtimes(worker, &members);
	int rc = feed_start(&worker->feed, members.pids.items, members.pids.count, err);
	if (start->resumes_from_ns)
		pipeline_clock(worker->pipeline)->resumed_ns = clock_ns(CLOCK_MONOTONIC);
	else
		worker->unsent_since_ns = worker->feed.started_ns;
	worker->sleepers.open_waits.start_ns = worker->unsent_since_ns;
	for (size_t i = 0; rc == 0 && i < members.pids.count; i++) {
		pipeline_adopt(worker->pipeline, members.pids.items[i],
			       members.pids.items[i] == start->plan->launcher_pid);
		activity_rest(worker->links->activity);
	}
	return rc;
}

static void tell(const struct worker *worker, struct worker_message message, int fd)
{
	if (channel_send(worker->links->channel, &message, sizeof(message), fd) < 0)
		_exit(EXIT_FAILED);
}

/* Returns a descriptor or -errno. */
static int make_block(struct worker *worker, uint64_t until_ns, struct ledger *out)
{
	struct pipeline *pipeline = worker->pipeline;
	const struct sample_counts *counts = &pipeline_tally(pipeline)->counts;
	uint64_t lost = worker->start.sampler->losses->all + counts->lost +
			worker->start.watch->lost_elsewhere;
	struct profile_span span = { pipeline_wall_ms(pipeline, worker->unsent_since_ns),
				     pipeline_wall_ms(pipeline, until_ns),
				     lost - worker->start.ledger.lost_in_blocks };
	if (span.end_ms < span.start_ms)
		span.end_ms = span.start_ms;

	int fd = block_sender_make(&worker->sender, pipeline_profile(pipeline), span,
				   worker->start.plan->answer);
	if (worker->options.max_memory_bytes || fd < 0)
		block_sender_trim(&worker->sender);
	*out = (struct ledger){ *counts, lost };
	activity_rest(worker->links->activity);
	return fd;
}

static void lose_unsent_samples(struct worker *worker)
{
	struct sample_counts *counts = &pipeline_tally(worker->pipeline)->counts;
	const struct sample_counts *sent = &worker->start.ledger.counts;

	counts->lost += counts->samples - sent->samples;
	counts->shed[SHED_SAMPLES] += counts->samples - sent->samples;
	counts->shed[SHED_STACKS] = sent->shed[SHED_STACKS];
	counts->samples = sent->samples;
	memcpy(counts->verdicts, sent->verdicts, sizeof(counts->verdicts));
	pipeline_forget_samples(worker->pipeline);
	show_counts(worker);
}

/* A block takes about as much memory again as its samples, and more if they have inlined calls. */
static int make_block_that_fits(struct worker *worker, uint64_t until_ns, struct ledger *out)
{
	int fd = make_block(worker, until_ns, out);

	for (enum shrink_step step = SHRINK_CACHES;
	     fd < 0 && pipeline_shrink_for_block(worker->pipeline, step); step++)
		fd = make_block(worker, until_ns, out);
	if (fd < 0) {
		lose_unsent_samples(worker);
		fd = make_block(worker, until_ns, out);
	}
	return fd;
}

static void send_block(struct worker *worker, uint64_t until_ns)
{
	struct pipeline *pipeline = worker->pipeline;
	bool keeps_profile = worker->start.plan->answer;
	SCOPED(fd) int fd = -1;
	struct ledger ledger;

	pipeline_tally(pipeline)->counts.throttles += worker->feed.throttles;
	worker->feed.throttles = 0;
	if (counts_open_waits(worker))
		open_waits_round_up_counts(pipeline_profile(pipeline));
	pipeline_settle(pipeline, !keeps_profile);
	activity_rest(worker->links->activity);

	if (!keeps_profile)
		fd = make_block_that_fits(worker, until_ns, &ledger);
	else if (!worker->has_no_room_for_blocks)
		fd = make_block(worker, until_ns, &ledger);
	/* The supervisor counts the samples as lost, and starts afresh. */
	if (fd < 0 && !keeps_profile)
		_exit(EXIT_FAILED);

	worker->has_no_room_for_blocks = fd < 0;
	if (fd >= 0) {
		worker->start.ledger = ledger;
		tell(worker, (struct worker_message){ .news = NEWS_BLOCK, .ledger = ledger }, fd);
	}
	if (until_ns > worker->unsent_since_ns)
		worker->unsent_since_ns = until_ns;
	if (!keeps_profile)
		pipeline_forget_samples(pipeline);
}

static uint64_t block_due_ns(const struct worker *worker)
{
	return worker->unsent_since_ns + worker_block_interval_ms(worker->start.plan) * NS_PER_MS;
}

/* Returns whether to go on. */
static bool wait_for_samples(const struct worker *worker)
{
	uint64_t due_ns = block_due_ns(worker);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t timeout_ns =
		worker->search_delay_ns ?: worker->start.plan->read_interval_ms * NS_PER_MS;
	struct pollfd waits[1 + MAX_FEED_WAITS] = { { .fd = worker->links->channel,
						      .events = POLLIN } };
	size_t count = 1 + feed_list_waits(&worker->feed, waits + 1);

	if (worker->runtime_wait_ns < timeout_ns)
		timeout_ns = worker->runtime_wait_ns;
	if (worker->feed.read_by_ns < due_ns)
		due_ns = worker->feed.read_by_ns;
	if (now_ns + timeout_ns > due_ns)
		timeout_ns = due_ns > now_ns ? due_ns - now_ns : 0;
	ppoll(waits, count,
	      &(struct timespec){ (time_t)(timeout_ns / NS_PER_SECOND),
				  (long)(timeout_ns % NS_PER_SECOND) },
	      NULL);
	return !waits[0].revents;
}

static void finish_sampling(struct worker *worker)
{
	if (!worker->start.watch->hands_over)
		feed_stop(&worker->feed);
	pipeline_tally(worker->pipeline)->counted_by_perf = worker->feed.counted;
	sleeper_reader_finish(&worker->sleepers, worker->start.watch->stop_ns);
	pipeline_end_samples(worker->pipeline);
}

static void watch_runtimes(struct worker *worker)
{
	worker->runtime_wait_ns = pipeline_watch_runtimes(
		worker->pipeline, NS_PER_SECOND / (worker->start.sampler->rate_hz ?: 1));
}

static void sample(struct worker *worker)
{
	struct pipeline *pipeline = worker->pipeline;

	watch_runtimes(worker);
	while (wait_for_samples(worker)) {
		if (worker->search_delay_ns)
			expect_runtime_of_command(worker);

		uint64_t read_until_ns = feed_read(&worker->feed, on_sample, worker);
		int64_t offset_ns = wall_clock_offset_ns();
		bool clock_stepped = llabs(offset_ns - pipeline_clock(pipeline)->wall_offset_ns) >
				     (int64_t)(CLOCK_STEP_MS * NS_PER_MS);

		pipeline_advance(pipeline, read_until_ns);
		watch_runtimes(worker);
		activity_rest(worker->links->activity);
		if (!clock_stepped && read_until_ns < block_due_ns(worker))
			continue;
		if (counts_open_waits(worker))
			read_until_ns =
				sleeper_reader_look(&worker->sleepers, worker->unsent_since_ns);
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
	struct profile *profile = pipeline_profile(worker->pipeline);
	struct selection selection = SELECT_ALL;
	struct segment_report report;
	struct merger merger;

	selection.spreads_waits = true;
	selection.wait_grid = (struct time_grid){ profile->origin_ms, profile->tick_ms };
	merger_init(&merger, profile, selection);
	int rc = segment_read(worker->start.earlier_blocks_fd, &merger, &report);
	merger_deinit(&merger);
	return rc;
}

static int answer(void *context, unsigned question, FILE *stream)
{
	const struct worker *worker = context;
	const struct worker_plan *plan = worker->start.plan;

	return plan->answer(plan->context, worker->pipeline, question, stream);
}

static int run(void *context, struct child_links *links)
{
	struct worker *worker = context;
	const struct worker_start *start = &worker->start;

	block_sender_init(&worker->sender, start->plan->pipeline.naming.lines);

	int rc = start_sampling(worker, &links->err);
	if (rc < 0)
		return rc;
	tell(worker,
	     (struct worker_message){ .news = NEWS_SAMPLING, .time_ns = worker->unsent_since_ns },
	     -1);
	if (!worker->only_finishes)
		sample(worker);
	send_block(worker, start->watch->stop_ns);
	block_sender_deinit(&worker->sender);

	if (start->plan->answer) {
		pipeline_clock(worker->pipeline)->exits_count_from_ns =
			start->watch->exits_count_from_ns;
		pipeline_finish(worker->pipeline);
		activity_rest(links->activity);
		if (start->earlier_blocks_fd >= 0 && restore_earlier_blocks(worker) < 0)
			return EXIT_FAILED;
	}
	tell(worker, (struct worker_message){ .news = NEWS_FINISHED }, -1);
	questions_answer(links, answer, worker);
	return EXIT_DONE;
}

int worker_spawn(struct child *child, const struct worker_start *start, struct error *err)
{
	struct worker worker = { .start = *start, .only_finishes = start->watch->stop_ns };
	const struct sampler *sampler = start->sampler;
	SCOPED(heap)
	int *kept = calloc(1 + sampler->wakeup_count + sampler->held_timers.count, sizeof(*kept));
	struct child_job job = { .name = "cairn-worker",
				 .opener = start->opener,
				 .kept_fds = kept,
				 .prepare = prepare,
				 .run = run,
				 .context = &worker,
				 .max_memory_bytes = start->plan->pipeline.max_memory_bytes };

	if (!kept)
		return error_no_memory(err);
	kept[job.kept_count++] = start->earlier_blocks_fd;
	for (size_t i = 0; i < sampler->wakeup_count; i++)
		kept[job.kept_count++] = sampler->wakeup_fds[i];
	for (size_t i = 0; i < sampler->held_timers.count; i++)
		kept[job.kept_count++] = sampler->held_timers.items[i];
	return child_start_confined(child, &job, err);
}
