#include "daemon/service/rollups.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scoped.h"

enum {
	/* A round finds rollups that were removed or changed. It takes longer with more files. */
	MIN_ROUND_PAUSE_MS = 10 * MS_PER_SECOND,
	ROUND_PAUSE_MS_PER_FILE = 200,
	MAX_JOB_BYTES = 192 << 20,
	MAX_JOB_CPU_SECONDS = 300,
	/* On a busy host the job gets little of a CPU, so only a long wait shows that it hangs. */
	MAX_JOB_MS = 3600 * MS_PER_SECOND,
	LOWEST_PRIORITY = 19,
	EXIT_PATIENCE_MS = 1000,
};

void rollups_init(struct rollups *rollups, struct store_writer *writer)
{
	*rollups = (struct rollups){ .keeper.writer = writer };
}

static enum rollup_outcome end_job(struct rollups *rollups, int patience_ms)
{
	int status = child_end(&rollups->child, patience_ms);
	enum rollup_outcome outcome = ROLLUP_FAILED;

	if (status >= 0 && WIFEXITED(status) && WEXITSTATUS(status) < ROLLUP_OUTCOME_COUNT)
		outcome = WEXITSTATUS(status);
	child_release(&rollups->child);
	rollup_keeper_end_job(&rollups->keeper, clock_ms(CLOCK_MONOTONIC), outcome);
	return outcome;
}

void rollups_deinit(struct rollups *rollups)
{
	if (rollups->child.pid)
		end_job(rollups, 0);
	rollup_keeper_release(&rollups->keeper);
}

int rollups_fd(const struct rollups *rollups)
{
	return rollups->child.pid ? rollups->child.channel : -1;
}

static int limit_job(void *context, struct child_links *links)
{
	const struct rollup_job *job = context;

	(void)links;
	setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
	setrlimit(RLIMIT_CPU, &(struct rlimit){ MAX_JOB_CPU_SECONDS, MAX_JOB_CPU_SECONDS });
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ job->limits.max_bytes, job->limits.max_bytes });
	return 0;
}

static int run_job(void *context, struct child_links *links)
{
	(void)links;
	return (int)rollup_job_run(context);
}

/* A worker wrote the segments, so only a confined process may decode them. */
static void start_next_job(struct rollups *rollups, int64_t now_ms)
{
	SCOPED(rollup_job) struct rollup_job job = { 0 };

	if (!rollup_keeper_next_job(&rollups->keeper, now_ms, &job))
		return;

	struct child_job work = { .name = "cairn-rollup",
				  .kept_fds = job.fds.items,
				  .kept_count = job.fds.count,
				  .prepare = limit_job,
				  .run = run_job,
				  .context = &job,
				  .max_memory_bytes = MAX_JOB_BYTES,
				  .shares_no_memory = true };
	store_rollup_name(&job.rollup, rollups->job_name);
	if (child_start_confined(&rollups->child, &work, NULL) < 0)
		end_job(rollups, 0);
}

/* A round covers the history before the open segment, so it waits for that to have a block. */
static void begin_round_if_due(struct rollups *rollups, int64_t now_ms)
{
	const struct store_writer *writer = rollups->keeper.writer;
	int64_t pause_ms = MIN_ROUND_PAUSE_MS +
			   ROUND_PAUSE_MS_PER_FILE * (int64_t)store_file_count(&writer->store);

	if (writer->fd < 0 || !writer->segment_bytes || rollups->keeper.is_in_round ||
	    (writer->segment.number == rollups->round_segment &&
	     now_ms - rollups->round_ms < pause_ms))
		return;
	rollups->round_ms = now_ms;
	rollups->round_segment = writer->segment.number;
	rollup_keeper_begin_round(&rollups->keeper, writer->segment.start_ms);
}

static void log_setback(struct rollups *rollups, enum rollup_outcome outcome)
{
	const char *name = rollups->job_name;

	if (outcome == ROLLUP_FAILED)
		log_line("the process that makes the rollup %s failed; it is tried again later",
			 name);
	if (outcome == ROLLUP_HAS_FLAWS)
		log_line(
			"the rollup %s is left out, as a segment of that time is damaged or repeated; a query of that time names the file",
			name);
	if (outcome != ROLLUP_TOO_LARGE || rollups->keeper.job_room.shortage)
		return;
	/* On a build host this comes every hour. */
	if (!rollups->has_logged_too_large)
		log_line(
			"the rollup %s is left out, as its stacks are too varied to be worth the room; this is said once, and such times are slower to query",
			name);
	rollups->has_logged_too_large = true;
}

static void log_shortages(struct rollups *rollups)
{
	static const char *const causes[SHORTAGE_COUNT] = {
		[SHORTAGE_OF_MAX_SIZE] = "they would push out its oldest samples; raise max_size",
		[SHORTAGE_OF_DISK] =
			"they would leave less than 256 MiB free on the disk; free some room",
	};

	for (enum shortage shortage = SHORTAGE_NONE + 1; shortage < SHORTAGE_COUNT; shortage++) {
		if (rollups->keeper.has_met[shortage] && !rollups->has_logged_shortage[shortage])
			log_line(
				"part of the history gets no rollups and is slower to query, as %s",
				causes[shortage]);
		rollups->has_logged_shortage[shortage] = rollups->keeper.has_met[shortage];
	}
}

bool rollups_tend(struct rollups *rollups)
{
	int64_t now_ms = clock_ms(CLOCK_MONOTONIC);
	bool has_written = false;

	if (rollups->child.pid) {
		bool has_ended = child_watch(&rollups->child, 0) == CHILD_HAS_NEWS;

		if (!has_ended && now_ms - rollups->keeper.job_start_ms < MAX_JOB_MS)
			return false;

		enum rollup_outcome outcome = end_job(rollups, has_ended ? EXIT_PATIENCE_MS : 0);
		log_setback(rollups, outcome);
		has_written = outcome == ROLLUP_WRITTEN;
	}
	begin_round_if_due(rollups, now_ms);
	start_next_job(rollups, now_ms);
	log_shortages(rollups);
	return has_written;
}
