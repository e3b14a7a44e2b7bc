/* A mapping as the kernel reports it, in a side-band record or in /proc/PID/maps. */
#pragma once

#include "binary/elf_file.h"

/* The build ID if the kernel gave it; otherwise the rest. */
struct file_identity {
	struct build_id build_id;
	uint64_t device;
	uint64_t inode;
	uint64_t generation; /* Zero if it is unknown. */
};

struct mapping_report {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	bool is_executable;
	struct file_identity identity;
	const char *path; /* Borrowed. */
};
