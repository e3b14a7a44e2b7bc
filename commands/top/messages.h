/* While the screen is up, what cairn logs is shown on it, and written out afterwards. */
#pragma once

#include <stdbool.h>

#include "commands/top/held_text.h"

struct messages {
	struct held_text text;
	int real_fd; /* Standard error as it was; -1 while it still is. */
	bool is_redirected; /* It is not the terminal, and so gets each message at once. */
	char latest[512]; /* Inert; "" once it is old news. */
	uint64_t latest_ns;
};

#define NO_MESSAGES ((struct messages){ NO_HELD_TEXT, .real_fd = -1 })

int messages_divert(struct messages *messages, struct error *err);
/* Gives standard error back, with what was kept from it. */
void messages_restore(struct messages *messages);

/* Takes in what has been logged. Returns whether `latest` has changed. */
bool messages_update(struct messages *messages);
