#include "daemon/run/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/scoped.h"
#include "base/whole_io.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/opener.h"
#include "output/history/block.h"

enum {
	TICK_MS = 1000,
	/* A worker that lived less than this is not replaced until as long again has passed. */
	SHORT_LIFE_MS = 1000,
	MAX_FINISH_TRIES = 5,
	MAX_SAVED_BYTES = 64 << 20,
};

#define NO_NEWS ((enum worker_news) - 1)

static void dismiss_worker(struct supervisor *supervisor)
{
	child_release(&supervisor->worker);
	child_release(&supervisor->opener);
}

static int spawn_opener(struct supervisor *supervisor, struct error *err)
{
	const struct naming_options *naming = &supervisor->plan.pipeline.naming;
	struct policy policy = { .sampler = supervisor->sampler,
				 .allows_jit_names = true,
				 .allows_source = supervisor->plan.reads_source,
				 .debug_directories = naming->debug_directories.paths.items,
				 .debug_directory_count = naming->debug_directories.paths.count,
				 .read_recipe = naming->skips_runtimes ? NULL : runtime_read_recipe,
				 .downloader = supervisor->plan.downloader,
				 .set_aside = &supervisor->set_aside };

	return opener_start(&supervisor->opener, &policy, err);
}

static int spawn_worker(struct supervisor *supervisor, struct error *err)
{
	uint64_t size = supervisor->saved_blocks_bytes;
	/* The worker gets a copy of the saved blocks, so that it cannot change them. */
	SCOPED(fd) int copy = size ? memfd_create("cairn-earlier", MFD_CLOEXEC) : -1;
	struct worker_start start = { .plan = &supervisor->plan,
				      .sampler = supervisor->sampler,
				      .watch = supervisor->watch,
				      .ledger = supervisor->ledger,
				      .resumes_from_ns = supervisor->resumes_from_ns,
				      .opener = &supervisor->opener,
				      .earlier_blocks_fd = copy };

	if (size &&
	    sendfile(copy, supervisor->saved_blocks_fd, &(off_t){ 0 }, size) != (ssize_t)size)
		return error_from_errno(err, "starting the worker");
	return worker_spawn(&supervisor->worker, &start, err);
}

static int spawn(struct supervisor *supervisor, struct error *err)
{
	dismiss_worker(supervisor);
	supervisor->last_news = NO_NEWS;
	supervisor->refusal.text[0] = '\0';
	supervisor->next_spawn_ns = clock_ns(CLOCK_MONOTONIC) + SHORT_LIFE_MS * NS_PER_MS;

	int rc = spawn_opener(supervisor, err);
	return rc < 0 ? rc : spawn_worker(supervisor, err);
}

static bool read_block(struct supervisor *supervisor, int fd)
{
	off_t size = lseek(fd, 0, SEEK_END);

	supervisor->block.count = size;
	return size > 0 && size <= BLOCK_HEADER_BYTES + BLOCK_MAX_BYTES &&
	       vector_reserve(&supervisor->block, (size_t)size) &&
	       pread_whole(fd, supervisor->block.items, size, 0) == 0;
}

/* Once one is missing, no later one is saved, and a crash loses all since. */
static void save_block(struct supervisor *supervisor, const struct ledger *ledger, bool is_read)
{
	size_t size = supervisor->block.count;

	if (is_read &&
	    supervisor->saved_ledger.counts.samples == supervisor->ledger.counts.samples &&
	    supervisor->saved_blocks_bytes + size <= MAX_SAVED_BYTES &&
	    pwrite(supervisor->saved_blocks_fd, supervisor->block.items, size,
		   (off_t)supervisor->saved_blocks_bytes) == (ssize_t)size) {
		supervisor->saved_blocks_bytes += size;
		supervisor->saved_ledger = *ledger;
	}
}

static void take_block(struct supervisor *supervisor, const struct ledger *ledger, int fd)
{
	const struct ledger *last = &supervisor->ledger;
	bool is_read = read_block(supervisor, fd);

	if (supervisor->plan.answer) {
		save_block(supervisor, ledger, is_read);
	} else if (!is_read ||
		   !supervisor->handle_block(supervisor->context, supervisor->block.items,
					     supervisor->block.count)) {
		uint64_t samples = ledger->counts.samples - last->counts.samples;

		supervisor->lost_in_store += samples;
		supervisor->watch->lost_elsewhere +=
			samples + ledger->lost_in_blocks - last->lost_in_blocks;
		for (size_t i = 0; i < VERDICT_COUNT; i++)
			supervisor->unstored_verdicts[i] +=
				ledger->counts.verdicts[i] - last->counts.verdicts[i];
	}
	supervisor->ledger = *ledger;
}

/* Returns false if the worker has gone. */
static bool receive(struct supervisor *supervisor)
{
	struct worker_message message;
	SCOPED(fd) int fd = -1;

	if (channel_receive(supervisor->worker.channel, &message, sizeof(message), &fd) !=
	    sizeof(message))
		return false;

	supervisor->last_news = message.news;
	if (message.news == NEWS_BLOCK)
		take_block(supervisor, &message.ledger, fd);
	if (message.news == NEWS_SAMPLING && !supervisor->watch->start_ns)
		supervisor->watch->start_ns = message.time_ns;
	return true;
}

