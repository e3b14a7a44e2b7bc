/* Turns perf's record of a sample into the one that bpf/ would have made. */
#pragma once

#include "daemon/capture/perf/perf_setup.h"
#include "daemon/host/sample_record.h"

struct address_list {
	const uint64_t *items;
	size_t count;
};

/* The fields of perf's record, which it borrows from. */
struct perf_sample {
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	uint64_t event_id;
	uint64_t period; /* Zero if it is fixed. */
	bool in_kernel;
	struct address_list kernel;
	struct address_list user; /* The PC, then where frame pointers lead. */
	bool is_chain_cut;
	bool is_deferred; /* `user` comes in a later record, which has the same cookie. */
	uint64_t cookie;
	uint64_t abi;
	const uint64_t *registers; /* NULL for a kernel thread. */
	const uint8_t *stack;
	uint64_t stack_bytes;
	uint64_t cgroup_id;
};

struct deferred_chain {
	uint64_t cookie;
	uint32_t tid;
	struct address_list user;
};

/* Both take a whole record, aligned to 8 bytes, and return false if it is broken. */
bool perf_sample_parse(const struct perf_setup *setup, const void *record, size_t size,
		       struct perf_sample *out);
bool deferred_chain_parse(const void *record, size_t size, struct deferred_chain *out);

void perf_sample_join(struct perf_sample *sample, const struct deferred_chain *chain);

/* `out` has its task, names, weight and initial SP. This adds the time, registers and stacks. */
void perf_sample_convert(const struct perf_setup *setup, const struct perf_sample *sample,
			 struct sample_record *out);
