#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "base/array.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "commands/record/cgroup_targets.h"
#include "commands/record/launch.h"
#include "commands/record/progress.h"
#include "commands/record/results.h"
#include "commands/record/throttling.h"
#include "commands/shared/entry_points.h"
#include "commands/shared/local_binary.h"
#include "daemon/host/cgroup_tree.h"
#include "daemon/host/debuginfod.h"
#include "daemon/host/host.h"

enum {
	READ_INTERVAL_MS = 100,
	MIN_WAIT_RATE_HZ = 1000,
	BURST_RATE_HZ = 4000, /* What the rings are sized for when events set the pace. */
	/* On a saturated host the worker must run ahead of the targets, or the ring fills. */
	READER_NICENESS = -20,
};

struct recording {
	struct record_options options;
	struct user invoker;
	struct user downloader;

	struct results results;
	struct cgroup_rules cgroups;
	enum target_kind target_kind;
	struct target target;
	struct launch launch;
	struct throttling throttling;
	int signal_fd;
	int signals_received;
	int last_signal;
	struct supervisor supervisor;
};

static void stop_capture(struct recording *recording)
{
	supervisor_deinit(&recording->supervisor);
	sampler_free(MOVE(recording->supervisor.sampler));
}

static void recording_release(struct recording *recording)
{
	stop_capture(recording);
	launch_deinit(&recording->launch);
	throttling_deinit(&recording->throttling);
	fd_release(&recording->signal_fd);
	target_deinit(&recording->target);
	cgroup_rules_deinit(&recording->cgroups);
	results_deinit(&recording->results);
	record_options_deinit(&recording->options);
}

static int find_target(struct recording *recording, struct error *err)
{
	const struct target_options *chosen = &recording->options.target;
	struct target *target = &recording->target;
	enum grouping grouping = recording->options.output.view.grouping;

	if (chosen->container || chosen->pod || grouping_needs_cgroups(grouping))
		cgroup_tree_warn_of_unseen_containers();

	int rc = cgroup_targets_include(&recording->cgroups, chosen, err);
	recording->target_kind = recording->options.all	       ? TARGET_ALL :
				 recording->cgroups.list.count ? TARGET_CGROUPS :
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

/* Checks all that can be checked before sampling starts, and forks the command. */
static int prepare(struct recording *recording, struct error *err)
{
	const struct record_options *options = &recording->options;
	const struct user *invoker =
		user_behind_sudo(&recording->invoker) ? &recording->invoker : NULL;

	if (invoker)
		recording->downloader = *invoker;
	else
		recording->downloader =
			geteuid() ? (struct user){ geteuid(), getegid() } : USER_NOBODY;

	int rc = host_check(options->rate_hz, err);
	if (rc == 0)
		rc = find_target(recording, err);
	if (rc == 0)
		rc = check_debug_sources(&options->pipeline.naming, err);
	if (rc == 0)
		rc = results_init(&recording->results, options, &recording->supervisor, invoker,
				  err);
	if (rc < 0 || !options->command)
		return rc;

	rc = launch_init(&recording->launch, options->command, options->keep_root ? NULL : invoker,
			 err);
	return rc < 0 ? rc : target_add_process(&recording->target, recording->launch.pid, err);
}

static int catch_signals(struct recording *recording, struct error *err)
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

	recording->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	return recording->signal_fd < 0 ? error_from_errno(err, "signalfd") : 0;
}

/* Returns the signal. */
static int receive_signal(struct recording *recording)
{
	struct signalfd_siginfo info = { 0 };

	if (read(recording->signal_fd, &info, sizeof(info)) != sizeof(info))
		return 0;
	recording->signals_received++;
	recording->last_signal = (int)info.ssi_signo;
	/* What comes from the terminal has reached the command already. */
	if (recording->launch.pid && info.ssi_code != SI_KERNEL)
		kill(recording->launch.pid, (int)info.ssi_signo);
	return (int)info.ssi_signo;
}

static void watch_quotas(struct recording *recording)
{
	for (size_t i = 0; i < recording->target.named_count; i++)
		throttling_watch_process(&recording->throttling, recording->target.pids.items[i]);
	for (size_t i = 0; i < recording->cgroups.list.count; i++)
		throttling_watch_cgroup(&recording->throttling,
					recording->cgroups.list.items[i].path);
}

static int start(struct recording *recording, struct error *err)
{
	const struct record_options *options = &recording->options;
	const struct view *view = &options->output.view;
	struct supervisor *supervisor = &recording->supervisor;
	enum mode mode = options->output.mode;
	unsigned wait_rate_hz =
		options->rate_hz > MIN_WAIT_RATE_HZ ? options->rate_hz : MIN_WAIT_RATE_HZ;
	struct sampler_options sampling = {
		.capture = options->capture,
		.event = options->event,
		.target_kind = recording->target_kind,
		.skips_cpu = mode == MODE_OFF_CPU,
		.weighs_by_run_time = mode == MODE_WALL,
		.wait_period_ns = mode == MODE_CPU ? 0 : NS_PER_SECOND / wait_rate_hz,
		.min_wait_ns = options->min_wait_ns,
		.collects_sleepers = mode != MODE_CPU,
		.peak_rate_hz = options->event.period ? BURST_RATE_HZ :
				mode == MODE_CPU      ? options->rate_hz :
							2 * wait_rate_hz,
		.kernel_stacks = !view->no_kernel,
		.stack_bytes = options->pipeline.naming.preference != PREFER_FP,
		.arguments = view->grouping == GROUP_BY_COMMAND,
		.cgroups = grouping_needs_cgroups(view->grouping),
		.runtimes = !options->pipeline.naming.skips_runtimes,
		.accepts_first_members = true,
	};

	supervisor->plan = (struct worker_plan){
		.pipeline = options->pipeline,
		.target = &recording->target,
		.downloader = options->pipeline.naming.downloads ? &recording->downloader : NULL,
		.launcher_pid = recording->launch.pid,
		.read_interval_ms = READ_INTERVAL_MS,
		.answer = results_answer,
		.context = &recording->results,
	};
	int rc = sampler_new(&sampling, &supervisor->sampler, err);
	if (rc == 0)
		rc = sampler_aim(supervisor->sampler, options->rate_hz, &recording->cgroups, err);
	if (rc < 0)
		return rc;

	/* The command has been forked, and keeps its own. A niceness that the user chose stays. */
	if (getpriority(PRIO_PROCESS, 0) == 0)
		setpriority(PRIO_PROCESS, 0, READER_NICENESS);
	watch_quotas(recording);
	rc = target_mark(&recording->target, supervisor->sampler, err);
	if (rc == 0)
		rc = supervisor_start(supervisor, err);
	return rc == 0 && options->command ? launch_run(&recording->launch, err) : rc;
}

