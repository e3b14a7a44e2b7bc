/* What a block holds, before compression: a profile's tables, a column at a time. */
#pragma once

#include "output/profile.h"

#define PAYLOAD_MAX_TIME_MS (INT64_C(1) << 47)

/* A block's version. Each adds a table at the end. */
enum payload_version {
	PAYLOAD_PLAIN = 1,
	PAYLOAD_WITH_WAITS,
	PAYLOAD_WITH_NAMES,
};

/* The lowest that can hold the profile. */
enum payload_version payload_version(const struct profile *profile);
size_t payload_bound(const struct profile *profile);
/* `out` has room for the bound. Returns the size. */
size_t payload_write(const struct profile *profile, uint8_t *out);

/* Returns 0, -EBADMSG or -ENOMEM. On success, every number in `out` refers to something. */
int payload_read(const uint8_t *bytes, size_t size, struct profile *out);
