#include "base/intern.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

static const void *stored_key(const struct intern_table *table, uint32_t id)
{
	return table->key_size ? intern_key(table, id) : intern_string(table, id);
}

static size_t size_of_key(const struct intern_table *table, const void *key)
{
	return table->key_size ? table->key_size : strlen(key) + 1;
}

static inline __attribute__((always_inline)) uint32_t *find_sized(const struct intern_table *table,
								  const void *key, size_t size)
{
	size_t mask = table->slot_count - 1;
	size_t index = XXH3_64bits(key, size) & mask;

	while (table->slots[index] &&
	       memcmp(table->bytes.items + (table->slots[index] - 1) * size, key, size) != 0)
		index = (index + 1) & mask;
	return &table->slots[index];
}

static uint32_t *find_string(const struct intern_table *table, const char *text)
{
	size_t mask = table->slot_count - 1;
	size_t index = XXH3_64bits(text, strlen(text) + 1) & mask;

	while (table->slots[index] && strcmp(intern_string(table, table->slots[index]), text) != 0)
		index = (index + 1) & mask;
	return &table->slots[index];
}

/* With a constant size, the hash and the comparison are a few instructions each. */
static uint32_t *find_slot(const struct intern_table *table, const void *key)
{
	switch (table->key_size) {
	case 0:
		return find_string(table, key);
	case 8:
		return find_sized(table, key, 8);
	case 12:
		return find_sized(table, key, 12);
	case 16:
		return find_sized(table, key, 16);
	case 24:
		return find_sized(table, key, 24);
	default:
		return find_sized(table, key, table->key_size);
	}
}

static uint32_t *find_free_slot(const struct intern_table *table, const void *key)
{
	size_t mask = table->slot_count - 1;
	size_t index = XXH3_64bits(key, size_of_key(table, key)) & mask;

	while (table->slots[index])
		index = (index + 1) & mask;
	return &table->slots[index];
}

static bool grow(struct intern_table *table)
{
	size_t slot_count = table->slot_count ? table->slot_count * 2 : 64;
	uint32_t *slots = calloc(slot_count, sizeof(*slots));
	if (!slots)
		return false;

	prefer_huge_pages(slots, slot_count * sizeof(*slots));
	free(table->slots);
	table->slots = slots;
	table->slot_count = slot_count;
	for (uint32_t id = 1; id <= table->count; id++)
		*find_free_slot(table, stored_key(table, id)) = id;
	return true;
}

static bool make_room(struct intern_table *table)
{
	return table->count < table->slot_count / 2 || grow(table);
}

void intern_deinit(struct intern_table *table)
{
	vector_deinit(&table->bytes);
	vector_deinit(&table->string_offsets);
	free(table->slots);
	*table = (struct intern_table){ .key_size = table->key_size };
}

uint32_t intern_find(const struct intern_table *table, const void *key)
{
	return table->slot_count ? *find_slot(table, key) : 0;
}

void intern_prefetch(const struct intern_table *table, const void *keys, size_t count)
{
	size_t mask = table->slot_count - 1, homes[INTERN_BATCH];

	if (!table->count || !table->slots)
		return;
	for (size_t i = 0; i < count; i++) {
		const void *key = table->key_size ? (const char *)keys + i * table->key_size :
						    ((const char *const *)keys)[i];

		homes[i] = XXH3_64bits(key, size_of_key(table, key)) & mask;
		__builtin_prefetch(&table->slots[homes[i]]);
	}
	for (size_t i = 0; i < count; i++) {
		uint32_t first = table->slots[homes[i]],
			 second = table->slots[(homes[i] + 1) & mask];

		__builtin_prefetch(stored_key(table, first + !first));
		__builtin_prefetch(stored_key(table, second + !second));
	}
}

void intern_clear(struct intern_table *table)
{
	table->count = table->bytes.count = table->string_offsets.count = 0;
	if (table->slots)
		memset(table->slots, 0, table->slot_count * sizeof(*table->slots));
}

uint32_t intern_append(struct intern_table *table, const void *key)
{
	size_t offset = table->bytes.count;
	size_t size = size_of_key(table, key);
	if (offset + size > UINT32_MAX || !vector_reserve(&table->bytes, offset + size))
		return 0;
	if (!table->key_size && !vector_push(&table->string_offsets, offset))
		return 0;

	memcpy(table->bytes.items + offset, key, size);
	table->bytes.count += size;
	return ++table->count;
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

uint32_t intern_add(struct intern_table *table, const void *key)
{
	if (!make_room(table))
		return 0;

	uint32_t *slot = find_slot(table, key);
	if (!*slot)
		*slot = intern_append(table, key);
	return *slot;
}

uint32_t intern_add_absent(struct intern_table *table, const void *key)
{
	return make_room(table) ? *find_free_slot(table, key) = intern_append(table, key) : 0;
}

size_t intern_memory(const struct intern_table *table)
{
	return table->bytes.capacity +
	       (table->string_offsets.capacity + table->slot_count) * sizeof(uint32_t);
}
