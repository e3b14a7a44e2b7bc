/*
 * A file that is written out of sight, and leaves nothing behind if cairn is ended first.
 *
 * Where the file system allows, it has no name until it is complete, so not even SIGKILL leaves
 * it. While it has one, the signals that ask a program to end remove it. One may exist at a time.
 */
#pragma once

/* Creates it beside `path`, which has a slash. Returns a descriptor, or -errno. */
int draft_file_create(const char *path);

/*
 * Gives it a name while `fd` is still open, and returns that. On failure it returns NULL and sets
 * errno, and later files have a name from the start.
 */
const char *draft_file_name(int fd);

/* Removes it, unless it has been renamed. */
void draft_file_end(void);
