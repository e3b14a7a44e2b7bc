#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "daemon/capture/bpf/programs.h"
#include "daemon/capture/bpf/recipes.h"
#include "daemon/host/proc_files.h"

int recipes_add(struct sampler_bpf *programs, const struct sample_task *task,
		const struct loaded_runtime *runtime)
{
	uint32_t tid = proc_live_thread(task->pid, task->tid);
	uint64_t key = runtime_process_key(task->pid, proc_read_stat(tid).initial_sp);
	SCOPED(fd) int executable = proc_open(tid, "exe", O_PATH);
	struct stat status;

	if (executable < 0 || fstat(executable, &status) != 0)
		return -ESRCH;

	uint64_t program_key = runtime_program_key(status.st_ino, status.st_size);
	int rc = bpf_map_update_elem(bpf_map__fd(programs->maps.runtime_programs), &program_key,
				     &runtime->recipe, BPF_ANY);
	if (rc == 0)
		rc = bpf_map_update_elem(bpf_map__fd(programs->maps.runtime_processes), &key,
					 runtime, BPF_ANY);
	programs->data->state.knows_runtime = true;
	return rc;
}

bool recipes_find(const struct sampler_bpf *programs, const struct sample *sample,
		  struct loaded_runtime *out)
{
	uint64_t key = runtime_process_key(sample->task.pid, sample->initial_sp);

	return programs->data->state.knows_runtime &&
	       bpf_map_lookup_elem(bpf_map__fd(programs->maps.runtime_processes), &key, out) == 0;
}
