#include "daemon/run/sleeper_reader.h"

#include "base/log.h"
#include "base/scoped.h"
#include "base/whole_io.h"
#include "daemon/host/sample_record.h"

enum {
	/* The user is told once if this many looks, in a row, take this long. */
	SLOW_LOOKS = 3,
	SLOW_LOOK_MS = 200,
};

static void visit_sleepers(struct sleeper_reader *reader, int fd, sample_handler *handler)
{
	SCOPED(heap) struct sample_record *record = malloc(sizeof(*record));
	uint64_t size;

	for (off_t at = 0;
	     record && pread_whole(fd, &size, sizeof(size), at) == 0 && size <= sizeof(*record) &&
	     pread_whole(fd, record, size, at + (off_t)sizeof(size)) == 0;
	     at += (off_t)(sizeof(size) + size))
		handler(reader, record, size);
}

static void note_sleeper(void *context, const void *record, size_t size)
{
	const struct sample *sample = record;

	(void)size;
	if (sample->flags & SAMPLE_IS_WAIT)
		hash_map_put(&((struct sleeper_reader *)context)->last_sleepers,
			     (struct hash_slot){ sample->task.tid, .number = true });
}

/* The threads of one process come together. */
static void expect_runtime_of_sleeper(void *context, const void *record, size_t size)
{
	struct sleeper_reader *reader = context;
	struct sample_view view;

	if (!sample_view_init(&view, record, size) || view.sections[SECTION_RUNTIME].payload ||
	    !(view.sample->flags & SAMPLE_HAS_USER_STACK) ||
	    view.sample->task.pid == reader->searched_pid)
		return;
	reader->searched_pid = view.sample->task.pid;
	reader->has_found_runtime |=
		pipeline_expect_runtime(reader->pipeline, &view.sample->task, true);
	activity_rest(reader->activity);
}

/* Returns a descriptor or -errno. */
static int collect_sleepers(struct sleeper_reader *reader, uint64_t end_ns)
{
	struct capture_request request = { CAPTURE_COLLECT_SLEEPERS, .end_ns = end_ns };
	SCOPED(fd) int fd = feed_ask(reader->feed, request);

	if (fd < 0 || reader->has_searched || !sampler_reads_runtimes(reader->sampler))
		return fd_move(&fd);

	/* A process that slept all along has had no sample that would show its interpreter. */
	reader->has_searched = true;
	visit_sleepers(reader, fd, expect_runtime_of_sleeper);
	return reader->has_found_runtime ? feed_ask(reader->feed, request) : fd_move(&fd);
}

static void note_open_wait(void *context, const void *record, size_t size)
{
	const struct sample *sample = record;

	(void)size;
	if (sample->flags & SAMPLE_IS_WAIT)
		open_waits_note(&((struct sleeper_reader *)context)->open_waits, sample->task.tid);
}

static void pass_on(void *context, const void *record, size_t size)
{
	const struct sleeper_reader *reader = context;

	reader->handle(reader->context, record, size);
}

/* The other records hold time on a CPU, which the thread's next sample will bring. */
static void pass_on_if_wait(void *context, const void *record, size_t size)
{
	if (((const struct sample *)record)->flags & SAMPLE_IS_WAIT)
		pass_on(context, record, size);
}

static void note_cost_of_look(struct sleeper_reader *reader, uint64_t began_ns)
{
	unsigned taken_ms = (clock_ns(CLOCK_MONOTONIC) - began_ns) / NS_PER_MS;

	if (reader->slow_looks == SLOW_LOOKS)
		return;
	reader->slow_looks = taken_ms >= SLOW_LOOK_MS ? reader->slow_looks + 1 : 0;
	if (reader->slow_looks == SLOW_LOOKS)
		log_line(
			"each refresh takes %u ms to read the sleeping threads; choose a target with fewer, or use cairn record",
			taken_ms);
}

uint64_t sleeper_reader_look(struct sleeper_reader *reader, uint64_t since_ns)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	SCOPED(fd) int fd = collect_sleepers(reader, now_ns);

	note_cost_of_look(reader, now_ns);
	if (fd < 0) {
		pipeline_tally(reader->pipeline)->counts.lost++;
		feed_read_all(reader->feed, reader->handle, reader->context);
		return now_ns;
	}
	visit_sleepers(reader, fd, note_open_wait);
	feed_read_all(reader->feed, reader->handle, reader->context);
	visit_sleepers(reader, fd, pass_on_if_wait);
	open_waits_forget(&reader->open_waits, since_ns);
	return now_ns;
}

void sleeper_reader_finish(struct sleeper_reader *reader, uint64_t stop_ns)
{
	bool collects = reader->sampler->options.collects_sleepers;
	SCOPED(fd) int fd = collects ? collect_sleepers(reader, stop_ns) : -1;

	pipeline_tally(reader->pipeline)->counts.lost += collects && fd < 0;
	if (fd >= 0)
		visit_sleepers(reader, fd, note_sleeper);
	feed_read_all(reader->feed, reader->handle, reader->context);
	if (fd >= 0)
		visit_sleepers(reader, fd, pass_on);
}
