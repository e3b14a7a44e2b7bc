/* The lines in which commands tell what a profile lacks, and what mends that. */
#pragma once

#include "commands/shared/shortfalls.h"

#define NO_DEBUG_FILE_FOR "found no debug file for "

/* Returns the stored remedy, or else one that it has put in `buffer`. */
const char *advice_remedy(const struct shortfalls *shortfalls, const struct shortfall *item,
			  struct remedy_text *buffer);

void advice_write_cause(double percent, const char *reason, const char *remedy, FILE *stream);
/* Writes all advice, for a command that knows only the profile. */
void advice_write_all(const struct shortfalls *shortfalls, FILE *stream);
void advice_write_incomplete(const struct shortfalls *shortfalls, FILE *stream);
void advice_write_unnamed(const struct shortfalls *shortfalls, FILE *stream);
/* Removes what an earlier command advised on a binary's unnamed frames, once that is outdated. */
void advice_drop_comments_on(struct profile *profile, const char *path);
/* Returns false if no interpreter hides much of a script. */
bool advice_on_interpreter(const struct shortfalls *shortfalls, struct remedy_text *out);
/* Returns false if few samples have a frame that is an estimate. */
bool advice_on_estimates(const struct shortfalls *shortfalls, struct remedy_text *out);
