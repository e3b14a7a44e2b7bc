#include "commands/check/ranges.h"

#include "base/array.h"

void ranges_add(struct ranges *ranges, struct code_range range)
{
	if (range.start < range.end && !vector_push(&ranges->list, range))
		ranges->is_short = true;
}

void ranges_settle(struct ranges *ranges)
{
	struct code_range *items = ranges->list.items;
	size_t kept = 0;

	vector_sort(&ranges->list, compare_keys);
	for (size_t i = 0; i < ranges->list.count; i++) {
		if (kept == 0 || items[i].start > items[kept - 1].end)
			items[kept++] = items[i];
		else if (items[i].end > items[kept - 1].end)
			items[kept - 1].end = items[i].end;
	}
	ranges->list.count = kept;
}

void ranges_release(struct ranges *ranges)
{
	vector_deinit(&ranges->list);
}

static size_t count_up_to(const struct ranges *ranges, uint64_t elf_vaddr)
{
	return count_keys_up_to(ranges->list.items, ranges->list.count, sizeof(struct code_range),
				elf_vaddr);
}

static size_t first_reaching(const struct ranges *ranges, uint64_t elf_vaddr)
{
	return count_up_to(ranges, elf_vaddr) - ranges_hold(ranges, elf_vaddr);
}

void ranges_subtract(struct ranges *ranges, const struct ranges *removed)
{
	struct ranges rest = { .is_short = ranges->is_short || removed->is_short };

	for (size_t i = 0; i < ranges->list.count; i++) {
		struct code_range left = ranges->list.items[i];

		for (size_t j = first_reaching(removed, left.start);
		     j < removed->list.count && removed->list.items[j].start < left.end; j++) {
			ranges_add(&rest,
				   (struct code_range){ left.start, removed->list.items[j].start });
			left.start = removed->list.items[j].end;
		}
		ranges_add(&rest, left);
	}
	ranges_release(ranges);
	*ranges = rest;
}

uint64_t ranges_size(const struct ranges *ranges)
{
	uint64_t size = 0;

	for (size_t i = 0; i < ranges->list.count; i++)
		size += ranges->list.items[i].end - ranges->list.items[i].start;
	return size;
}

uint64_t ranges_overlap(const struct ranges *ranges, const struct ranges *other)
{
	uint64_t size = 0;

	for (size_t i = 0; i < ranges->list.count; i++) {
		struct code_range a = ranges->list.items[i];

		for (size_t j = first_reaching(other, a.start);
		     j < other->list.count && other->list.items[j].start < a.end; j++) {
			struct code_range b = other->list.items[j];

			size += (a.end < b.end ? a.end : b.end) -
				(a.start > b.start ? a.start : b.start);
		}
	}
	return size;
}

bool ranges_hold(const struct ranges *ranges, uint64_t elf_vaddr)
{
	size_t count = count_up_to(ranges, elf_vaddr);

	return count > 0 && elf_vaddr < ranges->list.items[count - 1].end;
}
