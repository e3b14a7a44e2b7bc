/* Opens and loads the programs of bpf/. The caller configures them between the two steps. */
#pragma once

#include "bpf/sample.h"
/* The skeleton uses the types of sample.h, but does not include it. */
#include "sampler.skel.h"

/*
 * `types_fd` receives the file in which the load will put the kernel's types, or -1. The caller
 * closes it once the load is done. Returns NULL with errno set if it fails.
 */
struct sampler_bpf *programs_open(int *types_fd);
/* Returns 0 or -errno. */
int programs_load(struct sampler_bpf *programs, int types_fd);
