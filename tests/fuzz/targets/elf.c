/* A whole file, through all that reads one. */
#include <errno.h>

#include "binary/code_layout.h"
#include "daemon/pipeline/advice/binary_remedies.h"
#include "runtimes/cold_part.h"
#include "runtimes/runtime.h"
#include "symbolizer/late_namer.h"
#include "symbolizer/source.h"
#include "symbolizer/symbolizer.h"
#include "tests/fuzz/fuzz.h"
#include "unwinders/table.h"

enum {
	ADDRESSES_PER_RANGE = 8,
	MAX_RANGES = 4,
};

struct readers {
	struct unwind_table *table;
	struct symbolizer *symbolizer;
	struct source_reader *source;
	struct late_namer *late;
};

static int open_nothing(void *context, enum debug_origin origin, const char *path)
{
	assert(!context && origin != DEBUG_ORIGIN_USER && path[0] == '/');
	return -ENOENT;
}

static void find_rules(struct unwind_table *table, uint64_t address)
{
	struct unwind_rule made, cached;
	uint64_t start;

	assert(unwind_table_rule(table, address, address & 1, &made));
	assert(unwind_table_rule(table, address, address & 1, &cached));
	assert(memcmp(&made, &cached, sizeof(made)) == 0);
	unwind_table_function_start(table, address, &start);
	for (enum unwind_method method = METHOD_FP; method <= METHOD_SFRAME; method++) {
		const struct unwind_row *row = unwind_table_row(table, method, address, false);

		if (row)
			fuzz_use_row(row, address);
	}
}

static void name_afterwards(struct late_namer *namer, uint64_t address)
{
	enum address_precision precision = address % (ADDRESS_OF_FDE + 1);
	const struct source_frames *frames;

	if (late_namer_find(namer, address, precision, &frames) != LATE_NAMED)
		return;
	assert(frames->count >= 1 && frames->count <= MAX_SOURCE_FRAMES);
	assert(precision != ADDRESS_OF_FDE || (frames->count == 1 && !frames->frames[0].line));
}

static void look_up(const struct readers *readers, uint64_t address)
{
	static struct source_frames frames;
	char name[NAME_SIZE];

	if (readers->table)
		find_rules(readers->table, address);
	if (symbolizer_function(readers->symbolizer, address, name))
		assert(strlen(name) < sizeof(name));
	name_afterwards(readers->late, address);
	if (!readers->source)
		return;

	source_reader_find(readers->source, address, &frames);
	assert(frames.count >= 1 && frames.count <= MAX_SOURCE_FRAMES);
	for (size_t i = 0; i < frames.count; i++)
		snprintf(name, sizeof(name), "%s",
			 frames.frames[i].file ? frames.frames[i].file : "");
}

static void look_through(const struct readers *readers, uint64_t start, uint64_t size)
{
	for (uint64_t i = 0; i < ADDRESSES_PER_RANGE; i++)
		look_up(readers, start + size / ADDRESSES_PER_RANGE * i + i);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_file *file;

	if (elf_file_open_bytes(data, size, &file, NULL) < 0)
		return 0;

	struct debug_search search = { .open = open_nothing };
	SCOPED(binary)
	struct binary *binary = binary_new(file, debug_files_find(file, "/bin/fuzzed", &search));
	SCOPED(unwind_table) struct unwind_table *table = unwind_table_new(binary, PREFER_AUTO);
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(binary);
	SCOPED(source_reader) struct source_reader *source = NULL;

	source_reader_open(binary, symbolizer, true, &source);
	assert(binary_facts_of(binary).language < LANGUAGE_COUNT);

	struct runtime_build build = runtime_recognize(file);
	assert(!runtime_is_known(&build) || (build.runtime && build.version[0]));
	if (table)
		cold_part_find(file, table, build.loop);

	SCOPED(late_namer) struct late_namer *late = late_namer_new(binary);
	code_layout_vaddr(file, file->entry, &(uint64_t){ 0 });

	struct readers readers = { table, symbolizer, source, late };
	look_through(&readers, file->entry, 256);
	for (size_t i = 0, ranges = 0; i < file->sections.count && ranges < MAX_RANGES; i++) {
		const Elf64_Shdr *section = &file->sections.items[i];

		if (section->sh_flags & SHF_EXECINSTR) {
			look_through(&readers, section->sh_addr, section->sh_size);
			ranges++;
		}
	}
	return 0;
}
