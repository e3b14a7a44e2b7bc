/* The frames that glibc's backtrace_symbols and backtrace_symbols_fd write, found in any text. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* FILE(SYMBOL+0xOFFSET) [0xADDRESS], where all but the address may be missing. */
struct logged_frame {
	size_t file_end; /* The text does not show where the file's name starts. */
	bool has_parentheses;
	bool has_offset;
	size_t symbol_start;
	size_t symbol_length;
	uint64_t offset; /* From the symbol, or else the ELF virtual address. */
	uint64_t runtime_addr;
	size_t end;
};

/* Finds the first frame. Positions count from `text`, which may hold NULs. */
bool logged_frame_find(const char *text, size_t size, struct logged_frame *out);
