/*
 * What a compiler has noted about a method's code: at which places it runs which bytecode, and of
 * which inlined method. Unless the JVM was told otherwise, only calls and safepoints are noted.
 */
#pragma once

#include "runtimes/hotspot/code_cache.h"

enum {
	MAX_INLINED_CALLS = 256
};

struct code_place {
	uint64_t pc; /* UINT64_MAX if there is none. */
	uint32_t scope; /* 0 if it has none. */
};

/* Returns the first place at or after the PC. */
struct code_place scopes_find_place(struct probe *probe, const struct vm_layout *layout,
				    const struct code_blob *blob, uint64_t pc);

/*
 * Whether the place only ends a range of instructions that have its scope, as most do with
 * DebugNonSafepoints. Such a scope lists no variables.
 */
bool scopes_ends_range(struct probe *probe, const struct vm_layout *layout,
		       const struct code_blob *blob, struct code_place place);

struct scope_call {
	uint64_t method;
	int32_t bci;
};

/* Lists a scope and its inliners, the innermost first. Returns 0 if they make no sense. */
size_t scopes_read(struct probe *probe, const struct vm_layout *layout,
		   const struct code_blob *blob, uint32_t scope,
		   struct scope_call out[MAX_INLINED_CALLS]);
