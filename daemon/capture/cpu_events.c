#include "daemon/capture/cpu_events.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/scoped.h"
#include "daemon/capture/event.h"
#include "daemon/capture/perf_ring.h"

enum {
	MAX_RECORD_BYTES = PATH_MAX + 256,
	CPU_LIST_BYTES = 4096,
};

struct cpu_event {
	int fd; /* -1 while the CPU is offline. */
	struct perf_event_mmap_page *ring;
	uint64_t complete_until_ns; /* No record from before this is missing. */
	uint64_t checked_ns; /* When it was last seen to run, or its CPU to be offline. */
	uint64_t clock_count; /* How long it had run by then. */
};

struct cpu_events {
	struct timer_source source;
	int epoll_fd;
	bool is_running;
	int online_fd;
	char online[CPU_LIST_BYTES]; /* The kernel's list, as last read. */
	uint64_t online_read_ns;
	uint64_t online_changed_ns;
	uint64_t next_check_ns;
	int count;
	struct cpu_event cpus[];
};

static void close_event(struct cpu_event *event)
{
	perf_ring_unmap(event->ring);
	event->ring = NULL;
	fd_release(&event->fd);
}

/* Fails with -ENODEV if the CPU is offline. */
static int open_event(struct cpu_events *events, int cpu, struct error *err)
{
	SCOPED(fd) int fd = events->source.open(events->source.context, cpu);

	if (fd == -EACCES || fd == -EPERM)
		return error_set(
			err, -EACCES,
			"no permission to open perf events; run cairn as root, or lower the sysctl kernel.perf_event_paranoid");
	if (fd == -EMFILE)
		return error_set(err, -EMFILE,
				 "each CPU needs a descriptor; raise the limit with ulimit -n");
	if (fd < 0)
		return error_set(err, fd, "opening a perf event on CPU %d: %s", cpu, strerror(-fd));

	struct perf_event_mmap_page *ring = perf_ring_map(fd, events->source.ring_bytes);
	if (!ring)
		return error_from_errno(err, "mapping the side band of CPU %d (see ulimit -l)",
					cpu);

	struct cpu_event *event = &events->cpus[cpu];
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	*event = (struct cpu_event){ fd_move(&fd), ring, now_ns, now_ns, 0 };
	if (epoll_ctl(events->epoll_fd, EPOLL_CTL_ADD, event->fd,
		      &(struct epoll_event){ .events = EPOLLIN }) != 0 ||
	    ioctl(event->fd, PERF_EVENT_IOC_ENABLE, 0) != 0) {
		int rc = error_from_errno(err, "starting the perf event on CPU %d", cpu);

		close_event(event);
		return rc;
	}
	return 0;
}

static bool online_list_changed(struct cpu_events *events)
{
	char online[CPU_LIST_BYTES];
	ssize_t size = pread(events->online_fd, online, sizeof(online) - 1, 0);

	online[size > 0 ? size : 0] = '\0';
	if (strcmp(online, events->online) == 0)
		return false;
	memcpy(events->online, online, strlen(online) + 1);
	return true;
}

int cpu_events_new(struct timer_source source, struct cpu_events **out, struct error *err)
{
	int count = libbpf_num_possible_cpus();
	if (count < 0)
		return error_set(err, count, "cannot count the CPUs; mount /sys");

	SCOPED(heap)
	struct cpu_events *events = calloc(1, sizeof(*events) + count * sizeof(struct cpu_event));
	if (!events)
		return error_no_memory(err);

	events->source = source;
	events->online_fd = open("/sys/devices/system/cpu/online", O_RDONLY | O_CLOEXEC);
	online_list_changed(events);
	events->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (events->epoll_fd < 0)
		return error_from_errno(err, "epoll_create1");

	while (events->count < count)
		events->cpus[events->count++].fd = -1;
	*out = MOVE(events);
	return 0;
}

int cpu_events_start(struct cpu_events *events, struct error *err)
{
	events->is_running = true;
	for (int cpu = 0; cpu < events->count; cpu++) {
		events->cpus[cpu].checked_ns = clock_ns(CLOCK_MONOTONIC);
		int rc = open_event(events, cpu, err);
		if (rc < 0 && rc != -ENODEV)
			return rc;
	}
	return 0;
}

void cpu_events_stop(struct cpu_events *events)
{
	events->is_running = false;
	for (int cpu = 0; cpu < events->count; cpu++)
		if (events->cpus[cpu].fd >= 0)
			ioctl(events->cpus[cpu].fd, PERF_EVENT_IOC_DISABLE, 0);
}

