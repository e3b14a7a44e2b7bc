/* Text that was meant for the terminal, held back while the screen is up. The oldest gives way. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/vector.h"

struct error;

struct held_text {
	int read_fd; /* -1 if nothing more can come. */
	int write_fd; /* For the caller to hand on, and then to close. */
	VECTOR(char) bytes;
	uint64_t dropped_bytes;
};

#define NO_HELD_TEXT ((struct held_text){ .read_fd = -1, .write_fd = -1 })

int held_text_open(struct held_text *text, struct error *err);
void held_text_deinit(struct held_text *text);

/* Takes what has come, without waiting. Returns its size; it is at the end of `bytes`. */
size_t held_text_read(struct held_text *text);
/* Writes all that is held, as it came. `what` names it in a note on what was dropped. */
void held_text_replay(const struct held_text *text, const char *what, FILE *stream);
