/* The BPF capture's part in probing allocators: its maps, and the links that bind uprobes to it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"
#include "bpf/heap.h"

enum heap_descriptor {
	HEAP_PROGRAM_FD,
	HEAP_SITES_FD,
	HEAP_BLOCKS_FD,
	HEAP_CPUS_FD,
	HEAP_NOTICES_FD,
	HEAP_DESCRIPTORS,
};

/* A sampler has one, which is zeroed unless it probes heaps. */
struct heap_probes {
	volatile struct heap_state *state;
	int fds[HEAP_DESCRIPTORS];
	bool has_multi_links; /* One link holds all of a file's probes. Otherwise each has its own.
			       */
};

/* Instructions of one file, whose sites have consecutive numbers. */
struct probe_set {
	uint32_t first_site;
	uint32_t count;
	const uint64_t *file_offsets;
};

/* The probes stay until these descriptors are closed, which can take 100 ms for each. */
struct probe_links {
	VECTOR(int) fds;
};

/* These two return 0 or -errno. */
int heap_probes_describe(const struct heap_probes *probes, uint32_t number,
			 const struct heap_site *site);
/* Sets the probes in their order, in this process alone. It adds to `links` even if it fails. */
int heap_probes_attach(const struct heap_probes *probes, uint32_t pid, int file_fd,
		       struct probe_set set, struct probe_links *links);

/* Of all CPUs, since the start. */
struct heap_work heap_probes_work(const struct heap_probes *probes);
/* Makes room in the table of blocks. It sorts the owners, whose programs must have ended. */
void heap_probes_forget(const struct heap_probes *probes, struct heap_owner *owners, size_t count);

/* It lasts as long as the process does. */
struct notice_reader;

/* Returns NULL with errno set if it fails. */
struct notice_reader *notice_reader_new(const struct heap_probes *probes,
					void (*handle)(void *context, const struct heap_notice *),
					void *context);
/* Call it when HEAP_NOTICES_FD is readable. */
void notice_reader_read(struct notice_reader *reader);
