/* What is left of the heap, for a process that has a limit on its memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The bytes that malloc has given out. It walks the free lists, so it is not for each sample. */
size_t heap_used_bytes(void);

/*
 * Whether a megabyte can be had now. If not, errno is ENOMEM. libdw exits or crashes when malloc
 * fails, so its callers ask this between its steps, each of which takes far less.
 */
bool heap_has_room(void);
