#include "daemon/pipeline/idle_images.h"

#include "base/clock.h"

enum {
	MAX_IDLE_IMAGES = 128
};

#define MAX_IDLE_NS (120 * NS_PER_SECOND)
#define SEARCH_LASTS_NS (30 * NS_PER_SECOND)

static struct image *take_out(struct idle_images *idle, uint64_t key)
{
	struct image *image = hash_map_get(&idle->by_key, key).pointer;

	if (image) {
		hash_map_remove(&idle->by_key, key);
		idle->bytes -= image_memory(image);
	}
	return image;
}

static void free_least_recent(struct idle_images *idle)
{
	const struct image *oldest = NULL;

	for (size_t i = 0; i < idle->by_key.capacity; i++) {
		const struct image *image = idle->by_key.slots[i].pointer;

		if (image && (!oldest || image->last_used_ns < oldest->last_used_ns))
			oldest = image;
	}
	if (oldest)
		image_free(take_out(idle, oldest->key));
}

void idle_images_add(struct idle_images *idle, struct image *image)
{
	size_t bytes = image_memory(image);

	if (image->is_starved || bytes > idle->max_bytes ||
	    !hash_map_put(&idle->by_key, (struct hash_slot){ image->key, .pointer = image })) {
		image_free(image);
		return;
	}
	source_reader_free(MOVE(image->source));
	binary_close_files(image->binary);
	idle->bytes += bytes;
	while (idle->bytes > idle->max_bytes || idle->by_key.count > MAX_IDLE_IMAGES)
		free_least_recent(idle);
}

bool idle_images_searched_in_vain(const struct idle_images *idle, uint64_t key,
				  const struct elf_file *file, uint32_t mount_namespace,
				  uint64_t now_ns)
{
	const struct image *image = hash_map_get(&idle->by_key, key).pointer;
	if (!image || !elf_file_is_twin(image->binary->file, file))
		return false;

	const struct debug_files *debug = &image->binary->debug;
	return !debug->main && !debug->shared && !debug->refused_stranger &&
	       image->mount_namespace == mount_namespace &&
	       now_ns < image->searched_ns + SEARCH_LASTS_NS;
}

struct image *idle_images_take(struct idle_images *idle, uint64_t key, struct elf_file *file,
			       struct debug_files debug)
{
	SCOPED(image) struct image *image = take_out(idle, key);

	return image && binary_reopen_files(image->binary, file, debug) ? MOVE(image) : NULL;
}

struct sweep {
	struct idle_images *idle;
	uint64_t time_ns;
};

static bool free_if_old(void *pointer, void *context)
{
	const struct sweep *sweep = context;
	struct image *image = pointer;

	if (image->last_used_ns + MAX_IDLE_NS > sweep->time_ns)
		return false;
	sweep->idle->bytes -= image_memory(image);
	image_free(image);
	return true;
}

void idle_images_sweep(struct idle_images *idle, uint64_t time_ns)
{
	hash_map_sweep(&idle->by_key, free_if_old, &(struct sweep){ idle, time_ns });
}

void idle_images_clear(struct idle_images *idle)
{
	idle_images_sweep(idle, UINT64_MAX);
	hash_map_deinit(&idle->by_key);
}
