/* CPython's three formats of a table of lines. */
#pragma once

#include "base/cursor.h"
#include "bpf/runtime.h"

/* Serves as a runtime's `line_at`. */
uint32_t python_line_at(const struct runtime_function *function, struct cursor lines,
			int32_t position);
