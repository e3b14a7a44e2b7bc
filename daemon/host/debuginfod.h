/* Downloads, made by an unprivileged debuginfod-find. cairn itself never connects to anything. */
#pragma once

#include "binary/elf_file.h"
#include "daemon/host/target_access.h"
#include "daemon/host/user.h"

struct error;

/* Whom downloads run as: the user behind sudo, or else this one, but never root. */
struct user debuginfod_user(void);
/* Checks that a download could be tried. */
int debuginfod_check(struct error *err);
/* Blocks until it is done. Returns a descriptor of the debug file, or -errno. */
int debuginfod_fetch(const struct user *user, const char *build_id);
/* Asks `access` for that download. Returns NULL unless the file that comes is of that build. */
struct elf_file *debuginfod_open(const struct target_access *access, const struct build_id *id);
