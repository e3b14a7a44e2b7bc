#include "daemon/capture/bpf/sleepers.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/scoped.h"
#include "base/whole_io.h"
#include "daemon/capture/bpf/programs.h"
#include "daemon/capture/bpf/recipes.h"
#include "daemon/host/runtime_copy.h"
#include "daemon/host/thread_copy.h"

enum {
	MAX_COPIED_BYTES = 512 << 20
};

struct collector {
	const struct sampler_bpf *programs;
	const struct sampler_settings *settings;
	struct sleeper_copies *copies;
	uint64_t end_ns;
	int fd;
	uint64_t bytes;
	struct thread_report report;
	struct sample_record record;
};

static bool has_stood_still(const struct thread_report *report)
{
	char text[128];

	snprintf(text, sizeof(text), "/proc/%u/task/%u/schedstat", report->sample.task.pid,
		 report->sample.task.tid);
	SCOPED(stream) FILE *file = fopen(text, "re");
	const char *last = file && fgets(text, sizeof(text), file) ? strrchr(text, ' ') : NULL;
	return last && strtoull(last, NULL, 10) == report->turns;
}

/* Begins a record with what every kind takes from the report. */
static void begin_record(struct collector *collector, uint32_t flags)
{
	const struct sampler_settings *settings = collector->settings;
	const struct thread_report *report = &collector->report;
	struct sample_record *record = &collector->record;
	pid_t tid = (pid_t)report->sample.task.tid;
	struct thread_copy copy = { report->facts,
				    { read_process_memory, &tid },
				    settings->copy_stack && collector->bytes < MAX_COPIED_BYTES };

	record->sample = report->sample;
	record->sample.time_ns = collector->end_ns;
	record->sample.flags = flags;
	if (settings->copy_stack && !copy.copies_stack)
		record->sample.flags |= SAMPLE_BYTES_DROPPED;
	if (settings->copy_arguments) {
		size_t size = report->argument_bytes < SAMPLE_MAX_ARGUMENT_BYTES ?
				      report->argument_bytes :
				      SAMPLE_MAX_ARGUMENT_BYTES;

		size = read_process_memory(&tid, report->arguments_address, record_room(record, 0),
					   size);
		record_add_section(record, SECTION_ARGUMENTS, NULL, 0, size);
	}
	if (settings->copy_cgroup)
		record_add_section(record, SECTION_CGROUP, report->cgroup.text,
				   report->cgroup.length, 0);
	if (!(flags & SAMPLE_HAS_USER_STACK))
		return;

	struct loaded_runtime runtime;
	thread_copy(&copy, record);
	if (recipes_find(collector->programs, &record->sample, &runtime))
		runtime_copy_frames(&runtime, copy.memory, report->facts.thread_pointer, record);
}

static int put_record(struct collector *collector)
{
	uint64_t size = record_size(&collector->record);
	int rc = write_whole(collector->fd, &size, sizeof(size));

	collector->bytes += size;
	return rc < 0 ? rc : write_whole(collector->fd, &collector->record, size);
}

static int add_remainder(struct collector *collector, uint64_t run_ns)
{
	begin_record(collector, SAMPLE_IS_REMAINDER);
	collector->record.sample.weight_ns = run_ns;
	return put_record(collector);
}

/* A thread's runtime may become known, and its name or cgroup change, while it sleeps. */
static uint64_t stamp_of(const struct collector *collector)
{
	const struct thread_report *report = &collector->report;
	struct loaded_runtime runtime;
	uint64_t seed =
		2 * report->turns + recipes_find(collector->programs, &report->sample, &runtime);

	if (collector->settings->copy_cgroup)
		seed = XXH3_64bits_withSeed(report->cgroup.text, report->cgroup.length, seed);
	return XXH3_64bits_withSeed(&report->sample, sizeof(report->sample), seed);
}

static int add_wait(struct collector *collector, uint64_t length_ns)
{
	const struct thread_report *report = &collector->report;
	struct sample_wait waits[WAIT_KIND_COUNT] = { 0 };

	waits[report->state == THREAD_BLOCKED ? WAIT_BLOCKED : WAIT_QUEUED] =
		(struct sample_wait){ length_ns, length_ns };

	uint64_t stamp = stamp_of(collector);
	bool is_known = sleeper_copies_find(collector->copies, report->sample.task.tid, stamp,
					    &collector->record);
	if (!is_known) {
		begin_record(collector, report->sample.flags | SAMPLE_IS_WAIT);
		if (!has_stood_still(report))
			return 0;
		sleeper_copies_keep(collector->copies, stamp, &collector->record);
	}
	collector->record.sample.time_ns = collector->end_ns;
	record_add_section(&collector->record, SECTION_WAITS, waits, sizeof(waits), 0);
	record_add_section(&collector->record, SECTION_KERNEL_STACK, report->kernel_addresses,
			   report->kernel_bytes, 0);
	return put_record(collector);
}

static int add_thread(struct collector *collector)
{
	const struct thread_report *report = &collector->report;
	bool is_running = report->state == THREAD_RUNNING;
	uint64_t length_ns =
		collector->end_ns > report->since_ns ? collector->end_ns - report->since_ns : 0;
	uint64_t run_ns = report->unsampled_ns + (is_running ? length_ns : 0);
	int rc = 0;

	if (!is_running && length_ns && length_ns >= collector->settings->min_wait_ns)
		rc = add_wait(collector, length_ns);
	return rc == 0 && run_ns && collector->settings->weighs_by_run_time ?
		       add_remainder(collector, run_ns) :
		       rc;
}

int sleepers_collect(const struct sampler_bpf *programs, struct sleeper_copies *copies,
		     uint64_t end_ns)
{
	SCOPED(heap) struct collector *collector = calloc(1, sizeof(*collector));
	SCOPED(fd) int fd = memfd_create("cairn-sleepers", MFD_CLOEXEC);
	SCOPED(fd) int reports = bpf_iter_create(bpf_link__fd(programs->links.report_thread));

	if (!collector || fd < 0 || reports < 0)
		return -errno;
	collector->programs = programs;
	collector->settings = &programs->rodata->settings;
	collector->copies = copies;
	collector->end_ns = end_ns;
	collector->fd = fd;
	/* Each read runs the iterator for just one thread, so a report is fresh when used. */
	for (ssize_t size; (size = read(reports, &collector->report, sizeof(collector->report)));) {
		int rc = size == sizeof(collector->report) ? add_thread(collector) :
			 size < 0 && errno == EAGAIN	   ? 0 :
							     -EIO;

		if (rc < 0)
			return rc;
	}
	sleeper_copies_sweep(copies);
	return fd_move(&fd);
}
