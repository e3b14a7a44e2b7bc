#include "daemon/sandbox/runtime_reader.h"

#include <errno.h>
#include <fcntl.h>

#include "base/allowance.h"
#include "base/scoped.h"
#include "daemon/host/proc_files.h"

/* In the long run: at most 50,000 requests a second, and 250 MB. */
#define REQUEST_COST_NS 20000
#define PIECE_COST_NS 1500
#define BYTE_COST_NS 4
#define BURST_NS (2 * NS_PER_SECOND)

static void release_slot(struct read_process *process)
{
	if (process->pid)
		close(process->memory_fd);
	*process = (struct read_process){ 0 };
}

static struct read_process *find_slot(struct runtime_reader *reader, uint32_t pid)
{
	for (size_t i = 0; i < READER_PROCESSES; i++)
		if (reader->processes[i].pid == pid)
			return &reader->processes[i];
	return NULL;
}

static int admit(struct runtime_reader *reader, const struct task_ref *task, uint64_t code_address,
		 struct read_process **out)
{
	uint32_t tid = proc_live_thread(task->ids.pid, task->ids.pid);
	if (!tid)
		return -ESRCH;

	/* First, so that it is of no later program than the one that the gate looks at. */
	SCOPED(fd) int fd = proc_open(tid, "mem", O_RDONLY);
	struct loaded_runtime runtime;
	int rc = fd < 0 ? fd : runtime_gate_admit(reader->gate, task, code_address, &runtime);
	if (rc < 0)
		return proc_read_stat(tid).thread_count && proc_live_thread(task->ids.pid, tid) ?
			       rc :
			       -ESRCH;
	if (runtime.recipe.kind != RUNTIME_HOTSPOT)
		return -EPERM;

	*out = find_slot(reader, task->ids.pid) ?:
		       find_slot(reader, 0)	?:
		       &reader->processes[reader->next_slot++ % READER_PROCESSES];
	release_slot(*out);
	**out = (struct read_process){ task->ids.pid, code_address, fd_move(&fd) };
	return 0;
}

/*
 * The descriptor stays with the address space that it was opened on, and is empty once that ends.
 * process_vm_readv goes by a thread's ID instead, which may have passed to another program while
 * other tasks keep that address space alive.
 */
static int read_pieces(int memory_fd, const struct memory_pieces *pieces,
		       struct piece_contents *out)
{
	uint8_t *next = out->bytes;

	memset(out, 0, offsetof(struct piece_contents, bytes) + memory_pieces_size(pieces));
	for (uint32_t i = 0; i < pieces->count;) {
		struct memory_piece run = pieces->items[i];
		uint32_t end = i + 1;

		/* Neighbours take one call, which ends at the first byte that is not mapped. */
		while (end < pieces->count && pieces->items[end].address == run.address + run.size)
			run.size += pieces->items[end++].size;

		ssize_t done = pread(memory_fd, next, run.size, (off_t)run.address);
		if (done == 0 && run.size)
			return -ESRCH;
		for (bool is_read = true; is_read && i < end; i++) {
			done -= (ssize_t)pieces->items[i].size;
			is_read = out->is_read[i] = done >= 0;
			next += pieces->items[i].size;
		}
	}
	return 0;
}

int runtime_reader_read(struct runtime_reader *reader, const struct task_ref *task,
			uint64_t code_address, const struct memory_pieces *pieces,
			struct piece_contents *out)
{
	uint64_t size = memory_pieces_size(pieces);
	if (size > MAX_PIECES_BYTES || !task->ids.pid)
		return -EPERM;

	uint64_t cost_ns =
		REQUEST_COST_NS + (uint64_t)pieces->count * PIECE_COST_NS + size * BYTE_COST_NS;
	if (!allowance_pay(&reader->paid_until_ns, cost_ns, BURST_NS))
		return -EAGAIN;

	struct read_process *process = find_slot(reader, task->ids.pid);
	int rc = process && process->code_address == code_address ?
			 0 :
			 admit(reader, task, code_address, &process);
	if (rc < 0)
		return rc;

	rc = read_pieces(process->memory_fd, pieces, out);
	if (rc < 0)
		release_slot(process);
	return rc;
}
