/* Makes, from outside a thread that stands still, the record that bpf/ would have made of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bpf/sample.h"

struct memory_reader {
	/* Returns how many bytes were read before the first page that could not be. */
	size_t (*read)(void *context, uint64_t address, void *out, size_t size);
	void *context;
};

/* The context is a pid_t. */
size_t read_process_memory(void *pid, uint64_t address, void *out, size_t size);

struct sample_record {
	struct sample sample;
	uint64_t tail[SAMPLE_MAX_RECORD_BYTES / sizeof(uint64_t)];
};

struct thread_copy {
	struct thread_facts facts;
	struct memory_reader memory;
	bool copies_stack; /* Otherwise only the frame pointers. */
	/* As many bytes of each as the sample says. */
	const char *arguments;
	const char *cgroup;
};

/*
 * The record has its sample, with registers and initial SP, and its kernel addresses. This adds the
 * rest, and returns the size.
 */
size_t thread_copy(const struct thread_copy *copy, struct sample_record *record);
