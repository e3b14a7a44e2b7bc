#include "daemon/capture/perf/kallsyms.h"

#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/scoped.h"

enum {
	MAX_SYMBOLS = 2 << 20,
	/* The file gives no sizes. An address further past a symbol is in code that it lacks. */
	MAX_FUNCTION_BYTES = 256 << 10,
	LAST_FUNCTION_BYTES = 4096,
	/* No sample is read meanwhile, so on a slow machine the table must last longer. */
	RESTS_PER_READ = 100,
};

/* Reading takes tens of milliseconds. */
#define MODULES_LIFE_NS (10 * NS_PER_SECOND)

/* Of several names for an address, the kernel gives the first. It sorts last here. */
static int compare_entries(const void *left, const void *right)
{
	const struct kallsyms_entry *a = left, *b = right;

	return a->address != b->address ? compare_u64(a->address, b->address) :
					  compare_u64(b->name_offset, a->name_offset);
}

static void read_table(struct kallsyms *table)
{
	SCOPED(stream) FILE *file = fopen("/proc/kallsyms", "re");
	char line[1024], *rest;

	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	table->sorted.count = table->names.count = 0;
	while (file && table->sorted.count < MAX_SYMBOLS && fgets(line, sizeof(line), file)) {
		struct kallsyms_entry entry = { .address = strtoull(line, &rest, 16),
						.name_offset = table->names.count };
		if (strlen(rest) < strlen(" T x"))
			continue;

		const char *name = rest + strlen(" T ");
		size_t length = strcspn(name, "\t\n");
		entry.is_code = strchr("tTwW", rest[1]);
		entry.is_in_module = name[length] == '\t';
		length *= entry.is_code;
		if (!vector_reserve(&table->names, table->names.count + length + 1) ||
		    !vector_push(&table->sorted, entry))
			break;
		memcpy(table->names.items + table->names.count, name, length);
		table->names.count += length;
		table->names.items[table->names.count++] = '\0';
	}
	vector_sort(&table->sorted, compare_entries);

	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC);
	table->stale_ns = end_ns + MODULES_LIFE_NS + RESTS_PER_READ * (end_ns - start_ns);
}

void kallsyms_prepare(struct kallsyms *table)
{
	if (!table->stale_ns)
		read_table(table);
}

/* Returns whether the answer is sure to stay true. */
static bool name_address(const struct kallsyms *table, struct kernel_name *name)
{
	size_t count = count_keys_up_to(table->sorted.items, table->sorted.count,
					sizeof(struct kallsyms_entry), name->address);

	snprintf(name->text, sizeof(name->text), "0x%llx", name->address);
	if (!count)
		return false;

	const struct kallsyms_entry *entry = &table->sorted.items[count - 1];
	__u64 size = count < table->sorted.count ? entry[1].address - entry->address : UINT64_MAX;
	if (size > MAX_FUNCTION_BYTES)
		size = LAST_FUNCTION_BYTES;
	if (!entry->is_code || name->address - entry->address >= size)
		return false;
	snprintf(name->text, sizeof(name->text), "%.200s+0x%llx/0x%llx%s",
		 table->names.items + entry->name_offset, name->address - entry->address, size,
		 entry->is_in_module ? " [module]" : "");
	return !entry->is_in_module;
}

void kallsyms_name(struct kallsyms *table, struct kernel_name *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (name_address(table, &names[i]) || clock_ns(CLOCK_MONOTONIC) < table->stale_ns)
			continue;
		read_table(table);
		name_address(table, &names[i]);
	}
}
