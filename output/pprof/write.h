/* Writes pprof. It holds only what the samples refer to. */
#pragma once

#include <stdio.h>

#include "output/pprof/wire.h"
#include "output/report.h"

/* As a file has it, in gzip. Returns 0 or -ENOMEM, and leaves the stream's errors in the stream. */
int pprof_write(const struct report *report, FILE *stream);

/* These two are the steps of that, and fill an empty buffer. They return 0 or -ENOMEM. */

/* Takes `key_count` of the profile's keys, after the first `skipped_keys`, with no timeline. */
int pprof_encode(const struct report *report, uint32_t skipped_keys, uint32_t key_count,
		 struct byte_buffer *out);
int pprof_compress(const struct byte_buffer *message, struct byte_buffer *out);
