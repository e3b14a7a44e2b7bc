/* Takes the terminal for the screen, and gives it back as it was, however cairn ends or stops. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

struct error;

struct terminal {
	struct screen *curses; /* NULL unless it is open. */
	int signal_fd;
	FILE *keys;
	bool is_taken; /* Only then may anything be drawn or read. */
};

#define NO_TERMINAL ((struct terminal){ .signal_fd = -1 })

/* Whether there can be a screen. If only the terminal's type is against it, this logs a line. */
bool terminal_can_show_screen(void);

/* There is one at a time. */
int terminal_open(struct terminal *terminal, struct error *err);
void terminal_close(struct terminal *terminal);

enum terminal_news {
	TERMINAL_CHANGED, /* Draw again. */
	TERMINAL_SUSPENDS,
	TERMINAL_QUITS,
};

/* Call it when `signal_fd` is readable. */
enum terminal_news terminal_receive_signal(struct terminal *terminal);
/* Stops this process as Ctrl-Z does, and returns once it goes on. */
void terminal_suspend(struct terminal *terminal);
/* With SIGHUP ignored, nothing else tells that it has hung up or that its session is over. */
bool terminal_is_gone(void);
/* Takes the terminal again, unless cairn is in the background. Returns whether it did so now. */
bool terminal_retake(struct terminal *terminal);
