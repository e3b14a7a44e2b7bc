/* top without a screen: tables on standard output, each second. */
#pragma once

#include "commands/top/live.h"

/* The target has been found. Returns the exit status. */
int printer_run(struct live *live);
/* Prints one set of tables, once the sampling is over. Returns whether that worked. */
bool printer_print_last(struct live *live, struct viewing viewing);
