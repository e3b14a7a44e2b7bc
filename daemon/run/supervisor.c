#include "daemon/run/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/whole_io.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/child.h"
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

static void end_children(struct supervisor *supervisor, int patience_ms, int *worker_status)
{
	if (supervisor->worker_pid > 0)
		*worker_status = child_end(supervisor->worker_pid, patience_ms);
	if (supervisor->opener_pid > 0)
		child_end(supervisor->opener_pid, 0);
	supervisor->worker_pid = supervisor->opener_pid = 0;
}

static void dismiss_worker(struct supervisor *supervisor)
{
	int status;

	fd_release(&supervisor->channel);
	end_children(supervisor, 0, &status);
}

static pid_t fork_opener(const struct supervisor *supervisor, int channel)
{
	int kept[] = { channel, sampler_program_fd(supervisor->sampler),
		       sampler_threads_fd(supervisor->sampler) };
	pid_t pid = child_fork("cairn-opener", kept, ARRAY_LEN(kept));

	if (pid == 0) {
		opener_serve(channel, &supervisor->plan, supervisor->sampler,
			     &supervisor->set_aside);
		_exit(EXIT_DONE);
	}
	return pid;
}

static pid_t fork_worker(const struct supervisor *supervisor, int channel, int opener_channel)
{
	struct worker_start start = {
		.plan = &supervisor->plan,
		.sampler = supervisor->sampler,
		.watch = supervisor->watch,
		.ledger = supervisor->ledger,
		.supervisor_channel = channel,
		.opener_channel = opener_channel,
		.earlier_blocks_fd = -1,
	};
	SCOPED(fd) int copy = -1;

	/* Its own blocks will follow in the file, and it must not be able to change those before.
	 */
	if (supervisor->saved_blocks_bytes) {
		copy = memfd_create("cairn-earlier", MFD_CLOEXEC);
		if (sendfile(copy, supervisor->saved_blocks_fd, &(off_t){ 0 },
			     supervisor->saved_blocks_bytes) !=
		    (ssize_t)supervisor->saved_blocks_bytes)
			return -1;
		start.earlier_blocks_fd = copy;
	}

	const struct ring_set *rings = sampler_rings(supervisor->sampler);
	int kept[MAX_RINGS + 3] = { [MAX_RINGS] = channel, opener_channel, copy };
	memcpy(kept, rings->fds, rings->count * sizeof(*rings->fds));

	pid_t pid = child_fork("cairn-worker", kept, ARRAY_LEN(kept));
	if (pid == 0)
		_exit(worker_main(&start));
	return pid;
}

static int spawn(struct supervisor *supervisor, struct error *err)
{
	int ours[2] = { -1, -1 }, theirs[2] = { -1, -1 };
	bool has_channels = channel_open(ours) == 0 && channel_open(theirs) == 0;
	SCOPED(fd) int workers_end = ours[1];
	SCOPED(fd) int asking_end = theirs[0];
	SCOPED(fd) int serving_end = theirs[1];

	supervisor->channel = ours[0];
	supervisor->last_news = NO_NEWS;
	supervisor->spawned_ns = supervisor->tended_ns = clock_ns(CLOCK_MONOTONIC);
	supervisor->next_spawn_ns = supervisor->spawned_ns + SHORT_LIFE_MS * NS_PER_MS;
	supervisor->stalled_ms = 0;
	activity_rest(&supervisor->watch->activity);
	if (has_channels)
		supervisor->opener_pid = fork_opener(supervisor, serving_end);
	if (supervisor->opener_pid > 0)
		supervisor->worker_pid = fork_worker(supervisor, workers_end, asking_end);
	if (supervisor->worker_pid > 0)
		return 0;

	int rc = error_from_errno(err, "starting the worker");
	dismiss_worker(supervisor);
	return rc;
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

	if (channel_receive(supervisor->channel, &message, sizeof(message), &fd) != sizeof(message))
		return false;

	supervisor->last_news = message.news;
	supervisor->answer_rc = message.rc;
	if (message.news == NEWS_BLOCK)
		take_block(supervisor, &message.ledger, fd);
	if (message.news == NEWS_SAMPLING && !supervisor->watch->start_ns)
		supervisor->watch->start_ns = message.time_ns;
	if (message.news == NEWS_CANNOT_START)
		error_set(&supervisor->refusal, 0, "%.*s", (int)sizeof(message.error.text) - 1,
			  message.error.text);
	return true;
}

static bool has_message(const struct supervisor *supervisor, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = supervisor->channel, .events = POLLIN }, 1,
		    timeout_ms) > 0;
}

static void log_failure(const struct supervisor *supervisor, bool hung, int status, uint64_t lost)
{
	const struct file_tag *file = &supervisor->watch->activity.file;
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
	int status = -1;

	end_children(supervisor, hung ? 0 : TICK_MS, &status);
	while (has_message(supervisor, 0) && receive(supervisor))
		continue;
	fd_release(&supervisor->channel);
	if (supervisor->plan.answer)
		supervisor->ledger = supervisor->saved_ledger;

	struct sample_counts *counts = &supervisor->ledger.counts;
	uint64_t lost = watch->samples - counts->samples;
	counts->lost = watch->lost += lost;
	watch->samples = counts->samples;
	watch->incomplete = counts->verdicts[VERDICT_INCOMPLETE];
	supervisor->saved_ledger = supervisor->ledger;
	supervisor->plan.launcher_pid = 0;
	if (supervisor->last_news == NEWS_CANNOT_START)
		return;

	supervisor->restarts++;
	if (watch->activity.file.key)
		set_aside_add(&supervisor->set_aside, watch->activity.file.key);
	log_failure(supervisor, hung, status, lost);
}

