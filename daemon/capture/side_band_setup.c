#include "daemon/capture/side_band_setup.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "base/scoped.h"
#include "daemon/capture/event.h"
#include "daemon/capture/perf_ring.h"

void side_band_setup_apply(struct side_band_setup setup, uint32_t ring_bytes,
			   struct perf_event_attr *attributes)
{
	attributes->sample_type = PERF_SAMPLE_TIME;
	attributes->mmap = attributes->mmap2 = 1;
	attributes->comm = attributes->comm_exec = attributes->task = 1;
	attributes->build_id = setup.build_ids;
	attributes->ksymbol = setup.kernel_code;
	attributes->sample_id_all = attributes->watermark = 1;
	attributes->wakeup_watermark = ring_bytes / 4;
}

/* An event that hears of this thread's mappings. It has no ring if the kernel refused it. */
struct listener {
	int fd;
	struct perf_event_mmap_page *ring;
};

static struct listener listen_with(struct side_band_setup setup)
{
	struct perf_event_attr attributes = event_dummy_attributes();

	side_band_setup_apply(setup, getpagesize(), &attributes);
	attributes.disabled = 0;

	int fd = event_open(&attributes, 0, -1, 0);
	return (struct listener){ fd, fd < 0 ? NULL : perf_ring_map(fd, getpagesize()) };
}

static void listener_release(struct listener *listener)
{
	perf_ring_unmap(listener->ring);
	fd_release(&listener->fd);
}

/* Whether it got a mapping record whose header's flag for a build ID equals `with_build_id`. */
static bool has_heard(const struct listener *listener, bool with_build_id)
{
	uint64_t end = listener->ring ? perf_ring_head(listener->ring) : 0;
	struct perf_event_header header;

	for (uint64_t position = 0; position < end; position += header.size) {
		perf_ring_copy(listener->ring, position, &header, sizeof(header));
		if (header.type == PERF_RECORD_MMAP2)
			return !!(header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) == with_build_id;
	}
	return false;
}

/*
 * Maps a file that has a build ID: a copy in memory of cairn's first page. A perf that is following
 * cairn hears of it too, and may take the device's major number for the size of a build ID. That of
 * a disk can crash it; this file's is 0.
 */
static void map_harmless_file(void)
{
	SCOPED(fd) int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
	SCOPED(fd) int copy = memfd_create("cairn-trial", MFD_CLOEXEC);

	if (sendfile(copy, program, NULL, getpagesize()) < 0)
		return;

	void *page = mmap(NULL, getpagesize(), PROT_READ | PROT_EXEC, MAP_PRIVATE, copy, 0);
	if (page != MAP_FAILED)
		munmap(page, getpagesize());
}

/*
 * Most kernels from 5.12 on use one header for all who listen to a mapping. Once an event has asked
 * for a build ID, the header tells each later listener that its inode is one too, and a
 * `perf record` beside cairn loses its symbols. So this asks between two plain listeners, and sees
 * what they are told.
 */
static bool build_ids_harm_nobody(void)
{
	SCOPED(listener) struct listener before = listen_with((struct side_band_setup){ 0 });
	SCOPED(listener)
	struct listener asker = listen_with((struct side_band_setup){ .build_ids = true });
	SCOPED(listener) struct listener after = listen_with((struct side_band_setup){ 0 });

	map_harmless_file();
	return has_heard(&asker, true) && has_heard(&before, false) && has_heard(&after, false);
}

struct side_band_setup side_band_setup_find(void)
{
	SCOPED(listener)
	struct listener listener = listen_with((struct side_band_setup){ .kernel_code = true });

	return (struct side_band_setup){ .build_ids = build_ids_harm_nobody(),
					 .kernel_code = listener.fd >= 0 };
}
