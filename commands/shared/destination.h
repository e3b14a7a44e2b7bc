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
	unsigned number; /* Its place in a list, unless the caller sets another. */
	bool keeps_old; /* The file that it replaces becomes NAME.old. */
};

/* In the order in which they are written, as a stream's reader can hold up all that follows. */
enum destination_kind {
	DESTINATION_FILE,
	DESTINATION_STREAM,
	DESTINATION_KIND_COUNT,
};

static inline enum destination_kind destination_kind(const struct destination *destination)
{
	return destination->stream ? DESTINATION_STREAM : DESTINATION_FILE;
}

/* `number` is the destination's. Returns 0 or -errno. */
typedef int content_writer(void *context, unsigned number, FILE *stream);

/* "-" is standard output. */
int destination_init(struct destination *destination, const char *name, const struct user *owner,
		     struct error *err);
void destination_deinit(struct destination *destination);

/* Logs what happened, and returns whether that was success. */
bool destination_write(struct destination *destination, content_writer *writer, void *context);

/* A zeroed list is empty. */
struct destinations {
	VECTOR(struct destination) list;
	/* A confined process cannot open them. It sets this, to have its parent do the writing. */
	void (*delegate)(void *delegator, content_writer *writer, void *context);
	void *delegator;
};

int destinations_add(struct destinations *destinations, const char *name, const struct user *owner,
		     struct error *err);
void destinations_deinit(struct destinations *destinations);
/* Writes each, even after a failure. */
bool destinations_write(struct destinations *destinations, content_writer *writer, void *context);
bool destinations_write_kind(struct destinations *destinations, enum destination_kind kind,
			     content_writer *writer, void *context);
