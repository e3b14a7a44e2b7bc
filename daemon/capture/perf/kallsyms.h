/* Names the kernel's addresses without BPF, from /proc/kallsyms. A zeroed table is ready. */
#pragma once

#include "base/vector.h"
#include "bpf/kernel_names.h"

struct kallsyms_entry {
	__u64 address;
	__u32 name_offset;
	bool is_code;
	bool is_in_module;
};

struct kallsyms {
	VECTOR(struct kallsyms_entry) sorted;
	VECTOR(char) names;
	__u64 stale_ns; /* When modules' names expire. Zero until the file is read. */
};

/* Reads the file, unless that has been done. */
void kallsyms_prepare(struct kallsyms *table);
/* Fills in the texts. The file is read on first use, and again when a module is asked about. */
void kallsyms_name(struct kallsyms *table, struct kernel_name *names, size_t count);
