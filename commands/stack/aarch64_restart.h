/* Starts again an epoll wait that a ptrace stop broke off, on AArch64. */
#pragma once

#include <stdint.h>

struct register_set;

/* `call_before` is what /proc/TID/syscall said before the stop. `set` follows any change. */
void aarch64_restart_call(uint32_t tid, const char *call_before, struct register_set *set);
