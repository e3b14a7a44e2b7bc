/* Knows where the probes go in each file. A new confined process works that out, once for each. */
#pragma once

#include "base/hash_map.h"
#include "daemon/capture/heap_probes.h"

struct file_plan {
	uint32_t traits; /* As enum heap_trait. */
	struct probe_set probes;
	uint64_t file_offsets[];
};

/* Set the first field and zero the rest. It lasts as long as the process does. */
struct file_plans {
	const struct heap_probes *probes;
	struct hash_map by_file;
	uint32_t site_count;
};

/* Describes a site to BPF, and returns its number; or -errno. */
int file_plans_add_site(struct file_plans *plans, const struct heap_site *site);
/* Borrows the descriptor. The plan is valid until the next call. Returns 0 or -errno. */
int file_plans_find(struct file_plans *plans, int fd, const struct file_plan **out);
