#include "daemon/capture/perf/descendants.h"

#include <bpf/libbpf.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/scoped.h"
#include "base/vector.h"
#include "bpf/sample.h"
#include "daemon/capture/perf/perf_setup.h"
#include "daemon/capture/perf/thread_search.h"
#include "daemon/capture/perf_ring.h"
#include "daemon/host/host.h"
#include "daemon/host/proc_files.h"

enum {
	STAMP_NS = 100 * 1000 * 1000,
};

#define STAMPS_BYTES (MAX_PID_COUNT * sizeof(uint32_t))

struct fork_ring {
	int cpu;
	int fd;
	struct perf_event_mmap_page *ring;
};

struct descendants {
	/* For each PID, a time by which the member that had it had started; or 0. Shared. */
	volatile uint32_t *stamps;
	int epoll_fd;
	VECTOR(struct fork_ring) rings;
	VECTOR(int) events;
};

int descendants_new(struct descendants **out, struct error *err)
{
	SCOPED(heap) struct descendants *set = calloc(1, sizeof(*set));
	void *stamps = set ? mmap(NULL, STAMPS_BYTES, PROT_READ | PROT_WRITE,
				  MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) :
			     MAP_FAILED;
	if (stamps == MAP_FAILED)
		return error_no_memory(err);

	set->stamps = stamps;
	set->epoll_fd = -1;
	*out = MOVE(set);
	return 0;
}

void descendants_free(struct descendants *set)
{
	if (!set)
		return;
	for (size_t i = 0; i < set->events.count; i++)
		close(set->events.items[i]);
	for (size_t i = 0; i < set->rings.count; i++) {
		perf_ring_unmap(set->rings.items[i].ring);
		close(set->rings.items[i].fd);
	}
	vector_deinit(&set->events);
	vector_deinit(&set->rings);
	fd_release(&set->epoll_fd);
	munmap((void *)set->stamps, STAMPS_BYTES);
	free(set);
}

void descendants_add(struct descendants *set, uint32_t pid)
{
	set->stamps[pid % MAX_PID_COUNT] = clock_ns(CLOCK_BOOTTIME) / STAMP_NS + 1;
}

bool descendants_has(const struct descendants *set, uint32_t pid)
{
	uint32_t stamp = set->stamps[pid % MAX_PID_COUNT];

	/* One that has gone reads as started at 0. It stays in, as it may have left a perf map. */
	return stamp && proc_read_stat(pid).start_boot_ns / STAMP_NS < stamp;
}

int descendants_protect(struct descendants *set)
{
	return mprotect((void *)set->stamps, STAMPS_BYTES, PROT_READ);
}

static int follow_thread(void *context, uint32_t tid)
{
	struct descendants *set = context;
	struct perf_event_attr attributes = event_dummy_attributes();

	attributes.task = attributes.inherit = 1;
	if (!vector_reserve(&set->events, set->events.count + set->rings.count))
		return -ENOMEM;
	for (size_t i = 0; i < set->rings.count; i++) {
		const struct fork_ring *ring = &set->rings.items[i];
		int fd = perf_ring_open_writer(ring->fd, &attributes, (int)tid, ring->cpu, 0);

		if (fd < 0)
			return fd;
		set->events.items[set->events.count++] = fd;
	}
	descendants_add(set, proc_read_status(tid).pid);
	return 0;
}

static int add_ring(struct descendants *set, int cpu)
{
	if (!vector_reserve(&set->rings, set->rings.count + 1))
		return -ENOMEM;

	int fd = perf_ring_open(cpu, 1);
	if (fd < 0)
		return fd == -ENODEV ? 0 : fd;

	struct fork_ring *ring = &set->rings.items[set->rings.count++];
	*ring = (struct fork_ring){ cpu, fd, perf_ring_map(fd, FORK_RING_BYTES) };
	if (!ring->ring ||
	    epoll_ctl(set->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }))
		return -errno;
	return 0;
}

int descendants_follow(struct descendants *set, struct error *err)
{
	set->epoll_fd = epoll_create1(EPOLL_CLOEXEC);

	int rc = set->epoll_fd < 0 ? -errno : 0;
	for (int cpu = 0; rc == 0 && cpu < libbpf_num_possible_cpus(); cpu++)
		if (host_cpu_is_online(cpu))
			rc = add_ring(set, cpu);
	if (rc == 0)
		rc = thread_search_run((struct thread_search){ .descendants = set }, follow_thread,
				       set);
	return rc < 0 ? perf_setup_explain(rc, err) : 0;
}

int descendants_fd(const struct descendants *set)
{
	return set->epoll_fd;
}

void descendants_update(struct descendants *set)
{
	for (size_t i = 0; i < set->rings.count; i++) {
		struct perf_event_mmap_page *ring = set->rings.items[i].ring;
		uint64_t end = perf_ring_head(ring);
		struct {
			struct perf_event_header header;
			uint32_t pid;
		} record;

		for (uint64_t at = ring->data_tail; at < end; at += record.header.size) {
			perf_ring_copy(ring, at, &record, sizeof(record));
			if (record.header.type == PERF_RECORD_FORK)
				descendants_add(set, record.pid);
		}
		perf_ring_free_up_to(ring, end);
	}
}
