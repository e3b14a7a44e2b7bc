#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "base/array.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "commands/shared/capture_option.h"
#include "commands/shared/entry_points.h"
#include "daemon/capture/held_timers.h"
#include "daemon/host/cgroup_tree.h"
#include "daemon/host/host.h"
#include "daemon/service/config.h"
#include "daemon/service/history.h"
#include "daemon/service/notify.h"
#include "daemon/service/own_cost.h"
#include "daemon/service/state.h"

enum {
	BOOST_RATE_HZ = 99,
	BOOST_SECONDS = 60,
	READ_INTERVAL_MS = 2000,
	MEMORY_CHECK_MS = 60 * MS_PER_SECOND,
};

static const char help[] =
	"Usage: cairn daemon [OPTION]...\n"
	"\n"
	"Sample all processes at a low rate, and keep the history for 'cairn query'.\n"
	"\n"
	"      --config FILE       the settings (default: " DEFAULT_CONFIG_PATH ")\n"
	"      --check-config      only read the settings, and exit with 1 if they are bad\n"
	"      --store DIR         where to keep the history (default: " DEFAULT_STORE ")\n"
	"      --cgroup PATH       sample only this cgroup, in place of include_cgroups\n"
	"  -F, --freq HZ           samples a second on each CPU, in place of rate (default: 19)\n" CAPTURE_HELP
	"\n"
	"SIGHUP reads the settings again, SIGUSR1 raises the rate to 99 Hz for a minute, and\n"
	"SIGTERM stores the last samples and exits.\n"
	"\n"
	"Examples:\n"
	"  sudo systemctl enable --now cairn\n"
	"  sudo cairn daemon --store /tmp/history --cgroup system.slice/nginx.service\n";

enum {
	OPTION_CONFIG = FIRST_OWN_OPTION,
	OPTION_CHECK_CONFIG,
	OPTION_CAPTURE,
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "config", required_argument, NULL, OPTION_CONFIG },
	{ "check-config", no_argument, NULL, OPTION_CHECK_CONFIG },
	{ "capture", required_argument, NULL, OPTION_CAPTURE },
	{ "store", required_argument, NULL, OPTION_STORE },
	{ "cgroup", required_argument, NULL, OPTION_CGROUP },
	{ "freq", required_argument, NULL, 'F' },
	{ 0 },
};

struct service {
	const char *config_path;
	bool only_checks;
	const char *store_path;
	struct target_options chosen;
	unsigned chosen_rate_hz;
	enum capture capture;

	struct config config;
	struct target target;
	bool has_history;
	struct history history;
	struct supervisor supervisor;
	int signal_fd;
	int64_t boost_until_ms; /* Zero if there is none. */

	struct daemon_state state;
	int64_t started_ms;
	int64_t memory_due_ms;
	bool has_warned_of_shedding;
};

static void service_release(struct service *service)
{
	supervisor_deinit(&service->supervisor);
	sampler_free(service->supervisor.sampler);
	if (service->has_history)
		history_deinit(&service->history);
	target_deinit(&service->target);
	config_deinit(&service->config);
	fd_release(&service->signal_fd);
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct service *service = context;

	if (option == OPTION_CAPTURE)
		return option_capture(value, &service->capture, err);
	if (option == OPTION_CONFIG)
		service->config_path = value;
	if (option == OPTION_CHECK_CONFIG)
		service->only_checks = true;
	if (option == OPTION_STORE)
		service->store_path = value;
	return option == 'F' ? option_rate(value, &service->chosen_rate_hz, err) :
			       target_options_set(&service->chosen, option, value, err);
}

static void warn_of_absent_cgroups(const struct cgroup_rules *rules)
{
	for (size_t i = 0; i < rules->list.count; i++)
		if (!cgroup_tree_has(rules->list.items[i].path))
			log_line(
				"there is no cgroup %s yet; a service's path is like /system.slice/NAME.service",
				rules->list.items[i].path);
}

/* After a failure, the settings are as they were. */
static int read_config(struct service *service, struct error *err)
{
	struct config config;
	int rc = config_init(&config, service->config_path, err);

	if (rc == 0 && service->chosen.cgroup) {
		cgroup_rules_drop_included(&config.cgroups);
		rc = cgroup_tree_include_path(&config.cgroups, service->chosen.cgroup, err);
	}
	if (rc < 0) {
		config_deinit(&config);
		return rc;
	}

	if (service->chosen_rate_hz)
		config.rate_hz = service->chosen_rate_hz;
	warn_of_absent_cgroups(&config.cgroups);
	cgroup_tree_warn_of_unseen_containers();
	config_deinit(&service->config);
	service->config = config;
	return 0;
}

