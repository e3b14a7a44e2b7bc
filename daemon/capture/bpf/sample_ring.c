/* libbpf's reader empties one ring after another, so it cannot merge them by time. */
#include "daemon/capture/bpf/sample_ring.h"

#include <linux/bpf.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/scoped.h"

enum {
	MAX_READ_MS = 100,
	SAMPLES_PER_CLOCK_CHECK = 16,
	BUSY_NAP_NS = 50000,
};

/* The layout is in the kernel's Documentation/bpf/ringbuf.rst. */
struct ring {
	_Atomic uint64_t *consumed;
	const _Atomic uint64_t *produced; /* The data follows, a page later. */
	const struct sample *first; /* The next to be handed over; NULL until it is found. */
	uint32_t first_size;
};

struct sample_ring {
	size_t page_bytes;
	uint32_t ring_bytes;
	uint32_t count;
	struct ring rings[MAX_RINGS];
};

DEFINE_SCOPED(sample_ring, struct sample_ring, sample_ring_free)

/* The data repeats after its end. Only as much of that is mapped as a record can overhang. */
static size_t readable_bytes(const struct sample_ring *reader)
{
	return 2 * reader->page_bytes + reader->ring_bytes + SAMPLE_MAX_RECORD_BYTES;
}

static void *map(int fd, size_t offset, size_t size, int protection)
{
	void *start = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);

	return start == MAP_FAILED ? NULL : start;
}

int sample_ring_new(const struct ring_set *set, struct sample_ring **out, struct error *err)
{
	SCOPED(sample_ring) struct sample_ring *reader = calloc(1, sizeof(*reader));
	if (!reader)
		return error_no_memory(err);

	reader->page_bytes = getpagesize();
	reader->ring_bytes = set->ring_bytes;
	while (reader->count < set->count) {
		int fd = set->fds[reader->count];
		struct ring *ring = &reader->rings[reader->count++];

		ring->consumed = map(fd, 0, reader->page_bytes, PROT_READ | PROT_WRITE);
		ring->produced = map(fd, reader->page_bytes, readable_bytes(reader), PROT_READ);
		if (!ring->consumed || !ring->produced)
			return error_from_errno(err, "mapping the ring of samples");
	}
	*out = MOVE(reader);
	return 0;
}

void sample_ring_free(struct sample_ring *reader)
{
	for (uint32_t i = 0; reader && i < reader->count; i++) {
		if (reader->rings[i].consumed)
			munmap((void *)reader->rings[i].consumed, reader->page_bytes);
		if (reader->rings[i].produced)
			munmap((void *)reader->rings[i].produced, readable_bytes(reader));
	}
	free(reader);
}

static void consume(struct ring *ring, uint32_t size)
{
	uint64_t position = atomic_load_explicit(ring->consumed, memory_order_relaxed);

	ring->first = NULL;
	atomic_store_explicit(ring->consumed, position + BPF_RINGBUF_HDR_SZ + ((size + 7) & ~7U),
			      memory_order_release);
}

/* Sets `first` unless the ring is empty. Returns false if a CPU is still writing that record. */
static bool find_first(const struct sample_ring *reader, struct ring *ring)
{
	while (!ring->first) {
		uint64_t position = atomic_load_explicit(ring->consumed, memory_order_relaxed);
		if (position >= atomic_load_explicit(ring->produced, memory_order_acquire))
			break;

		const char *header = (const char *)ring->produced + reader->page_bytes +
				     (position & (reader->ring_bytes - 1));
		uint32_t length = atomic_load_explicit((const _Atomic uint32_t *)header,
						       memory_order_acquire);
		if (length & BPF_RINGBUF_BUSY_BIT)
			return false;
		if (length & BPF_RINGBUF_DISCARD_BIT) {
			consume(ring, length & ~BPF_RINGBUF_DISCARD_BIT);
			continue;
		}
		ring->first = (const struct sample *)(header + BPF_RINGBUF_HDR_SZ);
		ring->first_size = length;
	}
	return true;
}

uint64_t sample_ring_read(struct sample_ring *reader, sample_handler *handler, void *context)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	for (uint64_t turn = 1;; turn++) {
		struct ring *oldest = NULL;
		bool is_busy = false;
		bool must_stop = turn % SAMPLES_PER_CLOCK_CHECK == 0 &&
				 clock_ns(CLOCK_MONOTONIC) - start_ns > MAX_READ_MS * NS_PER_MS;

		for (struct ring *ring = reader->rings; ring < reader->rings + reader->count;
		     ring++) {
			/* A record that is half written may be older than all the others. */
			is_busy |= !find_first(reader, ring);
			if (ring->first &&
			    (!oldest || ring->first->time_ns < oldest->first->time_ns))
				oldest = ring;
		}
		/* A writer on a uprobe may have been preempted, perhaps by this very process. */
		if (is_busy && turn == 1)
			ppoll(NULL, 0, &(struct timespec){ .tv_nsec = BUSY_NAP_NS }, NULL);
		if (!oldest)
			return start_ns;
		if (must_stop || is_busy)
			return oldest->first->time_ns < start_ns ? oldest->first->time_ns :
								   start_ns;
		handler(context, oldest->first, oldest->first_size);
		consume(oldest, oldest->first_size);
	}
}
