/* What a box of a flame graph stands for, which decides its colour. */
#pragma once

#include <string.h>

#include "output/profile.h"

/* html/profile.js lists them in the same order. */
enum box_kind {
	BOX_TASK, /* A group, a process or a thread; and any mark that has no kind of its own. */
	BOX_USER,
	BOX_INLINED,
	BOX_KERNEL,
	BOX_JIT, /* A language's function, whether it was compiled or interpreted. */
	BOX_INCOMPLETE,
	BOX_BLOCKED,
	BOX_WAITING,
	BOX_ESTIMATED, /* The mark, and not the functions below it. */
	BOX_WAKER, /* Likewise. */
	BOX_ALLOCATED,
	BOX_KIND_COUNT,
};

/* Returns `otherwise` for a name that is not one of these marks. */
static inline enum box_kind box_kind_of_mark(const char *name, enum box_kind otherwise)
{
	if (strncmp(name, "[incomplete", strlen("[incomplete")) == 0)
		return BOX_INCOMPLETE;
	if (strcmp(name, BLOCKED_MARK) == 0)
		return BOX_BLOCKED;
	if (strncmp(name, WAKER_PREFIX, strlen(WAKER_PREFIX)) == 0)
		return BOX_WAKER;
	if (strcmp(name, ALLOCATED_MARK) == 0)
		return BOX_ALLOCATED;
	if (strcmp(name, ESTIMATED_MARK) == 0)
		return BOX_ESTIMATED;
	return strcmp(name, QUEUED_MARK) == 0 ? BOX_WAITING : otherwise;
}