static unsigned boosted_rate_hz(const struct config *config)
{
	return config->rate_hz > BOOST_RATE_HZ ? config->rate_hz : BOOST_RATE_HZ;
}

/* A sampler's rings and waits are fixed when it is made. Gives the present one if that will do. */
static int reuse_or_make_sampler(struct sampler *present, const struct sampler_options *wanted,
				 struct sampler **out, struct error *err)
{
	if (!present || present->options.wait_period_ns != wanted->wait_period_ns ||
	    present->options.min_wait_ns != wanted->min_wait_ns ||
	    present->options.runtimes != wanted->runtimes ||
	    present->options.peak_rate_hz != wanted->peak_rate_hz)
		return sampler_new(wanted, out, err);
	*out = present;
	return 0;
}

static int choose_sampler(const struct service *service, struct sampler **out, struct error *err)
{
	const struct config *config = &service->config;
	struct sampler *present = service->supervisor.sampler;
	struct sampler_options sampling = {
		.capture = service->capture,
		.target_kind = TARGET_CGROUPS,
		.wait_period_ns = config->waits ? NS_PER_SECOND / config->rate_hz : 0,
		.min_wait_ns = config->waits ? config->min_wait_ns : 0,
		.peak_rate_hz = boosted_rate_hz(config),
		.kernel_stacks = true,
		.stack_bytes = true,
		.cgroups = true,
		.runtimes = config->runtimes,
	};

	int rc = reuse_or_make_sampler(present, &sampling, out, err);
	if (rc == 0 || !config->waits || (present && present->options.wait_period_ns))
		return rc;

	log_line("%s; only CPU time is sampled", err->text);
	sampling.wait_period_ns = sampling.min_wait_ns = 0;
	return reuse_or_make_sampler(present, &sampling, out, err);
}

static int aim(const struct service *service, struct sampler *sampler, struct error *err)
{
	const struct config *config = &service->config;

	return sampler_aim(sampler,
			   service->boost_until_ms ? boosted_rate_hz(config) : config->rate_hz,
			   &config->cgroups, err);
}

/* The plan reaches only the next worker. */
static void make_plan(struct service *service)
{
	service->supervisor.plan = (struct worker_plan){
		.pipeline = { .naming.inlines = service->config.inline_frames,
			      .naming.lines = service->config.lines,
			      .naming.skips_runtimes = !service->config.runtimes,
			      .tick_ms = MS_PER_SECOND,
			      .max_memory_bytes = service->config.max_memory_bytes },
		.target = &service->target,
		.read_interval_ms = READ_INTERVAL_MS,
	};
}

static int start_sampling(struct service *service, struct error *err)
{
	struct supervisor *supervisor = &service->supervisor;
	int rc = choose_sampler(service, &supervisor->sampler, err);

	if (rc == 0)
		rc = aim(service, supervisor->sampler, err);
	if (rc < 0)
		return rc;
	held_timers_renew(supervisor->sampler, false);
	make_plan(service);
	return supervisor_start(supervisor, err);
}

static int catch_signals(struct service *service, struct error *err)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	service->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	return service->signal_fd < 0 ? error_from_errno(err, "signalfd") : 0;
}

static int start(struct service *service, struct error *err)
{
	int rc = catch_signals(service, err);

	if (rc == 0)
		rc = read_config(service, err);
	if (rc == 0)
		rc = host_check(service->config.rate_hz, err);
	if (rc < 0)
		return rc;

	service->has_history = true;
	rc = history_init(&service->history, service->store_path, err);
	if (rc < 0)
		return rc;

	history_set_retention(&service->history, service->config.retention);
	service->supervisor.handle_block = history_add_block;
	service->supervisor.context = &service->history;
	return start_sampling(service, err);
}

_Static_assert(STATE_SHED_SAMPLES - STATE_SHED_CACHES == SHED_SAMPLES, "the two are in one order");

