/* Loads the programs of bpf/heap.bpf.h. heap_probes.h then puts them to use. */
#pragma once

#include "daemon/capture/bpf/programs.h"
#include "daemon/capture/sampler.h"

/* Call these before and after the programs are loaded. The first follows all other settings. */
int heap_programs_choose(struct sampler *sampler, struct sampler_bpf *programs, struct error *err);
int heap_programs_share(struct sampler *sampler, const struct sampler_bpf *programs,
			struct error *err);
void heap_programs_deinit(struct sampler *sampler);
