/* Reading a stopped tracee's memory and registers. */
#pragma once

#include <elf.h>
#include <err.h>
#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

/* A task can be killed while it is stopped, by another one's exit. */
static inline bool request(enum __ptrace_request what, pid_t tid, uint64_t address, uint64_t data)
{
	if (ptrace(what, tid, address, data) == 0)
		return true;
	if (errno != ESRCH)
		err(2, "ptrace request %d", what);
	return false;
}

static inline bool transfer_registers(enum __ptrace_request what, pid_t tid, unsigned set,
				      void *bytes, size_t size)
{
	return request(what, tid, set, (uint64_t) & (struct iovec){ bytes, size });
}

/* The task that runs in the oracle's own address space, if any, and its first stack. */
extern struct shared_memory {
	pid_t tid;
	uint64_t stack_low;
	uint64_t stack_high;
} shared_memory;

/* Returns how many bytes were read before the first page that could not be. */
static inline size_t read_memory(pid_t tid, uint64_t address, void *out, size_t size)
{
	if (tid == shared_memory.tid && address >= shared_memory.stack_low &&
	    address < shared_memory.stack_high && size <= shared_memory.stack_high - address) {
		memcpy(out, (void *)address, size);
		return size;
	}

	struct iovec local = { out, size }, remote = { (void *)address, size };
	ssize_t done = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	return done < 0 ? 0 : done;
}

/* Returns 0 if it cannot be read. */
static inline uint64_t peek_word(pid_t tid, uint64_t address)
{
	uint64_t word = 0;

	read_memory(tid, address, &word, sizeof(word));
	return word;
}
