#include "binary/binary.h"

#include "binary/frame_section.h"
#include "binary/go_table.h"

static void free_files(struct elf_file *file, struct debug_files debug)
{
	elf_file_free(file);
	elf_file_free(debug.main);
	elf_file_free(debug.shared);
	free(debug.main_path);
	free(debug.binary_path);
}

struct binary *binary_new(struct elf_file *file, struct debug_files debug)
{
	struct binary *binary = calloc(1, sizeof(*binary));

	if (!binary) {
		free_files(file, debug);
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
	free_files(binary->file, binary->debug);
	free(binary);
}

void binary_close_files(struct binary *binary)
{
	elf_file_close(binary->file);
	elf_file_close(binary->debug.main);
	elf_file_close(binary->debug.shared);
}

bool binary_reopen_files(struct binary *binary, struct elf_file *file, struct debug_files debug)
{
	if (!elf_file_is_twin(binary->file, file) ||
	    !elf_file_is_twin(binary->debug.main, debug.main) ||
	    !elf_file_is_twin(binary->debug.shared, debug.shared))
		return false;

	elf_file_reopen(binary->file, file);
	elf_file_reopen(binary->debug.main, debug.main);
	elf_file_reopen(binary->debug.shared, debug.shared);
	binary->debug.refused_stranger = debug.refused_stranger;
	free_files(file, debug);
	return true;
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
