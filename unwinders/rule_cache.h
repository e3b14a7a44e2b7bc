/* One binary's flat rules by address. It is bounded: a newer rule replaces one in its set. */
#pragma once

#include "base/hash_map.h"
#include "unwinders/rule.h"

enum {
	RULE_CACHE_WAYS = 4, /* One cache line. */
	STACK_ALIGNMENT = 16,
};

struct cached_rule {
	uint32_t key; /* Zero in a free slot. */
	struct unwind_rule rule;
};

struct rule_cache {
	struct cached_rule *rules;
	size_t capacity;
	/*
	 * The plain rule that was last used at each position in a stack. Samples share most of
	 * their callers, so this is usually the rule for the next sample's frame there too.
	 */
	struct cached_rule *by_sp;
	size_t by_sp_mask;
	size_t misses; /* Since it last grew. */
	uint64_t lowest_vaddr;
};

bool rule_cache_init(struct rule_cache *cache, uint64_t lowest_vaddr);
void rule_cache_deinit(struct rule_cache *cache);
void rule_cache_add(struct rule_cache *cache, uint64_t pc, bool is_return, struct unwind_rule rule);

/* Zero for an address too far up to be cached. */
static inline uint32_t rule_cache_key(const struct rule_cache *cache, uint64_t pc, bool is_return)
{
	uint64_t key = (pc - cache->lowest_vaddr + 1) * 2 + is_return;

	return key <= UINT32_MAX ? key : 0;
}

static inline struct cached_rule *rule_cache_set(const struct rule_cache *cache, uint32_t key)
{
	return &cache->rules[hash_u64(key) * RULE_CACHE_WAYS & (cache->capacity - 1)];
}

/* Returns a rule that is valid until the next is added, or NULL. */
static inline const struct unwind_rule *rule_cache_find(const struct rule_cache *cache, uint64_t pc,
							bool is_return)
{
	uint32_t key = rule_cache_key(cache, pc, is_return);
	const struct cached_rule *set = rule_cache_set(cache, key);
	size_t found = 0;

	/* No branch could predict the way. A key is in one at most. */
#pragma GCC unroll 4
	for (size_t way = 1; way < RULE_CACHE_WAYS; way++)
		found |= set[way].key == key ? way : 0;
	return key && set[found].key == key ? &set[found].rule : NULL;
}

static inline struct cached_rule *rule_cache_at_sp(const struct rule_cache *cache, uint64_t sp)
{
	return &cache->by_sp[sp / STACK_ALIGNMENT & cache->by_sp_mask];
}
