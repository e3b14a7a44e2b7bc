/*
 * Reads the memory of a runtime whose frames the worker unwinds itself, which is HotSpot. The
 * worker chooses the addresses, so this limits whose memory it is, and how much and how fast.
 */
#pragma once

#include "daemon/sandbox/runtime_gate.h"

enum {
	READER_PROCESSES = 32
};

/* Set the gate, and zero the rest. */
struct runtime_reader {
	struct runtime_gate *gate;
	uint64_t paid_until_ns;
	size_t next_slot; /* When all are in use, each in turn is given to another process. */
	struct read_process {
		uint32_t pid; /* Zero in a free slot. */
		uint64_t code_address;
		int memory_fd;
	} processes[READER_PROCESSES];
};

/*
 * The caller has checked that the process is a target. Fails with -ESRCH once it has exited or
 * called exec, and with -EAGAIN if there have been too many requests.
 */
int runtime_reader_read(struct runtime_reader *reader, const struct task_ref *task,
			uint64_t code_address, const struct memory_pieces *pieces,
			struct piece_contents *out);
