/* A report's tables as text, for a terminal. */
#pragma once

#include <stdio.h>

#include "output/report.h"

/* Returns as tables_init does. Errors of the stream are left in it. */
int table_write(const struct report *report, FILE *stream);
