/* A map from 64-bit keys to non-zero values or pointers. A zeroed map is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash_slot {
	uint64_t key;
	union { /* Zero in a free slot. */
		uintptr_t number;
		void *pointer;
	};
};

struct hash_map {
	struct hash_slot *slots;
	size_t capacity; /* Zero or a power of two. */
	size_t count;
};

static inline uint64_t hash_u64(uint64_t key)
{
	/* A product carries bits only upwards, so the high half is folded down on both sides. */
	key = (key ^ (key >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
	return key ^ (key >> 32);
}

void hash_map_deinit(struct hash_map *map);

/* Returns a zeroed slot if the key is absent. */
struct hash_slot hash_map_get(const struct hash_map *map, uint64_t key);
/* Adds or replaces. Returns false when memory runs out. */
bool hash_map_put(struct hash_map *map, struct hash_slot entry);
void hash_map_remove(struct hash_map *map, uint64_t key);

/*
 * Removes the entries for which `take` returns true; it may free them. It can be asked twice
 * about an entry that it keeps.
 */
void hash_map_sweep(struct hash_map *map, bool (*take)(void *pointer, void *context),
		    void *context);
/* Serves as `take`, to empty a map whose values are from malloc. */
bool hash_map_free_value(void *pointer, void *context);
