#include "commands/shared/local_binary.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "unwinders/arch.h"

int local_file_open(const char *path, struct error *err)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return error_from_errno(err, "cannot read '%s'", path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, -EINVAL, "cannot read '%s': it is %s", path,
				 S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");

	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? error_from_errno(err, "cannot read '%s'", path) : fd;
}

static int open_debug_file(void *context, enum debug_origin origin, const char *path)
{
	(void)context;
	(void)origin;
	return local_file_open(path, NULL);
}

const char *local_machine_name(const struct elf_file *file)
{
	static const char *const names[] = {
		[EM_386] = "i386",     [EM_MIPS] = "MIPS",     [EM_PPC64] = "PowerPC",
		[EM_ARM] = "Arm",      [EM_X86_64] = "x86-64", [EM_AARCH64] = "AArch64",
		[EM_RISCV] = "RISC-V", [EM_BPF] = "BPF",
	};

	return file->machine < ARRAY_LEN(names) ? names[file->machine] : NULL;
}

static int refuse_machine(const struct elf_file *file, struct error *err)
{
	char number[32];

	snprintf(number, sizeof(number), "ELF machine %u", file->machine);
	return error_set(err, -ENOEXEC, "it is for another architecture (%s, %d-bit)",
			 local_machine_name(file) ?: number, file->is_64_bit ? 64 : 32);
}

static uint64_t stated_size(const struct elf_file *file)
{
	uint64_t size = file->sections_end;

	/* The program headers of a debug file may describe the original's layout. */
	for (size_t i = 0; !file->sections.count && i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD && segment->p_offset + segment->p_filesz > size)
			size = segment->p_offset + segment->p_filesz;
	}
	return size;
}

int local_binary_check(const struct elf_file *file, struct error *err)
{
	if (!arch_of_file(file))
		return refuse_machine(file, err);
	if (file->type == ET_CORE)
		return error_set(err, -ENOEXEC, "it is a core dump; see 'cairn stack --core'");
	if (file->type != ET_EXEC && file->type != ET_DYN)
		return error_set(
			err, -ENOEXEC,
			"it is an object file; give the program or library that it is linked into");
	if (stated_size(file) > (uint64_t)file->status.st_size)
		return error_set(
			err, -ENOEXEC,
			"it is cut short: it has %jd bytes, and its headers describe %" PRIu64,
			(intmax_t)file->status.st_size, stated_size(file));
	return 0;
}

int local_binary_adopt(int fd, const char *path, const char *real_path,
		       const struct debug_search *search, struct binary **out, struct error *err)
{
	SCOPED(elf_file) struct elf_file *file = NULL;
	int rc = elf_file_open(fd, &file, err);

	if (rc == 0)
		rc = local_binary_check(file, err);
	if (rc < 0)
		return error_wrap(err, rc, "cannot read '%s'", path);

	struct debug_files debug = debug_files_find(file, real_path, search);
	struct binary *binary = binary_new(MOVE(file), debug);
	if (!binary)
		return error_no_memory(err);
	*out = binary;
	return 0;
}

int local_binary_open(const char *path, struct debug_directories directories, struct binary **out,
		      struct error *err)
{
	struct debug_search search = { open_debug_file, NULL, directories };
	SCOPED(heap) char *real_path = realpath(path, NULL);
	int fd = local_file_open(path, err);

	return fd < 0 ? fd : local_binary_adopt(fd, path, real_path ?: path, &search, out, err);
}

int debug_directory_check(const char *path, struct error *err)
{
	SCOPED(directory) DIR *directory = opendir(path);

	if (directory)
		return 0;
	return error_set(err, -ENOENT,
			 "--debug-dir '%s': %s; give the directory that holds the debug files",
			 path, strerror(errno));
}

int debug_directories_add(struct debug_directories *directories, const char *path,
			  struct error *err)
{
	return vector_push(&directories->paths, path) ? debug_directory_check(path, err) :
							error_no_memory(err);
}
