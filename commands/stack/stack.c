#include "commands/stack/stack.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "commands/shared/inspection.h"
#include "commands/shared/listing.h"
#include "commands/stack/core_stacks.h"
#include "commands/stack/live_stacks.h"
#include "commands/stack/text.h"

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

/* The process that may ptrace copies each thread into this memory. The worker only reads it. */
static int protect_thread(void *context, struct error *err)
{
	const struct job *job = context;

	if (job->options.core || mprotect(job->thread, sizeof(*job->thread), PROT_READ) == 0)
		return 0;
	return error_from_errno(err, "mprotect");
}

static int print_stacks(void *context, const struct target_access *access, int channel,
			struct error *err)
{
	struct job *job = context;
	const struct stack_options *options = &job->options;
	struct live_link link = { &job->process, job->thread, channel };
	json_auto_t *report = NULL;
	int rc = options->core ? core_stacks_describe(job->core_fd, options, access, &report, err) :
				 live_stacks_describe(&link, options, access, &report, err);

	if (rc < 0)
		return rc;
	if (options->json)
		listing_print_json(json_incref(report), JSON_INDENT(2));
	else
		stack_text_write(report, options->verbose, stdout);
	return EXIT_DONE;
}

static void copy_threads(void *context, struct child *worker)
{
	struct job *job = context;

	live_stacks_serve(&job->process, job->thread, worker);
}

static int inspect(struct job *job, struct error *err)
{
	bool is_live = !job->options.core;
	struct inspection inspection = { .policy = { .pids = &job->process.task.ids.pid,
						     .pid_count = is_live,
						     .allows_jit_names = is_live,
						     .allows_any_path = !is_live },
					 .debug_directories = job->options.debug_directories,
					 .kept_fd = job->core_fd,
					 .prepare = protect_thread,
					 .inspect = print_stacks,
					 .serve = is_live ? copy_threads : NULL,
					 .context = job };

	return inspection_run(&inspection, err);
}

int stack_main(int argc, char **argv)
{
	SCOPED(job) struct job job = { .core_fd = -1, .thread = MAP_FAILED };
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
