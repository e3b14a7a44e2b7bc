#include "commands/check/remedies.h"

#include "daemon/pipeline/advice/toolchains.h"

/* Some functions keep one whatever the flags, as alloca needs; assembly seldom does. */
enum frame_pointers survey_frame_pointers(const struct survey *survey)
{
	if (!survey->framed_functions)
		return FRAME_POINTERS_UNKNOWN;
	if (survey->fp_functions * 10 >= survey->framed_functions * 9)
		return FRAME_POINTERS_KEPT;
	return survey->fp_functions * 10 > survey->framed_functions ? FRAME_POINTERS_PARTLY :
								      FRAME_POINTERS_OMITTED;
}

struct prescription {
	const struct survey *survey;
	const struct binary_facts *facts;
	const struct toolchain *toolchain;
	const char *path;
	struct remedy *remedies;
	size_t count;
};

/* Begins a remedy, to which the caller may add. */
static struct remedy_text *prescribe(struct prescription *list, const char *gap, const char *start)
{
	struct remedy *remedy = &list->remedies[list->count++];

	*remedy = (struct remedy){ .gap = gap };
	remedy_add(&remedy->advice, "%s", start);
	return &remedy->advice;
}

/* Its compilers write .ARM.exidx, which is for exceptions, in place of .eh_frame. */
static void prescribe_for_arm(struct prescription *list)
{
	bool is_c = list->facts->language == LANGUAGE_C;

	if (list->survey->thumb_bytes)
		remedy_add(prescribe(list, "thumb", "Thumb code is not unwound: "), "%s",
			   is_c ? "compile with -marm" : "have its compiler make ARM-mode code");
	if (list->survey->bare_count)
		remedy_add(
			prescribe(list, "unwind_data", "for unwind data, "),
			"%s, and strip with --keep-section=.debug_frame; assembly needs .cfi directives",
			list->toolchain->lines);
}

static void prescribe_for_cfi(struct prescription *list)
{
	const struct survey *survey = list->survey;
	const char *flag = list->facts->has_unwind_tables ? NULL : list->toolchain->unwind_data;

	if (survey->bare_count && !survey->tables[TABLE_EH_FRAME].is_present && !survey->binary->go)
		prescribe(
			list, "eh_frame",
			".eh_frame is missing: strip with plain --strip-all, without -R .eh_frame, and keep the section out of a linker script's /DISCARD/");
	if (survey->bare_count)
		remedy_for_unwind_data(
			list->facts,
			prescribe(list, "unwind_data",
				  flag ? "for unwind data, " : "some code has no unwind data: "));
	if (survey->debug_only_bytes && !survey->tables[TABLE_DEBUG_FRAME].is_in_debug_file)
		remedy_add(prescribe(list, "debug_frame_only",
				     "some code has only .debug_frame, which strip removes: "),
			   "%s%sstrip with --keep-section=.debug_frame", flag ?: "",
			   flag ? ", or " : "");
}

static void prescribe_for_sframe(struct prescription *list)
{
	const struct table_facts *sframe = &list->survey->tables[TABLE_SFRAME];
	bool is_c = list->facts->language == LANGUAGE_C;

	if (sframe->is_present && !sframe->functions)
		remedy_add(
			prescribe(
				list, "sframe_unusable",
				"the SFrame section is unusable, as it is when the linker does not know it: "),
			"link with %s", is_c ? "-fuse-ld=bfd" : "GNU ld");
	if (list->survey->disagreement_count)
		remedy_add(prescribe(list, "sframe_disagrees", "SFrame and CFI disagree: "),
			   "%s, or record with --unwind dwarf",
			   is_c ? "build without -Wa,--gsframe" : "assemble without --gsframe");
}

/* Returns false if there is no sign that it has a debug file anywhere. */
static bool add_debug_file(const struct prescription *list, struct remedy_text *out)
{
	static const struct advice_setting setting = { .command = ADVISING_INSPECTION };

	if (remedy_by_package(list->facts, list->path, &setting, out))
		return true;
	if (!list->facts->names_debug_file || list->facts->has_debug_file)
		return false;
	remedy_add(out, "put the debug file that it names beside it, or in a --debug-dir");
	return true;
}

static void prescribe_for_names(struct prescription *list)
{
	const struct survey *survey = list->survey;
	const struct binary *binary = survey->binary;
	struct remedy_text *text;

	if (binary->debug.refused_stranger)
		prescribe(
			list, "debug_file",
			"the debug file is from another build: make it from this one with objcopy --only-keep-debug");
	if (survey->code_bytes && survey->names <= SYMBOLS_DYNAMIC && !binary->go &&
	    !add_debug_file(list, text = prescribe(list, "names", "for names, ")))
		remedy_add(text, "%s", list->toolchain->names);
	if (survey->code_bytes && survey->lines == LINES_NONE &&
	    !add_debug_file(list, text = prescribe(list, "lines", "for lines and inlined calls, ")))
		remedy_add(
			text,
			"%s%s; objcopy --only-keep-debug and --add-gnu-debuglink keep them in a file apart",
			list->facts->has_symbol_table ? "" :
							"do not strip them or, if it had none, ",
			list->toolchain->lines);
	if (survey->lacks_split_dwarf)
		remedy_add(
			prescribe(
				list, "split_dwarf",
				"a .dwo file is missing or from another build: for all inlined calls, give their directory with --debug-dir, put their .dwp package beside it, or "),
			"%s",
			list->facts->language == LANGUAGE_C ? "compile with -gno-split-dwarf" :
							      "do not split them off");
	if (!binary->file->build_id.size)
		remedy_add(prescribe(list, "build_id", "for a build ID, "), "%s",
			   list->toolchain->build_id);
}

static void prescribe_frame_pointers(struct prescription *list)
{
	enum frame_pointers pointers = survey_frame_pointers(list->survey);

	if (list->toolchain->frame_pointers &&
	    (pointers == FRAME_POINTERS_OMITTED || pointers == FRAME_POINTERS_PARTLY))
		remedy_add(prescribe(list, "frame_pointers",
				     "for stacks above 1 MiB and for --unwind fp, "),
			   "%s%s", list->toolchain->frame_pointers,
			   pointers == FRAME_POINTERS_PARTLY ?
				   " in the parts that lack them, such as static libraries" :
				   "");
}

size_t remedies_find(const struct survey *survey, const struct binary_facts *facts,
		     const char *path, struct remedy out[MAX_REMEDIES])
{
	struct prescription list = { survey, facts, toolchain_of(facts->language), path, out, 0 };

	if (survey->binary->file->machine == EM_ARM)
		prescribe_for_arm(&list);
	else
		prescribe_for_cfi(&list);
	prescribe_for_sframe(&list);
	prescribe_for_names(&list);
	prescribe_frame_pointers(&list);
	return list.count;
}
