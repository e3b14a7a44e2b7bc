#include "base/scoped.h"
#include "symbolizer/aranges.h"
#include "tests/unit/support/unit.h"

/* In words of 32 bits: length; version and the unit's offset; sizes; padding; ranges. */
#define SET(length, version, unit, address_size) \
	length, (version) | (unit) << 16, (address_size) << 16, 0

static struct aranges_case {
	const char *name;
	uint32_t words[24];
	size_t word_count;
	uint64_t covered; /* How many bytes of code the unit at offset 7 has; 0 if it is not listed.
			   */
} cases[] = {
	{ "32 bits", { SET(28, 2, 7, 4), 0x1000, 5, 0, 0 }, 8, 5 },
	{ "64 bits", { SET(28, 2, 7, 8), 0x1000, 1, 5, 0 }, 8, 5 },
	{ "zeros in the middle", { SET(36, 2, 7, 4), 0x1000, 5, 0, 0, 0x2000, 6 }, 10, 11 },
	{ "after another unit", { SET(20, 2, 1, 4), 0x10, 3, SET(20, 2, 7, 4), 0x20, 5 }, 12, 5 },
	{ "only another unit", { SET(20, 2, 1, 4), 0x10, 3 }, 6, 0 },
	{ "listed twice", { SET(20, 2, 7, 4), 0x10, 3, SET(20, 2, 7, 4), 0x20, 5 }, 12, 0 },
	{ "cut short", { SET(28, 2, 7, 4), 0x1000, 5 }, 6, 0 },
	{ "half a range", { SET(24, 2, 7, 4), 0x1000, 5, 0x2000 }, 7, 0 },
	{ "another version", { SET(20, 3, 7, 4), 0x1000, 5 }, 6, 0 },
	{ "addresses of no size", { SET(20, 2, 7, 0), 0x1000, 5 }, 6, 0 },
};

static void check_aranges(void **state)
{
	const struct aranges_case *want = *state;
	SCOPED(aranges)
	struct aranges aranges =
		aranges_of(cursor_over(want->words, want->word_count * sizeof(*want->words)));
	struct arange_set set;
	uint64_t covered = 0, start, end;

	assert_int_equal(aranges_find(&aranges, 7, &set), want->covered != 0);
	while (want->covered && arange_set_next(&set, &start, &end))
		covered += end - start;
	assert_int_equal(covered, want->covered);
}

int main(void)
{
	return RUN_TABLE(cases, check_aranges);
}
