/* The short way through most of a stack: frames in binaries whose cached rules are plain. */
#pragma once

#include "unwinders/walk.h"

/*
 * Adds up to `room` frames, just as walk_step() would, and returns their number. It stops before
 * any frame that needs a decision.
 */
size_t take_plain_steps(struct walk *walk, size_t room);
