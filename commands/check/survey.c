#include "commands/check/survey.h"

#include <string.h>

#include "base/error.h"
#include "binary/compressed.h"
#include "binary/frame_section.h"
#include "binary/go_table.h"
#include "commands/check/code.h"
#include "runtimes/v8/v8.h"
#include "symbolizer/source.h"
#include "unwinders/cfi.h"
#include "unwinders/sframe.h"
#include "unwinders/table.h"

/* Bytes of unwind programs. Finding a row starts from the function's first, which is quadratic. */
#define MAX_WORK (UINT64_C(1) << 30)

enum {
	PROLOGUE_ROWS = 8,
	PROLOGUE_INSTRUCTIONS = 64,
	/* Of code with no symbols: from each stretch, and in all. */
	SCANNED_STRETCH_BYTES = 256 << 10,
	MAX_SCANNED_BYTES = 8 << 20,
	MAX_SKELETON_STRING_BYTES = 64 << 20,
};

struct surveyor {
	struct survey *survey;
	struct binary *binary;
	const struct elf_file *file;
	const struct arch *arch;
	struct symbolizer *symbolizer;
	struct unwind_table *table;
	struct ranges by_table[TABLE_COUNT];
	struct ranges described;
	struct ranges code;
	uint64_t work;
};

static void surveyor_release(struct surveyor *surveyor)
{
	symbolizer_free(surveyor->symbolizer);
	unwind_table_free(surveyor->table);
	for (size_t kind = 0; kind < TABLE_COUNT; kind++)
		ranges_release(&surveyor->by_table[kind]);
	ranges_release(&surveyor->described);
	ranges_release(&surveyor->code);
}

static bool find_cfi_row(struct surveyor *surveyor, const struct frame_entry *entry,
			 uint64_t elf_vaddr, struct unwind_row *out)
{
	surveyor->work += entry->common_program.size + entry->program.size;
	return surveyor->work <= MAX_WORK && cfi_find_row(entry, surveyor->arch, elf_vaddr, out);
}

static void count_frame(struct survey *survey, bool keeps_fp)
{
	survey->framed_functions++;
	survey->fp_functions += keeps_fp;
}

static bool saves_frame_record(const struct arch *arch, const struct unwind_row *row)
{
	const struct value_rule *fp = &row->registers[arch->fp];
	const struct value_rule *pc = &row->registers[arch->pc];

	return fp->kind == VALUE_AT_SUM && pc->kind == VALUE_AT_SUM &&
	       (int64_t)pc->offset - fp->offset == arch->word_size;
}

/* Where a frame record may lie anywhere in its frame, as on AArch64, the CFA need not use FP. */
static void judge_frame_by_rows(struct surveyor *surveyor, const struct frame_entry *entry,
				struct unwind_row row)
{
	const struct arch *arch = surveyor->arch;
	int32_t first_offset = row.cfa.offset;
	bool has_frame = false;

	for (int i = 0; i < PROLOGUE_ROWS; i++) {
		if (row.cfa.kind != VALUE_IS_SUM || row.registers[arch->pc].kind == VALUE_UNDEFINED)
			return;

		bool has_record = saves_frame_record(arch, &row);
		if (row.cfa.base == arch->fp || (arch->frame_record_floats && has_record)) {
			count_frame(surveyor->survey, has_record || arch->frame_records_vary);
			return;
		}
		has_frame |= row.cfa.offset != first_offset;
		if (row.end - entry->start >= entry->size ||
		    !find_cfi_row(surveyor, entry, row.end, &row))
			break;
	}
	if (has_frame)
		count_frame(surveyor->survey, false);
}

static void judge_frame_by_code(struct surveyor *surveyor, struct code_range range)
{
	for (int i = 0; i < PROLOGUE_INSTRUCTIONS && range.start < range.end; i++) {
		struct instruction_kind next =
			surveyor->arch->classify(surveyor->file, range.start);

		if (next.length == 0 || next.role == ROLE_RETURN)
			return;
		if (next.role == ROLE_SETS_FP || next.role == ROLE_CALL) {
			count_frame(surveyor->survey, next.role == ROLE_SETS_FP);
			return;
		}
		range.start += next.length;
	}
}

