#include "commands/stack/link_map.h"

#include <limits.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/log.h"
#include "commands/stack/core_access.h"

enum {
	MAX_LIBRARIES = 4096,
	MAX_DYNAMIC_ENTRIES = 1024,
	PAGE_BYTES = 4096,
};

/* The words of a struct link_map. */
enum {
	LINK_BIAS,
	LINK_NAME,
	LINK_DYNAMIC,
	LINK_NEXT,
};

/* Gives 0 if the core lacks it. */
static uint64_t word_at(struct core_file *core, uint64_t address, size_t index)
{
	uint8_t bytes[sizeof(uint64_t)];
	struct cursor cur =
		cursor_over(bytes, core_file_read(core, address + index * core->word_size, bytes,
						  core->word_size));

	return cursor_unsigned(&cur, core->word_size);
}

static bool read_path(struct core_file *core, uint64_t address, char path[PATH_MAX])
{
	return memchr(path, '\0', core_file_read(core, address, path, PATH_MAX)) && path[0] == '/';
}

/* NULL if it cannot be read. */
static struct elf_file *open_elf(const struct core_access *files, const char *root,
				 const char *path)
{
	int fd = core_access_open_on_host(files, root, path);
	struct elf_file *file;

	return fd >= 0 && elf_file_open(fd, &file, NULL) == 0 ? file : NULL;
}

static const char *keep_path(struct core_access *files, const char *path)
{
	SCOPED(heap) char *copy = strdup(path);

	return copy && vector_push(&files->listed_paths, copy) ? MOVE(copy) : NULL;
}

static bool add_segments(struct core_access *files, const struct elf_file *file, uint64_t bias,
			 const char *path)
{
	path = keep_path(files, path);
	for (size_t i = 0; path && i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];
		uint64_t start = bias + segment->p_vaddr, lead = start % PAGE_BYTES;
		struct core_mapping mapping = { start - lead, start + segment->p_filesz,
						segment->p_offset - lead, path };

		if (segment->p_type == PT_LOAD && mapping.start < mapping.end &&
		    !vector_push(&files->core->mappings, mapping))
			return false;
	}
	return path;
}

static bool add_library(struct core_access *files, uint64_t link)
{
	struct core_file *core = files->core;
	uint64_t bias = word_at(core, link, LINK_BIAS), dynamic = word_at(core, link, LINK_DYNAMIC);
	char path[PATH_MAX];

	if (!read_path(core, word_at(core, link, LINK_NAME), path) || bias >= dynamic)
		return true;

	SCOPED(elf_file) struct elf_file *file = open_elf(files, files->options->sysroot, path);
	const Elf64_Phdr *segment = file ? elf_file_segment(file, PT_DYNAMIC) : NULL;
	if (segment && file->machine == core->machine && bias + segment->p_vaddr == dynamic)
		return add_segments(files, file, bias, path);

	/* Its frames can still be told by its name, but no file may be taken for it. */
	struct core_mapping whole = { bias, dynamic, UNPLACED_FILE, keep_path(files, path) };
	return whole.path && vector_push(&core->mappings, whole);
}

/* DT_DEBUG leads to a struct r_debug, whose second word begins the list. */
static uint64_t first_link(struct core_file *core, const struct elf_file *program, uint64_t bias)
{
	const Elf64_Phdr *segment = elf_file_segment(program, PT_DYNAMIC);

	for (size_t i = 0; segment && i < MAX_DYNAMIC_ENTRIES; i++) {
		uint64_t tag = word_at(core, bias + segment->p_vaddr, 2 * i);

		if (tag == DT_DEBUG)
			return word_at(core, word_at(core, bias + segment->p_vaddr, 2 * i + 1), 1);
		if (tag == DT_NULL)
			break;
	}
	return 0;
}

/* Such a core has no build IDs, but each segment must have left memory of its kind. */
static bool fits_core(const struct core_file *core, const struct elf_file *program, uint64_t bias)
{
	if (program->machine != core->machine || bias % PAGE_BYTES != 0 ||
	    program->segments.count != core_file_auxiliary(core, AT_PHNUM))
		return false;
	for (size_t i = 0; i < program->segments.count; i++) {
		const Elf64_Phdr *segment = &program->segments.items[i];
		const struct core_segment *last =
			core_file_segment_at(core, bias + segment->p_vaddr + segment->p_memsz - 1);

		if (segment->p_type == PT_LOAD &&
		    (!last || ((segment->p_flags & PF_X) && !last->is_executable)))
			return false;
	}
	return true;
}

int link_map_list_files(struct core_access *files, struct error *err)
{
	struct core_file *core = files->core;
	const char *path = files->options->executable;

	/* Without the entry point, even the right program could not be placed. */
	if (core->is_cut_short && !core_file_auxiliary(core, AT_ENTRY)) {
		log_line("warning: the core ends before its list of files, so no frame has a name");
		return 0;
	}
	if (!path) {
		log_line("warning: the core has no list of files; name its program with --exe");
		return 0;
	}

	SCOPED(elf_file) struct elf_file *program = open_elf(files, NULL, path);
	if (!program)
		return error_set(err, -ENOEXEC, "--exe takes a program, and '%s' is none", path);

	uint64_t bias = core_file_auxiliary(core, AT_ENTRY) - program->entry;
	if (!fits_core(core, program, bias))
		return error_set(err, -ESTALE, "refused '%s': its segments differ from the core's",
				 path);

	bool ok = add_segments(files, program, bias, path);
	uint64_t link = first_link(core, program, bias);
	for (size_t i = 0; ok && link && i < MAX_LIBRARIES; i++) {
		ok = add_library(files, link);
		link = word_at(core, link, LINK_NEXT);
	}
	vector_sort(&core->mappings, compare_keys);
	return ok ? 0 : error_no_memory(err);
}
