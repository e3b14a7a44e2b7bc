/* Finds the calls at an address of a binary, and prints them. */
#pragma once

#include "commands/shared/listing.h"
#include "commands/shared/local_binary.h"
#include "daemon/pipeline/image.h"

/* Opens the binary with its unwind table, and with its lines and exports if it has them. */
int calls_open_image(const char *path, struct debug_directories directories, struct image **out,
		     struct error *err);

/* Unlike source_reader_find, it always names the first frame, if it can. */
void calls_find(struct image *image, uint64_t elf_vaddr, struct source_frames *out);

/* Both put the innermost call first. `separator` goes before each "(inlined by)". */
void calls_print(const struct source_frames *calls, const char *separator);
json_t *calls_json(const struct source_frames *calls);

/* The names of all the functions at an address whose code is shared; otherwise NULL. */
json_t *calls_sharers(struct image *image, uint64_t elf_vaddr, const struct source_frames *calls);
