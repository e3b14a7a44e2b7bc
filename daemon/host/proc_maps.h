#pragma once

#include "daemon/host/mapping_report.h"

/* Reads one line of /proc/PID/maps, without its line break. The result borrows the line. */
bool proc_maps_parse_line(const char *line, struct mapping_report *out);