static void add_function(struct surveyor *surveyor, enum table_kind kind, struct code_range range)
{
	surveyor->survey->tables[kind].functions++;
	ranges_add(&surveyor->by_table[kind], range);
	ranges_add(&surveyor->described, range);
}

/* Each function's frame is judged once, with the first table that has it. */
static bool is_to_be_judged(const struct surveyor *surveyor, enum table_kind kind, uint64_t start)
{
	for (size_t other = 0; other < TABLE_COUNT; other++)
		if (other != kind && ranges_hold(&surveyor->by_table[other], start))
			return false;
	return !code_is_stub(surveyor->file, start);
}

/* An index can outlive its section, so a function counts only if its entry can be run. */
static void read_cfi(struct surveyor *surveyor, enum table_kind kind, struct frame_section *section)
{
	uint64_t start;

	for (size_t i = 0; surveyor->work <= MAX_WORK && frame_section_start(section, i, &start);
	     i++) {
		struct frame_entry entry;
		struct unwind_row row;

		if (!frame_section_find(section, start, &entry) ||
		    !find_cfi_row(surveyor, &entry, start, &row))
			continue;
		add_function(surveyor, kind,
			     (struct code_range){ entry.start, entry.start + entry.size });
		surveyor->survey->tables[kind].version = entry.version;
		if (is_to_be_judged(surveyor, kind, start))
			judge_frame_by_rows(surveyor, &entry, row);
	}
	ranges_settle(&surveyor->by_table[kind]);
}

static void read_go(struct surveyor *surveyor)
{
	struct code_range range;

	for (size_t i = 0; go_table_range(surveyor->binary->go, i, &range); i++) {
		struct go_function function;

		if (!go_table_find(surveyor->binary->go, range.start, &function) ||
		    !function.sp_program)
			continue;
		add_function(surveyor, TABLE_GO, range);
		judge_frame_by_code(surveyor, range);
	}
	ranges_settle(&surveyor->by_table[TABLE_GO]);
}

/* They have no table, but cairn knows their frames. */
static void add_v8_builtins(struct surveyor *surveyor)
{
	struct runtime_build build = runtime_recognize(surveyor->file);

	if (build.recipe.kind == RUNTIME_V8)
		ranges_add(&surveyor->described, v8_builtins_of(&build.recipe));
}

static bool are_alike(struct unwind_rule a, struct unwind_rule b)
{
	return a.kind == b.kind && a.cfa_offset == b.cfa_offset && a.pc_offset == b.pc_offset &&
	       a.fp_offset == b.fp_offset;
}

static void add_disagreement(struct surveyor *surveyor, const struct disagreement *found)
{
	struct survey *survey = surveyor->survey;

	if (survey->disagreement_count++ >= MAX_LISTED)
		return;

	struct disagreement *slot = &survey->disagreements[survey->disagreement_count - 1];
	*slot = *found;
	if (!symbolizer_function(surveyor->symbolizer, slot->range.start, slot->name))
		slot->name[0] = '\0';
}

static void compare_function(struct surveyor *surveyor, const struct sframe *sframe,
			     struct code_range range, uint32_t row_count)
{
	struct frame_entry entry;
	struct unwind_row cfi, compact;

	if (!frame_section_find(surveyor->binary->eh_frame, range.start, &entry) &&
	    !frame_section_find(binary_debug_frame(surveyor->binary), range.start, &entry))
		return;
	for (uint64_t at = range.start, end; at < range.end && at - entry.start < entry.size;
	     at = end) {
		surveyor->work += row_count;
		end = sframe_row_end(sframe, at);
		if (!find_cfi_row(surveyor, &entry, at, &cfi) ||
		    !sframe_find_row(sframe, at, &compact))
			return;
		end = end > at && end < cfi.end ? end : cfi.end;

		struct unwind_rule by_cfi = row_flatten(&cfi, surveyor->arch);
		struct unwind_rule by_sframe = row_flatten(&compact, surveyor->arch);
		if (!are_alike(by_cfi, by_sframe))
			add_disagreement(surveyor, &(struct disagreement){ .range = { at, end },
									   .cfi = by_cfi,
									   .sframe = by_sframe });
	}
}

