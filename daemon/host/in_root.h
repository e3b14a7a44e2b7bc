/*
 * Finds a path as a process with another root would. Neither a link nor ".." can lead out of that
 * root, and no link can go through /proc into another process.
 */
#pragma once

/* `flags` is 0 or O_NOFOLLOW. Returns a descriptor opened with O_PATH, or -errno. */
int in_root_find(int root, const char *path, int flags);

/* The same, one name at a time. It serves where openat2 is missing (before Linux 5.6) or denied. */
int in_root_walk(int root, const char *path, int flags);
