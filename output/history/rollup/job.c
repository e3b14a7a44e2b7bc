#include "output/history/rollup/job.h"

#include <errno.h>

#include "base/scoped.h"
#include "output/history/rollup/origin.h"
#include "output/history/rollup/schedule.h"

static int keep_fd(struct rollup_job *job, int fd)
{
	if (fd < 0 || vector_push(&job->fds, fd))
		return fd < 0 ? fd : 0;
	close(fd);
	return -ENOMEM;
}

int rollup_job_open(struct rollup_job *job, const struct store *store, int output_fd)
{
	SCOPED(fd) int output = output_fd;
	const struct store_rollup *own = &job->rollup;
	int rc = 0;

	for (const struct store_segment *segment = NULL;
	     rc == 0 && (segment = store_next_source(store, own, segment));)
		rc = vector_push(&job->inputs.segments, *segment) ?
			     keep_fd(job, store_open_segment(store, segment)) :
			     -ENOMEM;
	for (size_t i = 0; rc == 0 && i < store->rollups.count; i++) {
		const struct store_rollup *rollup = &store->rollups.items[i];
		int fd = rollup_lies_within(rollup, own) ? store_open_rollup(store, rollup) : -1;

		/* One that cannot be opened is as good as missing. */
		if (fd >= 0 && (rc = keep_fd(job, fd)) == 0 &&
		    !vector_push(&job->inputs.rollups, *rollup))
			rc = -ENOMEM;
	}
	return rc < 0 ? rc : keep_fd(job, fd_move(&output));
}

void rollup_job_release(struct rollup_job *job)
{
	for (size_t i = 0; i < job->fds.count; i++)
		close(job->fds.items[i]);
	vector_deinit(&job->fds);
	vector_deinit(&job->inputs.segments);
	vector_deinit(&job->inputs.rollups);
}

/* The caller closes what it gets, and may ask for the same file again. */
static int open_input(void *context, size_t index)
{
	const struct rollup_job *job = context;
	int fd = dup(job->fds.items[index]);

	return fd < 0 ? -errno : fd;
}

static bool is_sound(const struct store *store, const struct store_rollup *rollup)
{
	SCOPED(fd) int fd = store_open_rollup(store, rollup);
	SCOPED(byte_buffer) struct byte_buffer parts = { 0 };
	struct rollup_origin origin;

	return fd >= 0 && rollup_file_read_origin(fd, rollup, &origin) == 0 &&
	       origin.stamp == rollup_stamp(store, rollup) &&
	       rollup_file_read_parts(fd, rollup, &parts) == 0;
}

enum rollup_outcome rollup_job_run(struct rollup_job *job)
{
	struct store *inputs = &job->inputs;
	const struct store_rollup *existing = store_find_rollup(inputs, &job->rollup);

	inputs->open_file = open_input;
	inputs->context = job;
	if (existing && is_sound(inputs, existing))
		return ROLLUP_WAS_SOUND;

	int rc =
		rollup_build(inputs, &job->rollup, job->limits, job->fds.items[job->fds.count - 1]);
	if (rc == -EBADMSG)
		return ROLLUP_HAS_FLAWS;
	/* The process has a limit of its own on memory, which a second try would meet too. */
	if (rc == -EFBIG || rc == -ENOMEM)
		return ROLLUP_TOO_LARGE;
	return rc < 0 ? ROLLUP_FAILED : ROLLUP_WRITTEN;
}