static void read_sframe(struct surveyor *surveyor, const struct sframe *sframe)
{
	uint32_t row_count;

	for (size_t i = 0; sframe && i < sframe->function_count; i++) {
		struct code_range range = sframe_function_at(sframe, i, &row_count);

		add_function(surveyor, TABLE_SFRAME, range);
		if (is_to_be_judged(surveyor, TABLE_SFRAME, range.start))
			judge_frame_by_code(surveyor, range);
	}
	ranges_settle(&surveyor->by_table[TABLE_SFRAME]);
}

/* The linker's stubs are passed over, as the unwinder passes over their SFrame rows. */
static void compare_tables(struct surveyor *surveyor, const struct sframe *sframe)
{
	for (size_t i = 0; sframe && i < sframe->function_count && surveyor->work <= MAX_WORK;
	     i++) {
		uint32_t row_count;
		struct code_range range = sframe_function_at(sframe, i, &row_count);

		if (ranges_hold(&surveyor->code, range.start))
			compare_function(surveyor, sframe, range, row_count);
	}
}

static uint64_t size_of(struct code_range range)
{
	return range.end - range.start;
}

static void add_bare(struct surveyor *surveyor, struct code_range range)
{
	struct survey *survey = surveyor->survey;
	uint64_t start = code_skip_filler(surveyor->file, range);

	/* Only symbols show the filler between two functions that both lack data. */
	survey->code_bytes -= start - range.start;
	range.start = start;
	if (range.start >= range.end)
		return;
	judge_frame_by_code(surveyor, range);

	size_t place = listed(survey->bare_count++);
	for (; place > 0 && size_of(survey->bare[place - 1].range) < size_of(range); place--)
		if (place < MAX_LISTED)
			survey->bare[place].range = survey->bare[place - 1].range;
	if (place < MAX_LISTED)
		survey->bare[place].range = range;
}

/* Where the next symbol starts or the present one ends, if that is before `limit`. */
static uint64_t next_boundary(const struct symbol_table *table, uint64_t elf_vaddr, uint64_t limit)
{
	size_t next = symbol_table_count_up_to(table, elf_vaddr);
	uint64_t end = next > 0 ? symbol_table_range(table, next - 1).end : 0;

	if (next < symbol_table_count(table) && symbol_table_range(table, next).start < limit)
		limit = symbol_table_range(table, next).start;
	return end > elf_vaddr && end < limit ? end : limit;
}

static bool symbol_starts_at(const struct symbol_table *table, uint64_t elf_vaddr)
{
	size_t next = symbol_table_count_up_to(table, elf_vaddr);

	return next > 0 && symbol_table_range(table, next - 1).start == elf_vaddr;
}

/* Where neither a table nor a symbol tells, calls show where functions start. */
static void judge_frames_of_callees(struct surveyor *surveyor, struct symbol_tables symbols)
{
	SCOPED(ranges) struct ranges callees = { 0 };
	const struct ranges *bare = &surveyor->code;
	uint64_t scanned = 0;

	for (size_t i = 0; i < bare->list.count && scanned < MAX_SCANNED_BYTES; i++) {
		struct code_range gap = bare->list.items[i];
		uint64_t done = 0;

		while (done < size_of(gap) && done < SCANNED_STRETCH_BYTES) {
			struct instruction_kind next =
				surveyor->arch->classify(surveyor->file, gap.start + done);

			if (ranges_hold(bare, next.callee) && ranges_hold(bare, next.callee - 1) &&
			    !symbol_starts_at(symbols.tables[0], next.callee) &&
			    !symbol_starts_at(symbols.tables[1], next.callee))
				ranges_add(&callees,
					   (struct code_range){ next.callee, next.callee + 1 });
			done += next.length ? next.length : 1;
		}
		scanned += done;
	}
	ranges_settle(&callees);
	for (size_t i = 0; i < callees.list.count; i++)
		judge_frame_by_code(surveyor,
				    (struct code_range){ callees.list.items[i].start, UINT64_MAX });
}

