/* Numbers as people type them, in options and in the configuration. Each takes the whole text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Such as 10, 1.5, 500ms, 1h30m, 15 min or 7 days; from 1 ms to ten years. A number with no unit is
 * in seconds.
 */
bool parse_duration(const char *text, uint64_t *out_ns);
/* Such as 500M, 1.5G or 2 GiB. Every unit is a power of 1024. A bare one is bytes. */
bool parse_size(const char *text, uint64_t *out_bytes);
/* Such as 99 or 99 Hz. */
bool parse_rate(const char *text, unsigned *out_hz);
/* yes, no, true, false, on, off, 1 or 0. */
bool parse_switch(const char *text, bool *out);

enum {
	VALUE_TEXT_SIZE = 32
};

/* These return `out`. */
const char *format_duration(uint64_t seconds, char out[VALUE_TEXT_SIZE]);
const char *format_size(uint64_t bytes, char out[VALUE_TEXT_SIZE]);
