#include "daemon/capture/heap_probes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

#include "base/scoped.h"
#include "daemon/capture/bpf/uprobe_links.h"

enum {
	BLOCKS_AT_ONCE = 4096
};

struct notice_reader {
	struct ring_buffer *ring;
	void (*handle)(void *context, const struct heap_notice *);
	void *context;
};

int heap_probes_describe(const struct heap_probes *probes, uint32_t number,
			 const struct heap_site *site)
{
	return bpf_map_update_elem(probes->fds[HEAP_SITES_FD], &number, site, BPF_ANY);
}

int heap_probes_attach(const struct heap_probes *probes, uint32_t pid, int file_fd,
		       struct probe_set set, struct probe_links *links)
{
	int program_fd = probes->fds[HEAP_PROGRAM_FD];
	size_t count = probes->has_multi_links ? 1 : set.count;
	char path[32];

	if (!vector_reserve(&links->fds, links->fds.count + count))
		return -ENOMEM;
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file_fd);
	for (size_t i = 0; i < count; i++) {
		int fd = probes->has_multi_links ?
				 uprobe_link_all(program_fd, path, pid, set) :
				 uprobe_link_one(program_fd, path, pid, set.file_offsets[i],
						 set.first_site + i);
		if (fd < 0)
			return fd;
		links->fds.items[links->fds.count++] = fd;
	}
	return 0;
}

struct heap_work heap_probes_work(const struct heap_probes *probes)
{
	int cpus = libbpf_num_possible_cpus();
	SCOPED(heap) struct heap_cpu *each = cpus > 0 ? calloc(cpus, sizeof(*each)) : NULL;
	struct heap_work sum = { 0 };

	if (!each || bpf_map_lookup_elem(probes->fds[HEAP_CPUS_FD], &(uint32_t){ 0 }, each) < 0)
		return sum;
	for (int i = 0; i < cpus; i++) {
		sum.traps[false] += each[i].work.traps[false];
		sum.traps[true] += each[i].work.traps[true];
		sum.recording_ns += each[i].work.recording_ns;
	}
	return sum;
}

static int compare_owners(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct heap_owner));
}

void heap_probes_forget(const struct heap_probes *probes, struct heap_owner *owners, size_t count)
{
	SCOPED(heap) struct heap_block *blocks = calloc(BLOCKS_AT_ONCE, sizeof(*blocks));
	int table = probes->fds[HEAP_BLOCKS_FD], rc = blocks && count ? 0 : -ENOENT;
	uint8_t unused[BLOCKS_AT_ONCE];
	uint32_t position;

	if (count)
		qsort(owners, count, sizeof(*owners), compare_owners);
	for (uint32_t *from = NULL; rc == 0; from = &position) {
		uint32_t found = BLOCKS_AT_ONCE;

		/* The last batch comes with ENOENT. */
		rc = bpf_map_lookup_batch(table, from, &position, blocks, unused, &found, NULL);
		for (uint32_t i = 0; (rc == 0 || rc == -ENOENT) && i < found; i++)
			if (bsearch(&blocks[i].owner, owners, count, sizeof(*owners),
				    compare_owners))
				bpf_map_delete_elem(table, &blocks[i]);
	}
}

static int on_notice(void *context, void *notice, size_t size)
{
	const struct notice_reader *reader = context;

	if (size == sizeof(struct heap_notice))
		reader->handle(reader->context, notice);
	return 0;
}

struct notice_reader *notice_reader_new(const struct heap_probes *probes,
					void (*handle)(void *context, const struct heap_notice *),
					void *context)
{
	SCOPED(heap) struct notice_reader *reader = malloc(sizeof(*reader));

	if (!reader)
		return NULL;
	*reader = (struct notice_reader){ ring_buffer__new(probes->fds[HEAP_NOTICES_FD], on_notice,
							   reader, NULL),
					  handle, context };
	return reader->ring ? MOVE(reader) : NULL;
}

void notice_reader_read(struct notice_reader *reader)
{
	ring_buffer__consume(reader->ring);
}
