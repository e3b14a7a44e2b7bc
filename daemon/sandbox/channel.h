/* Messages between cairn's processes, each with at most one descriptor. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

/* Returns 0 or -errno. */
int channel_open(int ends[2]);
/* Borrows `fd`, which may be -1. Returns 0 or -errno. */
int channel_send(int channel, const void *message, size_t size, int fd);
/* Waits. Returns the message's size, or 0 if the other side has gone. `*fd` is -1 if none came. */
size_t channel_receive(int channel, void *message, size_t capacity, int *fd);
