#include "symbolizer/source.h"

#include <errno.h>

#include "binary/compressed.h"
#include "binary/go_table.h"
#include "symbolizer/dwarf_frames.h"
#include "symbolizer/folding.h"

enum {
	MAX_GO_CALLS = 4 * MAX_SOURCE_FRAMES /* Those that are followed outwards from an address. */
};

struct source_reader {
	struct binary *binary;
	struct symbolizer *symbolizer;
	bool lines;
	uint64_t go_data_base;
	bool dwarf_was_sought;
	struct dwarf_units units;
	struct folding folding;
	source_paths paths;
};

static struct elf_file *dwarf_holder(const struct binary *binary)
{
	if (binary->debug.main && debug_section_find(binary->debug.main, "info"))
		return binary->debug.main;
	return debug_section_find(binary->file, "info") ? binary->file : NULL;
}

bool binary_has_source_info(const struct binary *binary)
{
	return binary->go || dwarf_holder(binary);
}

static int load_dwarf(struct source_reader *reader)
{
	struct elf_file *holder = dwarf_holder(reader->binary);

	if (reader->dwarf_was_sought)
		return 0;
	reader->dwarf_was_sought = true;
	return holder ? dwarf_units_init(&reader->units, reader->binary, holder, reader->lines) :
			-ENODATA;
}

static void find_in_dwarf(struct source_reader *reader, uint64_t elf_vaddr,
			  struct source_frames *out)
{
	struct aliases aliases = symbolizer_aliases(reader->symbolizer, elf_vaddr);
	char *name = out->frames[0].function;
	struct dwarf_place place;

	load_dwarf(reader);
	if (!dwarf_units_find(&reader->units, elf_vaddr, &aliases, &place))
		return;
	if (folding_is_shared(&reader->folding, &reader->units, &place, &aliases)) {
		/* With no entry, as when a .dwo is missing, the lines may be any function's. */
		if (!place.has_function) {
			symbolizer_shared_function(reader->symbolizer, elf_vaddr, name);
			return;
		}
		if (!aliases_find_function(&aliases, &place.function, name))
			dwarf_frames_name(&place.function, name);
		symbolizer_demangle_ada(reader->symbolizer, name);
		name_mark_shared(name);
	}
	dwarf_frames_find(&place, elf_vaddr, reader->lines, out, reader->paths);
	for (size_t i = 1; i < out->count; i++)
		symbolizer_demangle_ada(reader->symbolizer, out->frames[i].function);
}

static void find_go_line(struct source_reader *reader, const struct go_function *function,
			 uint64_t elf_vaddr, uint32_t start_line, struct source_frames *out)
{
	struct source_frame *frame = &out->frames[out->count - 1];
	char *path = reader->paths[out->count - 1];

	if (!reader->lines)
		return;
	frame->line = go_table_line(reader->binary->go, function, elf_vaddr, path, PATH_MAX);
	frame->file = frame->line ? path : NULL;
	frame->start_line = start_line;
}

static void find_in_go(struct source_reader *reader, const struct go_function *function,
		       uint64_t elf_vaddr, struct source_frames *out)
{
	const struct go_table *table = reader->binary->go;
	struct go_inlined_call calls[MAX_GO_CALLS]; /* The innermost comes first. */
	uint64_t outermost = elf_vaddr;
	size_t count = 0;

	while (count < MAX_GO_CALLS && go_table_inlined_call(table, reader->go_data_base, function,
							     outermost, &calls[count]))
		outermost = calls[count++].call_site;
	if (count == MAX_GO_CALLS)
		return;

	/* Before Go 1.20 the table has no start lines, but a prologue has its function's. */
	uint32_t start_line =
		function->start_line ?:
			go_table_line(table, function, function->start, reader->paths[0], PATH_MAX);
	find_go_line(reader, function, outermost, start_line, out);
	while (count-- > 0 && out->count < MAX_SOURCE_FRAMES) {
		go_table_inlined_name(table, &calls[count], source_frames_add(out)->function,
				      NAME_SIZE);
		find_go_line(reader, function, count ? calls[count - 1].call_site : elf_vaddr,
			     calls[count].start_line, out);
	}
}

void source_reader_find(struct source_reader *reader, uint64_t elf_vaddr, struct source_frames *out)
{
	struct go_function function;

	out->count = 0;
	source_frames_add(out);
	/* Go's table comes first, so that a program has the same frames stripped or not. */
	if (!go_table_find(reader->binary->go, elf_vaddr, &function) || !function.sp_program) {
		find_in_dwarf(reader, elf_vaddr, out);
		return;
	}
	find_in_go(reader, &function, elf_vaddr, out);
	if (!elf_file_is_unchanged(reader->binary->file)) {
		out->count = 0;
		source_frames_add(out);
	}
}

bool source_reader_is_compiled(struct source_reader *reader, uint64_t elf_vaddr)
{
	struct aliases aliases = symbolizer_aliases(reader->symbolizer, elf_vaddr);
	struct dwarf_place place;

	load_dwarf(reader);
	/* Every assembler gives this language, whatever the architecture. */
	return dwarf_units_find(&reader->units, elf_vaddr, &aliases, &place) &&
	       place.has_function && dwarf_srclang(&place.unit->die) != DW_LANG_Mips_Assembler;
}

bool source_reader_lacks_split_unit(struct source_reader *reader)
{
	load_dwarf(reader);
	return dwarf_units_lack_split_unit(&reader->units);
}

int source_reader_open(struct binary *binary, struct symbolizer *symbolizer, bool lines,
		       struct source_reader **out)
{
	SCOPED(source_reader) struct source_reader *reader = calloc(1, sizeof(*reader));
	if (!reader)
		return -ENOMEM;

	reader->binary = binary;
	reader->symbolizer = symbolizer;
	reader->lines = lines;
	if (binary->go)
		reader->go_data_base = go_table_find_data_base(binary->go);

	/* A Go program needs its DWARF only for any C that it holds. */
	int rc = binary->go ? 0 : load_dwarf(reader);
	if (rc < 0)
		return rc;
	*out = MOVE(reader);
	return 0;
}

void source_reader_free(struct source_reader *reader)
{
	if (!reader)
		return;
	dwarf_units_deinit(&reader->units);
	folding_deinit(&reader->folding);
	free(reader);
}
