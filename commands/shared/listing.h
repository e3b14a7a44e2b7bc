/* What the commands that list facts share: text or JSON, with a file's own words kept inert. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

struct error;

/* Reads the value of --format. */
int listing_format(const char *text, bool *is_json, struct error *err);

/* As printf, but what it prints stays on one line and cannot command a terminal. */
void listing_print(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define listing_line(...) (listing_print(__VA_ARGS__), (void)putchar('\n'))

/* Gives null for NULL or "". */
json_t *listing_json_text(const char *text);
/* A string, since many readers of JSON round large numbers. */
json_t *listing_json_address(uint64_t address);
/* Takes over the value, and ends with a line break. */
void listing_print_json(json_t *value, size_t flags);

/* Returns `status`, or that of a failure if standard output could not be written. */
int listing_finish(int status);
