/* A report's tables as one JSON object, for scripts. The manual gives its shape. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "output/report.h"

/* Returns as tables_init does. Errors of the stream are left in it. */
int table_write_json(const struct report *report, FILE *stream);

/* Returns the members that every such object begins with; NULL when memory runs out. */
json_t *json_of_report(const char *kind, const struct report *report);
/* Writes the object and a line break. Returns 0 or -ENOMEM, which is also what NULL gives. */
int json_write_object(const json_t *object, FILE *stream);
