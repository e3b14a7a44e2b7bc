/* The layout of each version of V8 that a release of Node.js has. */
#pragma once

#include "binary/elf_file.h"
#include "bpf/v8_layout.h"

/*
 * Fills in all but the places of the text and the builtins. Returns false if the version is not
 * known, or the binary says of its own layout anything else than the version's row does.
 */
bool v8_layout_read(const struct elf_file *file, unsigned major, unsigned minor,
		    struct v8_layout *out);

/* Returns one of the numbers that V8 exports for debuggers, or `fallback` if it has no such. */
int32_t v8_debug_number(const struct elf_file *file, const char *name, int32_t fallback);
