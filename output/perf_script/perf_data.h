/* perf's own files. cairn does not read them, but says which command turns one into text. */
#pragma once

#include "base/cursor.h"

struct error;

/* By the first bytes. */
bool perf_data_recognize(struct cursor start);
/* Whether the descriptor is of such a file, or of the directory that perf record --threads makes.
 */
bool perf_data_is_at(int fd);

/* Returns -EINVAL. `path` may be NULL or "-". */
int perf_data_refuse(const char *path, bool is_compressed, struct error *err);
