/* One frame as perf script prints it: "ADDRESS SYMBOL+0xOFFSET (BINARY)", or a part of that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The texts are parts of the line. Each is "" if perf does not know it, or was not asked for it. */
struct perf_frame {
	uint64_t address;
	const char *symbol;
	const char *binary;
	const char *file;
	uint32_t line;
	bool is_inlined;
};

/* Whether the line's first word can be an address. */
bool perf_frame_has_address(const char *line);
/* Changes the text, which must pass that test. */
struct perf_frame perf_frame_parse(char *text);
/* Adds what -F +srcline prints below a frame. Changes the text. */
void perf_frame_add_source(struct perf_frame *frame, char *text);
