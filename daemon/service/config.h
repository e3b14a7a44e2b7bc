/* The daemon's settings, from an INI file in which every key is optional. */
#pragma once

#include "daemon/host/cgroup_rules.h"
#include "output/history/store_writer.h"

#define DEFAULT_CONFIG_PATH "/etc/cairn/cairn.conf"

struct config {
	unsigned rate_hz;
	struct cgroup_rules cgroups;
	struct retention retention;
	uint64_t max_memory_bytes;
	bool inline_frames;
	bool lines;
	bool runtimes;
	bool waits;
	uint64_t min_wait_ns;
};

/* With a NULL path it reads the default file, which may be absent. Needs its deinit either way. */
int config_init(struct config *config, const char *path, struct error *err);
void config_deinit(struct config *config);