/* Only time that the supervisor saw pass counts, as the whole machine may have been stopped. */
static bool is_hung(struct supervisor *supervisor)
{
	const struct activity *activity = &supervisor->watch->activity;
	uint64_t elapsed_ms = (clock_ns(CLOCK_MONOTONIC) - supervisor->tended_ns) / NS_PER_MS;

	supervisor->tended_ns += elapsed_ms * NS_PER_MS;
	supervisor->stalled_ms += elapsed_ms < TICK_MS ? elapsed_ms : TICK_MS;
	if (activity->steps != supervisor->seen_steps)
		supervisor->stalled_ms = 0;
	supervisor->seen_steps = activity->steps;
	return supervisor->stalled_ms >= (uint64_t)activity->patience_seconds * MS_PER_SECOND;
}

static void check_worker(struct supervisor *supervisor, int timeout_ms)
{
	if (has_message(supervisor, timeout_ms) && !receive(supervisor))
		bury_worker(supervisor, false);
	else if (is_hung(supervisor))
		bury_worker(supervisor, true);
}

/* Returns false if the worker goes first. */
static bool wait_for(struct supervisor *supervisor, enum worker_news news)
{
	while (supervisor->worker_pid && supervisor->last_news != news)
		check_worker(supervisor, TICK_MS);
	return supervisor->worker_pid;
}

static int fail(const struct supervisor *supervisor, struct error *err)
{
	return error_set(err, -ECHILD, "%s",
			 supervisor->last_news == NEWS_CANNOT_START ?
				 supervisor->refusal.text :
				 "no worker could do its job; free some memory, or report this");
}

static int init(struct supervisor *supervisor, struct error *err)
{
	void *watch = mmap(NULL, sizeof(struct worker_watch), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (watch == MAP_FAILED)
		return error_no_memory(err);

	/* If it were ignored, how a child ended would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	supervisor->watch = watch;
	supervisor->channel = -1;
	supervisor->saved_blocks_fd =
		supervisor->plan.answer ? memfd_create("cairn-saved", MFD_CLOEXEC) : -1;
	return 0;
}

int supervisor_start(struct supervisor *supervisor, struct error *err)
{
	int rc = supervisor->watch ? 0 : init(supervisor, err);
	if (rc < 0)
		return rc;

	dismiss_worker(supervisor);
	supervisor->watch->stop_ns = 0;
	rc = spawn(supervisor, err);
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
	return supervisor->channel;
}

/* A worker that is well sends a block before the long time is up. */
int supervisor_timeout_ms(const struct supervisor *supervisor)
{
	return supervisor->worker_pid && !supervisor->stalled_ms ? BLOCK_INTERVAL_MS + TICK_MS / 2 :
								   TICK_MS;
}

void supervisor_tend(struct supervisor *supervisor)
{
	struct error err;

	if (supervisor->worker_pid)
		check_worker(supervisor, 0);
	if (supervisor->worker_pid || clock_ns(CLOCK_MONOTONIC) < supervisor->next_spawn_ns)
		return;

	bool was_refused = supervisor->last_news == NEWS_CANNOT_START;
	if (supervisor_start(supervisor, &err) < 0 && !was_refused)
		log_line("%s; trying again", err.text);
}

int supervisor_stop(struct supervisor *supervisor, struct error *err)
{
	supervisor->watch->stop_ns = clock_ns(CLOCK_MONOTONIC);
	if (supervisor->worker_pid)
		channel_send(supervisor->channel, &(unsigned){ ORDER_STOP }, sizeof(unsigned), -1);
	for (int tries = 1; !wait_for(supervisor, NEWS_FINISHED); tries++) {
		int rc = tries < MAX_FINISH_TRIES ? spawn(supervisor, err) : fail(supervisor, err);

		if (rc < 0)
			return rc;
	}
	return 0;
}

static int ask(struct supervisor *supervisor, unsigned question, int fd)
{
	/* No limit on the time: the reader of a pipe may be a person. */
	if (channel_send(supervisor->channel, &question, sizeof(question), fd) < 0 ||
	    !receive(supervisor) || supervisor->last_news != NEWS_ANSWERED)
		return -ECHILD;
	return supervisor->answer_rc < 0 && supervisor->answer_rc > -4096 ? supervisor->answer_rc :
									    0;
}

int supervisor_ask(struct supervisor *supervisor, unsigned question, FILE *stream)
{
	if (fileno(stream) >= 0 && !isatty(fileno(stream)))
		return fflush(stream) == 0 ? ask(supervisor, question, fileno(stream)) : -errno;

	/* The worker is never given a terminal, from which it could read what is typed. */
	SCOPED(fd) int fd = memfd_create("cairn-answer", MFD_CLOEXEC);
	int rc = fd < 0 ? -errno : ask(supervisor, question, fd);
	char bytes[4096];
	ssize_t size;

	for (off_t done = 0; rc == 0 && (size = pread(fd, bytes, sizeof(bytes), done)) > 0;
	     done += size)
		fwrite(bytes, 1, size, stream);
	return rc;
}
