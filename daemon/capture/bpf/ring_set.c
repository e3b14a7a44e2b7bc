#include "daemon/capture/bpf/ring_set.h"

#include <bpf/bpf.h>
#include <pthread.h>

#include "base/scoped.h"

enum {
	MIN_RING_BYTES = 4 << 20, /* The largest record must fit, with room to spare. */
	MAX_RING_BYTES = 256 << 20,
	MAX_TOTAL_BYTES = 1 << 30,
	RING_BYTES_PER_HZ = 4096, /* For each CPU: an eighth of a second of 32 KiB stacks. */
	THREAD_STACK_BYTES = 64 << 10, /* libc keeps them, and they count against the worker. */
};

struct ring_set ring_set_plan(unsigned rate_hz, unsigned cpus)
{
	unsigned groups = (cpus + CPUS_PER_RING - 1) / CPUS_PER_RING;
	struct ring_set set = { .count = groups < MAX_RINGS ? groups : MAX_RINGS,
				.ring_bytes = MIN_RING_BYTES };
	unsigned sharers =
		cpus < CPUS_PER_RING ? cpus : (groups + set.count - 1) / set.count * CPUS_PER_RING;
	uint64_t wanted = (uint64_t)rate_hz * sharers * RING_BYTES_PER_HZ;

	while (set.ring_bytes < wanted && set.ring_bytes < MAX_RING_BYTES &&
	       set.ring_bytes * 2 <= MAX_TOTAL_BYTES / set.count)
		set.ring_bytes *= 2;
	for (size_t i = 0; i < MAX_RINGS; i++)
		set.fds[i] = -1;
	return set;
}

struct insertion {
	pthread_t thread;
	int array_fd;
	uint32_t index;
	int ring_fd;
	int rc;
};

static void *insert(void *context)
{
	struct insertion *insertion = context;

	insertion->rc = bpf_map_update_elem(insertion->array_fd, &insertion->index,
					    &insertion->ring_fd, BPF_ANY);
	return NULL;
}

/* Each insertion waits for an RCU grace period. Made at once, they wait for the same one. */
static int insert_all(const struct ring_set *set, int array_fd)
{
	struct insertion insertions[MAX_RINGS];
	pthread_attr_t attributes;
	uint32_t started = 0;
	int rc = 0;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_BYTES);
	while (rc == 0 && started < set->count) {
		struct insertion *next = &insertions[started];

		*next = (struct insertion){ .array_fd = array_fd,
					    .index = started,
					    .ring_fd = set->fds[started] };
		rc = -pthread_create(&next->thread, &attributes, insert, next);
		started += rc == 0;
	}
	pthread_attr_destroy(&attributes);
	for (uint32_t i = 0; i < started; i++) {
		pthread_join(insertions[i].thread, NULL);
		rc = rc ? rc : insertions[i].rc;
	}
	return rc;
}

int ring_set_open(struct ring_set *set, int first_fd, int array_fd)
{
	set->fds[0] = first_fd;
	for (uint32_t i = 1; i < set->count; i++) {
		int fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, set->ring_bytes, NULL);

		if (fd < 0)
			return fd;
		set->fds[i] = fd;
	}
	return set->count > 1 ? insert_all(set, array_fd) : 0;
}

void ring_set_close(struct ring_set *set)
{
	for (uint32_t i = 1; i < set->count; i++)
		fd_release(&set->fds[i]);
}
