/* What a block holds, before compression: a profile's tables, a column at a time. */
#pragma once

#include "base/byte_buffer.h"
#include "output/profile.h"

#define PAYLOAD_MAX_TIME_MS (INT64_C(1) << 47)

/* A block's version. Each adds a table at the end, or a kind of frame. */
enum payload_version {
	PAYLOAD_PLAIN = 1,
	PAYLOAD_WITH_WAITS,
	PAYLOAD_WITH_NAMES,
	PAYLOAD_WITH_DETAILS,
	PAYLOAD_WITH_LANGUAGES,
	PAYLOAD_WITH_ESTIMATES,
	PAYLOAD_NEWEST = PAYLOAD_WITH_ESTIMATES,
};

/* The lowest that can hold the profile. */
enum payload_version payload_version(const struct profile *profile);
void payload_write(const struct profile *profile, struct byte_buffer *out);

/* Returns 0, -EBADMSG or -ENOMEM. On success, every number in `out` refers to something. */
int payload_read(const uint8_t *bytes, size_t size, enum payload_version version,
		 struct profile *out);
