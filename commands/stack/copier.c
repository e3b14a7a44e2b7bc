#include "commands/stack/copier.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "daemon/host/exit_watch.h"
#include "daemon/host/thread_copy.h"

enum {
	PATIENCE_SECONDS = 2
};

static int run_apart(copy_step *step, const struct live_process *process, void *context)
{
	signal(SIGCHLD, SIG_DFL); /* If it came in ignored, no child could be waited for. */

	pid_t copier = fork();
	if (copier < 0)
		return errno;
	if (copier == 0) {
		sigset_t signals;

		setsid();
		sigfillset(&signals);
		sigdelset(&signals, SIGALRM);
		sigprocmask(SIG_SETMASK, &signals, NULL);
		prctl(PR_SET_NAME, "cairn-copier");
		signal(SIGALRM, SIG_DFL);
		alarm(PATIENCE_SECONDS);
		_exit(step(process, context));
	}

	int status = exit_watch_reap(copier, 2 * PATIENCE_SECONDS * 1000);
	return status >= 0 && WIFEXITED(status) ? WEXITSTATUS(status) : ETIMEDOUT;
}

static int touch_memory(const struct live_process *process, void *unused)
{
	pid_t tid = (pid_t)process->task.ids.tid;
	uint8_t byte;

	(void)unused;
	read_process_memory(&tid, process->initial_sp, &byte, sizeof(byte));
	return 0;
}

void copier_probe_memory(struct live_process *process)
{
	process->is_memory_stuck = run_apart(touch_memory, process, NULL) == ETIMEDOUT;
}

int copier_run(copy_step *step, struct live_process *process, void *context)
{
	if (process->is_memory_stuck)
		return ETIMEDOUT;

	int failure = run_apart(step, process, context);
	if (failure == ETIMEDOUT)
		copier_probe_memory(process);
	return failure;
}
