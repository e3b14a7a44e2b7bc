#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Prints for people what --format json would hold. */
void stack_text_write(const json_t *report, bool verbose);
