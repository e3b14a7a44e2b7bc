#include "daemon/sandbox/child.h"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/prefix.h"
#include "base/scoped.h"
#include "daemon/host/exit_watch.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/proc_maps.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/confine.h"

enum {
	TICK_MS = 1000,
	/*
	 * A child's two streams share one socket, which keeps them in order. A message that begins
	 * with this byte is from standard output, and any other is text from standard error.
	 */
	STANDARD_OUTPUT_MARK = 0,
	MAX_PRINTED_BYTES = 8192,
	/* More than the socket holds. So a child that never stops cannot hold up its parent. */
	MAX_RELAYED_AT_ONCE = 1024,
};

static void close_between(unsigned first, unsigned last)
{
	if (close_range(first, last, 0) == 0)
		return;

	/* The call is from Linux 5.9. */
	SCOPED(directory) DIR *descriptors = opendir("/proc/self/fd");
	for (uint32_t fd; (fd = proc_next_id(descriptors));)
		if (fd >= first && fd <= last && (int)fd != dirfd(descriptors))
			close((int)fd);
}

static int opener_channel_of(const struct child_job *job)
{
	return job->opener ? job->opener->channel : -1;
}

static void close_all_but(const struct child_job *job, int channel)
{
	const int links[] = { channel, opener_channel_of(job) };

	for (unsigned first = STDERR_FILENO + 1, next = 0; next != UINT32_MAX; first = next + 1) {
		next = UINT32_MAX;
		for (size_t i = 0; i < job->kept_count + ARRAY_LEN(links); i++) {
			int kept =
				i < job->kept_count ? job->kept_fds[i] : links[i - job->kept_count];

			if (kept >= (int)first && (unsigned)kept < next)
				next = kept;
		}
		if (next > first)
			close_between(first, next - 1);
	}
}

static ssize_t write_standard_output(void *unused, const char *bytes, size_t size)
{
	char message[1 + MAX_PRINTED_BYTES] = { STANDARD_OUTPUT_MARK };

	(void)unused;
	for (size_t done = 0, part; done < size; done += part) {
		part = size - done < MAX_PRINTED_BYTES ? size - done : MAX_PRINTED_BYTES;
		memcpy(message + 1, bytes + done, part);
		if (channel_send(STDOUT_FILENO, message, 1 + part, -1) < 0)
			return 0;
	}
	return (ssize_t)size;
}

/* Returns false if the parent has gone already. */
static bool detach(const struct child_job *job, pid_t parent, int channel, int output)
{
	/* A terminal or `kill $(pidof cairn)` sends these to children too. Only the parent acts. */
	static const int ignored[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGPIPE };
	int buffering = isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF;
	sigset_t signals;

	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_LEN(ignored); i++)
		sigaddset(&signals, ignored[i]);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	prctl(PR_SET_NAME, job->name);
	prctl(PR_SET_PDEATHSIG, SIGKILL);

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(output, fd);
	close_all_but(job, channel);
	stdout = fopencookie(NULL, "w", (cookie_io_functions_t){ .write = write_standard_output });
	return stdout && setvbuf(stdout, NULL, buffering, 0) == 0 && getppid() == parent;
}

/* Only what can be written matters, and the C library shares some files that it only reads. */
static int unmap_shared_memory(const struct child_report *kept, struct error *err)
{
	SCOPED(stream) FILE *maps = fopen("/proc/self/maps", "re");
	SCOPED(heap) char *line = NULL;
	struct mapping_report mapping;

	if (!maps)
		return error_from_errno(err, "reading /proc/self/maps");
	for (size_t size = 0; getline(&line, &size, maps) > 0;) {
		line[strcspn(line, "\n")] = '\0';
		if (after_prefix(line + strcspn(line, " "), " rw-s") &&
		    proc_maps_parse_line(line, &mapping) && mapping.start != (uintptr_t)kept)
			munmap((void *)(uintptr_t)mapping.start, mapping.end - mapping.start);
	}
	return 0;
}

static int do_job(const struct child_job *job, bool is_confined, int channel,
		  struct child_report *report)
{
	struct child_links links = { .channel = channel, .activity = &report->activity };

	remote_access_init(&links.opener, opener_channel_of(job), links.activity);
	int rc = job->prepare ? job->prepare(job->context, &links) : 0;
	if (rc == 0 && job->shares_no_memory)
		rc = unmap_shared_memory(report, &links.err);
	if (rc == 0 && is_confined)
		rc = confine_this_process(job->max_memory_bytes, job->has_threads, &links.err);
	if (rc == 0)
		rc = job->run(job->context, &links);
	if (rc < 0)
		report->failure = links.err;
	fflush(stdout);
	return rc < 0 ? EXIT_FAILED : rc;
}