static void log_failure(const struct supervisor *supervisor, bool hung, int status, uint64_t lost)
{
	const struct file_tag *file = &supervisor->worker.report->activity.file;
	char how[64] = "hung", where[256] = "";

	if (!hung)
		snprintf(how, sizeof(how), "died (%s)",
			 status >= 0 && WIFSIGNALED(status) ?
				 strsignal(WTERMSIG(status)) :
				 "out of memory, or without its opener");
	if (file->key)
		snprintf(where, sizeof(where), " in %.*s, which is set aside for %d minutes",
			 (int)sizeof(file->path), file->path, SET_ASIDE_MINUTES);
	log_line("the worker %s%s; %" PRIu64 " samples are lost, and another takes over", how,
		 where, lost);
}

static void bury_worker(struct supervisor *supervisor, bool hung)
{
	struct worker_watch *watch = supervisor->watch;
	const struct child_report *report = supervisor->worker.report;
	int status = child_end(&supervisor->worker, hung ? 0 : TICK_MS);

	child_release(&supervisor->opener);
	while (child_watch(&supervisor->worker, 0) == CHILD_HAS_NEWS && receive(supervisor))
		continue;
	if (supervisor->plan.answer)
		supervisor->ledger = supervisor->saved_ledger;

	struct sample_counts *counts = &supervisor->ledger.counts;
	uint64_t lost = watch->samples - counts->samples;
	counts->lost = watch->lost += lost;
	watch->samples = counts->samples;
	watch->incomplete = counts->verdicts[VERDICT_INCOMPLETE];
	supervisor->saved_ledger = supervisor->ledger;
	supervisor->plan.launcher_pid = 0;
	if (child_failure(&supervisor->worker, &supervisor->refusal) < 0)
		return;

	supervisor->restarts++;
	if (report->activity.file.key)
		set_aside_add(&supervisor->set_aside, report->activity.file.key);
	log_failure(supervisor, hung, status, lost);
}

static void check_worker(struct supervisor *supervisor, int timeout_ms)
{
	enum child_state state = child_watch(&supervisor->worker, timeout_ms);

	child_relay(&supervisor->opener);
	if (state == CHILD_HANGS || (state == CHILD_HAS_NEWS && !receive(supervisor)))
		bury_worker(supervisor, state == CHILD_HANGS);
}

/* Returns false if the worker goes first. */
static bool wait_for(struct supervisor *supervisor, enum worker_news news)
{
	while (supervisor->worker.pid && supervisor->last_news != news)
		check_worker(supervisor, TICK_MS);
	return supervisor->worker.pid;
}

static int fail(const struct supervisor *supervisor, struct error *err)
{
	return error_set(err, -ECHILD, "%s",
			 supervisor->refusal.text[0] ?
				 supervisor->refusal.text :
				 "no worker could do its job; free some memory, or report this");
}

static int init(struct supervisor *supervisor, struct error *err)
{
	void *watch = mmap(NULL, sizeof(struct worker_watch), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (watch == MAP_FAILED)
		return error_no_memory(err);

	supervisor->watch = watch;
	supervisor->saved_blocks_fd =
		supervisor->plan.answer ? memfd_create("cairn-saved", MFD_CLOEXEC) : -1;
	return 0;
}

int supervisor_start(struct supervisor *supervisor, struct error *err)
{
	int rc = supervisor->watch ? 0 : init(supervisor, err);
	if (rc < 0)
		return rc;

	supervisor->watch->stop_ns = 0;
	supervisor->watch->hands_over = false;
	rc = spawn(supervisor, err);
	supervisor->resumes_from_ns = 0;
	return rc < 0 || wait_for(supervisor, NEWS_SAMPLING) ? rc : fail(supervisor, err);
}

void supervisor_deinit(struct supervisor *supervisor)
{
	if (!supervisor->watch)
		return;
	dismiss_worker(supervisor);
	fd_release(&supervisor->saved_blocks_fd);
	vector_deinit(&supervisor->block);
	munmap(MOVE(supervisor->watch), sizeof(struct worker_watch));
}

int supervisor_fd(const struct supervisor *supervisor)
{
	return supervisor->worker.pid ? supervisor->worker.channel : -1;
}

/* A worker that is well sends a block before the long time is up. */
int supervisor_timeout_ms(const struct supervisor *supervisor)
{
	return supervisor->worker.pid && !supervisor->worker.stalled_ms ?
		       (int)worker_block_interval_ms(&supervisor->plan) + TICK_MS / 2 :
		       TICK_MS;
}

void supervisor_tend(struct supervisor *supervisor)
{
	struct error err;

	if (supervisor->worker.pid)
		check_worker(supervisor, 0);
	if (supervisor->worker.pid || clock_ns(CLOCK_MONOTONIC) < supervisor->next_spawn_ns)
		return;

	bool was_refused = supervisor->refusal.text[0];
	if (supervisor_start(supervisor, &err) < 0 && !was_refused)
		log_line("%s; trying again", err.text);
}

int supervisor_stop(struct supervisor *supervisor, struct error *err)
{
	supervisor->watch->stop_ns = clock_ns(CLOCK_MONOTONIC);
	if (supervisor->worker.pid)
		channel_send(supervisor->worker.channel, "stop", strlen("stop"), -1);
	for (int tries = 1; !wait_for(supervisor, NEWS_FINISHED); tries++) {
		int rc = tries < MAX_FINISH_TRIES ? spawn(supervisor, err) : fail(supervisor, err);

		if (rc < 0)
			return rc;
	}
	return 0;
}

int supervisor_hand_over(struct supervisor *supervisor, struct error *err)
{
	unsigned restarts = supervisor->restarts;
	bool had_worker = supervisor->worker.pid;

	supervisor->watch->hands_over = true;

	int rc = supervisor_stop(supervisor, err);
	if (rc == 0 && had_worker && supervisor->restarts == restarts)
		supervisor->resumes_from_ns = supervisor->watch->stop_ns;
	return rc;
}
