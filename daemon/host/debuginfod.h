/* Downloads, made by an unprivileged debuginfod-find. cairn itself never connects to anything. */
#pragma once

#include "daemon/host/user.h"

struct error;

/* Checks that a download could be tried. */
int debuginfod_check(struct error *err);
/* Blocks until it is done. Returns a descriptor of the debug file, or -errno. */
int debuginfod_fetch(const struct user *user, const char *build_id);
