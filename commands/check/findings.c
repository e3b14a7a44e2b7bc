#include "commands/check/findings.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/values.h"
#include "commands/check/remedies.h"
#include "commands/check/rules.h"
#include "commands/shared/local_binary.h"
#include "runtimes/runtime.h"

#define ROW "  %-16s"

enum {
	SMALLEST_ROUNDED_SIZE = 10000
};

struct wording {
	const char *key;
	const char *text;
};

static const struct wording table_words[] = {
	[TABLE_EH_FRAME] = { "eh_frame", ".eh_frame" },
	[TABLE_DEBUG_FRAME] = { "debug_frame", ".debug_frame" },
	[TABLE_SFRAME] = { "sframe", "SFrame" },
	[TABLE_GO] = { "go", "Go's table" },
};

static const struct wording name_words[] = {
	[SYMBOLS_NONE] = { "none", "none" },
	[SYMBOLS_DYNAMIC] = { "dynsym", ".dynsym, which has only exported functions" },
	[SYMBOLS_MINI_DEBUG_INFO] = { "gnu_debugdata", ".dynsym and .gnu_debugdata" },
	[SYMBOLS_FULL] = { "symtab", ".symtab" },
	[SYMBOLS_DEBUG_FILE] = { "debug_file", "the debug file" },
};

static const struct wording go_words = { "go", "Go's table" };

static const struct wording line_words[] = {
	[LINES_NONE] = { "none", "none" },
	[LINES_DWARF] = { "dwarf", "its own DWARF" },
	[LINES_DEBUG_FILE] = { "debug_file", "the debug file" },
	[LINES_GO] = { "go", "Go's table" },
};

static const char *const pointer_words[] = { [FRAME_POINTERS_UNKNOWN] = "unknown",
					     [FRAME_POINTERS_OMITTED] = "no",
					     [FRAME_POINTERS_PARTLY] = "partly",
					     [FRAME_POINTERS_KEPT] = "yes" };

static const struct wording *names_of(const struct survey *survey)
{
	return survey->binary->go ? &go_words : &name_words[survey->names];
}

/* Rounded down, so that the figure shown is the one that the gate compares. */
static double share_of_code(const struct survey *survey, uint64_t bytes)
{
	uint64_t hundredths = survey->code_bytes ? bytes * 10000 / survey->code_bytes : 10000;

	return (double)hundredths / 100;
}

static const char *size_text(uint64_t bytes, char out[VALUE_TEXT_SIZE])
{
	if (bytes >= SMALLEST_ROUNDED_SIZE)
		return format_size(bytes, out);
	snprintf(out, VALUE_TEXT_SIZE, "%" PRIu64 " byte%s", bytes, plural(bytes));
	return out;
}

double survey_coverage(const struct survey *survey)
{
	return share_of_code(survey, survey->covered_bytes);
}

static void print_table(const struct survey *survey, enum table_kind kind)
{
	const struct table_facts *table = &survey->tables[kind];
	char size[VALUE_TEXT_SIZE];

	if (!table->is_present) {
		if (kind != TABLE_GO)
			printf(ROW "none\n", table_words[kind].text);
		return;
	}
	printf(ROW "%g%%, %" PRIu64 " function%s", table_words[kind].text,
	       share_of_code(survey, table->covered_bytes), table->functions,
	       plural(table->functions));
	if (table->version)
		printf(", version %u", table->version);
	if (table->bytes)
		printf(", %s", size_text(table->bytes, size));
	puts(table->is_in_debug_file ? ", in the debug file" : "");
}

static void print_lists(const struct survey *survey)
{
	char cfi[RULE_TEXT_SIZE], sframe[RULE_TEXT_SIZE];

	for (size_t i = 0; i < listed(survey->bare_count); i++) {
		const struct bare_function *bare = &survey->bare[i];

		listing_line(ROW "%s at 0x%" PRIx64 ", %" PRIu64 " bytes",
			     i ? "" : "No unwind data", bare->name[0] ? bare->name : "unnamed code",
			     bare->range.start, bare->range.end - bare->range.start);
	}
	if (survey->bare_count > MAX_LISTED)
		printf(ROW "and %zu more, none larger\n", "", survey->bare_count - MAX_LISTED);

	for (size_t i = 0; i < listed(survey->disagreement_count); i++) {
		const struct disagreement *item = &survey->disagreements[i];

		listing_line(ROW "0x%" PRIx64 "-0x%" PRIx64 " %s", i ? "" : "Tables disagree",
			     item->range.start, item->range.end, item->name);
		printf(ROW "  CFI:    %s\n" ROW "  SFrame: %s\n", "",
		       rule_format(survey->binary->file, item->cfi, cfi), "",
		       rule_format(survey->binary->file, item->sframe, sframe));
	}
	if (survey->disagreement_count > MAX_LISTED)
		printf(ROW "and %zu more\n", "", survey->disagreement_count - MAX_LISTED);
}

static void print_runtime(const struct elf_file *file)
{
	struct runtime_build build = runtime_recognize(file);

	if (!build.runtime)
		return;
	printf(ROW "%s%s%s", "Runtime", build.runtime->name, build.version[0] ? " " : "",
	       build.version);
	/* Such a runtime tells its version only when it runs. */
	if (runtime_is_known(&build) && !runtime_is_walked(&build))
		printf(", known: its own functions are shown if its version is one of %s\n",
		       build.runtime->known_versions);
	else if (runtime_is_known(&build))
		puts(", known: its own functions are shown");
	else
		printf(", not known: stacks stay native; cairn reads %s\n",
		       build.runtime->known_versions);
}

