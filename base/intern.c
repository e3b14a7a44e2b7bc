#include "base/intern.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define INLINED static inline __attribute__((always_inline))

enum {
	MIN_SLOTS = 64,
	MAX_KEYS_PER_SLOT = 8, /* Only a tree comes near this, as most of its keys need no slot. */
};

/* With a constant size, the hash, the comparison and the copy are a few instructions each. */
#define WITH_CONSTANT_SIZE(function, table, ...)                      \
	((table)->key_size == 0	 ? function(0, table, __VA_ARGS__) :  \
	 (table)->key_size == 8	 ? function(8, table, __VA_ARGS__) :  \
	 (table)->key_size == 16 ? function(16, table, __VA_ARGS__) : \
	 (table)->key_size == 24 ? function(24, table, __VA_ARGS__) : \
				   function((table)->key_size, table, __VA_ARGS__))

/* In the functions that take a `size`, it is the table's key_size. */
INLINED const void *stored_key(size_t size, const struct intern_table *table, uint32_t id)
{
	return size ? table->bytes.items + (id - 1) * size : intern_string(table, id);
}

INLINED size_t size_of_key(size_t size, const void *key)
{
	return size ? size : strlen(key) + 1;
}

INLINED uint64_t hash_key(size_t size, const void *key)
{
	return XXH3_64bits(key, size_of_key(size, key));
}

/*
 * A slot has a number in its low bits. The other bits are from the key's hash, and spare a search
 * most of its looks at keys that differ, each of which is a wait for memory.
 */
static uint32_t number_bits(const struct intern_table *table)
{
	uint64_t limit = (uint64_t)table->slot_count * MAX_KEYS_PER_SLOT;

	return limit > UINT32_MAX ? UINT32_MAX : limit - 1;
}

static uint32_t tag_of(const struct intern_table *table, uint64_t hash)
{
	return hash >> 32 & ~number_bits(table);
}

/* Returns the key's slot, or the free one where it would go. */
INLINED uint32_t *find_slot(size_t size, const struct intern_table *table, const void *key,
			    uint64_t hash)
{
	size_t mask = table->slot_count - 1, index = hash & mask;
	uint32_t tag = tag_of(table, hash), limit = number_bits(table);

	for (; table->slots[index]; index = (index + 1) & mask) {
		uint32_t id = table->slots[index] ^ tag;

		if (id <= limit && (size ? memcmp(stored_key(size, table, id), key, size) :
					   strcmp(intern_string(table, id), key)) == 0)
			break;
	}
	return &table->slots[index];
}

static uint32_t parent_of(const void *key)
{
	uint32_t parent;

	memcpy(&parent, key, sizeof(parent));
	return parent;
}

INLINED bool needs_slot(size_t size, const struct intern_table *table, uint32_t id)
{
	return !size || !table->is_tree || parent_of(stored_key(size, table, id)) != id - 1;
}

/* Returns the key's number if it comes right after its parent in a tree, or else 0. */
INLINED uint32_t find_after_parent(size_t size, const struct intern_table *table, const void *key)
{
	if (!table->is_tree || parent_of(key) >= table->count)
		return 0;

	uint32_t id = parent_of(key) + 1;
	return memcmp(stored_key(size, table, id), key, size) == 0 ? id : 0;
}

INLINED void fill_slots(size_t size, struct intern_table *table, uint32_t first)
{
	size_t mask = table->slot_count - 1, count = 0;
	uint64_t hashes[INTERN_BATCH];
	uint32_t ids[INTERN_BATCH];

	for (uint32_t id = first; id - first < INTERN_BATCH && id <= table->count; id++) {
		if (!needs_slot(size, table, id))
			continue;
		ids[count] = id;
		hashes[count] = hash_key(size, stored_key(size, table, id));
		__builtin_prefetch(&table->slots[hashes[count++] & mask]);
	}
	for (size_t i = 0; i < count; i++) {
		size_t index = hashes[i] & mask;

		while (table->slots[index])
			index = (index + 1) & mask;
		table->slots[index] = ids[i] | tag_of(table, hashes[i]);
	}
}

static bool has_room(const struct intern_table *table, size_t slot_count)
{
	return table->count - table->slotless_count < slot_count / 2 &&
	       table->count + 1 < slot_count * MAX_KEYS_PER_SLOT;
}

static bool grow(struct intern_table *table)
{
	size_t slot_count = MIN_SLOTS;

	while (!has_room(table, slot_count))
		slot_count *= 2;

	uint32_t *slots = calloc(slot_count, sizeof(*slots));
	if (!slots)
		return false;

	prefer_huge_pages(slots, slot_count * sizeof(*slots));
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	for (uint32_t first = 1; first <= table->count; first += INTERN_BATCH)
		WITH_CONSTANT_SIZE(fill_slots, table, first);
	return true;
}

