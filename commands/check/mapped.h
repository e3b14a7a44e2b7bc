/* The code that a running process has mapped, opened as a recording would open it. */
#pragma once

#include "commands/shared/local_binary.h"
#include "daemon/host/target_access.h"

#define VDSO_PATH "[vdso]"

/* Takes the ID of any of its threads. It runs outside the sandbox, and the rest inside. */
int mapped_find_process(uint32_t id, struct task_ref *out, struct error *err);

struct mapped_visitor {
	/* `debug_path` is "" if the binary has no debug file. */
	void (*binary)(void *context, struct binary *binary, const char *path,
		       const char *debug_path);
	void (*failure)(void *context, const char *path, const struct error *err);
	void *context;
	struct debug_directories directories;
};

/* `generated_bytes` gets the size of the executable memory that no ELF file backs. */
int mapped_visit(const struct target_access *access, const struct task_ref *task,
		 const struct mapped_visitor *visitor, uint64_t *generated_bytes,
		 struct error *err);
