/* Cuts a function's lines out of its source file, and tells whether they can be what ran. */
#pragma once

#include "output/source_listing.h"

/* Sets the listing's text and first line from the file's bytes. Returns false if memory runs out.
 */
bool source_text_cut(struct source_listing *listing, const char *file, size_t size);

/*
 * Whether the text disproves that it is the version that ran: it ends before a sampled line, or the
 * line on which the function was defined has no word of its name.
 */
bool source_text_is_other_version(const struct source_listing *listing, const char *name);