bool intern_index(struct intern_table *table)
{
	table->slotless_count = 0;
	for (uint32_t id = 1; table->is_tree && id <= table->count; id++)
		table->slotless_count += !needs_slot(table->key_size, table, id);
	return grow(table);
}

void intern_deinit(struct intern_table *table)
{
	vector_deinit(&table->bytes);
	vector_deinit(&table->string_offsets);
	free(table->slots);
	*table = (struct intern_table){ .key_size = table->key_size, .is_tree = table->is_tree };
}

INLINED uint32_t find(size_t size, const struct intern_table *table, const void *key)
{
	uint32_t id = find_after_parent(size, table, key);

	if (id || !table->slot_count)
		return id;
	return *find_slot(size, table, key, hash_key(size, key)) & number_bits(table);
}

uint32_t intern_find(const struct intern_table *table, const void *key)
{
	return WITH_CONSTANT_SIZE(find, table, key);
}

INLINED const void *key_in_batch(size_t size, const void *keys, size_t index)
{
	return size ? (const char *)keys + index * size : ((const char *const *)keys)[index];
}

INLINED void prefetch(size_t size, const struct intern_table *table, const void *keys, size_t count,
		      uint64_t hashes[INTERN_BATCH])
{
	size_t mask = table->slot_count - 1;

	for (size_t i = 0; i < count; i++) {
		hashes[i] = hash_key(size, key_in_batch(size, keys, i));
		__builtin_prefetch(&table->slots[hashes[i] & mask]);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t tag = tag_of(table, hashes[i]);
		uint32_t first = table->slots[hashes[i] & mask] ^ tag,
			 second = table->slots[(hashes[i] + 1) & mask] ^ tag;
		uint32_t id = first <= table->count ? first : second;

		__builtin_prefetch(stored_key(size, table, id - 1 < table->count ? id : 1));
	}
}

void intern_prefetch(const struct intern_table *table, const void *keys, size_t count)
{
	uint64_t hashes[INTERN_BATCH];

	if (table->count && table->slots)
		WITH_CONSTANT_SIZE(prefetch, table, keys, count, hashes);
}

INLINED void find_batch(size_t size, const struct intern_table *table, const void *keys,
			size_t count, uint32_t *ids)
{
	uint64_t hashes[INTERN_BATCH];

	prefetch(size, table, keys, count, hashes);
	for (size_t i = 0; i < count; i++) {
		const void *key = key_in_batch(size, keys, i);

		ids[i] = find_after_parent(size, table, key) ?:
				 *find_slot(size, table, key, hashes[i]) & number_bits(table);
	}
}

void intern_find_batch(const struct intern_table *table, const void *keys, size_t count,
		       uint32_t *ids)
{
	if (table->count && table->slots)
		WITH_CONSTANT_SIZE(find_batch, table, keys, count, ids);
	else
		memset(ids, 0, count * sizeof(*ids));
}

void intern_clear(struct intern_table *table)
{
	table->count = table->slotless_count = 0;
	table->bytes.count = table->string_offsets.count = 0;
	if (table->slots)
		memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
}

INLINED uint32_t append(size_t size, struct intern_table *table, const void *key)
{
	size_t offset = table->bytes.count, length = size_of_key(size, key);

	if (offset + length > UINT32_MAX || !vector_reserve(&table->bytes, offset + length))
		return 0;
	if (!size && !vector_push(&table->string_offsets, offset))
		return 0;

	memcpy(table->bytes.items + offset, key, length);
	table->bytes.count += length;
	return ++table->count;
}

uint32_t intern_append(struct intern_table *table, const void *key)
{
	return WITH_CONSTANT_SIZE(append, table, key);
}

void *intern_extend(struct intern_table *table, uint32_t count)
{
	size_t offset = table->bytes.count, end = offset + count * table->key_size;

	/* One more, so that there is an address even for no keys. */
	if (end > UINT32_MAX || !vector_reserve(&table->bytes, end + 1))
		return NULL;
	table->bytes.count = end;
	table->count += count;
	return table->bytes.items + offset;
}

INLINED uint32_t add(size_t size, struct intern_table *table, const void *key)
{
	uint32_t id = find_after_parent(size, table, key);

	if (id || (!has_room(table, table->slot_count) && !grow(table)))
		return id;
	/* The newest key of a tree has no children yet. */
	if (table->is_tree && parent_of(key) == table->count) {
		id = append(size, table, key);
		table->slotless_count += id != 0;
		return id;
	}

	uint64_t hash = hash_key(size, key);
	uint32_t *slot = find_slot(size, table, key, hash);
	if (!*slot && append(size, table, key))
		*slot = table->count | tag_of(table, hash);
	return *slot & number_bits(table);
}

uint32_t intern_add(struct intern_table *table, const void *key)
{
	return WITH_CONSTANT_SIZE(add, table, key);
}

size_t intern_memory(const struct intern_table *table)
{
	return table->bytes.capacity +
	       (table->string_offsets.capacity + table->slot_count) * sizeof(uint32_t);
}
