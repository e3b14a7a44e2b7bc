#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "daemon/capture/bpf/programs.h"
#include "daemon/capture/bpf/recipes.h"
#include "daemon/host/proc_files.h"

/* Returns 0 if the thread is gone. */
static uint64_t find_program_key(uint32_t tid)
{
	SCOPED(fd) int executable = proc_open(tid, "exe", O_PATH);
	struct stat status;

	return executable >= 0 && fstat(executable, &status) == 0 ?
		       runtime_program_key(status.st_ino, status.st_size) :
		       0;
}

int recipes_add(struct sampler_bpf *programs, const struct sample_task *task,
		const struct loaded_runtime *runtime)
{
	uint32_t tid = proc_live_thread(task->pid, task->tid);
	uint64_t program_key = find_program_key(tid);
	uint64_t family_key = runtime_family_key(program_key, proc_read_stat(tid).initial_sp);
	if (!program_key)
		return -ESRCH;

	int rc = bpf_map_update_elem(bpf_map__fd(programs->maps.runtime_programs), &program_key,
				     &runtime->recipe, BPF_ANY);
	if (rc == 0)
		rc = bpf_map_update_elem(bpf_map__fd(programs->maps.runtime_families), &family_key,
					 runtime, BPF_ANY);
	programs->data->state.knows_runtime = true;
	return rc;
}

bool recipes_find(const struct sampler_bpf *programs, const struct sample *sample,
		  struct loaded_runtime *out)
{
	if (!programs->data->state.knows_runtime)
		return false;

	uint64_t key = runtime_family_key(find_program_key(sample->task.tid), sample->initial_sp);
	return bpf_map_lookup_elem(bpf_map__fd(programs->maps.runtime_families), &key, out) == 0;
}
