/* Tells whether the code at an address serves several functions of the source. */
#pragma once

#include "symbolizer/dwarf_unit.h"

/* What is remembered of one binary. Zeroed at first. */
struct folding {
	bool has_read_repeats;
	struct repeats repeats;
	uint64_t last_start; /* Of the last symbol that was judged. */
	bool last_is_shared;
};

bool folding_is_shared(struct folding *folding, const struct dwarf_units *units,
		       const struct dwarf_place *place, const struct aliases *aliases);
void folding_deinit(struct folding *folding);
