#include "daemon/host/exit_watch.h"

#include <errno.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "daemon/host/proc_files.h"

enum {
	LOOK_INTERVAL_MS = 20,
	DEATH_MS = 1000,
};

static void start_timer(struct exit_watch *watch)
{
	struct timespec interval = { .tv_nsec = LOOK_INTERVAL_MS * NS_PER_MS };
	struct proc_stat stat = proc_read_stat(watch->pid);

	if (!stat.state)
		return;
	watch->start_boot_ns = stat.start_boot_ns;
	watch->is_timer = true;
	watch->fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	timerfd_settime(watch->fd, 0, &(struct itimerspec){ interval, interval }, NULL);
}

bool exit_watch_start(struct exit_watch *watch, uint32_t pid)
{
	*watch = (struct exit_watch){ .fd = (int)syscall(SYS_pidfd_open, pid, 0), .pid = pid };
	if (watch->fd < 0 && (errno == ENOSYS || errno == EPERM))
		start_timer(watch);
	if (watch->fd >= 0 && exit_watch_has_exited(watch))
		exit_watch_release(watch);
	return watch->fd >= 0;
}

void exit_watch_release(struct exit_watch *watch)
{
	fd_release(&watch->fd);
}

bool exit_watch_has_exited(const struct exit_watch *watch)
{
	uint64_t ticks;

	if (!watch->is_timer)
		return poll(&(struct pollfd){ .fd = watch->fd, .events = POLLIN }, 1, 0) > 0;
	(void)!read(watch->fd, &ticks, sizeof(ticks));

	struct proc_stat stat = proc_read_stat(watch->pid);
	/* The first thread is a zombie from its own exit on, though others may still run. */
	return !stat.state || stat.start_boot_ns != watch->start_boot_ns ||
	       (stat.state == 'Z' && stat.thread_count == 1);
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

int exit_watch_reap(pid_t pid, int patience_ms)
{
	int status = reap(pid, patience_ms);

	if (status >= 0)
		return status;
	kill(pid, SIGKILL);
	return reap(pid, DEATH_MS);
}
