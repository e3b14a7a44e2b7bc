/*
 * Finds a path as a process with another root would. Neither a link nor ".." can lead out of that
 * root, and no link can go through /proc into another process.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/stat.h>

/* `flags` is 0 or O_NOFOLLOW. Returns a descriptor opened with O_PATH, or -errno. */
int in_root_find(int root, const char *path, int flags);

/*
 * The same, one name at a time. It serves where openat2 is missing (before Linux 5.6) or denied,
 * and when a rename or mount elsewhere makes it give up.
 */
int in_root_walk(int root, const char *path, int flags);

/* Reading one of the kernel's own files can consume what it holds, or act on a device. */
bool is_kernel_file(int handle);

/* Opens for reading, unless it is the kernel's or not of this type. Returns -errno on failure. */
int in_root_open(int root, const char *path, mode_t type);
/* Returns NULL on failure. */
DIR *in_root_list(int root, const char *path);
