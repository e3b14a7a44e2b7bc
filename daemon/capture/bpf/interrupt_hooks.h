/* Loads and attaches the programs of bpf/interrupts.bpf.h, which only wakers need. */
#pragma once

#include "base/vector.h"
#include "daemon/capture/bpf/programs.h"

struct error;

/* A zeroed one has none. */
struct interrupt_hooks {
	VECTOR(void *) links; /* Each is a struct bpf_link. */
};

/* Call it before the programs are loaded. */
void interrupt_hooks_choose(struct sampler_bpf *programs, bool are_wanted);
int interrupt_hooks_attach(struct interrupt_hooks *hooks, struct sampler_bpf *programs,
			   struct error *err);
void interrupt_hooks_deinit(struct interrupt_hooks *hooks);
