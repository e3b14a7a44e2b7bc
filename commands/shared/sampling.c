#include "commands/shared/sampling.h"

#include <assert.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/text.h"
#include "base/whole_io.h"
#include "commands/shared/cgroup_targets.h"
#include "commands/shared/local_binary.h"
#include "daemon/host/cgroup_tree.h"
#include "daemon/host/debuginfod.h"
#include "daemon/host/host.h"

enum {
	READ_INTERVAL_MS = 100,
	MIN_WAIT_RATE_HZ = 1000,
	BURST_RATE_HZ = 4000, /* What the rings are sized for when events set the pace. */
	USUAL_HEAP_PERIOD = 16 << 10,
	/* On a saturated host the worker must run ahead of the targets, or the ring fills. */
	READER_NICENESS = -20,
};

void sampling_init(struct sampling *sampling, const struct sampling_options *options,
		   const struct view_options *output)
{
	*sampling = (struct sampling){ .options = options, .output = output, .signal_fd = -1 };
	target_init(&sampling->target);
}

void sampling_release_capture(struct sampling *sampling)
{
	supervisor_deinit(&sampling->supervisor);
	sampler_free(MOVE(sampling->supervisor.sampler));
}

void sampling_deinit(struct sampling *sampling)
{
	sampling_release_capture(sampling);
	launch_deinit(&sampling->launch);
	throttling_deinit(&sampling->throttling);
	fd_release(&sampling->signal_fd);
	target_deinit(&sampling->target);
	cgroup_rules_deinit(&sampling->cgroups);
}

static int find_target(struct sampling *sampling, struct error *err)
{
	const struct target_options *chosen = &sampling->options->target;
	struct target *target = &sampling->target;
	enum grouping grouping = sampling->output->view.grouping;

	if (chosen->container || chosen->pod || grouping_needs_cgroups(grouping))
		cgroup_tree_warn_of_unseen_containers();

	int rc = cgroup_targets_include(&sampling->cgroups, chosen, err);
	sampling->target_kind = sampling->options->all	     ? TARGET_ALL :
				sampling->cgroups.list.count ? TARGET_CGROUPS :
							       TARGET_PIDS;
	target->may_have_children = chosen->pids.count > 0;
	for (size_t i = 0; rc == 0 && i < chosen->pids.count; i++)
		rc = target_add_process(target, chosen->pids.items[i], err);
	return rc;
}

static int check_debug_sources(const struct naming_options *naming, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < naming->debug_directories.paths.count; i++)
		rc = debug_directory_check(naming->debug_directories.paths.items[i], err);
	return rc == 0 && naming->downloads ? debuginfod_check(err) : rc;
}

int sampling_find_target(struct sampling *sampling, struct error *err)
{
	sampling->invoker =
		user_behind_sudo(&sampling->behind_sudo) ? &sampling->behind_sudo : NULL;
	sampling->downloader = debuginfod_user();

	int rc = host_check(sampling->options->rate_hz, err);
	if (rc == 0)
		rc = find_target(sampling, err);
	return rc < 0 ? rc : check_debug_sources(&sampling->options->pipeline.naming, err);
}

static int catch_signals(struct sampling *sampling, struct error *err)
{
	struct sigaction hangup;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	sampling->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return sampling->signal_fd < 0 ? error_from_errno(err, "signalfd") : 0;
}

int sampling_prepare(struct sampling *sampling, struct launch_setup setup, struct error *err)
{
	const struct sampling_options *options = sampling->options;
	int rc = 0;

	if (options->command)
		rc = launch_init(&sampling->launch, options->command,
				 options->keep_root ? NULL : sampling->invoker, setup, err);
	if (rc == 0 && options->command)
		rc = target_add_process(&sampling->target, sampling->launch.pid, err);
	return rc < 0 ? rc : catch_signals(sampling, err);
}

