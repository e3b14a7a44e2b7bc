/*
 * The unwind rules of one binary. A rule is made on first use, by the best method that covers
 * its address, and kept in a cache.
 */
#pragma once

#include "base/scoped.h"
#include "binary/elf_file.h"
#include "unwinders/row.h"

struct binary;
struct rule_cache;
struct sframe;
struct unwind_table;

enum unwind_preference {
	PREFER_AUTO,
	PREFER_FP,
	PREFER_DWARF,
	PREFER_SFRAME,
};

/* Borrows the binary. Returns NULL for another architecture, or when memory runs out. */
struct unwind_table *unwind_table_new(struct binary *binary, enum unwind_preference preference);
void unwind_table_free(struct unwind_table *table);
DEFINE_SCOPED(unwind_table, struct unwind_table, unwind_table_free)

/* Makes every rule in the range one of this kind. Call it before any rule is asked for. */
void unwind_table_end_stacks_in(struct unwind_table *table, struct code_range range,
				enum rule_kind kind);

/*
 * `is_return` says that `pc` follows the instruction in question. Returns false if the file has
 * changed, and can no longer say.
 */
bool unwind_table_rule(struct unwind_table *table, uint64_t pc, bool is_return,
		       struct unwind_rule *out);

/* Empties the cache of rules, if it is larger than this. They are made again when needed. */
void unwind_table_forget_rules(struct unwind_table *table, size_t min_bytes);

/* Only for an architecture that has `follows_system_call`. */
bool unwind_table_follows_system_call(const struct unwind_table *table, uint64_t pc);

/* Returns a row that is valid until the next call, or NULL. METHOD_FP infers it from the code. */
const struct unwind_row *unwind_table_row(struct unwind_table *table, enum unwind_method method,
					  uint64_t pc, bool is_return);

const struct rule_cache *unwind_table_cache(const struct unwind_table *table);
const struct arch *unwind_table_arch(const struct unwind_table *table);
bool unwind_table_function_start(struct unwind_table *table, uint64_t elf_vaddr, uint64_t *out);
/* Returns NULL if the binary has no usable section. */
const struct sframe *unwind_table_sframe(struct unwind_table *table);
size_t unwind_table_memory(const struct unwind_table *table);
