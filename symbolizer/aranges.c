#include "symbolizer/aranges.h"

#include <dwarf.h>

static bool read_set(struct cursor *section, uint64_t *unit_offset, struct arange_set *out)
{
	size_t start = section->offset;
	uint64_t size = cursor_le32(section);
	size_t offset_size = size == DWARF3_LENGTH_64_BIT ? 8 : 4;

	if (offset_size == 8)
		size = cursor_le64(section);

	size_t length_size = section->offset - start;
	struct cursor set = cursor_take(section, size);
	uint16_t version = cursor_le16(&set);
	*unit_offset = cursor_unsigned(&set, offset_size);
	uint8_t address_size = cursor_u8(&set), segment_size = cursor_u8(&set);
	if (version != 2 || segment_size || (address_size != 4 && address_size != 8))
		return false;

	/* The header is padded to the size of a range. */
	size_t range_size = 2 * (size_t)address_size;
	cursor_bytes(&set, -(length_size + set.offset) % range_size);
	*out = (struct arange_set){ set, address_size };
	return !set.failed && cursor_remaining(&set) % range_size == 0;
}

struct aranges aranges_of(struct cursor section)
{
	struct aranges aranges = { .section = section };
	struct arange_set set;

	while (cursor_remaining(&section)) {
		struct hash_slot entry = { .number = section.offset + 1 };

		if (!read_set(&section, &entry.key, &set) ||
		    hash_map_get(&aranges.sets, entry.key).number ||
		    !hash_map_put(&aranges.sets, entry)) {
			hash_map_deinit(&aranges.sets);
			break;
		}
	}
	return aranges;
}

void aranges_release(struct aranges *aranges)
{
	hash_map_deinit(&aranges->sets);
}

bool aranges_find(const struct aranges *aranges, uint64_t unit_offset, struct arange_set *out)
{
	uintptr_t place = hash_map_get(&aranges->sets, unit_offset).number;
	struct cursor section = aranges->section;

	if (!place)
		return false;
	cursor_seek(&section, place - 1);
	return read_set(&section, &unit_offset, out);
}

/* Two zeros should end a set, but a linker also leaves them for discarded code. */
bool arange_set_next(struct arange_set *set, uint64_t *start, uint64_t *end)
{
	*start = cursor_unsigned(&set->ranges, set->address_size);
	*end = *start + cursor_unsigned(&set->ranges, set->address_size);
	return !set->ranges.failed;
}
