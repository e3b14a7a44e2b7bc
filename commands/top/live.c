#include "commands/top/live.h"

#include "base/exit_status.h"
#include "base/log.h"
#include "base/scoped.h"

void live_init(struct live *live, const struct top_options *options)
{
	*live = (struct live){ .options = options, .viewer = NO_VIEWER };
	sampling_init(&live->sampling, &options->sampled, &options->output);
}

void live_deinit(struct live *live)
{
	viewer_deinit(&live->viewer);
	sampling_deinit(&live->sampling);
	window_deinit(&live->window);
}

/* The ledger gains a block's samples only after the block has been handled. */
static void update_count(struct live *live)
{
	live->window.samples = live->sampling.supervisor.ledger.counts.samples;
}

static bool take_block(void *context, const uint8_t *block, size_t size)
{
	struct live *live = context;

	update_count(live);
	live->has_new_block = true;
	return window_add(&live->window, block, size, clock_ns(CLOCK_MONOTONIC));
}

int live_start(struct live *live, struct error *err)
{
	struct supervisor *supervisor = &live->sampling.supervisor;

	supervisor->plan.is_live = true;
	supervisor->handle_block = take_block;
	supervisor->context = live;

	/* The viewer comes first, so that it keeps the niceness that cairn was started with. */
	int rc = viewer_init(&live->viewer, live->options, err);
	if (rc == 0)
		rc = sampling_start(&live->sampling, err);
	if (rc == 0)
		rc = sampling_run_command(&live->sampling, err);
	live->misses_kernel = rc == 0 && supervisor->sampler->misses_kernel;
	live->window.end_ns = clock_ns(CLOCK_MONOTONIC);
	return rc;
}

static void tell_of_throttling(struct live *live)
{
	if (!live->has_told_of_throttles && live->sampling.supervisor.ledger.counts.throttles) {
		log_line("the kernel throttled sampling, so counts are too low; %s",
			 live->options->sampled.event.period ? "raise --period" : "lower -F");
		live->has_told_of_throttles = true;
	}
	if (!live->has_told_of_quota && throttling_ns(&live->sampling.throttling)) {
		log_line(
			"a cgroup's CPU quota has throttled the target; raise its cpu.max, or CPUQuota");
		live->has_told_of_quota = true;
	}
}

enum sampling_state live_wait(struct live *live, struct pollfd *waits, size_t count, int timeout_ms)
{
	struct supervisor *supervisor = &live->sampling.supervisor;
	uint64_t last_block_ns = live->window.end_ns;

	if (timeout_ms > supervisor_timeout_ms(supervisor))
		timeout_ms = supervisor_timeout_ms(supervisor);

	enum sampling_state state = sampling_wait(&live->sampling, waits, count, timeout_ms);
	supervisor_tend(supervisor);
	update_count(live);
	if (live->window.end_ns != last_block_ns)
		tell_of_throttling(live);
	return state;
}

bool live_stop(struct live *live)
{
	struct error err;
	if (!live->sampling.supervisor.sampler)
		return true;

	bool is_finished = supervisor_stop(&live->sampling.supervisor, &err) == 0;
	if (!is_finished)
		log_line("%s", err.text);
	update_count(live);
	sampling_tell_of_survivors(&live->sampling);
	sampling_release_capture(&live->sampling);
	return is_finished;
}

int live_end_command(struct live *live, bool is_unwanted, int output_fd)
{
	struct sampling *sampling = &live->sampling;
	SCOPED(exit_watch) struct exit_watch watch = NO_EXIT_WATCH;

	if (!sampling->launch.pid)
		return EXIT_DONE;
	if (is_unwanted) {
		launch_signal(&sampling->launch, SIGTERM);
		sampling->signals_received++;
	}
	if (exit_watch_start(&watch, sampling->launch.pid) &&
	    (poll(&(struct pollfd){ .fd = watch.fd, .events = POLLIN }, 1, MS_PER_SECOND / 2) ==
		     0 ||
	     !exit_watch_has_exited(&watch)))
		log_line("waiting for '%s' to exit; Ctrl-C %s", sampling->launch.name,
			 sampling->signals_received ? "leaves it behind" : "ends it");

	int status = sampling_wait_for_command(sampling, output_fd);
	return is_unwanted ? EXIT_DONE : status;
}
