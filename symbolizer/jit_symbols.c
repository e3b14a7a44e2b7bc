#include "symbolizer/jit_symbols.h"

#include "base/scoped.h"

enum {
	RANGE_SHIFT = 10,
	MAX_ENTRY_SIZE = 16 << 20,
	MAX_TABLE_BYTES = 64 << 20,
	MAX_LINKS_SEARCHED = 1024,
	MAX_MEAN_LINKS = 16,
};

void jit_symbols_deinit(struct jit_symbols *symbols)
{
	vector_deinit(&symbols->entries);
	vector_deinit(&symbols->links);
	hash_map_deinit(&symbols->newest_links);
	intern_deinit(&symbols->names);
}

size_t jit_symbols_memory(const struct jit_symbols *symbols)
{
	return symbols->entries.capacity * sizeof(struct jit_entry) +
	       symbols->links.capacity * sizeof(struct jit_link) +
	       symbols->newest_links.capacity * sizeof(struct hash_slot) +
	       intern_memory(&symbols->names);
}

bool jit_symbols_is_full(const struct jit_symbols *symbols)
{
	size_t memory = jit_symbols_memory(symbols);

	return memory > MAX_TABLE_BYTES || (symbols->max_bytes && memory > symbols->max_bytes);
}

bool jit_symbols_add(struct jit_symbols *symbols, uint64_t start, uint64_t size, uint64_t time_ns,
		     const char *name)
{
	if (size == 0 || size > MAX_ENTRY_SIZE || start + size < start || !name[0])
		return true;
	if (jit_symbols_is_full(symbols))
		return false;

	struct jit_entry entry = { start, time_ns, size, intern_add(&symbols->names, name) };
	if (!entry.name || !vector_push(&symbols->entries, entry))
		return false;

	for (uint64_t range = start >> RANGE_SHIFT; range <= (start + size - 1) >> RANGE_SHIFT;
	     range++) {
		struct jit_link link = { symbols->entries.count - 1,
					 hash_map_get(&symbols->newest_links, range).number };

		if (!vector_push(&symbols->links, link) ||
		    !hash_map_put(&symbols->newest_links,
				  (struct hash_slot){ range, { symbols->links.count } }))
			return false;
	}
	return true;
}

/* One that lies too deep in a list to be found counts too. */
static bool is_overwritten(const struct jit_symbols *symbols, uint32_t index)
{
	const struct jit_entry *old = &symbols->entries.items[index];
	uint64_t end = old->start + old->size;
	int searched = 0;

	for (uint64_t range = old->start >> RANGE_SHIFT; range <= (end - 1) >> RANGE_SHIFT;
	     range++) {
		uint32_t link = hash_map_get(&symbols->newest_links, range).number;

		for (; link && symbols->links.items[link - 1].entry > index;
		     link = symbols->links.items[link - 1].older) {
			const struct jit_entry *newer =
				&symbols->entries.items[symbols->links.items[link - 1].entry];

			if (++searched >= MAX_LINKS_SEARCHED ||
			    (newer->start < end && old->start < newer->start + newer->size))
				return true;
		}
	}
	return false;
}

bool jit_symbols_thin(struct jit_symbols *symbols)
{
	SCOPED(vector) VECTOR(uint32_t) kept = { 0 };
	struct jit_symbols thinned = { 0 };
	size_t count = symbols->entries.count;

	/* A short file of huge entries could otherwise fill the table over and over. */
	if (symbols->links.count > count * MAX_MEAN_LINKS || !vector_reserve(&kept, count / 2))
		return false;

	/* Samples that have yet to be read may need the newest, overwritten or not. */
	for (size_t i = count; i-- > 0 && kept.count < count / 2;)
		if (count - i <= count / 4 || !is_overwritten(symbols, i))
			kept.items[kept.count++] = i;
	while (kept.count > 0) {
		const struct jit_entry *entry = &symbols->entries.items[kept.items[--kept.count]];

		if (!jit_symbols_add(&thinned, entry->start, entry->size, entry->time_ns,
				     jit_symbols_name(symbols, entry->name))) {
			jit_symbols_deinit(&thinned);
			return false;
		}
	}
	thinned.max_bytes = symbols->max_bytes;
	jit_symbols_deinit(symbols);
	*symbols = thinned;
	return true;
}

uint32_t jit_symbols_find(const struct jit_symbols *symbols, uint64_t address, uint64_t time_ns)
{
	uint32_t link = hash_map_get(&symbols->newest_links, address >> RANGE_SHIFT).number;
	const struct jit_entry *best = NULL;

	for (int searched = 0; link && searched < MAX_LINKS_SEARCHED; searched++) {
		const struct jit_entry *entry =
			&symbols->entries.items[symbols->links.items[link - 1].entry];

		link = symbols->links.items[link - 1].older;
		if (address - entry->start >= entry->size)
			continue;
		if (entry->time_ns <= time_ns)
			return entry->name;
		if (!best || entry->time_ns < best->time_ns)
			best = entry;
	}
	return best ? best->name : 0;
}

const char *jit_symbols_name(const struct jit_symbols *symbols, uint32_t name)
{
	return intern_string(&symbols->names, name);
}
