/*
 * Names for addresses in binaries.
 *
 * A function's name is looked up at once, while the file is sure to be the mapped one. Lines and
 * inlined calls take far longer, so they wait until the binary is settled; downloads wait until
 * sampling has ended.
 */
#pragma once

#include "daemon/pipeline/images.h"
#include "daemon/pipeline/locations.h"

struct pending_download {
	struct build_id build_id;
	uint32_t location;
};

struct native_names {
	struct locations *locations;
	struct activity *activity;
	const struct naming_options *options;
	struct hash_map functions; /* A location in each function, so it is demangled only once. */
	VECTOR(struct pending_download) pending_downloads;
	VECTOR(uint32_t) oversized; /* Paths of binaries with more DWARF than the limit. */
};

void native_names_deinit(struct native_names *names);

uint32_t native_location(struct native_names *names, struct image *image, uint64_t elf_vaddr);
/* For a mapping whose binary could not be read. */
uint32_t unreadable_location(struct native_names *names, const struct mapping *mapping,
			     uint64_t runtime_addr);

/*
 * Returns false if memory runs out. The locations that lack their lines and inlined calls then stay
 * the image's new ones, and its source reader has to be freed.
 */
bool native_names_settle(struct native_names *names, struct image *image);
void native_names_download(struct native_names *names, const struct target_access *access);
