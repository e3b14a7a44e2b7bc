/* The maps from which bpf/runtime.bpf.h takes the recipe for a process. */
#pragma once

#include "bpf/runtime.h"
#include "daemon/capture/bpf/programs.h"

/* It holds for the process, its forks, and each later process of the program. Returns 0 or -errno.
 */
int recipes_add(struct sampler_bpf *programs, const struct sample_task *task,
		const struct loaded_runtime *runtime);
/* Returns whether there is one for the sample's process. */
bool recipes_find(const struct sampler_bpf *programs, const struct sample *sample,
		  struct loaded_runtime *out);
