/* Turns the record of an allocation into a row. */
#pragma once

#include "daemon/pipeline/heap/live_memory.h"
#include "daemon/pipeline/sample_rows.h"

/*
 * The rows have their stack already. It adds none for memory that an allocator maps for itself.
 * Returns false if there is no room.
 */
bool heap_rows_add(struct sample_rows *rows, const struct sample_view *view, struct profile_key key,
		   struct locations *locations);
