#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <sys/statvfs.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "base/scoped.h"
#include "base/text.h"
#include "base/values.h"
#include "commands/shared/destination.h"
#include "commands/shared/entry_points.h"
#include "commands/shared/options.h"
#include "commands/shared/verdicts.h"
#include "commands/shared/when.h"
#include "commands/status/health.h"
#include "output/history/disk_use.h"
#include "output/history/store_writer.h"

enum {
	OPTION_CHECK = FIRST_OWN_OPTION
};

static const char help[] =
	"Usage: cairn status [OPTION]...\n"
	"\n"
	"Show the daemon's health and cost, and what the history holds.\n"
	"\n"
	"      --check             exit with 3, and say why, unless the daemon is running, is storing\n"
	"                          its samples, and has lost few of them in the last minute\n"
	"      --format NAME       text (the default), json or prometheus\n"
	"      --store DIR         where the history is (default: " DEFAULT_STORE ")\n"
	"\n"
	"Examples:\n"
	"  sudo cairn status\n"
	"  sudo cairn status --check > /dev/null\n"
	"  sudo cairn status --format prometheus > cairn.prom\n";

struct status {
	const char *store_path;
	int (*write)(const struct status *status, FILE *stream);
	bool checks;
	enum health health;
	struct health_verdict verdict; /* Only the check can make it differ from `health`. */
	struct daemon_state daemon; /* As it last was; all zero if it has never run here. */
	struct store_extent extent;
	struct store_growth growth;
	struct rollup_use rollups;
	size_t segments;
};

static int64_t all_lost(const int64_t *values)
{
	return values[STATE_LOST_IN_KERNEL] + values[STATE_LOST_IN_RING] +
	       values[STATE_LOST_IN_WORKER] + values[STATE_LOST_IN_STORE];
}

static bool is_healthy(const struct status *status)
{
	return status->verdict.health == HEALTH_OK;
}

static void write_health(const struct status *status, FILE *stream)
{
	const int64_t *values = status->daemon.values;
	char length[VALUE_TEXT_SIZE];

	fprintf(stream, "Health:   %s", health_name(status->health));
	if (status->health == HEALTH_OK)
		fprintf(stream, ", sampling at %" PRId64 " Hz; up %s as PID %" PRId64 "\n",
			values[STATE_RATE_HZ],
			format_duration(values[STATE_RUNNING_MS] / MS_PER_SECOND, length),
			values[STATE_PID]);
	else
		fprintf(stream, ": %s\n", health_explain(status->health, &status->daemon).reason);
	if (status->checks)
		fprintf(stream, "Check:    %s%s\n", is_healthy(status) ? "passed" : "failed: ",
			is_healthy(status) ? "" : health_name(status->verdict.health));
}

static void write_shedding(const int64_t *values, FILE *stream)
{
	/* Each count goes between two words, and the second may take an "s". */
	static const char *const words[][2] = {
		{ "emptied its caches", "time" },
		{ "left out inlined calls and lines", "time" },
		{ "dropped", "mapping" },
		{ "dropped JIT names", "time" },
		{ "cut", "stack" },
		{ "lost", "sample" },
	};
	char ceiling[VALUE_TEXT_SIZE];
	size_t listed = 0;
	bool has_lost_detail = false;

	fprintf(stream, "Ceiling:  %s", format_size(values[STATE_MAX_MEMORY_BYTES], ceiling));
	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		int64_t count = values[STATE_SHED_CACHES + i];

		has_lost_detail |= count && i > 0; /* Caches are only read again. */
		if (count)
			fprintf(stream, "%s %s %" PRId64 " %s%s",
				listed++ ? "," : "; to keep under it, the worker", words[i][0],
				count, words[i][1], plural(count));
	}
	if (has_lost_detail)
		fputs("; raise max_memory in cairn.conf", stream);
	fputs(listed ? "\n" : ", not reached\n", stream);
}

