/* Writes what is on the screen to a file that the user names. */
#pragma once

#include <limits.h>

#include "commands/top/viewer.h"
#include "daemon/host/user.h"

void saving_suggest_name(char out[PATH_MAX]);
/* Gives the name the ending of the next format. */
void saving_change_ending(char name[PATH_MAX]);

enum saving_result {
	SAVING_DONE,
	SAVING_FAILED,
	SAVING_WOULD_REPLACE,
};

struct saving {
	struct viewer *viewer;
	struct viewing viewing;
	const char *name; /* Its ending decides the format. */
	const struct user *owner; /* May be NULL. */
	bool may_replace;
};

/* Logs a success or a failure. */
enum saving_result saving_write(const struct saving *saving);
