/* The stacks in a core dump. */
#pragma once

#include <jansson.h>

#include "commands/stack/options.h"
#include "daemon/host/target_access.h"

/* Fills in the report that the manual describes. Borrows the descriptor. */
int core_stacks_describe(int fd, const struct stack_options *options,
			 const struct target_access *host, json_t **out, struct error *err);
