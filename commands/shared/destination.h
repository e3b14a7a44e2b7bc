/*
 * A place to write a result. It is checked before the work starts; a regular file is replaced only
 * by a complete new one.
 */
#pragma once

#include <stdio.h>

#include "base/vector.h"
#include "daemon/host/user.h"

struct error;

struct destination {
	const char *name; /* Borrowed: the path as the user gave it. */
	char *path; /* Of a regular file, with links resolved; otherwise NULL. */
	FILE *stream; /* Of anything else: standard output, a pipe or a device. */
	const struct user *owner; /* Borrowed; NULL for this process's user. */
	bool keeps_old; /* The file that it replaces becomes NAME.old. */
};

typedef int content_writer(void *context, FILE *stream);

/* "-" is standard output. */
int destination_init(struct destination *destination, const char *name, const struct user *owner,
		     struct error *err);
void destination_deinit(struct destination *destination);

/* `writer` returns 0 or -errno. Logs what happened, and returns whether that was success. */
bool destination_write(struct destination *destination, content_writer *writer, void *context);

/* A zeroed list is empty. */
struct destinations {
	VECTOR(struct destination) list;
};

int destinations_add(struct destinations *destinations, const char *name, const struct user *owner,
		     struct error *err);
void destinations_deinit(struct destinations *destinations);
