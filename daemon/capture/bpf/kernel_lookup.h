/* Asks the kernel what is at its addresses, through a BPF program that is loaded on first use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/kernel_names.h"

/* A zeroed one is ready. It lasts as long as the process does. */
struct kernel_lookup {
	struct kernel_names_bpf *program;
	bool has_failed;
};

/* Fills in the texts. Refuses more than KERNEL_NAME_BATCH. */
bool kernel_lookup_run(struct kernel_lookup *lookup, struct kernel_name *names, size_t count);
