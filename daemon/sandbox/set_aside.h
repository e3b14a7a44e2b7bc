/* Files that a worker was reading when it died or hung. For a time, no worker gets them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	MAX_SET_ASIDE = 64,
	SET_ASIDE_MINUTES = 60,
};

/* A zeroed list is empty. When it is full, the oldest file is tried again. */
struct set_aside {
	struct {
		uint64_t key;
		uint64_t until_ns;
	} files[MAX_SET_ASIDE];
	unsigned next;
};

void set_aside_add(struct set_aside *list, uint64_t key);
/* Takes NULL as an empty list. */
bool set_aside_has(const struct set_aside *list, uint64_t key);
unsigned set_aside_count(const struct set_aside *list);
