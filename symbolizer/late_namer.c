#include "symbolizer/late_namer.h"

#include "binary/code_layout.h"
#include "binary/frame_section.h"
#include "symbolizer/plt.h"

struct late_namer {
	struct binary *binary;
	struct symbolizer *symbolizer;
	struct source_reader *source; /* NULL if there is no DWARF, or too much. */
	const struct symbol_table *symbols;
	bool has_code;
	bool may_share_fdes; /* There are more functions than FDEs. */
	struct source_frames frames, frames_before;
	source_paths paths_before;
};

static uint64_t count_sized_functions(const struct symbol_table *symbols)
{
	uint64_t count = 0;

	for (size_t i = 0; i < symbol_table_count(symbols);) {
		uint64_t start = symbol_table_range(symbols, i).start;

		count += symbol_table_is_sized(symbols, i);
		i = symbol_table_count_up_to(symbols, start);
	}
	return count;
}

struct late_namer *late_namer_new(struct binary *binary)
{
	SCOPED(late_namer) struct late_namer *namer = calloc(1, sizeof(*namer));

	if (!namer || !(namer->symbolizer = symbolizer_new(binary)))
		return NULL;
	namer->binary = binary;
	namer->symbols = symbolizer_tables(namer->symbolizer).tables[0];
	namer->has_code = code_layout_has_code(binary->file);

	uint64_t fdes = code_layout_count_fdes(binary->file);
	namer->may_share_fdes = !fdes || count_sized_functions(namer->symbols) > fdes;
	if (binary_has_source_info(binary))
		source_reader_open(binary, namer->symbolizer, true, &namer->source);
	return MOVE(namer);
}

void late_namer_free(struct late_namer *namer)
{
	if (!namer)
		return;
	source_reader_free(namer->source);
	symbolizer_free(namer->symbolizer);
	free(namer);
}

bool late_namer_is_function_start(struct late_namer *namer, uint64_t elf_vaddr)
{
	struct aliases aliases = symbolizer_aliases(namer->symbolizer, elf_vaddr);

	return aliases.count && aliases.range.start == elf_vaddr;
}

/*
 * A symbol with no size is taken to reach to the next one. Only the unwind table would show that
 * another function, whose symbol is gone, begins in between.
 */
static bool may_be_past_symbol(struct late_namer *namer, uint64_t elf_vaddr)
{
	struct aliases aliases = symbolizer_aliases(namer->symbolizer, elf_vaddr);

	return !namer->has_code && aliases.count && aliases.range.start != elf_vaddr &&
	       !symbol_table_is_sized(aliases.table, aliases.first);
}

static bool find_frames(struct late_namer *namer, uint64_t elf_vaddr, struct source_frames *out)
{
	char name[NAME_SIZE];

	if (may_be_past_symbol(namer, elf_vaddr) ||
	    !symbolizer_function(namer->symbolizer, elf_vaddr, name))
		return false;
	out->count = 0;
	source_frames_add(out);
	if (namer->source)
		source_reader_find(namer->source, elf_vaddr, out);
	/* The source has a name of its own only for folded code, and has marked it as shared. */
	if (!out->frames[0].function[0])
		memcpy(out->frames[0].function, name, sizeof(name));
	return true;
}

/* Keeps the first `count` frames, and leaves open where in the last one the address is. */
static void cut_frames(struct source_frames *frames, size_t count)
{
	frames->count = count;
	frames->frames[count - 1].file = NULL;
	frames->frames[count - 1].line = frames->frames[count - 1].start_line = 0;
}

static bool is_same_line(const struct source_frame *a, const struct source_frame *b)
{
	return a->line == b->line && strcmp(a->file ?: "", b->file ?: "") == 0;
}

/* Keeps what the address has in common with the byte before it. One of the two is in the call. */
static enum late_outcome find_caller(struct late_namer *namer, uint64_t elf_vaddr)
{
	struct source_frames *frames = &namer->frames, *before = &namer->frames_before;
	bool is_named_before = find_frames(namer, elf_vaddr - 1, before);

	/* The next search takes back the memory of the files' names. */
	for (size_t i = 0; is_named_before && i < before->count; i++) {
		snprintf(namer->paths_before[i], PATH_MAX, "%s", before->frames[i].file ?: "");
		before->frames[i].file = namer->paths_before[i];
	}

	bool is_named = find_frames(namer, elf_vaddr, frames);
	/* Padding calls nothing, so this is the return address of a call that ends its function. */
	if (!is_named && is_named_before && !late_namer_is_function_start(namer, elf_vaddr) &&
	    namer->has_code &&
	    frame_section_last_start(namer->binary->eh_frame, elf_vaddr) != elf_vaddr) {
		*frames = *before;
		return LATE_NAMED;
	}
	if (!is_named)
		return LATE_NO_SYMBOL;
	if (!is_named_before || strcmp(frames->frames[0].function, before->frames[0].function) != 0)
		return LATE_SEVERAL_FUNCTIONS;

	size_t last = 0;
	while (last + 1 < frames->count && last + 1 < before->count &&
	       is_same_line(&frames->frames[last], &before->frames[last]) &&
	       strcmp(frames->frames[last + 1].function, before->frames[last + 1].function) == 0)
		last++;
	if (last + 1 < frames->count || last + 1 < before->count ||
	    !is_same_line(&frames->frames[last], &before->frames[last]))
		cut_frames(frames, last + 1);
	return LATE_NAMED;
}

static bool is_compiled(struct late_namer *namer, uint64_t elf_vaddr)
{
	return namer->source && source_reader_is_compiled(namer->source, elf_vaddr);
}

/*
 * A compiler gives each function an FDE of its own. Assembly need not: LuaJIT has one for the
 * hundreds of functions of its interpreter. A linker has one for all stubs of a section.
 */
static enum late_outcome judge_fde(struct late_namer *namer, uint64_t elf_vaddr)
{
	size_t next = symbol_table_count_up_to(namer->symbols, elf_vaddr);
	struct frame_entry fde;

	if (plt_find_target(namer->binary->file, elf_vaddr, &(struct plt_target){ 0 }))
		return LATE_SEVERAL_FUNCTIONS;
	if (next == symbol_table_count(namer->symbols))
		return LATE_NAMED;

	uint64_t next_start = symbol_table_range(namer->symbols, next).start;
	if (frame_section_find(namer->binary->eh_frame, elf_vaddr, &fde) ||
	    frame_section_find(binary_debug_frame(namer->binary), elf_vaddr, &fde))
		return next_start - fde.start < fde.size ? LATE_SEVERAL_FUNCTIONS : LATE_NAMED;
	if (namer->has_code || !namer->may_share_fdes || is_compiled(namer, elf_vaddr) ||
	    is_compiled(namer, next_start))
		return LATE_NAMED;
	return LATE_NEEDS_BINARY;
}

enum late_outcome late_namer_find(struct late_namer *namer, uint64_t elf_vaddr,
				  enum address_precision precision,
				  const struct source_frames **out)
{
	*out = &namer->frames;
	if (precision == ADDRESS_OF_CALLER)
		return find_caller(namer, elf_vaddr);
	if (!find_frames(namer, elf_vaddr, &namer->frames))
		return LATE_NO_SYMBOL;
	if (precision == ADDRESS_EXACT)
		return LATE_NAMED;
	cut_frames(&namer->frames, 1);
	return judge_fde(namer, elf_vaddr);
}
