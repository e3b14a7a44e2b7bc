/*
 * Which of the flags that cairn may advise a process already has. Its arguments and environment can
 * hold secrets, so a confined process of its own reads them, and gives the worker only these bits.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum runtime_flag {
	FLAGS_ARE_KNOWN = 1 << 0, /* Not if the process is gone, or takes options from a file. */
	FLAG_JVM_FRAME_POINTERS = 1 << 1,
	FLAG_JVM_DIAGNOSTICS = 1 << 2,
	FLAG_JVM_MAP = 1 << 3,
	FLAG_NODE_MAP = 1 << 4,
	FLAG_NODE_INTERPRETED_FRAMES = 1 << 5,
	FLAG_PYTHON_MAP = 1 << 6,
	FLAG_DOTNET_MAP = 1 << 7,
	FLAG_ERLANG_MAP = 1 << 8,
	FLAG_RUBY_MAP = 1 << 9,
	FLAG_PHP_MAP = 1 << 10,
	FLAG_WASMTIME_MAP = 1 << 11,
	FLAG_COMPLUS_MAP = 1 << 12, /* The spelling that every version of .NET takes. */
};

/* Takes /proc/PID/cmdline and /proc/PID/environ. */
uint32_t runtime_flags_read(int arguments_fd, int environment_fd);

/* Each text is as /proc has it, with one more NUL after its `size` bytes. The second is changed. */
uint32_t runtime_flags_find(const char *arguments, size_t arguments_size, char *environment,
			    size_t environment_size);
