#include "daemon/capture/bpf/sleepers.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/scoped.h"
#include "base/whole_io.h"
#include "daemon/host/thread_copy.h"

enum {
	MAX_COPIED_BYTES = 512 << 20
};

struct collector {
	const struct sampler_settings *settings;
	uint64_t end_ns;
	int fd;
	uint64_t bytes;
	struct thread_report report;
	char arguments[SAMPLE_MAX_ARGUMENT_BYTES];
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

/* Completes the record from the report. Returns its size. */
static uint64_t fill(struct collector *collector)
{
	const struct thread_report *report = &collector->report;
	struct sample *sample = &collector->record.sample;
	pid_t tid = (pid_t)sample->task.tid;
	struct thread_copy copy = { report->facts,
				    { read_process_memory, &tid },
				    collector->settings->copy_stack &&
					    collector->bytes < MAX_COPIED_BYTES,
				    collector->arguments,
				    report->cgroup.text };

	sample->time_ns = collector->end_ns;
	if (collector->settings->copy_stack && !copy.copies_stack)
		sample->flags |= SAMPLE_BYTES_DROPPED;
	if (sample->argument_bytes > sizeof(collector->arguments))
		sample->argument_bytes = sizeof(collector->arguments);
	sample->argument_bytes = read_process_memory(&tid, report->arguments_address,
						     collector->arguments, sample->argument_bytes);
	memcpy(collector->record.tail, report->kernel_addresses, sizeof(report->kernel_addresses));
	return thread_copy(&copy, &collector->record);
}

static int put(struct collector *collector, uint64_t size)
{
	int rc = write_whole(collector->fd, &size, sizeof(size));

	collector->bytes += size;
	return rc < 0 ? rc : write_whole(collector->fd, &collector->record, size);
}

static int add_remainder(struct collector *collector, uint64_t run_ns)
{
	struct sample *sample = &collector->record.sample;

	*sample = collector->report.sample;
	sample->flags = SAMPLE_IS_REMAINDER;
	sample->kernel_frames = 0;
	sample->weight_ns = run_ns;
	return put(collector, fill(collector));
}

static int add_wait(struct collector *collector, uint64_t length_ns)
{
	const struct thread_report *report = &collector->report;
	struct sample *sample = &collector->record.sample;

	*sample = report->sample;
	sample->flags |= SAMPLE_IS_WAIT;
	sample->waits[report->state == THREAD_BLOCKED ? WAIT_BLOCKED : WAIT_QUEUED] =
		(struct sample_wait){ length_ns, length_ns };

	uint64_t size = fill(collector);
	return has_stood_still(report) ? put(collector, size) : 0;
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

int sleepers_collect(const struct sampler_settings *settings, int iterator_fd, uint64_t end_ns)
{
	SCOPED(heap) struct collector *collector = calloc(1, sizeof(*collector));
	SCOPED(fd) int fd = memfd_create("cairn-sleepers", MFD_CLOEXEC);
	SCOPED(fd) int reports = bpf_iter_create(iterator_fd);

	if (!collector || fd < 0 || reports < 0)
		return -errno;
	collector->settings = settings;
	collector->end_ns = end_ns;
	collector->fd = fd;
	/* A read of one report runs the iterator for one thread, so each is fresh when it is used.
	 */
	for (ssize_t size; (size = read(reports, &collector->report, sizeof(collector->report)));) {
		int rc = size == sizeof(collector->report) ? add_thread(collector) :
			 size < 0 && errno == EAGAIN	   ? 0 :
							     -EIO;

		if (rc < 0)
			return rc;
	}
	return fd_move(&fd);
}
