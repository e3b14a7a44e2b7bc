#include "commands/check/remedies.h"

#include "base/array.h"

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

size_t remedies_find(const struct survey *survey, struct remedy out[MAX_REMEDIES])
{
	const struct binary *binary = survey->binary;
	const struct table_facts *tables = survey->tables;
	enum frame_pointers pointers = survey_frame_pointers(survey);
	bool lacks_data = survey->bare_count > 0, is_go = binary->go;
	/* Its compilers write .ARM.exidx, which is for exceptions, in place of .eh_frame. */
	bool is_arm = binary->file->machine == EM_ARM;
	bool lacks_section = !tables[TABLE_EH_FRAME].is_present && !is_go && !is_arm;
	bool has_no_id = !binary->file->build_id.size;
	const struct {
		bool applies;
		struct remedy remedy;
	} all[] = {
		{ lacks_data && lacks_section,
		  { "eh_frame",
		    ".eh_frame is missing: strip with plain --strip-all, without -R .eh_frame, and keep the section out of a linker script's /DISCARD/" } },
		{ survey->thumb_bytes,
		  { "thumb", "Thumb code is not unwound: compile with -marm" } },
		{ lacks_data && is_arm,
		  { "unwind_data",
		    "for unwind data, compile with -g, and strip with --keep-section=.debug_frame; assembly needs .cfi directives" } },
		{ lacks_data && !is_arm,
		  { "unwind_data",
		    "for unwind data, compile with -fasynchronous-unwind-tables (Rust: -C force-unwind-tables=yes); assembly needs .cfi directives" } },
		{ survey->debug_only_bytes && !tables[TABLE_DEBUG_FRAME].is_in_debug_file &&
			  !is_arm,
		  { "debug_frame_only",
		    "some code has only .debug_frame, which strip removes: compile with -fasynchronous-unwind-tables, or strip with --keep-section=.debug_frame" } },
		{ tables[TABLE_SFRAME].is_present && !tables[TABLE_SFRAME].functions,
		  { "sframe_unusable",
		    "the SFrame section is unusable, as it is when the linker does not know it: link with -fuse-ld=bfd" } },
		{ survey->disagreement_count,
		  { "sframe_disagrees",
		    "SFrame and CFI disagree: build without -Wa,--gsframe, or record with --unwind dwarf" } },
		{ binary->debug.refused_stranger,
		  { "debug_file",
		    "the debug file is from another build: make it from this one with objcopy --only-keep-debug" } },
		{ survey->code_bytes && survey->names <= SYMBOLS_DYNAMIC && !is_go,
		  { "names",
		    "for names, install its debug package; or link without -s and strip only with --strip-debug" } },
		{ survey->code_bytes && survey->lines == LINES_NONE,
		  { "lines",
		    "for lines and inlined calls, compile with -g; objcopy --only-keep-debug and --add-gnu-debuglink keep them in a file apart" } },
		{ survey->lacks_split_dwarf,
		  { "split_dwarf",
		    "a .dwo file is missing or from another build: for all inlined calls, give their directory with --debug-dir, put their .dwp package beside it, or compile with -gno-split-dwarf" } },
		{ has_no_id && !is_go, { "build_id", "for a build ID, link with -Wl,--build-id" } },
		{ has_no_id && is_go,
		  { "build_id",
		    "for a build ID, build with -ldflags=-B=0xHEX, giving each build its own digits" } },
		{ (pointers == FRAME_POINTERS_OMITTED || pointers == FRAME_POINTERS_PARTLY) &&
			  !is_go,
		  { "frame_pointers",
		    "for stacks above 1 MiB and for --unwind fp, compile with -fno-omit-frame-pointer (Rust: -C force-frame-pointers=yes)" } },
	};
	size_t count = 0;

	_Static_assert(ARRAY_LEN(all) <= MAX_REMEDIES, "there is room for all");
	for (size_t i = 0; i < ARRAY_LEN(all); i++)
		if (all[i].applies)
			out[count++] = all[i].remedy;
	return count;
}
