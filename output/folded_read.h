/*
 * Reads folded stacks from any tool. Nothing in them tells a process's name from a function's, so
 * every name becomes a frame.
 */
#pragma once

#include "output/input.h"

struct error;

/* Changes the text, which ends in a NUL. */
int folded_read(char *text, struct input_file *out, struct error *err);

/*
 * Adds a frame as folded text spells it, and cuts off its suffix. For a profile whose locations all
 * come from here. Returns the location, or 0 if there is no room.
 */
uint32_t folded_add_location(struct profile *profile, char *label);
