/* Leads the pipeline to the binaries that a core's process had mapped, and refuses other builds. */
#pragma once

#include "base/intern.h"
#include "binary/core_file.h"
#include "bpf/runtime.h"
#include "bpf/stack_layout.h"
#include "commands/stack/options.h"
#include "daemon/host/target_access.h"
#include "daemon/pipeline/address_space.h"

/* The core's own is wanted, not that of cairn's kernel. So it passes for a file. */
#define CORE_VDSO_PATH "/vdso"
/* For code in a core that lists no files. */
#define CORE_UNLISTED_PATH "/unlisted-file"

/* The offset of a mapping that only the loader's list tells of, and whose file was not found. */
#define UNPLACED_FILE UINT64_MAX

struct core_access {
	struct target_access access;
	const struct target_access *host;
	const struct stack_options *options;
	struct core_file *core;
	const struct core_mapping *program; /* The one with its entry point, or NULL. */
	struct loaded_runtime
		runtime; /* The caller sets it before any of its functions is opened. */
	struct intern_table warnings; /* Each is given once. */
	VECTOR(char *) listed_paths; /* Of the mappings that the core itself does not list. */
};

/* Borrows all. Fails if --exe names another build. */
int core_access_init(struct core_access *files, struct core_file *core,
		     const struct stack_options *options, const struct target_access *host,
		     struct error *err);
void core_access_release(struct core_access *files);

struct memory_reader core_access_memory(struct core_access *files);

/* `root` may be NULL. Returns a descriptor, or -errno. */
int core_access_open_on_host(const struct core_access *files, const char *root, const char *path);

void core_access_map(const struct core_access *files, struct address_space *space, uint64_t now_ns);
