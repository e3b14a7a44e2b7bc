/*
 * The pipeline's only way to a target's files and memory.
 *
 * Requests are plain data and answers are descriptors or a few bytes, so the side that asks needs
 * no privileges. The side that answers parses nothing that a target wrote.
 */
#pragma once

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory_pieces.h"
#include "bpf/kernel_names.h"
#include "bpf/runtime.h"
#include "bpf/sample.h"
#include "daemon/host/activity.h"
#include "daemon/host/mapping_report.h"
#include "daemon/host/workload.h"

enum {
	MAX_ANCESTORS = 8
};

struct task_ref {
	struct sample_task ids;
	uint32_t ancestors[MAX_ANCESTORS]; /* The parent comes first. Zero if unknown. */
};

enum membership {
	MEMBER_NO,
	MEMBER_YES,
	MEMBER_MAYBE, /* Its records are followed from an exec on, but nothing of it is read. */
};

enum file_kind {
	FILE_MAPS,
	FILE_STATUS,
	FILE_MAPPED, /* It may have been rewritten since it was mapped. */
	FILE_DEBUG_IN_TARGET,
	FILE_DEBUG_ON_HOST,
	FILE_DEBUG_OF_USER,
	FILE_DEBUG_DOWNLOAD, /* `path` is a build ID. */
	FILE_PERF_MAP,
	FILE_KALLSYMS,
	FILE_UEVENT_COUNT,
	FILE_I386_VDSO,
	FILE_PACKAGE_DATA, /* As package_data_open, under the root that `route` leads to. */
	/* As source_file_reopen: under the process's own root, or else as cairn finds the path. */
	FILE_SOURCE,
};

/* The ways to a mapped file, best first. Only the asker can check a build ID, so it tries each. */
enum route {
	ROUTE_MAPPING,
	ROUTE_OWN_ROOT,
	ROUTE_EXECUTABLE,
	ROUTE_ANCESTOR_ROOT,
	ROUTE_NAMESPACE_ROOT,
	ROUTE_HOST_ROOT,
	ROUTE_PART_OF_MAPPING, /* The kernel does not report that a mapping has shrunk. */
	ROUTE_COUNT,
};

static inline bool route_is_by_path(enum route route)
{
	return route != ROUTE_MAPPING && route != ROUTE_EXECUTABLE &&
	       route != ROUTE_PART_OF_MAPPING;
}

/* Converts a sample's time to the clock that files are stamped by. */
static inline uint64_t file_time_of(uint64_t monotonic_ns)
{
	uint64_t age_ns = clock_ns(CLOCK_MONOTONIC) - monotonic_ns;

	return clock_ns(CLOCK_REALTIME) - age_ns;
}

struct file_request {
	enum file_kind kind;
	struct task_ref task;
	/* For FILE_MAPPED. */
	enum route route;
	uint64_t start;
	uint64_t end;
	struct file_identity identity;
	/* For debug files. */
	uint32_t binary_owner;

	const char *path; /* The only pointer. NULL for the kinds that have a fixed path. */
};

/* One function of a process, as a runtime_frame and its section's head give it. */
struct function_request {
	uint64_t code_address;
	struct runtime_keying keying;
	uint64_t function_address;
};

struct target_access {
	/* Returns a descriptor of a regular file, or -errno. */
	int (*open)(void *context, const struct file_request *request);
	bool (*read_memory)(void *context, const struct task_ref *task, uint64_t runtime_addr,
			    void *out, size_t size);
	/* Fills in the texts of up to KERNEL_NAME_BATCH addresses. */
	bool (*name_kernel_code)(void *context, struct kernel_name *names, size_t count);
	/* As node_names_find. Only the worker's access has it. */
	void (*name_workload)(void *context, const struct workload_ids *ids,
			      struct workload_names *out);
	/* As runtime_flags_read. Only the worker's access has it. */
	uint32_t (*read_runtime_flags)(void *context, const struct task_ref *task);
	/* Asks the capture to read the frames of the runtime there. Only the worker's access has
	 * it. */
	bool (*announce_runtime)(void *context, const struct task_ref *task, uint64_t code_address);
	/* As runtime_copy_function. Only an access that yields such frames has it. */
	int (*open_function)(void *context, const struct task_ref *task,
			     const struct function_request *request);
	/* As runtime_reader_read. Only an access that can read a JVM has it. */
	int (*read_runtime)(void *context, const struct task_ref *task, uint64_t code_address,
			    const struct memory_pieces *pieces, struct piece_contents *out);
	void *context;
	struct activity *activity; /* The pipeline keeps it up to date. */
};

static inline int target_open(const struct target_access *access,
			      const struct file_request *request)
{
	return access->open(access->context, request);
}

static inline FILE *target_open_stream(const struct target_access *access,
				       const struct file_request *request)
{
	int fd = target_open(access, request);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (fd >= 0 && !stream)
		close(fd);
	return stream;
}
