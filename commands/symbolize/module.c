#include "commands/symbolize/module.h"

#include <string.h>

#include "base/error.h"
#include "base/log.h"

static void open_source(struct module *module)
{
	if (module->binary->debug.refused_stranger)
		log_line("the debug file of '%s' is from another build, and is not used",
			 module->path);
	if (!binary_has_source_info(module->binary))
		return;

	int rc = source_reader_open(module->binary, true, &module->source);
	if (rc < 0)
		log_line("'%s' gives no lines: its DWARF is %s", module->path,
			 rc == -EFBIG ? "too large" : "unreadable");
}

int module_open(const char *path, struct debug_directories directories, struct module **out,
		struct error *err)
{
	SCOPED(module) struct module *module = calloc(1, sizeof(*module) + strlen(path) + 1);
	if (!module)
		return error_no_memory(err);

	memcpy(module->path, path, strlen(path) + 1);
	int rc = local_binary_open(path, directories, &module->binary, err);
	if (rc < 0)
		return rc;

	module->symbolizer = symbolizer_new(module->binary);
	module->table = unwind_table_new(module->binary, PREFER_AUTO);
	if (!module->symbolizer || !module->table)
		return error_no_memory(err);
	module->exports = symbol_table_open_dynamic(module->binary->file);
	open_source(module);
	*out = MOVE(module);
	return 0;
}

void module_free(struct module *module)
{
	if (!module)
		return;
	symbol_table_free(module->exports);
	unwind_table_free(module->table);
	source_reader_free(module->source);
	symbolizer_free(module->symbolizer);
	binary_free(module->binary);
	free(module);
}

void module_find(struct module *module, uint64_t elf_vaddr, struct source_frames *out)
{
	out->count = 1;
	out->frames[0] = (struct source_frame){ 0 };
	if (module->source)
		source_reader_find(module->source, elf_vaddr, out);
	if (!symbolizer_function(module->symbolizer, elf_vaddr, out->frames[0].function))
		out->frames[0].function[0] = '\0';
}

void calls_print(const struct source_frames *calls, const char *separator)
{
	for (size_t i = calls->count; i-- > 0;) {
		const struct source_frame *call = &calls->frames[i];

		listing_print("%s", call->function[0] ? call->function : "??");
		if (call->file)
			listing_print(" at %s:%u", call->file, call->line);
		if (i > 0)
			printf("%s(inlined by) ", separator);
	}
}

json_t *calls_json(const struct source_frames *calls)
{
	json_t *list = json_array();

	for (size_t i = calls->count; i-- > 0;) {
		const struct source_frame *call = &calls->frames[i];

		json_array_append_new(list,
				      json_pack("{s:o, s:o, s:o, s:b}", "function",
						listing_json_text(call->function), "file",
						listing_json_text(call->file), "line",
						call->line ? json_integer(call->line) : json_null(),
						"inlined", i > 0));
	}
	return list;
}
