/*
 * As in record, a sandboxed worker parses all that came from the target, and an opener hands it
 * files. This process copies the threads of a running target.
 */
#include "commands/stack/stack.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "commands/shared/listing.h"
#include "commands/stack/core_stacks.h"
#include "commands/stack/live_stacks.h"
#include "commands/stack/text.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/child.h"
#include "daemon/sandbox/opener.h"
#include "daemon/sandbox/remote_access.h"
#include "daemon/sandbox/sandbox.h"

struct job {
	struct stack_options options;
	char subject[PATH_MAX];
	char executable[PATH_MAX];
	int core_fd;
	struct live_process process;
	struct still_thread *thread;
};

static void job_release(struct job *job)
{
	stack_options_release(&job->options);
	live_process_deinit(&job->process);
	fd_release(&job->core_fd);
	if (job->thread != MAP_FAILED)
		munmap(job->thread, sizeof(*job->thread));
}

static int open_core(struct job *job, struct error *err)
{
	struct stack_options *options = &job->options;
	struct stat status;

	snprintf(job->subject, sizeof(job->subject), "'%s'", options->core);
	job->core_fd = open(options->core, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (job->core_fd < 0 || fstat(job->core_fd, &status) != 0)
		return error_set(err, -errno, "%s", strerror(errno));
	if (!S_ISREG(status.st_mode))
		return error_set(err, -EINVAL, "it is not a regular file; save the core in one");
	if (options->sysroot && (stat(options->sysroot, &status) != 0 || !S_ISDIR(status.st_mode)))
		return error_set(err, -ENOTDIR, "--sysroot '%s' is not a directory",
				 options->sysroot);
	if (options->executable && !realpath(options->executable, job->executable))
		return error_from_errno(err, "--exe '%s'", options->executable);
	if (options->executable)
		options->executable = job->executable;
	return 0;
}

static int open_process(struct job *job, struct error *err)
{
	uint32_t pid = job->options.target.pids.items[0];

	snprintf(job->subject, sizeof(job->subject), "process %u", pid);
	job->thread = mmap(NULL, sizeof(*job->thread), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (job->thread == MAP_FAILED)
		return error_no_memory(err);
	return live_process_open(&job->process, pid, err);
}

static int fail(const struct job *job, const struct error *err)
{
	log_line("cannot read %s: %s", job->subject, err->text);
	return EXIT_FAILED;
}

static int work(struct job *job, int files, int threads)
{
	const struct stack_options *options = &job->options;
	struct live_link link = { &job->process, job->thread, threads };
	struct activity activity = { 0 };
	struct remote_access remote;
	json_auto_t *report = NULL;
	struct error err;

	remote_access_init(&remote, files, &activity);
	if (!options->core && mprotect(job->thread, sizeof(*job->thread), PROT_READ) != 0)
		return EXIT_FAILED;

	int rc = sandbox_enter(0, &err);
	if (rc == 0 && options->core)
		rc = core_stacks_describe(job->core_fd, options, &remote.access, &report, &err);
	else if (rc == 0)
		rc = live_stacks_describe(&link, options, &remote.access, &report, &err);
	if (rc < 0)
		return fail(job, &err);

	if (options->json)
		listing_print_json(json_incref(report), JSON_INDENT(2));
	else
		stack_text_write(report, options->verbose, stdout);
	return listing_finish(EXIT_DONE);
}

/* Returns the worker's wait status, or -errno. */
static int run_worker(struct job *job, int files)
{
	int ends[2], status;
	int rc = channel_open(ends);
	if (rc < 0)
		return rc;

	SCOPED(fd) int worker_end = ends[0];
	SCOPED(fd) int own_end = ends[1];
	pid_t worker = fork();
	if (worker < 0)
		return -errno;
	if (worker == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		fd_release(&own_end);
		_exit(work(job, files, worker_end));
	}
	fd_release(&worker_end);
	live_stacks_serve(&(struct live_link){ &job->process, job->thread, own_end });
	return waitpid(worker, &status, 0) < 0 ? -errno : status;
}

int stack_main(int argc, char **argv)
{
	SCOPED(job) struct job job = { .core_fd = -1, .thread = MAP_FAILED };
	struct error err;
	pid_t opener = -1;

	int status = stack_options_read(&job.options, argc, argv);
	if (status != OPTIONS_READ)
		return status;
	if ((job.options.core ? open_core(&job, &err) : open_process(&job, &err)) < 0)
		return fail(&job, &err);

	signal(SIGCHLD, SIG_DFL); /* If it came in ignored, no child could be waited for. */
	SCOPED(fd) int files = opener_start_for_process(job.process.task.ids.pid, &opener);
	status = files < 0 ? files : run_worker(&job, files);
	if (opener > 0)
		child_end(opener, 0);

	if (status >= 0 && WIFEXITED(status))
		return WEXITSTATUS(status);
	if (status >= 0 && WTERMSIG(status) == SIGPIPE)
		return EXIT_SIGNAL_BASE + SIGPIPE;
	error_set(&err, 0, "the worker failed: %s",
		  status < 0 ? strerror(-status) : strsignal(WTERMSIG(status)));
	return fail(&job, &err);
}