/* Takes the described code out of `code`. */
static void find_bare_functions(struct surveyor *surveyor)
{
	struct symbol_tables symbols = symbolizer_tables(surveyor->symbolizer);
	struct survey *survey = surveyor->survey;

	ranges_subtract(&surveyor->code, &surveyor->described);
	for (size_t i = 0; i < surveyor->code.list.count; i++) {
		struct code_range gap = surveyor->code.list.items[i];

		for (uint64_t end; gap.start < gap.end; gap.start = end) {
			end = next_boundary(symbols.tables[0], gap.start, gap.end);
			end = next_boundary(symbols.tables[1], gap.start, end);
			add_bare(surveyor, (struct code_range){ gap.start, end });
		}
	}
	judge_frames_of_callees(surveyor, symbols);
	for (size_t i = 0; i < listed(survey->bare_count); i++)
		if (!symbolizer_function(surveyor->symbolizer, survey->bare[i].range.start,
					 survey->bare[i].name))
			survey->bare[i].name[0] = '\0';
}

static uint64_t section_size(const struct elf_file *file, const char *name)
{
	const Elf64_Shdr *section = elf_file_section(file, name);

	return section ? section->sh_size : 0;
}

static void measure_sframe(const struct elf_file *file, struct table_facts *facts)
{
	const Elf64_Shdr *section = elf_file_section(file, ".sframe");
	const Elf64_Phdr *segment = elf_file_segment(file, PT_SFRAME);

	if (!section && !segment)
		return;
	facts->bytes = section ? section->sh_size : segment->p_filesz;
	/* The version follows a magic number of two bytes. */
	facts->version =
		elf_file_number(file, (section ? section->sh_offset : segment->p_offset) + 2, 1);
}

static void measure_tables(const struct binary *binary, struct table_facts tables[TABLE_COUNT])
{
	const struct elf_file *file = binary->file, *holder = file;

	if (!debug_section_find(file, "frame") && binary->debug.main)
		holder = binary->debug.main;

	const Elf64_Shdr *debug_frame = debug_section_find(holder, "frame");
	if (debug_frame) {
		tables[TABLE_DEBUG_FRAME].bytes = debug_section_size(holder, debug_frame);
		tables[TABLE_DEBUG_FRAME].is_in_debug_file = holder != file;
	}
	tables[TABLE_EH_FRAME].bytes = section_size(file, ".eh_frame");
	tables[TABLE_GO].bytes =
		section_size(file, ".gopclntab") + section_size(file, ".data.rel.ro.gopclntab");
	measure_sframe(file, &tables[TABLE_SFRAME]);
	for (size_t kind = 0; kind < TABLE_COUNT; kind++)
		tables[kind].is_present = tables[kind].bytes || tables[kind].functions;
}

/* cairn does not unwind Thumb code, so no table counts as covering it. */
static void discount_thumb_code(struct surveyor *surveyor)
{
	SCOPED(ranges) struct ranges thumb = { 0 };

	code_add_thumb(&thumb, surveyor->file);
	code_add_thumb(&thumb, surveyor->binary->debug.main);
	surveyor->survey->thumb_bytes = ranges_overlap(&surveyor->code, &thumb);
	ranges_subtract(&surveyor->described, &thumb);
}

static void measure_coverage(struct surveyor *surveyor)
{
	struct survey *survey = surveyor->survey;
	struct ranges *debug_only = &surveyor->by_table[TABLE_DEBUG_FRAME];

	survey->code_bytes = ranges_size(&surveyor->code);
	survey->covered_bytes = ranges_overlap(&surveyor->code, &surveyor->described);
	for (size_t kind = 0; kind < TABLE_COUNT; kind++)
		survey->tables[kind].covered_bytes =
			ranges_overlap(&surveyor->code, &surveyor->by_table[kind]);
	for (size_t kind = 0; kind < TABLE_COUNT; kind++)
		if (kind != TABLE_DEBUG_FRAME)
			ranges_subtract(debug_only, &surveyor->by_table[kind]);
	survey->debug_only_bytes = ranges_overlap(&surveyor->code, debug_only);
}

