#include "daemon/sandbox/runtime_gate.h"

#include <errno.h>
#include <limits.h>

#include "base/allowance.h"
#include "base/exit_status.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/proc_maps.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/child.h"

/* In the long run: 2,000 requests a second, and 20 new files. Ten seconds' worth may come at once.
 */
#define REQUEST_COST_NS (NS_PER_MS / 2)
#define FILE_COST_NS (50 * NS_PER_MS)
/* Work that takes long, such as counting the lines of a script, may have a tenth of the time. */
#define COST_OF_WORK 10
#define BURST_NS (10 * NS_PER_SECOND)

struct reading {
	int fd;
	recipe_reader *read_recipe;
};

static bool pay(struct runtime_gate *gate, uint64_t cost_ns)
{
	return allowance_pay(&gate->paid_until_ns, cost_ns, BURST_NS);
}

void runtime_gate_charge(struct runtime_gate *gate, uint64_t worked_ns)
{
	gate->paid_until_ns += worked_ns * COST_OF_WORK;
}

static int send_recipe(void *context, struct child_links *links)
{
	const struct reading *reading = context;
	struct runtime_recipe recipe;

	return reading->read_recipe(reading->fd, &recipe) &&
			       channel_send(links->channel, &recipe, sizeof(recipe), -1) >= 0 ?
		       EXIT_DONE :
		       EXIT_FAILED;
}

static int find_recipe(struct runtime_gate *gate, int fd, struct runtime_recipe *out)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return -errno;

	uint64_t key = hash_u64(file_key(&status) ^ timespec_ns(status.st_ctim)) | 1;
	struct gate_file *known = &gate->files[key / 2 % GATE_FILES];
	if (known->key == key) {
		*out = known->recipe;
		return 0;
	}

	struct reading reading = { fd, gate->read_recipe };
	struct child_job job = { .name = "cairn-recipe",
				 .kept_fds = &fd,
				 .kept_count = 1,
				 .run = send_recipe,
				 .context = &reading,
				 .shares_no_memory = true };
	SCOPED(child) struct child reader = { 0 };
	struct error err;
	if (!pay(gate, FILE_COST_NS))
		return -EAGAIN;
	if (child_start_confined(&reader, &job, &err) < 0 ||
	    !child_receive(&reader, out, sizeof(*out)))
		return -EPERM;
	*known = (struct gate_file){ key, *out };
	return 0;
}

static bool runs_own_program(const struct task_ref *task, const struct runtime_recipe *recipe)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%u/exe",
		 proc_live_thread(task->ids.pid, task->ids.tid));
	return readlink(link, path, sizeof(path) - 1) > 0 &&
	       strncmp(basename(path), recipe->own_program,
		       strnlen(recipe->own_program, sizeof(recipe->own_program))) == 0;
}

static int load_runtime(struct runtime_gate *gate, const struct task_ref *task,
			uint64_t code_address, struct loaded_runtime *out)
{
	SCOPED(heap) char *line = NULL;
	struct mapping_report mapping;
	if (!proc_maps_find(gate->access, task, code_address, &line, &mapping) ||
	    !mapping.is_executable)
		return -EPERM;

	SCOPED(fd) int fd = proc_maps_open_file(gate->access, task, &mapping);
	int rc = fd < 0 ? fd : find_recipe(gate, fd, &out->recipe);
	if (rc < 0)
		return rc;
	out->bias = code_address - out->recipe.code_vaddr;
	out->recipe_id = runtime_recipe_id(&out->recipe);
	out->is_embedded = !runs_own_program(task, &out->recipe);
	return code_address - mapping.start + mapping.file_offset == out->recipe.code_offset ?
		       0 :
		       -EPERM;
}

int runtime_gate_admit(struct runtime_gate *gate, const struct task_ref *task,
		       uint64_t code_address, struct loaded_runtime *out)
{
	if (!gate->read_recipe)
		return -EPERM;
	if (!pay(gate, REQUEST_COST_NS))
		return -EAGAIN;

	uint32_t pid = task->ids.pid;
	uint64_t initial_sp = proc_read_stat(proc_live_thread(pid, task->ids.tid)).initial_sp;
	uint64_t key = hash_u64(hash_u64(initial_sp) ^ pid) ^ code_address;
	struct gate_process *known = &gate->processes[pid % GATE_PROCESSES];
	if (!initial_sp)
		return -ESRCH;
	if (known->key != key) {
		int rc = load_runtime(gate, task, code_address, out);

		if (rc < 0)
			return rc;
		*known = (struct gate_process){ key, *out };
	}
	*out = known->runtime;
	return 0;
}
