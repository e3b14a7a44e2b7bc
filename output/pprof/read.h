/* Reads pprof from any producer, and trusts nothing in it. */
#pragma once

#include "output/profile.h"

struct error;

/*
 * Takes the uncompressed message, and fills a profile that is fresh from profile_init and needs
 * its deinit either way. Returns 0, -EBADMSG, -ENOTSUP, -EFBIG or -ENOMEM.
 *
 * Of several sample types it takes the one that pprof shows. If that is a time and the samples are
 * counted too, they are the counts. Otherwise the counts are that type's values, such as bytes, and
 * the measure says so. The weights of times are nanoseconds.
 */
int pprof_read(const uint8_t *bytes, size_t size, struct profile *out, struct error *err);
