#include "base/hash_map.h"

#include <stdlib.h>

static struct hash_slot *find_slot(const struct hash_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t index = hash_u64(key) & mask;

	while (map->slots[index].number && map->slots[index].key != key)
		index = (index + 1) & mask;
	return &map->slots[index];
}

static bool grow(struct hash_map *map)
{
	struct hash_map grown = { .capacity = map->capacity ? map->capacity * 2 : 16,
				  .count = map->count };

	grown.slots = calloc(grown.capacity, sizeof(*grown.slots));
	if (!grown.slots)
		return false;

	for (size_t i = 0; i < map->capacity; i++)
		if (map->slots[i].number)
			*find_slot(&grown, map->slots[i].key) = map->slots[i];
	free(map->slots);
	*map = grown;
	return true;
}

/* Later entries of the run move up, so that no tombstone is needed. */
static void clear_slot(struct hash_map *map, size_t gap)
{
	size_t mask = map->capacity - 1;

	for (size_t i = (gap + 1) & mask; map->slots[i].number; i = (i + 1) & mask) {
		size_t home = hash_u64(map->slots[i].key) & mask;

		if (((i - home) & mask) >= ((i - gap) & mask)) {
			map->slots[gap] = map->slots[i];
			gap = i;
		}
	}
	map->slots[gap] = (struct hash_slot){ 0 };
	map->count--;
}

void hash_map_deinit(struct hash_map *map)
{
	free(map->slots);
	*map = (struct hash_map){ 0 };
}

struct hash_slot hash_map_get(const struct hash_map *map, uint64_t key)
{
	return map->capacity ? *find_slot(map, key) : (struct hash_slot){ 0 };
}

bool hash_map_put(struct hash_map *map, struct hash_slot entry)
{
	if (map->count >= map->capacity / 4 * 3 && !grow(map))
		return false;

	struct hash_slot *slot = find_slot(map, entry.key);
	map->count += !slot->number;
	*slot = entry;
	return true;
}

void hash_map_remove(struct hash_map *map, uint64_t key)
{
	if (!map->capacity)
		return;

	struct hash_slot *slot = find_slot(map, key);
	if (slot->number)
		clear_slot(map, slot - map->slots);
}

void hash_map_sweep(struct hash_map *map, bool (*take)(void *pointer, void *context), void *context)
{
	for (size_t i = 0; i < map->capacity; i++)
		while (map->slots[i].number && take(map->slots[i].pointer, context))
			clear_slot(map, i);
}

bool hash_map_free_value(void *pointer, void *context)
{
	(void)context;
	free(pointer);
	return true;
}
