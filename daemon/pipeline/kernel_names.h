/*
 * Names for kernel addresses.
 *
 * All of kallsyms takes 55-110 ms to read, so the kernel is asked about each function when it is
 * first sampled. A module's code is thus named while it is loaded, and asked about again whenever
 * a module may have come or gone. BPF programs are shorter-lived, and are named from the side band.
 */
#pragma once

#include "daemon/host/target_access.h"
#include "daemon/pipeline/locations.h"
#include "daemon/pipeline/sample_view.h"
#include "symbolizer/jit_symbols.h"
#include "symbolizer/kernel_symbols.h"

struct kernel_names {
	struct locations *locations;
	const struct target_access *access;
	bool is_hidden; /* The kernel shows no addresses, so its frames become one. */
	struct jit_symbols added_code;
	struct kernel_symbols symbols;
	int event_count_fd;
	uint64_t event_count;
	uint64_t events_checked_ns;
};

/* The names last as long as the process does. */
void kernel_names_init(struct kernel_names *names, struct locations *locations,
		       const struct target_access *access);

/* Adds the sample's kernel frames, which it must have, to `stack`. Returns the new stack, or 0. */
uint32_t kernel_names_add_frames(struct kernel_names *names, uint32_t stack,
				 const struct sample_view *view);