static int start_child(struct child *child, const struct child_job *job, bool is_confined,
		       struct error *err)
{
	struct child_report *report = mmap(NULL, sizeof(*report), PROT_READ | PROT_WRITE,
					   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (report == MAP_FAILED)
		return error_no_memory(err);

	int channel[2] = { -1, -1 }, output[2] = { -1, -1 };
	bool has_sockets = channel_open(channel) == 0 && channel_open(output) == 0;
	SCOPED(fd) int its_channel = channel[1];
	SCOPED(fd) int its_output = output[1];
	pid_t parent = getpid();

	signal(SIGCHLD, SIG_DFL); /* If it came in ignored, no child could be waited for. */
	signal(SIGPIPE, SIG_IGN); /* A failure to pass on its output is noted instead. */
	activity_rest(&report->activity);
	*child = (struct child){ .channel = channel[0],
				 .output = output[0],
				 .report = report,
				 .min_patience_seconds = job->min_patience_seconds,
				 .watched_ns = clock_ns(CLOCK_MONOTONIC) };

	pid_t pid = has_sockets ? fork() : -1;
	if (pid < 0)
		return error_from_errno(err, "starting %s", job->name);
	if (pid == 0)
		_exit(detach(job, parent, its_channel, its_output) ?
			      do_job(job, is_confined, its_channel, report) :
			      EXIT_FAILED);
	child->pid = pid;
	if (job->opener)
		fd_release(&job->opener->channel);
	return 0;
}

int child_start_confined(struct child *child, const struct child_job *job, struct error *err)
{
	return start_child(child, job, true, err);
}

int child_start_privileged(struct child *child, const struct child_job *job, struct error *err)
{
	return start_child(child, job, false, err);
}

void child_release(struct child *child)
{
	if (!child->report)
		return;
	child_end(child, 0);
	fd_release(&child->channel);
	fd_release(&child->output);
	munmap(child->report, sizeof(*child->report));
	*child = (struct child){ 0 };
}

void child_show(uint8_t *bytes, size_t size, FILE *stream)
{
	/* In UTF-8, the second range of control codes is 0xc2 and then 0x80 to 0x9f. */
	static bool follows_c2;

	for (size_t i = 0, end = isatty(fileno(stream)) ? size : 0; i < end; i++) {
		if ((bytes[i] < ' ' && bytes[i] != '\n' && bytes[i] != '\t') ||
		    (follows_c2 && bytes[i] >= 0x80 && bytes[i] < 0xa0))
			bytes[i] = '?';
		follows_c2 = bytes[i] == 0xc2;
	}
	fwrite(bytes, 1, size, stream);
}

void child_relay(struct child *child)
{
	char text[1 + MAX_PRINTED_BYTES + 1];

	for (int i = 0; i < MAX_RELAYED_AT_ONCE && child->output >= 0; i++) {
		ssize_t size = recv(child->output, text, sizeof(text) - 1, MSG_DONTWAIT);

		if (size == 0)
			fd_release(&child->output);
		if (size <= 0)
			return;
		text[size] = '\0';
		if (text[0] != STANDARD_OUTPUT_MARK) {
			log_lines(after_prefix(text, LOG_PREFIX) ?: text);
		} else if (!child->output_errno) {
			child_show((uint8_t *)text + 1, size - 1, stdout);
			child->output_errno = fflush(stdout) == 0 && !ferror(stdout) ? 0 : errno;
		}
	}
}

/* Only time that the parent saw pass counts, as the whole machine may have been stopped. */
static bool hangs(struct child *child)
{
	const struct activity *activity = &child->report->activity;
	uint64_t elapsed_ms = (clock_ns(CLOCK_MONOTONIC) - child->watched_ns) / NS_PER_MS;

	child->watched_ns += elapsed_ms * NS_PER_MS;
	child->stalled_ms += elapsed_ms < TICK_MS ? elapsed_ms : TICK_MS;
	if (activity->steps != child->seen_steps)
		child->stalled_ms = 0;
	child->seen_steps = activity->steps;

	uint64_t seconds = child->stalled_ms / MS_PER_SECOND;
	return seconds >= activity->patience_seconds && seconds >= child->min_patience_seconds;
}

enum child_state child_watch(struct child *child, int timeout_ms)
{
	struct pollfd waits[] = { { child->channel, POLLIN, 0 }, { child->output, POLLIN, 0 } };

	poll(waits, ARRAY_LEN(waits), timeout_ms);
	child_relay(child);
	if (!waits[0].revents)
		return hangs(child) ? CHILD_HANGS : CHILD_WORKS;
	child->watched_ns = clock_ns(CLOCK_MONOTONIC);
	child->stalled_ms = 0;
	return CHILD_HAS_NEWS;
}

/* Returns CHILD_WORKS only if what the child prints has nowhere to go. */
static enum child_state await_news(struct child *child)
{
	enum child_state state = CHILD_WORKS;

	while (state == CHILD_WORKS && !child->output_errno)
		state = child_watch(child, TICK_MS);
	return state;
}

bool child_receive(struct child *child, void *message, size_t size)
{
	SCOPED(fd) int unwanted = -1;

	return await_news(child) == CHILD_HAS_NEWS &&
	       channel_receive(child->channel, message, size, &unwanted) == size;
}

int child_end(struct child *child, int patience_ms)
{
	if (!child->pid)
		return -1;

	int status = exit_watch_reap(child->pid, patience_ms);
	child->pid = 0;
	child_relay(child);
	return status;
}

int child_failure(const struct child *child, struct error *err)
{
	const char *text = child->report->failure.text;

	return text[0] ? error_set(err, -ECHILD, "%.*s", (int)sizeof(err->text) - 1, text) : 0;
}

int child_finish(struct child *child, struct error *err)
{
	shutdown(child->channel, SHUT_WR);

	enum child_state state = await_news(child);
	int status = child_end(child, state == CHILD_HAS_NEWS ? TICK_MS : 0);
	if (child->output_errno == EPIPE)
		return EXIT_SIGNAL_BASE + SIGPIPE;
	if (child->output_errno) {
		log_line("cannot write to standard output: %s", strerror(child->output_errno));
		return EXIT_FAILED;
	}
	if (child_failure(child, err) < 0)
		return -ECHILD;
	if (state == CHILD_HANGS || status < 0)
		return error_set(
			err, -ETIMEDOUT,
			"the worker hung; a file that it needs may be on a server that does not answer");
	if (WIFSIGNALED(status))
		return error_set(err, -ECHILD, "the worker failed: %s",
				 strsignal(WTERMSIG(status)));
	return WEXITSTATUS(status);
}
