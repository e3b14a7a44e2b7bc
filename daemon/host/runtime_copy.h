/* Reads an interpreter's frames and functions from outside its process, as bpf/ does inside. */
#pragma once

#include "bpf/runtime.h"
#include "bpf/stack_layout.h"
#include "daemon/host/sample_record.h"
#include "daemon/host/target_access.h"

/*
 * Adds the frames of a thread that stands still to its record. `thread_block` is its thread
 * pointer, or another address in its control block.
 */
void runtime_copy_frames(const struct loaded_runtime *runtime, struct memory_reader memory,
			 uint64_t thread_block, struct sample_record *record);

/*
 * Returns a descriptor of a file that holds the function's record, or -errno. Another function may
 * be at the address by now, so the caller must compare the keys.
 */
int runtime_copy_function(const struct loaded_runtime *runtime, struct memory_reader memory,
			  const struct function_request *request);