void findings_print(const struct survey *survey, const struct subject *subject)
{
	char id[BUILD_ID_TEXT_SIZE], size[VALUE_TEXT_SIZE];
	struct remedy remedies[MAX_REMEDIES];
	size_t remedy_count = subject->is_mendable ? remedies_find(survey, &subject->facts,
								   subject->path, remedies) :
						     0;

	listing_line("%s", subject->path);
	printf(ROW "%s\n", "Build ID",
	       build_id_format(&survey->binary->file->build_id, id)[0] ? id : "none");
	printf(ROW "%g%% of %s of %s code\n", "Unwind data", survey_coverage(survey),
	       size_text(survey->code_bytes, size), local_machine_name(survey->binary->file));
	for (size_t kind = 0; kind < TABLE_COUNT; kind++)
		print_table(survey, kind);
	printf(ROW "%s: in %" PRIu64 " of %" PRIu64 " function%s with a frame\n", "Frame pointers",
	       pointer_words[survey_frame_pointers(survey)], survey->fp_functions,
	       survey->framed_functions, plural(survey->framed_functions));
	printf(ROW "%s\n" ROW "%s\n", "Names", names_of(survey)->text, "Lines",
	       line_words[survey->lines].text);
	if (subject->debug_path[0])
		listing_line(ROW "%s", "Debug file", subject->debug_path);
	print_runtime(survey->binary->file);
	print_lists(survey);
	for (size_t i = 0; i < remedy_count; i++)
		printf(ROW "%s\n", i ? "" : "To mend", remedies[i].advice.text);
	putchar('\n');
}

static json_t *number_or_null(uint64_t number)
{
	return number ? json_integer((json_int_t)number) : json_null();
}

static json_t *tables_json(const struct survey *survey)
{
	json_t *tables = json_object();

	for (size_t kind = 0; kind < TABLE_COUNT; kind++) {
		const struct table_facts *table = &survey->tables[kind];

		json_object_set_new(tables, table_words[kind].key,
				    !table->is_present ?
					    json_null() :
					    json_pack("{s:f, s:I, s:o, s:o, s:b}", "coverage",
						      share_of_code(survey, table->covered_bytes),
						      "functions", (json_int_t)table->functions,
						      "version", number_or_null(table->version),
						      "bytes", number_or_null(table->bytes),
						      "in_debug_file", table->is_in_debug_file));
	}
	return tables;
}

static json_t *range_json(struct code_range range, const char *name)
{
	return json_pack("{s:o, s:o, s:I}", "function", listing_json_text(name), "address",
			 listing_json_address(range.start), "bytes",
			 (json_int_t)(range.end - range.start));
}

static json_t *bare_json(const struct survey *survey)
{
	json_t *list = json_array();

	for (size_t i = 0; i < listed(survey->bare_count); i++)
		json_array_append_new(list,
				      range_json(survey->bare[i].range, survey->bare[i].name));
	return json_pack("{s:I, s:o}", "count", (json_int_t)survey->bare_count, "largest", list);
}

static json_t *disagreements_json(const struct survey *survey)
{
	json_t *list = json_array();

	for (size_t i = 0; i < listed(survey->disagreement_count); i++) {
		const struct disagreement *item = &survey->disagreements[i];
		json_t *object = range_json(item->range, item->name);
		char text[RULE_TEXT_SIZE];

		json_object_set_new(
			object, "cfi",
			json_string(rule_format(survey->binary->file, item->cfi, text)));
		json_object_set_new(
			object, "sframe",
			json_string(rule_format(survey->binary->file, item->sframe, text)));
		json_array_append_new(list, object);
	}
	return json_pack("{s:I, s:o}", "count", (json_int_t)survey->disagreement_count, "first",
			 list);
}

static json_t *runtime_json(const struct elf_file *file)
{
	struct runtime_build build = runtime_recognize(file);

	if (!build.runtime)
		return json_null();
	return json_pack("{s:s, s:o, s:b}", "name", build.runtime->name, "version",
			 listing_json_text(build.version), "known", runtime_is_known(&build));
}

json_t *findings_json(const struct survey *survey, const struct subject *subject)
{
	char id[BUILD_ID_TEXT_SIZE];
	struct remedy remedies[MAX_REMEDIES];
	size_t remedy_count = subject->is_mendable ? remedies_find(survey, &subject->facts,
								   subject->path, remedies) :
						     0;
	json_t *root = json_object(), *by_gap = json_object();

	for (size_t i = 0; i < remedy_count; i++)
		json_object_set_new(by_gap, remedies[i].gap, json_string(remedies[i].advice.text));
	json_object_set_new(root, "path", listing_json_text(subject->path));
	json_object_set_new(root, "architecture",
			    listing_json_text(local_machine_name(survey->binary->file)));
	json_object_set_new(
		root, "build_id",
		listing_json_text(build_id_format(&survey->binary->file->build_id, id)));
	json_object_set_new(root, "code_bytes", json_integer((json_int_t)survey->code_bytes));
	json_object_set_new(root, "coverage", json_real(survey_coverage(survey)));
	json_object_set_new(root, "tables", tables_json(survey));
	json_object_set_new(root, "frame_pointers",
			    json_pack("{s:s, s:I, s:I}", "kept",
				      pointer_words[survey_frame_pointers(survey)], "functions",
				      (json_int_t)survey->fp_functions, "of",
				      (json_int_t)survey->framed_functions));
	json_object_set_new(root, "names", json_string(names_of(survey)->key));
	json_object_set_new(root, "lines", json_string(line_words[survey->lines].key));
	json_object_set_new(root, "debug_file", listing_json_text(subject->debug_path));
	json_object_set_new(root, "runtime", runtime_json(survey->binary->file));
	json_object_set_new(root, "no_unwind_data", bare_json(survey));
	json_object_set_new(root, "disagreements", disagreements_json(survey));
	json_object_set_new(root, "remedies", by_gap);
	return root;
}