int cpu_events_wakeup_fd(const struct cpu_events *events)
{
	return events->epoll_fd;
}

static void drain_event(const struct timer_source *source, struct cpu_event *event,
			struct side_band_queue *queue)
{
	uint64_t end = perf_ring_head(event->ring);
	uint64_t start = event->ring->data_tail;
	uint8_t bytes[MAX_RECORD_BYTES];
	struct perf_event_header header;
	bool is_complete = true;

	for (uint64_t position = start; position < end; position += header.size) {
		struct side_band_record record;

		perf_ring_copy(event->ring, position, &header, sizeof(header));
		if (header.size < sizeof(header) || header.size > sizeof(bytes))
			break;
		perf_ring_copy(event->ring, position, bytes, header.size);
		if (!side_band_record_parse(bytes, header.size, source->has_build_ids, &record))
			continue;
		/*
		 * A ring that had no room for a mapping's record may still have taken a smaller
		 * one, much later. So the records after a loss do not show that nothing is missing.
		 */
		if (record.kind == SIDE_BAND_LOST)
			is_complete &= position == start;
		else if (is_complete)
			event->complete_until_ns = record.time_ns;
		side_band_queue_add(queue, &record);
	}
	perf_ring_free_up_to(event->ring, end);

	/* The kernel reports a loss only with its next record, which is too late to act on. */
	if (perf_ring_head(event->ring) - start + MAX_RECORD_BYTES > event->ring->data_size)
		side_band_queue_add_gap(queue, event->complete_until_ns, clock_ns(CLOCK_MONOTONIC));
}

/* The clock of an event that has died also tells when it did. */
static bool is_running(struct cpu_event *event)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	uint64_t count = event->clock_count;
	bool runs = event_is_running(event->fd, &count);
	uint64_t ran_until_ns = event->checked_ns + (count - event->clock_count);

	event->checked_ns = !runs && ran_until_ns < now_ns ? ran_until_ns : now_ns;
	event->clock_count = count;
	return runs;
}

/* The list is of ranges, such as "0-3,8". */
static bool is_listed_online(const struct cpu_events *events, unsigned cpu)
{
	struct cursor cur = cursor_over(events->online, strlen(events->online));

	do {
		uint64_t first = cursor_digits(&cur, 10);
		uint64_t last = cursor_accept(&cur, "-") ? cursor_digits(&cur, 10) : first;

		if (cur.failed || (cpu >= first && cpu <= last))
			return true;
	} while (cursor_accept(&cur, ","));
	return false;
}

static void check_cpu(struct cpu_events *events, int cpu, struct side_band_queue *queue)
{
	struct cpu_event *event = &events->cpus[cpu];
	bool was_watched = event->fd >= 0;

	if (was_watched) {
		if (events->source.follows_threads || is_running(event))
			return;
		drain_event(&events->source, event, queue);
		close_event(event);
	}

	/* A virtual machine may have hundreds of absent CPUs, and each try wakes the opener. */
	if (!was_watched && !is_listed_online(events, cpu)) {
		event->checked_ns = events->online_read_ns;
		return;
	}

	uint64_t unwatched_since_ns = event->checked_ns;
	event->checked_ns = clock_ns(CLOCK_MONOTONIC);
	if (open_event(events, cpu, NULL) == -ENODEV)
		return;
	if (events->source.attach)
		events->source.attach(events->source.context);
	side_band_queue_add_gap(queue, unwatched_since_ns, clock_ns(CLOCK_MONOTONIC));
}

/*
 * What a process does on a CPU with no event goes unreported, so the gap must be known before its
 * later samples are named. A CPU is listed a little before it takes events, hence the retries.
 */
static bool needs_check(struct cpu_events *events)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	events->online_read_ns = now_ns;
	if (online_list_changed(events))
		events->online_changed_ns = now_ns;
	if (now_ns < events->next_check_ns && now_ns - events->online_changed_ns >= NS_PER_SECOND)
		return false;

	/* The list does not show a CPU that left and returned between two reads. */
	events->next_check_ns = now_ns + NS_PER_SECOND;
	return true;
}

void cpu_events_drain(struct cpu_events *events, struct side_band_queue *queue)
{
	bool checks = events->is_running && needs_check(events);

	for (int cpu = 0; cpu < events->count; cpu++) {
		if (checks)
			check_cpu(events, cpu, queue);
		if (events->cpus[cpu].ring)
			drain_event(&events->source, &events->cpus[cpu], queue);
	}
}
