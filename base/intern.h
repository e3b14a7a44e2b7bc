/*
 * Gives each distinct key a small number, counting from 1 in order of arrival.
 *
 * Keys are either all `key_size` bytes long, with no padding, or all strings. A zeroed table
 * holds strings. Adding a key may move the others.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/vector.h"

struct intern_table {
	size_t key_size;
	/*
	 * Each key begins with its parent's number, a uint32_t that is 0 or that of an earlier key.
	 * A path is mostly added at once, so most keys come right after their parents. Those are
	 * found there, and need no slot and no hashing.
	 */
	bool is_tree;
	uint32_t count;
	uint32_t slotless_count;
	VECTOR(char) bytes;
	VECTOR(uint32_t) string_offsets;
	uint32_t *slots;
	size_t slot_count; /* Zero or a power of two. */
};

void intern_deinit(struct intern_table *table);
#define intern_release intern_deinit /* For SCOPED(intern). */

/* Returns the key's number, or 0 when memory runs out. */
uint32_t intern_add(struct intern_table *table, const void *key);

/* For a caller that tests only once, at the end, whether memory ran out. */
static inline uint32_t intern_or_fail(struct intern_table *table, const void *key, bool *failed)
{
	uint32_t id = intern_add(table, key);

	*failed |= !id;
	return id;
}

/* The same, and a new key gets a zeroed item in `rows`, a vector with one for each key. */
#define intern_with_row(table, rows, key, failed)                                             \
	({                                                                                    \
		uint32_t id_ = intern_add(table, key);                                        \
		if (id_ > (rows)->count && !vector_push(rows, (typeof(*(rows)->items)){ 0 })) \
			id_ = 0;                                                              \
		*(failed) |= !id_;                                                            \
		id_;                                                                          \
	})

/* Quicker than adding, for a table that is only ever read by number. */
uint32_t intern_append(struct intern_table *table, const void *key);
/* The same for many keys of fixed size. Returns where to write them, or NULL. */
void *intern_extend(struct intern_table *table, uint32_t count);
/* Makes keys that were written in place searchable. Returns false when memory runs out. */
bool intern_index(struct intern_table *table);
/* Takes back the keys after the first `count`, if they came from intern_extend. */
static inline void intern_truncate(struct intern_table *table, uint32_t count)
{
	table->count = count;
	table->bytes.count = count * table->key_size;
}

/* Empties the table, and keeps its memory. */
void intern_clear(struct intern_table *table);

/* Returns 0 if the key is absent. */
uint32_t intern_find(const struct intern_table *table, const void *key);

enum {
	INTERN_BATCH = 64
};

/*
 * In a large table, a search is mostly two waits for memory. This waits for a whole batch of keys
 * at once, so that finding or adding them next is quick. A table of strings takes pointers.
 */
void intern_prefetch(const struct intern_table *table, const void *keys, size_t count);

/* As that, and then intern_find on each key. */
void intern_find_batch(const struct intern_table *table, const void *keys, size_t count,
		       uint32_t *ids);

size_t intern_memory(const struct intern_table *table);

static inline const void *intern_key(const struct intern_table *table, uint32_t id)
{
	return table->bytes.items + (id - 1) * table->key_size;
}

static inline uint32_t intern_parent(const struct intern_table *tree, uint32_t id)
{
	return *(const uint32_t *)intern_key(tree, id);
}

/* Number 0 reads as "". */
static inline const char *intern_string(const struct intern_table *table, uint32_t id)
{
	return id ? table->bytes.items + table->string_offsets.items[id - 1] : "";
}
