#pragma once

#include <stddef.h>

/* Sets malloc up for the large tables of a query. Call it once, before anything is read. */
void heap_prepare(void);
/* Gives free memory back to the kernel, unless so little is in use that it had better be reused. */
void heap_trim_if_large(size_t bytes_in_use);
