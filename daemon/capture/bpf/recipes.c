#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "daemon/capture/bpf/programs.h"
#include "daemon/capture/bpf/recipes.h"
#include "daemon/host/proc_files.h"

static bool stat_program(uint32_t tid, struct stat *out)
{
	SCOPED(fd) int executable = proc_open(tid, "exe", O_PATH);

	return executable >= 0 && fstat(executable, out) == 0;
}

int recipes_add(struct sampler_bpf *programs, const struct sample_task *task,
		const struct loaded_runtime *runtime)
{
	uint32_t tid = proc_live_thread(task->pid, task->tid);
	struct stat program;
	if (!stat_program(tid, &program))
		return -ESRCH;

	uint64_t program_key =
		runtime_program_key(program.st_ino, program.st_size, proc_read_status(tid).uid);
	uint64_t family_key = runtime_family_key(program.st_size, proc_read_stat(tid).initial_sp);
	int rc = bpf_map_update_elem(bpf_map__fd(programs->maps.runtime_programs), &program_key,
				     runtime, BPF_ANY);
	if (rc == 0)
		rc = bpf_map_update_elem(bpf_map__fd(programs->maps.runtime_families), &family_key,
					 runtime, BPF_ANY);
	programs->data->state.knows_runtime = true;
	return rc;
}

bool recipes_find(const struct sampler_bpf *programs, const struct sample *sample,
		  struct loaded_runtime *out)
{
	struct stat program;
	if (!programs->data->state.knows_runtime || !stat_program(sample->task.tid, &program))
		return false;

	uint64_t key = runtime_family_key(program.st_size, sample->initial_sp);
	return bpf_map_lookup_elem(bpf_map__fd(programs->maps.runtime_families), &key, out) == 0;
}