static void write_counts(const struct status *status, FILE *stream)
{
	const int64_t *values = status->daemon.values;
	uint64_t verdicts[] = { values[STATE_EXACT], values[STATE_FRAME_POINTER],
				values[STATE_INCOMPLETE] };
	double machine_ms = (double)values[STATE_RUNNING_MS] * (double)values[STATE_CPUS];
	char shares[VERDICTS_TEXT_SIZE], memory[VALUE_TEXT_SIZE];

	fprintf(stream, "Samples:  %" PRId64 " %s\n", values[STATE_SAMPLES],
		status->health == HEALTH_STOPPED ? "in the last run" : "since the start");
	if (values[STATE_SAMPLES])
		fprintf(stream, "Stacks:   %s\n", verdicts_format(verdicts, shares));
	fprintf(stream, "Lost:     %" PRId64, all_lost(values));
	if (all_lost(values))
		fprintf(stream,
			": %" PRId64 " for a full ring, %" PRId64 " with a worker, %" PRId64
			" not written, %" PRId64 " skipped because a BPF program was running",
			values[STATE_LOST_IN_RING], values[STATE_LOST_IN_WORKER],
			values[STATE_LOST_IN_STORE], values[STATE_LOST_IN_KERNEL]);
	fprintf(stream, "\nWorker:   %" PRId64 " restart%s, %" PRId64 " file%s set aside\n",
		values[STATE_WORKER_RESTARTS], plural(values[STATE_WORKER_RESTARTS]),
		values[STATE_FILES_SET_ASIDE], plural(values[STATE_FILES_SET_ASIDE]));
	fprintf(stream, "Cost:     %.1f s of CPU, %.3f%% of the machine; %s of memory\n",
		(double)values[STATE_CPU_MS] / MS_PER_SECOND,
		machine_ms > 0 ? 100 * (double)values[STATE_CPU_MS] / machine_ms : 0,
		format_size(values[STATE_MEMORY_BYTES], memory));
	/* An earlier release's daemon does not tell. */
	if (values[STATE_MAX_MEMORY_BYTES])
		write_shedding(values, stream);
}

/* How much history max_size holds at the present rate; 0 if that is not known. */
static double capacity_seconds(const struct status *status)
{
	uint64_t max_bytes = status->daemon.values[STATE_MAX_BYTES];
	double rate = status->growth.bytes_per_second;

	return rate > 0 ? (double)(max_bytes - retention_segment_bytes(max_bytes)) / rate : 0;
}

static void write_capacity(const struct status *status, FILE *stream)
{
	const int64_t *values = status->daemon.values;
	double seconds = capacity_seconds(status), max_age = (double)values[STATE_MAX_AGE_SECONDS];
	char size[VALUE_TEXT_SIZE], time[VALUE_TEXT_SIZE];
	int decimals = seconds < 10 * DAY_SECONDS ? 1 : 0;

	if (seconds <= 0)
		return;
	fprintf(stream, "Room:     at the present rate, %s holds %s %.*f days",
		format_size(values[STATE_MAX_BYTES], size),
		status->growth.is_compacted ? "about" : "at least", decimals,
		seconds / DAY_SECONDS);
	if (seconds < DAY_SECONDS)
		fprintf(stream, " (%s)", format_duration((uint64_t)seconds, time));
	if (seconds >= max_age)
		fputs(", so max_age is reached first", stream);
	else if (status->growth.is_compacted)
		/* The seventh more is for the open segment's room, and for busier days. */
		fprintf(stream, "; to keep %s, raise max_size to %s",
			format_duration(values[STATE_MAX_AGE_SECONDS], time),
			format_size((uint64_t)(status->growth.bytes_per_second * max_age * 8 / 7),
				    size));
	fputc('\n', stream);
}

