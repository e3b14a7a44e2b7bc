/* All that the worker can ask of the opener. */
#pragma once

#include <limits.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "daemon/capture/capture_request.h"
#include "daemon/host/target_access.h"

enum {
	MAX_MEMORY_READ_BYTES = 256
};

enum request_kind {
	REQUEST_FILE,
	REQUEST_MEMORY,
	REQUEST_KERNEL_NAMES,
	REQUEST_NODE_NAMES,
	REQUEST_CAPTURE,
	REQUEST_RUNTIME_FLAGS,
	REQUEST_RUNTIME,
	REQUEST_FUNCTION,
	REQUEST_PIECES,
};

/* It is sent up to the end of its path. */
struct request {
	enum request_kind kind;
	union {
		struct file_request file; /* Its path is the one below. */
		struct {
			struct task_ref task;
			uint64_t runtime_addr;
			uint32_t size;
		} memory;
		struct {
			uint32_t count;
			uint64_t addresses[KERNEL_NAME_BATCH];
		} kernel;
		struct workload_ids ids;
		struct capture_request capture;
		struct task_ref flags_of;
		struct {
			struct task_ref task;
			struct function_request
				function; /* REQUEST_RUNTIME has only `code_address`. */
		} runtime;
		struct {
			struct task_ref task;
			uint64_t code_address;
			struct memory_pieces list;
		} pieces;
	};
	char path[PATH_MAX];
};

/*
 * It is sent up to the end of what was asked for. If REQUEST_PIECES succeeds, the reply is a struct
 * piece_contents instead, which is always longer than the `rc` of a failure.
 */
struct reply {
	int rc; /* 0 or -errno; or above 0 if a descriptor comes with it. */
	union {
		uint8_t memory[MAX_MEMORY_READ_BYTES];
		struct kernel_name kernel[KERNEL_NAME_BATCH];
		struct workload_names names;
		union capture_reply capture;
		uint32_t runtime_flags;
	};
};

/* Stands for a file until it is open, since opening is what hangs on a dead file server. */
static inline uint64_t request_key(const struct request *request)
{
	return XXH3_64bits_withSeed(request->path, strlen(request->path),
				    request->file.task.ids.mount_namespace) |
	       1;
}