static void warn_of_shedding(struct service *service)
{
	for (size_t i = SHED_CACHES + 1; i < SHED_KINDS && !service->has_warned_of_shedding; i++) {
		service->has_warned_of_shedding = service->supervisor.ledger.counts.shed[i];
		if (service->has_warned_of_shedding)
			log_line(
				"max_memory is too small for this host, so some detail is left out; see cairn status");
	}
}

static void publish_state(struct service *service)
{
	const struct supervisor *supervisor = &service->supervisor;
	const struct sample_counts *counts = &supervisor->ledger.counts;
	int64_t *values = service->state.values;
	int64_t now_ms = clock_ms(CLOCK_MONOTONIC);

	values[STATE_PID] = getpid();
	values[STATE_UPDATED_MS] = clock_ms(CLOCK_REALTIME);
	values[STATE_STORED_MS] = service->history.stored_ms;
	values[STATE_WRITE_ERRNO] = service->history.write_errno;
	values[STATE_RATE_HZ] = supervisor->sampler->rate_hz;
	values[STATE_MAX_AGE_SECONDS] = service->config.retention.max_age_ms / MS_PER_SECOND;
	values[STATE_MAX_BYTES] = (int64_t)service->config.retention.max_bytes;
	values[STATE_SAMPLES] = (int64_t)(counts->samples - supervisor->lost_in_store);
	for (size_t i = 0; i < VERDICT_COUNT; i++)
		values[STATE_EXACT + i] =
			(int64_t)(counts->verdicts[i] - supervisor->unstored_verdicts[i]);
	values[STATE_LOST_IN_KERNEL] = (int64_t)supervisor->sampler->losses->skipped;
	values[STATE_LOST_IN_RING] =
		(int64_t)supervisor->sampler->losses->all - values[STATE_LOST_IN_KERNEL];
	values[STATE_LOST_IN_WORKER] = (int64_t)counts->lost;
	values[STATE_LOST_IN_STORE] = (int64_t)supervisor->lost_in_store;
	values[STATE_WORKER_RESTARTS] = supervisor->restarts;
	values[STATE_FILES_SET_ASIDE] = set_aside_count(&supervisor->set_aside);
	values[STATE_MAX_MEMORY_BYTES] = (int64_t)service->config.max_memory_bytes;
	for (size_t i = 0; i < SHED_KINDS; i++)
		values[STATE_SHED_CACHES + i] = (int64_t)counts->shed[i];
	values[STATE_RUNNING_MS] = now_ms - service->started_ms;
	values[STATE_CPU_MS] = own_cpu_ms(supervisor);
	/* The kernel walks all pages for this. Memory grows most at first, so the waits double. */
	if (now_ms >= service->memory_due_ms) {
		int64_t running_ms = values[STATE_RUNNING_MS];

		values[STATE_MEMORY_BYTES] = own_memory_bytes(supervisor);
		values[STATE_CPUS] = sysconf(_SC_NPROCESSORS_ONLN);
		service->memory_due_ms =
			now_ms + (running_ms < MEMORY_CHECK_MS ? running_ms : MEMORY_CHECK_MS);
	}
	warn_of_shedding(service);
	state_write(&service->state, service->history.writer.status_fd);
}

/* Stops the worker, and readies its sampler for the next. */
static int keep_sampler(struct service *service, struct error *err)
{
	struct supervisor *supervisor = &service->supervisor;
	bool holds_timers = supervisor->sampler->held_timers.count;

	if ((holds_timers ? supervisor_hand_over(supervisor, err) :
			    supervisor_stop(supervisor, err)) < 0)
		log_line("%s", err->text);

	int rc = aim(service, supervisor->sampler, err);
	held_timers_renew(supervisor->sampler, true);
	return rc;
}

/* Stops the worker. The new sampler's timers begin at the moment from which the old are ignored. */
static int replace_sampler(struct service *service, struct sampler *next, struct error *err)
{
	struct supervisor *supervisor = &service->supervisor;
	struct error stop_err;
	int rc = aim(service, next, err);
	bool goes_on = held_timers_renew(next, true);

	if (supervisor_stop(supervisor, &stop_err) < 0)
		log_line("%s", stop_err.text);
	supervisor->resumes_from_ns = goes_on ? supervisor->watch->stop_ns : 0;
	sampler_replace(&supervisor->sampler, next);
	return rc;
}

