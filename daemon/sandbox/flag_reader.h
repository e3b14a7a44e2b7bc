/* The opener's way to a target's flags, which parses nothing itself. */
#pragma once

#include <stdint.h>

/* As runtime_flags_read, for any thread of the process. Returns 0 if they cannot be read. */
uint32_t flag_reader_run(uint32_t tid);
