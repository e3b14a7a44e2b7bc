/* The lists of waits as text, with each stack on one line. */
#pragma once

#include <stdio.h>

#include "output/table/tables.h"

/* Writes nothing for a profile without waits. Each list begins with a blank line. */
void wait_text_write(const struct tables *tables, FILE *stream);
