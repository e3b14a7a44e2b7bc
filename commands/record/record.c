#include "base/exit_status.h"
#include "base/log.h"
#include "commands/record/heap_run.h"
#include "commands/record/progress.h"
#include "commands/record/results.h"
#include "commands/shared/entry_points.h"
#include "commands/shared/sampling.h"

struct recording {
	struct record_options options;
	struct results results;
	struct sampling sampling;
	struct child prober; /* Only in heap mode. */
};

static void recording_release(struct recording *recording)
{
	child_release(&recording->prober);
	sampling_deinit(&recording->sampling);
	results_deinit(&recording->results);
	record_options_deinit(&recording->options);
}

static int start(struct recording *recording, struct error *err)
{
	const struct record_options *options = &recording->options;
	struct sampling *sampling = &recording->sampling;

	sampling->supervisor.plan =
		(struct worker_plan){ .reads_source = options->output.source != NULL,
				      .answer = results_answer,
				      .context = &recording->results };

	int rc = sampling_find_target(sampling, err);
	if (rc == 0)
		rc = results_init(&recording->results, options, &sampling->supervisor,
				  sampling->invoker, err);
	if (rc == 0)
		rc = sampling_prepare(sampling, (struct launch_setup){ 0 }, err);
	if (rc == 0)
		rc = sampling_start(sampling, err);
	if (rc == 0 && options->output.mode == MODE_HEAP)
		rc = heap_run_start(&recording->prober, sampling, options->max_slowdown, err);
	return rc < 0 ? rc : sampling_run_command(sampling, err);
}

static void sample(struct sampling *sampling, const struct child *prober)
{
	struct supervisor *supervisor = &sampling->supervisor;
	struct pollfd probes_end = { prober->pid ? prober->channel : -1, POLLIN, 0 };
	struct progress progress;

	progress_init(&progress, sampling->options->command, prober->pid);
	for (bool goes_on = sampling_target_lives(sampling); goes_on;) {
		supervisor_tend(supervisor);
		progress_show(&progress, supervisor->watch, sampling_elapsed_ns(sampling),
			      sampling->options->duration_ns);

		int timeout_ms = progress.style == PROGRESS_OFF ?
					 supervisor_timeout_ms(supervisor) :
					 PROGRESS_INTERVAL_MS;
		goes_on = sampling_wait(sampling, &probes_end, 1, timeout_ms) == SAMPLING_GOES_ON &&
			  !probes_end.revents;
	}
	progress_deinit(&progress);
}

static int record(struct recording *recording)
{
	struct sampling *sampling = &recording->sampling;
	struct supervisor *supervisor = &sampling->supervisor;
	bool runs_command = sampling->options->command;
	struct error err;

	sample(sampling, &recording->prober);
	bool is_whole_run = runs_command && sampling->target.watched.fd < 0;
	if (recording->prober.pid)
		heap_run_stop(&recording->prober, sampling);
	supervisor->watch->throttled_ns = throttling_ns(&sampling->throttling);
	bool is_finished = supervisor_stop(supervisor, &err) == 0;
	if (!is_finished)
		log_line("%s", err.text);

	sampling_tell_of_survivors(sampling);

	bool written = is_finished &&
		       results_write(&recording->results, is_whole_run, sampling->last_signal);
	prober_release(&recording->prober);
	sampling_release_capture(sampling);
	int status = runs_command ? sampling_wait_for_command(sampling, -1) : EXIT_DONE;
	return written ? status : EXIT_FAILED;
}

int record_main(int argc, char **argv)
{
	SCOPED(recording) struct recording recording = { 0 };
	struct error err;

	sampling_init(&recording.sampling, &recording.options.sampled, &recording.options.output);
	int status = record_options_read(&recording.options, argc, argv);
	if (status != OPTIONS_READ)
		return status;
	if (start(&recording, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	return record(&recording);
}
