#include "unwinders/rule_cache.h"

#include <stdlib.h>
#include <string.h>

enum {
	MIN_CACHED_RULES = 256,
	MAX_CACHED_RULES = 262144,
	MAX_POSITIONS = 2048,
};

_Static_assert(sizeof(struct cached_rule) == 16, "four rules fill a cache line");

static void insert(struct rule_cache *cache, struct cached_rule entry)
{
	struct cached_rule *set = rule_cache_set(cache, entry.key);

	memmove(set + 1, set, (RULE_CACHE_WAYS - 1) * sizeof(*set));
	*set = entry;
}

static bool resize(struct rule_cache *cache, size_t capacity)
{
	size_t positions = capacity / 4 < MAX_POSITIONS ? capacity / 4 : MAX_POSITIONS;
	size_t size = (capacity + positions) * sizeof(struct cached_rule);
	struct cached_rule *rules = aligned_alloc(RULE_CACHE_WAYS * sizeof(*rules), size);
	if (!rules)
		return false;

	struct rule_cache old = *cache;
	cache->rules = memset(rules, 0, size);
	cache->capacity = capacity;
	cache->by_sp = rules + capacity;
	cache->by_sp_mask = positions - 1;
	cache->misses = 0;
	for (size_t i = 0; i < old.capacity; i++)
		if (old.rules[i].key)
			insert(cache, old.rules[i]);
	free(old.rules);
	return true;
}

bool rule_cache_init(struct rule_cache *cache, uint64_t lowest_vaddr)
{
	*cache = (struct rule_cache){ .lowest_vaddr = lowest_vaddr };
	return resize(cache, MIN_CACHED_RULES);
}

void rule_cache_deinit(struct rule_cache *cache)
{
	free(cache->rules);
}

void rule_cache_add(struct rule_cache *cache, uint64_t pc, bool is_return, struct unwind_rule rule)
{
	if (++cache->misses > cache->capacity / 4 && cache->capacity < MAX_CACHED_RULES)
		resize(cache, cache->capacity * 4);
	insert(cache, (struct cached_rule){ rule_cache_key(cache, pc, is_return), rule });
}
