#include "daemon/capture/perf/perf_reader.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/scoped.h"
#include "daemon/capture/perf/perf_sample.h"
#include "daemon/capture/perf/perf_tasks.h"
#include "daemon/capture/perf_ring.h"

enum {
	MAX_READ_MS = 100,
	RECORDS_PER_CLOCK_CHECK = 16,
	MAX_RECORD_BYTES = 64 << 10,
	/* A sample's time is this far from its start, and any other record's from its end. */
	TIME_OFFSET = 16,
	/* When as many wait, the oldest goes without its callchain. */
	MAX_WAITING = 4096,
	WAITING_BYTES = 1536,
};

struct ring {
	int cpu;
	int fd;
	struct perf_event_mmap_page *page;
	/* The next to be handled. Its size is 0 until it is found. */
	struct perf_event_header first;
	uint64_t first_ns;
};

struct waiting_sample {
	uint64_t cookie;
	uint32_t tid;
	uint16_t size;
	uint16_t slot;
};

struct perf_reader {
	const struct perf_setup *setup;
	uint64_t fixed_period;
	bool follows_threads;
	const struct cgroup_rules *only_cgroups; /* NULL if the events keep to the target. */
	bool is_stopped;
	int epoll_fd;
	struct perf_tasks tasks;
	struct perf_losses losses;
	sample_handler *handler;
	void *context;

	/* The oldest comes first. Those past the count hold the free slots that have been used. */
	struct waiting_sample waiting[MAX_WAITING];
	size_t waiting_count;
	size_t used_slots;
	uint64_t (*slots)[WAITING_BYTES / sizeof(uint64_t)];

	uint64_t unwrapped[MAX_RECORD_BYTES / sizeof(uint64_t)];
	struct sample_record converted;
	int ring_count; /* Those that are mapped. They come first. */
	int added_count;
	int max_rings;
	struct ring rings[];
};

int perf_reader_new(const struct perf_setup *setup, const struct sampler *sampler,
		    const struct capture_link *opener, struct perf_reader **out, struct error *err)
{
	int cpus = libbpf_num_possible_cpus();
	if (cpus < 0)
		return error_set(err, cpus, "cannot count the CPUs; mount /sys");

	SCOPED(heap)
	struct perf_reader *reader = calloc(1, sizeof(*reader) + cpus * sizeof(struct ring));
	SCOPED(heap) void *slots = setup->defers ? calloc(MAX_WAITING, WAITING_BYTES) : NULL;
	if (!reader || (setup->defers && !slots))
		return error_no_memory(err);

	reader->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (reader->epoll_fd < 0)
		return error_from_errno(err, "epoll_create1");
	reader->setup = setup;
	reader->fixed_period = event_attributes(&setup->event, sampler->rate_hz).sample_period;
	reader->follows_threads = perf_setup_follows_threads(setup, sampler->target_kind);
	reader->only_cgroups = setup->follows_cgroup_members ? sampler->cgroups : NULL;
	reader->tasks.opener = opener;
	reader->slots = MOVE(slots);
	reader->max_rings = cpus;
	*out = MOVE(reader);
	return 0;
}

int perf_reader_add_ring(struct perf_reader *reader, int cpu, int given_fd)
{
	SCOPED(fd) int fd = given_fd;

	for (int i = 0; i < reader->added_count; i++)
		if (reader->rings[i].cpu == cpu)
			return 0;
	if (cpu >= reader->max_rings)
		return -EINVAL;
	reader->rings[reader->added_count++] = (struct ring){ .cpu = cpu, .fd = fd_move(&fd) };
	return 0;
}

/* Maps all or none. */
static int map_new_rings(struct perf_reader *reader, size_t size)
{
	for (int i = reader->ring_count; i < reader->added_count; i++) {
		reader->rings[i].page = perf_ring_map(reader->rings[i].fd, size);
		if (reader->rings[i].page)
			continue;

		int rc = -errno;
		while (i-- > reader->ring_count)
			perf_ring_unmap(MOVE(reader->rings[i].page));
		return rc;
	}
	return 0;
}

int perf_reader_map_rings(struct perf_reader *reader)
{
	int rc = -EPERM;

	/* The user's other profilers draw on the same allowance of locked memory. */
	for (size_t size = reader->setup->ring_bytes; rc < 0 && size > MAX_RECORD_BYTES; size /= 2)
		rc = map_new_rings(reader, size);
	while (rc == 0 && reader->ring_count < reader->added_count)
		if (epoll_ctl(reader->epoll_fd, EPOLL_CTL_ADD,
			      reader->rings[reader->ring_count++].fd,
			      &(struct epoll_event){ .events = EPOLLIN }) != 0)
			rc = -errno;
	return rc;
}

