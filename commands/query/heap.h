#pragma once

/* Sets malloc up for the large tables of a query. Call it once, before anything is read. */
void heap_prepare(void);
