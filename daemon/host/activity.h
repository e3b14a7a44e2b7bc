/*
 * What the pipeline is doing, kept where another process can see it. If the pipeline dies or hangs,
 * this tells which file was at fault.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/hash_map.h"

/* How long a step may take before it counts as a hang. */
enum patience_seconds {
	PATIENCE_USUAL = 5,
	PATIENCE_DWARF = 60,
	PATIENCE_DOWNLOAD = 3600,
	PATIENCE_ENDLESS = INT32_MAX,
};

struct file_tag {
	uint64_t key; /* Zero for no file. */
	char path[120]; /* For messages. */
};

struct activity {
	volatile uint64_t steps;
	volatile uint32_t patience_seconds;
	struct file_tag file;
};

static inline uint64_t file_key(const struct stat *status)
{
	return hash_u64(hash_u64(status->st_dev) ^ status->st_ino) | 1;
}

static inline struct file_tag file_tag(uint64_t key, const char *path)
{
	struct file_tag tag = { .key = key };

	snprintf(tag.path, sizeof(tag.path), "%.*s", (int)sizeof(tag.path) - 1, path);
	return tag;
}

static inline void activity_step(struct activity *activity, enum patience_seconds patience)
{
	activity->patience_seconds = patience;
	activity->steps++;
}

static inline void activity_read(struct activity *activity, const struct file_tag *tag)
{
	if (activity->file.key != tag->key)
		activity->file = *tag;
}

/* Ends a step, after which no file is to blame. */
static inline void activity_rest(struct activity *activity)
{
	activity->file.key = 0;
	activity_step(activity, PATIENCE_USUAL);
}
