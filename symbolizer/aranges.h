/* .debug_aranges, which lists the code of some or all units. Format: DWARF 5, section 6.1.2. */
#pragma once

#include "base/cursor.h"
#include "base/hash_map.h"

struct aranges {
	struct cursor section;
	struct hash_map sets; /* By a unit's offset, where its set is in the section, plus 1. */
};

/* The ranges of one unit that have not been read yet. */
struct arange_set {
	struct cursor ranges;
	uint8_t address_size;
};

/* Borrows the bytes. A section that is damaged, or has a unit twice, lists nothing. */
struct aranges aranges_of(struct cursor section);
void aranges_release(struct aranges *aranges);

/* Takes the offset of the unit's header. Returns false if the unit is not listed. */
bool aranges_find(const struct aranges *aranges, uint64_t unit_offset, struct arange_set *out);
/* Also gives empty ranges, and those of discarded code. */
bool arange_set_next(struct arange_set *set, uint64_t *start, uint64_t *end);
