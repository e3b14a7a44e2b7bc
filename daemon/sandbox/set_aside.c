#include "daemon/sandbox/set_aside.h"

#include <stddef.h>

#include "base/clock.h"

void set_aside_add(struct set_aside *list, uint64_t key)
{
	size_t slot = list->next++ % MAX_SET_ASIDE;

	list->files[slot].key = key;
	list->files[slot].until_ns =
		clock_ns(CLOCK_MONOTONIC) + SET_ASIDE_MINUTES * 60 * NS_PER_SECOND;
}

bool set_aside_has(const struct set_aside *list, uint64_t key)
{
	for (size_t i = 0; list && i < MAX_SET_ASIDE; i++)
		if (list->files[i].key == key &&
		    list->files[i].until_ns > clock_ns(CLOCK_MONOTONIC))
			return true;
	return false;
}

unsigned set_aside_count(const struct set_aside *list)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	unsigned count = 0;

	for (size_t i = 0; i < MAX_SET_ASIDE; i++)
		count += list->files[i].until_ns > now_ns;
	return count;
}