static void write_rollups(const struct status *status, FILE *stream)
{
	const struct rollup_use *use = &status->rollups;
	int64_t history_ms = status->extent.end_ms - status->extent.start_ms;
	char size[VALUE_TEXT_SIZE];

	if (!use->disk_bytes) {
		/* A new store has none until a segment closes, so it gets an hour's grace. */
		if (history_ms > HOUR_MS)
			fputs("Rollups:  none, so long queries are slow; a running daemon makes them, or logs why not\n",
			      stream);
		return;
	}
	/* Even with room, the oldest hour and the newest may have none. */
	bool some_are_missing = use->missing_ms > 3 * HOUR_MS;
	fprintf(stream, "Rollups:  %s of that; they make %.0f%% of the history quick to query%s\n",
		format_size(use->disk_bytes, size), 100 * use->share,
		some_are_missing ? "; a running daemon makes the rest, or logs why not" : "");
}

static int write_text(const struct status *status, FILE *stream)
{
	const int64_t *values = status->daemon.values;
	struct time_range held = { status->extent.start_ms / MS_PER_SECOND,
				   status->extent.end_ms / MS_PER_SECOND };
	char when[WHEN_TEXT_SIZE], first[VALUE_TEXT_SIZE], second[VALUE_TEXT_SIZE], path[1024];

	write_health(status, stream);
	if (status->extent.start_ms == status->extent.end_ms)
		fputs("History:  none yet\n", stream);
	else
		fprintf(stream, "History:  %s (%s)\n", time_range_format(held, when),
			format_duration(held.until - held.since, first));
	text_copy_inert(path, sizeof(path), status->store_path);
	fprintf(stream, "Disk:     %s in %s", format_size(status->extent.disk_bytes, first), path);
	if (values[STATE_PID])
		fprintf(stream, "; the limits are %s and %s",
			format_size(values[STATE_MAX_BYTES], first),
			format_duration(values[STATE_MAX_AGE_SECONDS], second));
	fputc('\n', stream);
	write_rollups(status, stream);
	write_capacity(status, stream);
	if (values[STATE_PID])
		write_counts(status, stream);
	return 0;
}

static json_t *check_json(const struct status *status)
{
	char reason[sizeof(status->verdict.reason)];

	/* It can hold the store's path, and JSON takes only UTF-8. */
	text_copy_inert(reason, sizeof(reason), status->verdict.reason);
	return json_pack("{s:b, s:s?, s:s?}", "passed", is_healthy(status), "cause",
			 is_healthy(status) ? NULL : health_name(status->verdict.health), "reason",
			 is_healthy(status) ? NULL : reason);
}

static int write_json(const struct status *status, FILE *stream)
{
	const struct store_extent *extent = &status->extent;
	json_auto_t *root = json_pack(
		"{s:s, s:I, s:I, s:I, s:I, s:I}", "health", health_name(status->health),
		"oldest_ms", (json_int_t)extent->start_ms, "newest_ms", (json_int_t)extent->end_ms,
		"disk_bytes", (json_int_t)extent->disk_bytes, "segments",
		(json_int_t)status->segments, "lost", (json_int_t)all_lost(status->daemon.values));

	for (size_t i = 0; i < STATE_FIELD_COUNT; i++)
		json_object_set_new(root, state_field_name(i),
				    json_integer(status->daemon.values[i]));
	/* Every field is a number, and one that is not known is 0. */
	json_object_set_new(root, "capacity_days",
			    json_real(capacity_seconds(status) / DAY_SECONDS));
	json_object_set_new(root, "rollup_bytes",
			    json_integer((json_int_t)status->rollups.disk_bytes));
	json_object_set_new(root, "rollup_share", json_real(status->rollups.share));
	if (status->checks)
		json_object_set_new(root, "check", check_json(status));
	if (json_dumpf(root, stream, JSON_INDENT(2)) != 0)
		return errno ? -errno : -ENOMEM;
	fputc('\n', stream);
	return 0;
}

static void write_check_metric(const struct status *status, FILE *stream)
{
	fputs("# HELP cairn_check_failed 1 for the cause for which the check failed.\n"
	      "# TYPE cairn_check_failed gauge\n",
	      stream);
	for (enum health cause = HEALTH_OK + 1; cause < HEALTH_COUNT; cause++)
		fprintf(stream, "cairn_check_failed{cause=\"%s\"} %d\n", health_name(cause),
			status->verdict.health == cause);
}

