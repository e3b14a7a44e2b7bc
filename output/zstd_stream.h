#pragma once

#include <stdio.h>

/*
 * Returns a stream that compresses into `destination`, or NULL. Closing it ends the frame, and
 * leaves `destination` open.
 */
FILE *zstd_stream_open(FILE *destination);
/*
 * Closes the stream. `rc` is the writer's result, and is returned if it is an error. Otherwise it
 * returns -errno if any write failed.
 */
int zstd_stream_close(FILE *stream, int rc);
