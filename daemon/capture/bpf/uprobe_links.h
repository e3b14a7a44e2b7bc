/* The kernel's two ways to bind a BPF program to uprobes in one process. */
#pragma once

#include <linux/bpf.h>

#include "daemon/capture/heap_probes.h"

/* From Linux 6.6. Debian 12's headers and libbpf lack it. */
#define UPROBE_MULTI ((enum bpf_attach_type)48)

/* Whether there are such links, and they serve all threads of a process. */
bool uprobe_multi_works(void);
/* The type of perf's events for uprobes; or -1 if there is none. */
int uprobe_event_type(void);

/* Both return a link's descriptor, or -errno. A cookie is the number of a site. */
int uprobe_link_all(int program_fd, const char *path, uint32_t pid, struct probe_set set);
int uprobe_link_one(int program_fd, const char *path, uint32_t pid, uint64_t file_offset,
		    uint64_t cookie);
