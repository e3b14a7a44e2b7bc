/* Sets of addresses. Add ranges in any order, then settle the set before any other use. */
#pragma once

#include "binary/elf_file.h"

struct ranges {
	VECTOR(struct code_range) list;
	bool is_short; /* Memory ran out. It passes to the sets that are made from this one. */
};

void ranges_add(struct ranges *ranges, struct code_range range);
void ranges_settle(struct ranges *ranges);
void ranges_release(struct ranges *ranges);

void ranges_subtract(struct ranges *ranges, const struct ranges *removed);
uint64_t ranges_size(const struct ranges *ranges);
/* The number of addresses that are in both. */
uint64_t ranges_overlap(const struct ranges *ranges, const struct ranges *other);
bool ranges_hold(const struct ranges *ranges, uint64_t elf_vaddr);