/* Descendants that outlive the target keep the run going only if -d will end it. */
static bool target_lives(struct recording *recording)
{
	return recording->target_kind != TARGET_PIDS ||
	       target_watch_next(&recording->target, recording->supervisor.sampler,
				 recording->options.duration_ns != 0);
}

static uint64_t elapsed_ns_of(const struct recording *recording)
{
	return clock_ns(CLOCK_MONOTONIC) - recording->supervisor.watch->start_ns;
}

/* Returns whether to go on. */
static bool wait_for_work(struct recording *recording, int timeout_ms)
{
	uint64_t duration_ns = recording->options.duration_ns;
	uint64_t elapsed_ns = elapsed_ns_of(recording);
	struct pollfd waits[] = {
		{ .fd = recording->signal_fd, .events = POLLIN },
		{ .fd = recording->target.watched.fd, .events = POLLIN },
		{ .fd = supervisor_fd(&recording->supervisor), .events = POLLIN },
		{ .fd = recording->supervisor.sampler->forks_fd, .events = POLLIN },
	};

	if (duration_ns && elapsed_ns >= duration_ns)
		return false;
	if (duration_ns && duration_ns - elapsed_ns < timeout_ms * NS_PER_MS)
		timeout_ms = (int)((duration_ns - elapsed_ns) / NS_PER_MS) + 1;

	poll(waits, ARRAY_LEN(waits), timeout_ms);
	sampler_follow_forks(recording->supervisor.sampler, NULL);
	if (waits[0].revents && receive_signal(recording))
		return false;
	return !waits[1].revents || !exit_watch_has_exited(&recording->target.watched) ||
	       target_lives(recording);
}

static void sample(struct recording *recording)
{
	struct supervisor *supervisor = &recording->supervisor;
	struct progress progress;

	progress_init(&progress, recording->options.command);
	for (bool goes_on = target_lives(recording); goes_on;) {
		supervisor_tend(supervisor);
		progress_show(&progress, supervisor->watch, elapsed_ns_of(recording),
			      recording->options.duration_ns);
		goes_on = wait_for_work(recording, progress.style == PROGRESS_OFF ?
							   supervisor_timeout_ms(supervisor) :
							   PROGRESS_INTERVAL_MS);
	}
	progress_deinit(&progress);
}

/* The command may outlast the sampling. If it ignores a signal, a second one leaves it behind. */
static int wait_for_command(struct recording *recording)
{
	SCOPED(exit_watch) struct exit_watch watch = NO_EXIT_WATCH;

	exit_watch_start(&watch, recording->launch.pid);
	while (watch.fd >= 0) {
		struct pollfd waits[] = { { .fd = watch.fd, .events = POLLIN },
					  { .fd = recording->signal_fd, .events = POLLIN } };

		poll(waits, ARRAY_LEN(waits), -1);
		if (waits[0].revents && exit_watch_has_exited(&watch))
			break;

		int signal_number = waits[1].revents ? receive_signal(recording) : 0;
		if (signal_number && recording->signals_received > 1)
			return EXIT_SIGNAL_BASE + signal_number;
	}
	return launch_wait(&recording->launch);
}

static int record(struct recording *recording)
{
	struct error err;

	sample(recording);
	bool is_whole_run = recording->options.command && recording->target.watched.fd < 0;
	recording->supervisor.watch->throttled_ns = throttling_ns(&recording->throttling);
	bool is_finished = supervisor_stop(&recording->supervisor, &err) == 0;
	if (!is_finished)
		log_line("%s", err.text);

	if (recording->target_kind == TARGET_PIDS && recording->target.watched.fd < 0 &&
	    target_watch_next(&recording->target, recording->supervisor.sampler, true))
		log_line(
			"the target has exited, and a descendant has not; with -d the run would go on");

	bool written = is_finished &&
		       results_write(&recording->results, is_whole_run, recording->last_signal);
	stop_capture(recording);
	int status = recording->options.command ? wait_for_command(recording) : EXIT_DONE;
	return written ? status : EXIT_FAILED;
}

int record_main(int argc, char **argv)
{
	SCOPED(recording) struct recording recording = { .signal_fd = -1 };
	struct error err;

	target_init(&recording.target);
	int status = record_options_read(&recording.options, argc, argv);
	if (status != OPTIONS_READ)
		return status;
	if (prepare(&recording, &err) < 0 || catch_signals(&recording, &err) < 0 ||
	    start(&recording, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	return record(&recording);
}
