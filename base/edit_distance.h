/* For suggesting what a misspelt name was meant to be. */
#pragma once

#include <stddef.h>

/*
 * How many letters must be added, removed or changed to turn `typed` into some start of `name`.
 * Case is ignored. A `typed` of more than 255 letters gives SIZE_MAX.
 */
size_t edits_to_start_of(const char *typed, const char *name);
