#pragma once

#include "daemon/host/target_access.h"

/* Reads one line of /proc/PID/maps, without its line break. The result borrows the line. */
bool proc_maps_parse_line(const char *line, struct mapping_report *out);

/* Finds the mapping that holds the address. The result borrows `*line`, which the caller frees. */
bool proc_maps_find(const struct target_access *access, const struct task_ref *task,
		    uint64_t runtime_addr, char **line, struct mapping_report *out);
/* Opens a mapping's file by the routes through the process itself. Returns as target_open does. */
int proc_maps_open_file(const struct target_access *access, const struct task_ref *task,
			const struct mapping_report *mapping);
