/*
 * Images that have closed their files but kept their tables. At a low rate most binaries go for
 * seconds without a sample, and reading their symbols and rules each time would be most of the
 * work.
 */
#pragma once

#include "base/hash_map.h"
#include "daemon/pipeline/image.h"

/* Set the first field, and zero the rest. Those that were used longest ago make room for others. */
struct idle_images {
	size_t max_bytes;
	size_t bytes;
	struct hash_map by_key;
};

/* Frees them all. More may be added afterwards. */
void idle_images_clear(struct idle_images *idle);

/* Takes over the image, whose names must be settled, and closes its files. */
void idle_images_add(struct idle_images *idle, struct image *image);
/*
 * Whether this very file has an image here for which no debug file was found in this namespace, in
 * the last half minute. A search takes several requests to the opener, and need not be made again.
 */
bool idle_images_searched_in_vain(const struct idle_images *idle, uint64_t key,
				  const struct elf_file *file, uint32_t mount_namespace,
				  uint64_t now_ns);
/*
 * Hands back the image with this key if its tables were read from these very files, and then takes
 * them over. Returns NULL otherwise.
 */
struct image *idle_images_take(struct idle_images *idle, uint64_t key, struct elf_file *file,
			       struct debug_files debug);
/* Frees those that have been idle for minutes by this time. */
void idle_images_sweep(struct idle_images *idle, uint64_t time_ns);
