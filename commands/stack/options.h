/* Strings are borrowed from argv. */
#pragma once

#include "commands/shared/local_binary.h"
#include "commands/shared/options.h"

struct stack_options {
	struct target_options target;
	const char *core;
	const char *executable;
	const char *sysroot;
	struct debug_directories debug_directories;
	bool skips_runtimes;
	bool json;
	bool verbose;
};

/* Returns as options_read does. */
int stack_options_read(struct stack_options *options, int argc, char **argv);
void stack_options_release(struct stack_options *options);
