#include "commands/symbolize/calls.h"

#include "base/error.h"
#include "base/log.h"

static void open_source(struct image *image)
{
	if (image->binary->debug.refused_stranger)
		log_line("the debug file of '%s' is from another build, and is not used",
			 image->path);
	if (!binary_has_source_info(image->binary))
		return;

	int rc = source_reader_open(image->binary, image->symbolizer, true, &image->source);
	if (rc < 0)
		log_line("'%s' gives no lines: its DWARF is %s", image->path,
			 rc == -EFBIG ? "too large" : "unreadable");
}

int calls_open_image(const char *path, struct debug_directories directories, struct image **out,
		     struct error *err)
{
	struct binary *binary;
	int rc = local_binary_open(path, directories, &binary, err);
	if (rc < 0)
		return rc;

	SCOPED(image) struct image *image = image_new(binary, path, PREFER_AUTO);
	if (!image || !image->table)
		return error_no_memory(err);
	image->exports = symbol_table_open_dynamic(image->binary->file);
	open_source(image);
	*out = MOVE(image);
	return 0;
}

void calls_find(struct image *image, uint64_t elf_vaddr, struct source_frames *out)
{
	out->count = 1;
	out->frames[0] = (struct source_frame){ 0 };
	if (image->source)
		source_reader_find(image->source, elf_vaddr, out);
	if (!out->frames[0].function[0] &&
	    !symbolizer_function(image->symbolizer, elf_vaddr, out->frames[0].function))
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

json_t *calls_sharers(struct image *image, uint64_t elf_vaddr, const struct source_frames *calls)
{
	if (!name_is_marked_shared(calls->frames[0].function))
		return NULL;

	struct aliases aliases = symbolizer_aliases(image->symbolizer, elf_vaddr);
	json_t *names = json_array();
	for (size_t i = 0; i < aliases.count; i++) {
		char name[NAME_SIZE];

		aliases_name(&aliases, i, name);
		json_array_append_new(names, listing_json_text(name));
	}
	return names;
}
