#include "binary/binary.h"

#include "binary/frame_section.h"
#include "binary/go_table.h"

struct binary *binary_new(struct elf_file *file, struct debug_files debug)
{
	struct binary *binary = calloc(1, sizeof(*binary));

	if (!binary) {
		elf_file_free(file);
		elf_file_free(debug.main);
		elf_file_free(debug.shared);
		free(debug.main_path);
		free(debug.binary_path);
		return NULL;
	}
	binary->file = file;
	binary->debug = debug;
	binary->eh_frame = frame_section_open_eh(file);
	binary->go = go_table_open(file);
	return binary;
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	frame_section_free(binary->eh_frame);
	frame_section_free(binary->debug_frame);
	go_table_free(binary->go);
	elf_file_free(binary->file);
	elf_file_free(binary->debug.main);
	elf_file_free(binary->debug.shared);
	free(binary->debug.main_path);
	free(binary->debug.binary_path);
	free(binary);
}

struct frame_section *binary_debug_frame(struct binary *binary)
{
	if (!binary->debug_frame_sought) {
		binary->debug_frame_sought = true;
		binary->debug_frame = frame_section_open_debug(binary->file, binary->file);
		if (!binary->debug_frame && binary->debug.main)
			binary->debug_frame =
				frame_section_open_debug(binary->file, binary->debug.main);
	}
	return binary->debug_frame;
}

size_t binary_memory(const struct binary *binary)
{
	return frame_section_memory(binary->eh_frame) + frame_section_memory(binary->debug_frame) +
	       go_table_memory(binary->go) + read_cache_memory(binary->file->cache) +
	       binary->file->sections.capacity * sizeof(Elf64_Shdr);
}

unsigned binary_descriptors(const struct binary *binary)
{
	return 1U + (binary->debug.main != NULL) + (binary->debug.shared != NULL);
}