static int write_prometheus(const struct status *status, FILE *stream)
{
	const int64_t *values = status->daemon.values;
	const struct {
		const char *name;
		const char *labels;
		const char *help; /* NULL if it is that of the row before. */
		int64_t value;
	} metrics[] = {
		{ "health", "{state=\"ok\"}", "1 for the state that the daemon is in",
		  status->health == HEALTH_OK },
		{ "health", "{state=\"paused\"}", NULL, status->health == HEALTH_PAUSED },
		{ "health", "{state=\"stalled\"}", NULL, status->health == HEALTH_STALLED },
		{ "health", "{state=\"stopped\"}", NULL, status->health == HEALTH_STOPPED },
		{ "start_time_seconds", "", "When the daemon started", values[STATE_STARTED_MS] },
		{ "rate_hertz", "", "Samples a second on each CPU", values[STATE_RATE_HZ] },
		{ "history_oldest_timestamp_seconds", "", "Where the history begins",
		  status->extent.start_ms },
		{ "history_newest_timestamp_seconds", "", "Where it ends", status->extent.end_ms },
		{ "history_bytes", "", "Disk space in use", (int64_t)status->extent.disk_bytes },
		{ "history_capacity_seconds", "", "How much max_size holds at the present rate",
		  (int64_t)(capacity_seconds(status) * MS_PER_SECOND) },
		{ "samples_total", "{verdict=\"exact\"}", "Samples stored", values[STATE_EXACT] },
		{ "samples_total", "{verdict=\"frame_pointer\"}", NULL,
		  values[STATE_FRAME_POINTER] },
		{ "samples_total", "{verdict=\"incomplete\"}", NULL, values[STATE_INCOMPLETE] },
		{ "lost_samples_total", "{cause=\"ring\"}", "Samples taken and not stored",
		  values[STATE_LOST_IN_RING] },
		{ "lost_samples_total", "{cause=\"worker\"}", NULL, values[STATE_LOST_IN_WORKER] },
		{ "lost_samples_total", "{cause=\"store\"}", NULL, values[STATE_LOST_IN_STORE] },
		{ "lost_samples_total", "{cause=\"kernel\"}", NULL, values[STATE_LOST_IN_KERNEL] },
		{ "worker_restarts_total", "", "Workers that died or hung",
		  values[STATE_WORKER_RESTARTS] },
		{ "files_set_aside", "", "Files that are not read for now",
		  values[STATE_FILES_SET_ASIDE] },
		{ "cpu_seconds_total", "", "CPU time of all of cairn's processes",
		  values[STATE_CPU_MS] },
		{ "memory_bytes", "", "Their proportional set size", values[STATE_MEMORY_BYTES] },
		{ "memory_ceiling_bytes", "", "The worker's max_memory",
		  values[STATE_MAX_MEMORY_BYTES] },
		{ "shed_total", "{what=\"caches\"}", "What was given up to keep under it",
		  values[STATE_SHED_CACHES] },
		{ "shed_total", "{what=\"inlined_calls\"}", NULL,
		  values[STATE_SHED_INLINED_CALLS] },
		{ "shed_total", "{what=\"mappings\"}", NULL, values[STATE_SHED_MAPPINGS] },
		{ "shed_total", "{what=\"jit_names\"}", NULL, values[STATE_SHED_JIT_NAMES] },
		{ "shed_total", "{what=\"stacks\"}", NULL, values[STATE_SHED_STACKS] },
		{ "shed_total", "{what=\"samples\"}", NULL, values[STATE_SHED_SAMPLES] },
	};

	for (size_t i = 0; i < ARRAY_LEN(metrics); i++) {
		const char *name = metrics[i].name;

		if (metrics[i].help)
			fprintf(stream, "# HELP cairn_%s %s.\n# TYPE cairn_%s %s\n", name,
				metrics[i].help, name,
				strstr(name, "_total") ? "counter" : "gauge");
		fprintf(stream, "cairn_%s%s ", name, metrics[i].labels);
		/* Times are kept in milliseconds. */
		if (strstr(name, "_seconds"))
			fprintf(stream, "%.3f\n", (double)metrics[i].value / MS_PER_SECOND);
		else
			fprintf(stream, "%" PRId64 "\n", metrics[i].value);
	}
	if (status->checks)
		write_check_metric(status, stream);
	return 0;
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct status *status = context;

	if (option == OPTION_STORE)
		status->store_path = value;
	else if (option == OPTION_CHECK)
		status->checks = true;
	else if (strcasecmp(value, "text") == 0)
		status->write = write_text;
	else if (strcasecmp(value, "json") == 0)
		status->write = write_json;
	else if (strcasecmp(value, "prometheus") == 0)
		status->write = write_prometheus;
	else
		return error_set(err, -EINVAL, "--format takes text, json or prometheus, not '%s'",
				 value);
	return 0;
}

