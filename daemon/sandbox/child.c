#include "daemon/sandbox/child.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/exit_status.h"
#include "base/scoped.h"
#include "daemon/host/exit_watch.h"
#include "daemon/host/proc_files.h"

enum {
	DEATH_MS = 1000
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

static void close_all_but(const int *kept_fds, size_t count)
{
	int null = open("/dev/null", O_RDWR);

	/* A bare root has no such file, and the child must still not keep the terminal. */
	if (null < 0)
		null = eventfd(0, EFD_NONBLOCK);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	for (unsigned first = STDERR_FILENO + 1, next = 0; next != UINT32_MAX; first = next + 1) {
		next = UINT32_MAX;
		for (size_t i = 0; i < count; i++)
			if (kept_fds[i] >= (int)first && (unsigned)kept_fds[i] < next)
				next = kept_fds[i];
		if (next > first)
			close_between(first, next - 1);
	}
}

pid_t child_fork(const char *name, const int *kept_fds, size_t count)
{
	/* These reach a whole process group, or all that pidof finds. They are the parent's. */
	static const int ignored[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGPIPE };
	pid_t parent = getpid();
	pid_t pid = fork();

	if (pid != 0)
		return pid;

	sigset_t signals;
	sigemptyset(&signals);
	for (size_t i = 0; i < ARRAY_LEN(ignored); i++)
		sigaddset(&signals, ignored[i]);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	prctl(PR_SET_NAME, name);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != parent)
		_exit(EXIT_FAILED);
	close_all_but(kept_fds, count);
	return 0;
}

static void wait_for_exit(pid_t pid, int timeout_ms)
{
	SCOPED(exit_watch) struct exit_watch watch = NO_EXIT_WATCH;
	int64_t end_ms = clock_ms(CLOCK_MONOTONIC) + timeout_ms;

	if (!exit_watch_start(&watch, pid))
		return;
	for (int64_t left_ms = timeout_ms; left_ms > 0;
	     left_ms = end_ms - clock_ms(CLOCK_MONOTONIC))
		if (poll(&(struct pollfd){ .fd = watch.fd, .events = POLLIN }, 1, (int)left_ms) >
			    0 &&
		    exit_watch_has_exited(&watch))
			return;
}

/* Returns its wait status, or -1 if the time runs out. */
static int reap(pid_t pid, int timeout_ms)
{
	int64_t end_ms = clock_ms(CLOCK_MONOTONIC) + timeout_ms;
	pid_t reaped;
	int status;

	wait_for_exit(pid, timeout_ms);
	/* If it is traced, as by strace, it can be reaped only once the tracer has seen it end. */
	while ((reaped = waitpid(pid, &status, WNOHANG)) == 0 && clock_ms(CLOCK_MONOTONIC) < end_ms)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
	return reaped == pid ? status : -1;
}

int child_end(pid_t pid, int patience_ms)
{
	int status = reap(pid, patience_ms);

	if (status >= 0)
		return status;
	kill(pid, SIGKILL);
	return reap(pid, DEATH_MS);
}
