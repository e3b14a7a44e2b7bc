#include "daemon/pipeline/language/roles.h"

#include "daemon/pipeline/greenlet.h"
#include "runtimes/cold_part.h"

enum {
	MAX_ROLES = 1 << 15 /* That an image remembers. */
};

static bool is_in_cold_part(struct image *image, uint64_t elf_vaddr)
{
	uint64_t start;

	if (!image->has_sought_cold_loop)
		image->cold_loop_vaddr =
			cold_part_find(image->binary->file, image->table, image->build.loop);
	image->has_sought_cold_loop = true;
	return image->cold_loop_vaddr &&
	       unwind_table_function_start(image->table, elf_vaddr, &start) &&
	       start == image->cold_loop_vaddr;
}

static enum frame_role find_role(struct image *image, uint64_t elf_vaddr)
{
	const struct runtime_build *build = &image->build;
	char name[NAME_SIZE];

	if (elf_vaddr >= build->loop.start && elf_vaddr < build->loop.end)
		return ROLE_LOOP;

	bool is_named = symbolizer_function(image->symbolizer, elf_vaddr, name);
	if (image->is_greenlet)
		return !is_named || greenlet_is_switching(name) ? ROLE_SWITCHING : ROLE_NATIVE;
	if (is_named)
		return build->runtime->role_of(name);
	return image->table && build->loop.end && is_in_cold_part(image, elf_vaddr) ? ROLE_LOOP :
										      ROLE_NAMELESS;
}

enum frame_role role_of_frame(const struct image *interpreter, const struct unwind_frame *frame)
{
	const struct code_region *region = frame->region;
	struct image *image = image_of_frame(frame);

	if (region && region->kind == REGION_GENERATED)
		return region->trampolines.stride ? ROLE_PLUMBING : ROLE_GENERATED;
	if (!image || (image != interpreter && !image->is_greenlet))
		return ROLE_NATIVE;

	uint64_t elf_vaddr = frame->runtime_addr - region->bias;
	uintptr_t known = hash_map_get(&image->roles, elf_vaddr).number;
	if (known)
		return known - 1;

	/* All addresses in a function have its role, and matching its name is slow. */
	uint64_t function = symbolizer_function_key(image->symbolizer, elf_vaddr);
	known = function ? hash_map_get(&image->roles, ~function).number : 0;
	known = known ?: (uintptr_t)find_role(image, elf_vaddr) + 1;
	if (image->roles.count >= MAX_ROLES)
		hash_map_deinit(&image->roles);
	hash_map_put(&image->roles, (struct hash_slot){ elf_vaddr, .number = known });
	if (function)
		hash_map_put(&image->roles, (struct hash_slot){ ~function, .number = known });
	return known - 1;
}
