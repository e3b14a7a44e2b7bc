/* top at a terminal: waits for keys, blocks and signals, and keeps the screen up to date. */
#pragma once

#include "commands/top/live.h"

/* The target has been found. Returns the exit status. */
int screen_run(struct live *live);