int perf_reader_wakeup_fd(const struct perf_reader *reader)
{
	return reader->epoll_fd;
}

void perf_reader_adopt(struct perf_reader *reader, uint32_t pid)
{
	perf_tasks_adopt(&reader->tasks, pid, clock_ns(CLOCK_MONOTONIC));
}

static void hand_over(struct perf_reader *reader, const struct perf_sample *from)
{
	struct sample_record *record = &reader->converted;

	record->sample = (struct sample){ .weight_ns = from->period ?: reader->fixed_period };
	errno = 0;
	perf_tasks_describe(&reader->tasks, (struct task_id){ from->pid, from->tid }, from->time_ns,
			    record);
	const char *cgroup = perf_tasks_cgroup(&reader->tasks, from->cgroup_id, from->pid);

	/*
	 * Memory ran out while finding the task's name or cgroup. Count the sample as lost, or it
	 * would be in some totals and not in others.
	 */
	if (errno == ENOMEM) {
		reader->losses.records++;
		return;
	}
	/* A thread's events stay with it, and with its children, when they leave the cgroup. */
	if (reader->only_cgroups && cgroup &&
	    !cgroup_rules_apply(reader->only_cgroups, cgroup).is_included)
		return;
	record_add_section(record, SECTION_CGROUP, cgroup, cgroup ? strlen(cgroup) : 0, 0);
	perf_sample_convert(reader->setup, from, record);
	reader->handler(reader->context, record, record_size(record));
}

/* `chain` is NULL if it will not come. */
static void release(struct perf_reader *reader, size_t index, const struct deferred_chain *chain)
{
	struct waiting_sample waiting = reader->waiting[index];
	struct perf_sample sample;

	perf_sample_parse(reader->setup, reader->slots[waiting.slot], waiting.size, &sample);
	if (chain)
		perf_sample_join(&sample, chain);
	hand_over(reader, &sample);
	memmove(reader->waiting + index, reader->waiting + index + 1,
		(--reader->waiting_count - index) * sizeof(waiting));
	reader->waiting[reader->waiting_count] = waiting;
}

/* A thread has one stay in the kernel at a time, so any other cookie's record was lost. */
static void release_thread(struct perf_reader *reader, uint32_t tid,
			   const struct deferred_chain *chain)
{
	for (size_t i = 0; i < reader->waiting_count;) {
		const struct waiting_sample *waiting = &reader->waiting[i];

		if (waiting->tid == tid)
			release(reader, i,
				chain && chain->cookie == waiting->cookie ? chain : NULL);
		else
			i++;
	}
}

static void hold(struct perf_reader *reader, const struct perf_sample *sample, const void *record,
		 size_t size)
{
	if (reader->waiting_count == MAX_WAITING)
		release(reader, 0, NULL);

	struct waiting_sample *waiting = &reader->waiting[reader->waiting_count++];
	uint16_t slot =
		reader->waiting_count > reader->used_slots ? reader->used_slots++ : waiting->slot;
	*waiting = (struct waiting_sample){ sample->cookie, sample->tid, size, slot };
	memcpy(reader->slots[slot], record, size);
}

static void take_sample(struct perf_reader *reader, int cpu, const void *record, size_t size)
{
	struct perf_sample sample;

	if (!perf_sample_parse(reader->setup, record, size, &sample)) {
		reader->losses.records++;
		return;
	}
	/* The idle task, one outside this PID namespace, or one that has been reaped. */
	if ((int32_t)sample.pid <= 0 || (int32_t)sample.tid <= 0)
		return;
	if (reader->follows_threads &&
	    !perf_tasks_accept_event(&reader->tasks, (struct task_id){ sample.pid, sample.tid },
				     cpu, sample.event_id))
		return;
	/* Its mappings are forgotten by then, though its stack may last a little longer. */
	if (perf_tasks_is_exiting(&reader->tasks, sample.tid, sample.in_kernel))
		sample.registers = NULL;
	if (sample.registers && sample.is_deferred && reader->slots && size <= WAITING_BYTES)
		hold(reader, &sample, record, size);
	else
		hand_over(reader, &sample);
}

