/* What this host and this user can do, found by trying it. */
#pragma once

#include <stdbool.h>

/* Prints the report. Returns whether there is some way to record. */
bool host_report(bool is_json);
