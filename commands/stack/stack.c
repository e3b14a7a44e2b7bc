#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "commands/shared/entry_points.h"
#include "commands/shared/listing.h"
#include "commands/stack/core_stacks.h"
#include "commands/stack/live_stacks.h"
#include "commands/stack/text.h"
#include "daemon/sandbox/opener.h"
#include "runtimes/runtime.h"

struct job {
	struct stack_options options;
	char subject[PATH_MAX];
	char executable[PATH_MAX];
	int core_fd;
	struct live_process process;
	struct thread_batch *batch;
};

static void job_release(struct job *job)
{
	stack_options_release(&job->options);
	live_process_deinit(&job->process);
	fd_release(&job->core_fd);
	if (job->batch != MAP_FAILED)
		munmap(job->batch, sizeof(*job->batch));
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
	job->batch = mmap(NULL, sizeof(*job->batch), PROT_READ | PROT_WRITE,
			  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (job->batch == MAP_FAILED)
		return error_no_memory(err);
	return live_process_open(&job->process, pid, err);
}

/* The process that may ptrace copies each thread into this memory. The worker only reads it. */
static int protect_batch(void *context, struct child_links *links)
{
	const struct job *job = context;

	if (job->options.core || mprotect(job->batch, sizeof(*job->batch), PROT_READ) == 0)
		return 0;
	return error_from_errno(&links->err, "mprotect");
}

static int print_stacks(void *context, struct child_links *links)
{
	struct job *job = context;
	const struct stack_options *options = &job->options;
	const struct target_access *access = &links->opener.access;
	struct live_link link = { &job->process, job->batch, .channel = links->channel };
	json_auto_t *report = NULL;
	int rc = options->core ?
			 core_stacks_describe(job->core_fd, options, access, &report, &links->err) :
			 live_stacks_describe(&link, options, access, &report, &links->err);

	if (rc < 0)
		return rc;
	if (options->json)
		listing_print_json(json_incref(report), JSON_INDENT(2));
	else
		stack_text_write(report, options->verbose);
	return EXIT_DONE;
}

/* As in record, a confined worker parses all that came from the target. */
static int inspect(struct job *job, struct error *err)
{
	bool is_live = !job->options.core;
	struct policy policy = {
		.pids = &job->process.task.ids.pid,
		.pid_count = is_live,
		.allows_jit_names = is_live,
		.read_recipe = is_live && !job->options.skips_runtimes ? runtime_read_recipe : NULL,
		.allows_any_path = !is_live,
		.debug_directories = job->options.debug_directories.paths.items,
		.debug_directory_count = job->options.debug_directories.paths.count
	};
	SCOPED(child) struct child opener = { 0 };
	SCOPED(child) struct child worker = { 0 };
	struct child_job work = { .name = "cairn-worker",
				  .opener = &opener,
				  .kept_fds = &job->core_fd,
				  .kept_count = 1,
				  .prepare = protect_batch,
				  .run = print_stacks,
				  .context = job,
				  COMMAND_WORKER_LIMITS };

	if (opener_start(&opener, &policy, err) < 0 ||
	    child_start_confined(&worker, &work, err) < 0)
		return -ECHILD;
	if (is_live)
		live_stacks_serve(&job->process, job->batch, &worker, policy.read_recipe);

	int status = child_finish(&worker, err);
	unsigned woken = job->process.woken_threads;
	if (woken && !job->process.reporter)
		log_line(
			"paused %u sleeping thread%s, which can restart a timeout or cut a transfer short; that is avoided with BPF, where cairn check says that it works",
			woken, plural(woken));
	return status;
}

int stack_main(int argc, char **argv)
{
	SCOPED(job) struct job job = { .core_fd = -1, .batch = MAP_FAILED };
	struct error err;

	int status = stack_options_read(&job.options, argc, argv);
	if (status != OPTIONS_READ)
		return status;

	status = job.options.core ? open_core(&job, &err) : open_process(&job, &err);
	if (status == 0)
		status = inspect(&job, &err);
	if (status < 0)
		log_line("cannot read %s: %s", job.subject, err.text);
	return status < 0 ? EXIT_FAILED : status;
}
