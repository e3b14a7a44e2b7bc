/* The layout of each version. tests/python/test_tables.py makes them afresh from its headers. */
#pragma once

#include <stdbool.h>

#include "bpf/python_layout.h"

/* Returns NULL for a version that is not known. */
const struct python_layout *python_layout_of(unsigned minor, bool is_free_threaded);

/*
 * Each field that is not 0 says which word of the version's _Py_DebugOffsets holds that offset.
 * Returns NULL for a version that has none, or is not known.
 */
const struct python_layout *python_debug_positions(unsigned minor);
