#include "commands/record/stall_guard.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>

#include "base/clock.h"
#include "base/scoped.h"

enum {
	TICK_MS = 250,
	PATIENCE_TICKS = 3 * MS_PER_SECOND / TICK_MS,
};

static struct {
	pid_t worker;
	clockid_t worker_clock;
	uint64_t worker_cpu_ns; /* At the last tick. */
	int last_signal;
	unsigned stuck_ticks;
	volatile sig_atomic_t output;
	volatile sig_atomic_t gave_up;
} guard;

static bool is_told_to_stop(void)
{
	sigset_t pending;

	sigpending(&pending);
	/* The Ctrl-C that ends a run asks to see the profile, which may be in a pager. */
	return (guard.last_signal && guard.last_signal != SIGINT) ||
	       sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGHUP);
}

static bool is_full(int fd)
{
	return fd >= 0 && poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, 0) == 0;
}

/* A write that this handler has interrupted then starts again, and no longer blocks. */
static void discard_output(int fd)
{
	SCOPED(fd) int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	dup2(null, fd);
}

static void give_up(void)
{
	if (is_full(STDERR_FILENO))
		discard_output(STDERR_FILENO);
	if (is_full(guard.output)) {
		discard_output(guard.output);
		kill(guard.worker, SIGKILL);
		guard.gave_up = true;
	}
}

static void on_tick(int number)
{
	int saved_errno = errno;
	uint64_t cpu_ns = clock_ns(guard.worker_clock);
	/* A slow reader keeps a pipe full too, but it wakes the worker for each page. */
	bool is_stuck =
		cpu_ns == guard.worker_cpu_ns && (is_full(guard.output) || is_full(STDERR_FILENO));

	(void)number;
	guard.worker_cpu_ns = cpu_ns;
	guard.stuck_ticks = is_stuck ? guard.stuck_ticks + 1 : 0;
	if (guard.stuck_ticks >= PATIENCE_TICKS && is_told_to_stop())
		give_up();
	errno = saved_errno;
}

void stall_guard_start(pid_t worker, int last_signal)
{
	const struct timeval tick = { .tv_usec = TICK_MS * (NS_PER_MS / NS_PER_US) };
	sigset_t alarm;

	guard.worker = worker;
	guard.last_signal = last_signal;
	guard.output = -1;
	if (worker <= 0 || clock_getcpuclockid(worker, &guard.worker_clock) != 0)
		return;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick, .sa_flags = SA_RESTART },
		  NULL);
	sigemptyset(&alarm);
	sigaddset(&alarm, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &alarm, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ tick, tick }, NULL);
}

void stall_guard_stop(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
}

void stall_guard_watch(int fd)
{
	guard.output = fd;
}

bool stall_guard_gave_up(void)
{
	return guard.gave_up;
}