int sampling_receive_signal(struct sampling *sampling)
{
	struct signalfd_siginfo info = { 0 };

	if (read(sampling->signal_fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	sampling->signals_received++;
	sampling->last_signal = (int)info.ssi_signo;
	/* What comes from the terminal has reached the command already, if it shares that. */
	if (info.ssi_code != SI_KERNEL || sampling->launch.has_own_session)
		launch_signal(&sampling->launch, sampling->last_signal);
	return sampling->last_signal;
}

static void watch_quotas(struct sampling *sampling)
{
	for (size_t i = 0; i < sampling->target.named_count; i++)
		throttling_watch_process(&sampling->throttling, sampling->target.pids.items[i]);
	for (size_t i = 0; i < sampling->cgroups.list.count; i++)
		throttling_watch_cgroup(&sampling->throttling,
					sampling->cgroups.list.items[i].path);
}

int sampling_start(struct sampling *sampling, struct error *err)
{
	const struct sampling_options *options = sampling->options;
	const struct view *view = &sampling->output->view;
	struct supervisor *supervisor = &sampling->supervisor;
	enum mode mode = sampling->output->mode;
	unsigned wait_rate_hz =
		options->rate_hz > MIN_WAIT_RATE_HZ ? options->rate_hz : MIN_WAIT_RATE_HZ;
	struct sampler_options wanted = {
		.capture = options->capture,
		.event = options->event,
		.target_kind = sampling->target_kind,
		.skips_cpu = mode == MODE_OFF_CPU || mode == MODE_HEAP,
		.weighs_by_run_time = mode == MODE_WALL,
		.wait_period_ns = mode_has_waits(mode) ? NS_PER_SECOND / wait_rate_hz : 0,
		.min_wait_ns = options->min_wait_ns,
		.wakers = options->wakers,
		.collects_sleepers = mode_has_waits(mode),
		.heap_period = mode == MODE_HEAP ? options->heap_period ?: USUAL_HEAP_PERIOD : 0,
		.keeps_heap_period = options->heap_period,
		.peak_rate_hz = options->event.period || mode == MODE_HEAP ? BURST_RATE_HZ :
				mode == MODE_CPU			   ? options->rate_hz :
									     2 * wait_rate_hz,
		.kernel_stacks = !view->no_kernel,
		.stack_bytes = options->pipeline.naming.preference != PREFER_FP,
		.arguments = view->grouping == GROUP_BY_COMMAND,
		.cgroups = grouping_needs_cgroups(view->grouping),
		.runtimes = !options->pipeline.naming.skips_runtimes,
		.accepts_first_members = true,
	};

	supervisor->plan.pipeline = options->pipeline;
	supervisor->plan.target = &sampling->target;
	supervisor->plan.downloader =
		options->pipeline.naming.downloads ? &sampling->downloader : NULL;
	supervisor->plan.launcher_pid = sampling->launch.pid;
	supervisor->plan.read_interval_ms = READ_INTERVAL_MS;

	int rc = sampler_new(&wanted, &supervisor->sampler, err);
	if (rc == 0)
		rc = sampler_aim(supervisor->sampler, options->rate_hz, &sampling->cgroups, err);
	if (rc < 0)
		return rc;

	/* The command has been forked, and keeps its own. A niceness that the user chose stays. */
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, READER_NICENESS);
	watch_quotas(sampling);
	rc = target_mark(&sampling->target, supervisor->sampler, err);
	return rc < 0 ? rc : supervisor_start(supervisor, err);
}

int sampling_run_command(struct sampling *sampling, struct error *err)
{
	return sampling->options->command ? launch_run(&sampling->launch, err) : 0;
}

/* Descendants that outlive the target keep the run going only if -d will end it. */
bool sampling_target_lives(struct sampling *sampling)
{
	return sampling->target_kind != TARGET_PIDS ||
	       target_watch_next(&sampling->target, sampling->supervisor.sampler,
				 sampling->options->duration_ns != 0);
}

uint64_t sampling_elapsed_ns(const struct sampling *sampling)
{
	return clock_ns(CLOCK_MONOTONIC) - sampling->supervisor.watch->start_ns;
}

enum sampling_state sampling_wait(struct sampling *sampling, struct pollfd *waits, size_t count,
				  int timeout_ms)
{
	enum {
		SIGNALS,
		TARGET,
		WORKER,
		FORKS,
		OWN_WAITS
	};
	uint64_t duration_ns = sampling->options->duration_ns;
	uint64_t elapsed_ns = sampling_elapsed_ns(sampling);
	struct pollfd all[OWN_WAITS + MAX_CALLER_WAITS] = {
		[SIGNALS] = { .fd = sampling->signal_fd, .events = POLLIN },
		[TARGET] = { .fd = sampling->target.watched.fd, .events = POLLIN },
		[WORKER] = { .fd = supervisor_fd(&sampling->supervisor), .events = POLLIN },
		[FORKS] = { .fd = sampling->supervisor.sampler->forks_fd, .events = POLLIN },
	};

	assert(count <= MAX_CALLER_WAITS);
	if (duration_ns && elapsed_ns >= duration_ns)
		return SAMPLING_TIME_IS_UP;
	if (duration_ns && duration_ns - elapsed_ns < timeout_ms * NS_PER_MS)
		timeout_ms = (int)((duration_ns - elapsed_ns) / NS_PER_MS) + 1;

	for (size_t i = 0; i < count; i++)
		all[OWN_WAITS + i] = waits[i];
	poll(all, OWN_WAITS + count, timeout_ms);
	for (size_t i = 0; i < count; i++)
		waits[i] = all[OWN_WAITS + i];

	sampler_follow_forks(sampling->supervisor.sampler, NULL);
	if (all[SIGNALS].revents && sampling_receive_signal(sampling))
		return SAMPLING_IS_SIGNALLED;
	if (all[TARGET].revents && exit_watch_has_exited(&sampling->target.watched) &&
	    !sampling_target_lives(sampling))
		return SAMPLING_TARGET_IS_GONE;
	return SAMPLING_GOES_ON;
}

void sampling_tell_of_survivors(struct sampling *sampling)
{
	if (sampling->target_kind == TARGET_PIDS && sampling->target.watched.fd < 0 &&
	    target_watch_next(&sampling->target, sampling->supervisor.sampler, true))
		log_line(
			"the target has exited, and a descendant has not; with -d the run would go on");
}

/* Returns false at the end of the input. */
static bool copy_to_standard_output(int fd)
{
	char bytes[1 << 16]; /* All that a pipe holds. */
	ssize_t size = read(fd, bytes, sizeof(bytes));

	if (size > 0)
		write_whole(STDOUT_FILENO, bytes, size);
	return size != 0;
}

int sampling_wait_for_command(struct sampling *sampling, int output_fd)
{
	SCOPED(exit_watch) struct exit_watch watch = NO_EXIT_WATCH;

	exit_watch_start(&watch, sampling->launch.pid);
	while (watch.fd >= 0) {
		struct pollfd waits[] = { { .fd = watch.fd, .events = POLLIN },
					  { .fd = sampling->signal_fd, .events = POLLIN },
					  { .fd = output_fd, .events = POLLIN } };

		poll(waits, ARRAY_LEN(waits), -1);
		if (waits[2].revents && !copy_to_standard_output(output_fd))
			output_fd = -1;
		if (waits[0].revents && exit_watch_has_exited(&watch))
			break;

		int signal_number = waits[1].revents ? sampling_receive_signal(sampling) : 0;
		if (signal_number && sampling->signals_received > 1)
			return EXIT_SIGNAL_BASE + signal_number;
	}
	if (poll(&(struct pollfd){ .fd = output_fd, .events = POLLIN }, 1, 0) > 0)
		copy_to_standard_output(output_fd);
	return launch_wait(&sampling->launch);
}

struct profile_measure sampling_measure(const struct sampling_options *options, enum mode mode)
{
	if (!options->event.kind)
		return mode_measure(mode);
	return measure_of_samples(options->event.kind->unit, "count", COLUMN_WEIGHT);
}

/* A command's arguments may hold secrets, and so stay out of it. */
const char *sampling_title(const struct sampling_options *options, char *out, size_t size)
{
	const struct target_options *target = &options->target;
	const char *name = target->unit ?: target->container ?: target->pod ?: target->cgroup;

	if (options->command)
		name = basename(options->command[0]);
	if (target->pids.count)
		snprintf(out, size, "PID %u%s", target->pids.items[0],
			 target->pids.count > 1 ? " and others" : "");
	else
		text_copy_inert(out, size, name ?: "All processes");
	return out;
}
