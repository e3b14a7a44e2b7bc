/* The part of a summary that only a heap has. */
#pragma once

#include "commands/record/summary.h"
#include "commands/record/summary_parts.h"

void heap_summary_write(const struct summary *summary, FILE *stream);
void heap_summary_add_notes(const struct summary *summary, json_t *notes);
json_t *heap_summary_json(const struct summary *summary);

/* What to do about a process in which no malloc was found. It takes bits of enum heap_trait. */
const char *heap_advice_without_malloc(uint32_t traits);

enum {
	SLOWDOWN_TEXT_SIZE = 16
};

/* Such as "about 20%". */
const char *heap_format_slowdown(double slowdown, char out[SLOWDOWN_TEXT_SIZE]);