/* A worker's rate and limits are fixed, so new ones take a new worker. */
static void apply_settings(struct service *service)
{
	struct supervisor *supervisor = &service->supervisor;
	struct sampler *next = supervisor->sampler;
	struct error err;

	if (choose_sampler(service, &next, &err) < 0)
		log_line("%s; waits and the size of the rings stay as they were", err.text);

	int rc = next == supervisor->sampler ? keep_sampler(service, &err) :
					       replace_sampler(service, next, &err);
	make_plan(service);
	if (rc < 0 || supervisor_start(supervisor, &err) < 0)
		log_line("%s; trying again", err.text);
}

static void reload(struct service *service)
{
	struct error err;

	if (read_config(service, &err) < 0) {
		log_line("%s; the old settings stay", err.text);
		notify_manager("STATUS=The last reload failed; see the log");
		return;
	}
	history_set_retention(&service->history, service->config.retention);
	apply_settings(service);
	log_line("reloaded; sampling at %u Hz", service->supervisor.sampler->rate_hz);
	notify_manager("STATUS=");
}

static void set_boost(struct service *service, bool is_on)
{
	bool changes = is_on != !!service->boost_until_ms;

	service->boost_until_ms =
		is_on ? clock_ms(CLOCK_MONOTONIC) + BOOST_SECONDS * MS_PER_SECOND : 0;
	if (changes)
		apply_settings(service);
	log_line("sampling at %u Hz%s", service->supervisor.sampler->rate_hz,
		 is_on ? " for a minute" : " again");
}

/* Returns a signal, or 0. */
static int wait_for_work(const struct service *service)
{
	struct pollfd waits[] = { { .fd = service->signal_fd, .events = POLLIN },
				  { .fd = supervisor_fd(&service->supervisor), .events = POLLIN },
				  { .fd = rollups_fd(&service->history.rollups),
				    .events = POLLIN } };
	int64_t timeout_ms = supervisor_timeout_ms(&service->supervisor);
	int64_t boost_left_ms = service->boost_until_ms - clock_ms(CLOCK_MONOTONIC);
	struct signalfd_siginfo info = { 0 };

	if (service->boost_until_ms && boost_left_ms < timeout_ms)
		timeout_ms = boost_left_ms > 0 ? boost_left_ms : 0;
	poll(waits, ARRAY_LEN(waits), (int)timeout_ms);
	if (waits[0].revents)
		(void)!read(service->signal_fd, &info, sizeof(info));
	return (int)info.ssi_signo;
}

static int serve(struct service *service)
{
	struct error err;

	history_upkeep(&service->history);
	publish_state(service);
	log_line("sampling at %u Hz into %s", service->supervisor.sampler->rate_hz,
		 service->store_path);
	notify_manager("READY=1");
	for (int number = 0; number != SIGTERM && number != SIGINT;
	     number = wait_for_work(service)) {
		if (number == SIGHUP)
			reload(service);
		if (number == SIGUSR1)
			set_boost(service, true);
		if (service->boost_until_ms && clock_ms(CLOCK_MONOTONIC) >= service->boost_until_ms)
			set_boost(service, false);
		supervisor_tend(&service->supervisor);
		history_upkeep(&service->history);
		publish_state(service);
		notify_manager("WATCHDOG=1");
	}

	notify_manager("STOPPING=1");
	int rc = supervisor_stop(&service->supervisor, &err);
	if (rc < 0)
		log_line("%s", err.text);
	history_close(&service->history);
	publish_state(service);
	return rc < 0 ? EXIT_FAILED : EXIT_DONE;
}

int daemon_main(int argc, char **argv)
{
	static const struct command_syntax syntax = { "daemon",	    help,	   "F:",
						      long_options, OPERANDS_NONE, set_option };
	SCOPED(service)
	struct service service = { .store_path = DEFAULT_STORE,
				   .signal_fd = -1,
				   .state.values[STATE_STARTED_MS] = clock_ms(CLOCK_REALTIME),
				   .started_ms = clock_ms(CLOCK_MONOTONIC) };
	struct error err;

	target_init(&service.target);
	int status = options_read(&syntax, argc, argv, &service);
	if (status != OPTIONS_READ)
		return status;
	if ((service.only_checks ? read_config(&service, &err) : start(&service, &err)) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	return service.only_checks ? EXIT_DONE : serve(&service);
}