static void store_release(struct store *store)
{
	store_deinit(store);
}

static int gather(struct status *status, struct error *err)
{
	SCOPED(store) struct store store;
	int rc = store_init(&store, status->store_path, err);
	/* The daemon makes its store, so to a monitor this is one that has never started. */
	if (rc == -ENOENT && status->checks) {
		status->health = status->verdict.health = HEALTH_STOPPED;
		memcpy(status->verdict.reason, err->text, sizeof(err->text));
		return 0;
	}
	if (rc < 0)
		return rc;

	bool is_running;
	SCOPED(fd) int fd = store_open_status(&store, &is_running);
	if (fd == -EACCES)
		return error_set(err, fd,
				 "no permission to read '%s'; use sudo, or join the group cairn",
				 status->store_path);

	int64_t *values = status->daemon.values;
	bool has_state = fd >= 0 && state_read(fd, &status->daemon);
	struct statvfs disk;

	/* A daemon that started on a full disk has had no room to say so. */
	if (is_running && !has_state && fstatvfs(fd, &disk) == 0 && disk.f_bavail == 0)
		values[STATE_WRITE_ERRNO] = ENOSPC;
	status->extent = store_extent(&store);
	status->rollups = store_rollup_use(&store);
	status->growth = store_growth(&store);
	status->segments = store.segments.count;

	int64_t now_ms = clock_ms(CLOCK_REALTIME);
	status->health = health_of_daemon(is_running, &status->daemon, now_ms);
	status->verdict = health_explain(status->health, &status->daemon);
	if (!status->checks || status->health != HEALTH_OK)
		return 0;
	return health_check_history(&store, &status->daemon, now_ms, &status->verdict, err);
}

static int write_status(void *context, unsigned number, FILE *stream)
{
	const struct status *status = context;

	(void)number;
	return status->write(status, stream);
}

int status_main(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' },
						 { "store", required_argument, NULL, OPTION_STORE },
						 { "check", no_argument, NULL, OPTION_CHECK },
						 { "format", required_argument, NULL,
						   OPTION_FORMAT },
						 { 0 } };
	static const struct command_syntax syntax = { "status", help,	       "",
						      options,	OPERANDS_NONE, set_option };
	struct status status = { .store_path = DEFAULT_STORE, .write = write_text };
	struct destination output;
	struct error err;

	int exit_status = options_read(&syntax, argc, argv, &status);
	if (exit_status != OPTIONS_READ)
		return exit_status;
	if (gather(&status, &err) < 0 || destination_init(&output, "-", NULL, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	if (!destination_write(&output, write_status, &status))
		return EXIT_FAILED;
	if (!status.checks || is_healthy(&status))
		return EXIT_DONE;
	log_line("not healthy: %s: %s", health_name(status.verdict.health), status.verdict.reason);
	return EXIT_CHECK_FAILED;
}