static bool has_lines(const struct elf_file *file)
{
	return file && debug_section_find(file, "info") && debug_section_find(file, "line");
}

static enum line_source find_line_source(const struct binary *binary)
{
	if (has_lines(binary->debug.main))
		return LINES_DEBUG_FILE;
	if (has_lines(binary->file))
		return LINES_DWARF;
	return binary->go ? LINES_GO : LINES_NONE;
}

/* What -gsplit-dwarf leaves behind is a table of addresses, and few strings but the .dwo files. */
static bool names_dwo_files(const struct elf_file *file)
{
	const Elf64_Shdr *strings = has_lines(file) ? debug_section_find(file, "str") : NULL;
	uint64_t size = strings ? debug_section_size(file, strings) : 0;

	if (!size || size > MAX_SKELETON_STRING_BYTES || !debug_section_find(file, "addr"))
		return false;

	SCOPED(heap) char *bytes = malloc(size);
	return bytes && debug_section_read(file, strings, bytes, size) &&
	       memmem(bytes, size, ".dwo", sizeof(".dwo"));
}

static bool lacks_split_dwarf(struct binary *binary, struct symbolizer *symbolizer)
{
	SCOPED(source_reader) struct source_reader *reader = NULL;

	return (names_dwo_files(binary->file) || names_dwo_files(binary->debug.main)) &&
	       source_reader_open(binary, symbolizer, false, &reader) == 0 &&
	       source_reader_lacks_split_unit(reader);
}

static bool is_debug_file(const struct elf_file *file)
{
	for (size_t i = 0; i < file->sections.count; i++)
		if ((file->sections.items[i].sh_flags & SHF_EXECINSTR) &&
		    file->sections.items[i].sh_type == SHT_NOBITS)
			return !elf_file_section(file, ".text");
	return false;
}

int survey_binary(struct binary *binary, struct survey *out, struct error *err)
{
	SCOPED(surveyor)
	struct surveyor surveyor = { .survey = out,
				     .binary = binary,
				     .file = binary->file,
				     .arch = arch_of_file(binary->file),
				     .symbolizer = symbolizer_new(binary),
				     .table = unwind_table_new(binary, PREFER_AUTO) };

	if (!surveyor.symbolizer || !surveyor.table)
		return error_no_memory(err);
	if (is_debug_file(binary->file))
		return error_set(
			err, -ENOEXEC,
			"it is a debug file, with no code; give the binary that it belongs to");

	const struct sframe *sframe = unwind_table_sframe(surveyor.table);
	*out = (struct survey){ .binary = binary,
				.names = symbolizer_tables(surveyor.symbolizer).source,
				.lines = find_line_source(binary) };
	out->lacks_split_dwarf = lacks_split_dwarf(binary, surveyor.symbolizer);
	read_go(&surveyor);
	read_cfi(&surveyor, TABLE_EH_FRAME, binary->eh_frame);
	read_cfi(&surveyor, TABLE_DEBUG_FRAME, binary_debug_frame(binary));
	read_sframe(&surveyor, sframe);
	add_v8_builtins(&surveyor);
	ranges_settle(&surveyor.described);
	surveyor.code = code_find(binary->file, &surveyor.described);
	discount_thumb_code(&surveyor);

	measure_tables(binary, out->tables);
	measure_coverage(&surveyor);
	compare_tables(&surveyor, sframe);
	find_bare_functions(&surveyor);
	if (surveyor.work > MAX_WORK)
		return error_set(err, -EFBIG,
				 "its unwind tables take more than 1 GiB of steps to read");
	if (surveyor.code.is_short || surveyor.by_table[TABLE_DEBUG_FRAME].is_short)
		return error_no_memory(err);
	if (!elf_file_is_unchanged(binary->file))
		return error_set(err, -ESTALE, "it changed while it was read; try again");
	return 0;
}