static void take_task_record(struct perf_reader *reader, const struct ring *ring, struct cursor cur)
{
	struct task_id id = { .pid = cursor_le32(&cur) }, parent;

	if (ring->first.type == PERF_RECORD_COMM) {
		bool is_exec = ring->first.misc & PERF_RECORD_MISC_COMM_EXEC;

		id.tid = cursor_le32(&cur);
		const char *name = cursor_string(&cur);
		if (is_exec)
			release_thread(reader, id.tid, NULL);
		if (!cur.failed && id.tid)
			perf_tasks_rename(&reader->tasks, id, name, is_exec, ring->first_ns);
		return;
	}

	parent.pid = cursor_le32(&cur);
	id.tid = cursor_le32(&cur);
	parent.tid = cursor_le32(&cur);
	if (ring->first.type == PERF_RECORD_EXIT) {
		release_thread(reader, id.tid, NULL);
		perf_tasks_exit(&reader->tasks, id.tid, ring->first_ns);
	} else if (id.tid) {
		perf_tasks_fork(&reader->tasks, id, parent, ring->first_ns);
	}
}

static void take_first(struct perf_reader *reader, struct ring *ring)
{
	size_t size = ring->first.size;
	const void *record =
		perf_ring_view(ring->page, ring->page->data_tail, size, reader->unwrapped);
	struct cursor body = cursor_over(record, size);
	struct deferred_chain chain;

	cursor_bytes(&body, sizeof(ring->first));
	switch (ring->first.type) {
	case PERF_RECORD_SAMPLE:
		take_sample(reader, ring->cpu, record, size);
		break;
	case RECORD_CALLCHAIN_DEFERRED:
		if (deferred_chain_parse(record, size, &chain))
			release_thread(reader, chain.tid, &chain);
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		take_task_record(reader, ring, body);
		break;
	case PERF_RECORD_LOST:
		cursor_le64(&body); /* The event's ID. */
		reader->losses.records += cursor_le64(&body);
		reader->tasks.doubted_ns = ring->first_ns - 1;
		break;
	case PERF_RECORD_THROTTLE:
		reader->losses.throttles++;
		break;
	default:
		break;
	}
	perf_ring_free_up_to(ring->page, ring->page->data_tail + size);
	ring->first.size = 0;
}

/* Returns false if the ring is empty. */
static bool find_first(struct ring *ring)
{
	uint64_t position = ring->page->data_tail;

	if (ring->first.size)
		return true;
	if (position == perf_ring_head(ring->page))
		return false;
	perf_ring_copy(ring->page, position, &ring->first, sizeof(ring->first));
	position += ring->first.type == PERF_RECORD_SAMPLE ? TIME_OFFSET :
							     ring->first.size - TIME_OFFSET;
	perf_ring_copy(ring->page, position, &ring->first_ns, sizeof(ring->first_ns));
	return true;
}

static struct ring *find_oldest(struct perf_reader *reader)
{
	struct ring *oldest = NULL;

	/* While one pass finds a new record, its cause may have reached a ring already passed. */
	for (bool found_new = true; found_new;) {
		found_new = false;
		for (struct ring *ring = reader->rings; ring < reader->rings + reader->ring_count;
		     ring++) {
			bool was_known = ring->first.size;

			if (!find_first(ring))
				continue;
			found_new |= !was_known;
			if (!oldest || ring->first_ns < oldest->first_ns)
				oldest = ring;
		}
	}
	return oldest;
}

uint64_t perf_reader_read(struct perf_reader *reader, sample_handler *handler, void *context)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	struct ring *oldest;

	reader->handler = handler;
	reader->context = context;
	for (uint64_t turn = 1; (oldest = find_oldest(reader)); turn++) {
		if (turn % RECORDS_PER_CLOCK_CHECK == 0 &&
		    clock_ns(CLOCK_MONOTONIC) - start_ns > MAX_READ_MS * NS_PER_MS)
			return oldest->first_ns < start_ns ? oldest->first_ns : start_ns;
		take_first(reader, oldest);
	}
	while (reader->is_stopped && reader->waiting_count)
		release(reader, 0, NULL);
	return start_ns;
}

void perf_reader_stop(struct perf_reader *reader)
{
	reader->is_stopped = true;
}

struct perf_losses perf_reader_take_losses(struct perf_reader *reader)
{
	struct perf_losses losses = reader->losses;

	reader->losses = (struct perf_losses){ 0 };
	return losses;
}
