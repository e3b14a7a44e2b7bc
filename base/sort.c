#include "base/sort.h"

#include <stdint.h>
#include <string.h>

#include "base/scoped.h"

enum {
	DIGIT_BITS = 10,
	DIGIT_MASK = (1 << DIGIT_BITS) - 1,
};

static uint64_t key_at(const char *items, size_t index, size_t item_size)
{
	uint64_t key;

	memcpy(&key, items + index * item_size, sizeof(key));
	return key;
}

static inline __attribute__((always_inline)) void
distribute(const char *from, char *to, size_t count, size_t item_size, unsigned shift)
{
	size_t starts[DIGIT_MASK + 2] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[(key_at(from, i, item_size) >> shift & DIGIT_MASK) + 1]++;
	for (size_t digit = 1; digit <= DIGIT_MASK; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++)
		memcpy(to + starts[key_at(from, i, item_size) >> shift & DIGIT_MASK]++ * item_size,
		       from + i * item_size, item_size);
}

/* Ignores the bits of the key that are below `lowest_bit`. */
static bool sort_from_bit(void *items, size_t count, size_t item_size, unsigned lowest_bit)
{
	if (count < 2)
		return true;

	SCOPED(heap) char *spare = malloc(count * item_size);
	char *from = items, *to = spare;
	uint64_t varying = 0;

	if (!spare)
		return false;
	for (size_t i = 1; i < count; i++)
		varying |= key_at(items, i, item_size) ^ key_at(items, 0, item_size);
	for (unsigned shift = lowest_bit; shift < 64 && varying >> shift; shift += DIGIT_BITS) {
		char *sorted = to;

		/* With a constant size, an item is copied by an instruction or two. */
		if (item_size == 8)
			distribute(from, to, count, 8, shift);
		else if (item_size == 16)
			distribute(from, to, count, 16, shift);
		else
			distribute(from, to, count, item_size, shift);
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
	return true;
}

bool sort_by_key(void *items, size_t count, size_t item_size)
{
	return sort_from_bit(items, count, item_size, 0);
}

bool sort_by_rank(struct ranked_id *items, size_t count)
{
	return sort_from_bit(items, count, sizeof(*items), 32);
}
