/* Tells cairn's own pprof from that of other tools, whose addresses mean something else. */
#pragma once

#include "base/cursor.h"

/*
 * Whether the mappings are those of a process. The reader then gives offsets in files. cairn's own
 * mappings span the whole address space, and its addresses are ELF virtual addresses.
 */
bool pprof_has_process_mappings(struct cursor message);
