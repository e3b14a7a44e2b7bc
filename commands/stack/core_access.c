#include "commands/stack/core_access.h"

#include <limits.h>
#include <stdarg.h>

#include "base/error.h"
#include "base/log.h"
#include "commands/shared/local_binary.h"
#include "commands/stack/link_map.h"
#include "daemon/host/runtime_copy.h"

enum {
	MAX_VDSO_BYTES = 64 << 10
};

struct hunt {
	struct core_access *files;
	struct elf_file *headers; /* As the core has them, or NULL. */
	struct elf_file *found;
	struct error refusal; /* Of the first file that was there. */
};

static void hunt_release(struct hunt *hunt)
{
	elf_file_free(hunt->headers);
	elf_file_free(hunt->found);
}

int core_access_open_on_host(const struct core_access *files, const char *root, const char *path)
{
	char whole[PATH_MAX];

	if (snprintf(whole, sizeof(whole), "%s%s", root ? root : "", path) >= (int)sizeof(whole))
		return -ENAMETOOLONG;
	return target_open(files->host,
			   &(struct file_request){ .kind = FILE_DEBUG_OF_USER, .path = whole });
}

/* Stripping changes the ELF header, but leaves these alone. */
static bool have_same_segments(const struct elf_file *a, const struct elf_file *b)
{
	return a->entry == b->entry && a->segments.count == b->segments.count &&
	       (!a->segments.count || memcmp(a->segments.items, b->segments.items,
					     a->segments.count * sizeof(*a->segments.items)) == 0);
}

static bool has_code(const struct elf_file *file)
{
	for (size_t i = 0; i < file->segments.count; i++)
		if ((file->segments.items[i].p_flags & PF_X) && file->segments.items[i].p_filesz)
			return !file->sections.count || elf_file_section(file, ".text");
	return false;
}

static int check_build(const struct hunt *hunt, const struct elf_file *file, struct error *err)
{
	const struct elf_file *headers = hunt->headers;
	char wanted[BUILD_ID_TEXT_SIZE], actual[BUILD_ID_TEXT_SIZE];

	if (file->machine != hunt->files->core->machine)
		return error_set(err, -ENOEXEC, "it is for another architecture than the core");
	if (local_binary_check(file, err) < 0)
		return -ENOEXEC;
	if (headers && headers->build_id.size &&
	    !build_id_equal(&headers->build_id, &file->build_id)) {
		build_id_format(&headers->build_id, wanted);
		build_id_format(&file->build_id, actual);
		return error_set(
			err, -ESTALE,
			"it is from another build: its build ID is %s, and the core has %s",
			actual[0] ? actual : "missing", wanted);
	}
	if (headers && !headers->build_id.size && !have_same_segments(headers, file))
		return error_set(err, -ESTALE,
				 "it is from another build: its segments differ from the core's");
	return has_code(file) ? 0 : error_set(err, -ENOEXEC, "it holds no code");
}

__attribute__((format(printf, 2, 3))) static void try_path(struct hunt *hunt, const char *format,
							   ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, format);
	int length = vsnprintf(path, sizeof(path), format, args);
	va_end(args);
	if (hunt->found || length >= (int)sizeof(path))
		return;

	SCOPED(elf_file) struct elf_file *file = NULL;
	struct error err;
	int fd = core_access_open_on_host(hunt->files, NULL, path);
	if (fd == -ENOENT)
		return;
	if (fd < 0)
		error_set(&err, fd, "%s",
			  fd == -ENOEXEC ? "it is not an ELF program" : strerror(-fd));
	else if (elf_file_open(fd, &file, &err) == 0 && check_build(hunt, file, &err) == 0)
		hunt->found = MOVE(file);
	if (!hunt->found && !hunt->refusal.text[0])
		error_set(&hunt->refusal, 0, "refused '%s': %s", path, err.text);
}

/* Only what the core can vouch for is sought anywhere but in its own place. */
static void try_elsewhere(struct hunt *hunt, const char *root, const char *path)
{
	const struct stack_options *options = hunt->files->options;
	char id[BUILD_ID_TEXT_SIZE];

	for (size_t i = 0; i < options->debug_directories.paths.count; i++) {
		try_path(hunt, "%s/%s", options->debug_directories.paths.items[i], basename(path));
		try_path(hunt, "%s%s", options->debug_directories.paths.items[i], path);
	}
	if (hunt->headers->build_id.size < 2)
		return;
	build_id_format(&hunt->headers->build_id, id);
	for (size_t i = 0; i < options->debug_directories.paths.count; i++)
		try_path(hunt, "%s/.build-id/%.2s/%s", options->debug_directories.paths.items[i],
			 id, id + 2);
	try_path(hunt, "%s/usr/lib/.build-id/%.2s/%s", root, id, id + 2);
	try_path(hunt, "%s/usr/lib/debug/.build-id/%.2s/%s", root, id, id + 2);
	if (root[0])
		try_path(hunt, "%s", path);
}

static bool is_given_by_user(const struct core_access *files, const struct core_mapping *mapping)
{
	return files->options->executable && files->program &&
	       strcmp(mapping->path, files->program->path) == 0;
}

static void warn_once(struct core_access *files, const struct error *warning)
{
	uint32_t known = files->warnings.count;

	if (intern_add(&files->warnings, warning->text) > known)
		log_line("warning: %s", warning->text);
}

static int open_binary(struct core_access *files, const struct core_mapping *mapping,
		       const char *path)
{
	const char *root = files->options->sysroot ? files->options->sysroot : "";
	SCOPED(hunt)
	struct hunt hunt = { .files = files, .headers = core_file_headers(files->core, mapping) };
	char id[BUILD_ID_TEXT_SIZE] = "";
	struct error warning;

	if (mapping->file_offset == UNPLACED_FILE) {
		error_set(&warning, 0, "'%s%s' is missing, or from another build; see --sysroot",
			  root, path);
		warn_once(files, &warning);
		return -ENOENT;
	}
	try_path(&hunt, "%s%s", is_given_by_user(files, mapping) ? "" : root, path);
	if (hunt.headers) {
		try_elsewhere(&hunt, root, path);
		build_id_format(&hunt.headers->build_id, id);
	}
	if (hunt.found && hunt.headers)
		return fd_move(&hunt.found->fd);

	if (hunt.found)
		error_set(&warning, 0,
			  "the core lacks the headers of '%s', so its build is taken on trust",
			  path);
	else if (hunt.refusal.text[0])
		warning = hunt.refusal;
	else
		error_set(&warning, 0, "cannot find '%s%s'%s%s", root, path,
			  id[0] ? ", of build ID " : "", id);
	warn_once(files, &warning);
	return hunt.found ? fd_move(&hunt.found->fd) : -ENOENT;
}

/* NULL if the core holds no ELF image there. */
static struct elf_file *copy_image(struct core_file *core, uint64_t start, uint64_t end)
{
	uint8_t bytes[MAX_VDSO_BYTES];
	size_t size = core_file_read(core, start, bytes,
				     end - start < sizeof(bytes) ? end - start : sizeof(bytes));
	struct elf_file *file;

	return elf_file_open_bytes(bytes, size, &file, NULL) < 0 ? NULL : file;
}

static int open_vdso(struct core_file *core, const struct file_request *request)
{
	SCOPED(elf_file) struct elf_file *file = copy_image(core, request->start, request->end);

	return file ? fd_move(&file->fd) : -ENOENT;
}

static int open_file(void *context, const struct file_request *request)
{
	struct core_access *files = context;
	const struct core_mapping *mapping = core_file_mapping_at(files->core, request->start);
	int fd;

	switch (request->kind) {
	case FILE_MAPPED:
		if (request->route != ROUTE_MAPPING)
			return -ENOENT;
		return mapping ? open_binary(files, mapping, request->path) :
				 open_vdso(files->core, request);
	case FILE_DEBUG_IN_TARGET:
		fd = core_access_open_on_host(files, files->options->sysroot, request->path);
		return fd >= 0 ? fd : core_access_open_on_host(files, NULL, request->path);
	case FILE_DEBUG_ON_HOST:
	case FILE_DEBUG_OF_USER:
		return core_access_open_on_host(files, NULL, request->path);
	default:
		return -ENOENT;
	}
}

static bool read_memory(void *context, const struct task_ref *task, uint64_t runtime_addr,
			void *out, size_t size)
{
	(void)task;
	return core_file_read(((struct core_access *)context)->core, runtime_addr, out, size) ==
	       size;
}

static size_t read_core(void *core, uint64_t address, void *out, size_t size)
{
	return core_file_read(core, address, out, size);
}

struct memory_reader core_access_memory(struct core_access *files)
{
	return (struct memory_reader){ read_core, files->core };
}

static int open_function(void *context, const struct task_ref *task,
			 const struct function_request *request)
{
	struct core_access *files = context;

	(void)task;
	return runtime_copy_function(&files->runtime, core_access_memory(files), request);
}

int core_access_init(struct core_access *files, struct core_file *core,
		     const struct stack_options *options, const struct target_access *host,
		     struct error *err)
{
	*files = (struct core_access){
		.access = { .open = open_file,
			    .read_memory = read_memory,
			    .open_function = open_function,
			    .context = files,
			    .activity = host->activity },
		.host = host,
		.options = options,
		.core = core,
	};

	int rc = core->mappings.count ? 0 : link_map_list_files(files, err);
	if (rc < 0)
		return rc;
	files->program = core_file_mapping_at(core, core_file_auxiliary(core, AT_ENTRY));
	if (!options->executable || !files->program)
		return 0;

	SCOPED(hunt)
	struct hunt hunt = { .files = files, .headers = core_file_headers(core, files->program) };
	try_path(&hunt, "%s", options->executable);
	if (hunt.found)
		return 0;
	return error_set(err, -ESTALE, "%s",
			 hunt.refusal.text[0] ? hunt.refusal.text : "--exe takes a regular file");
}

void core_access_release(struct core_access *files)
{
	intern_deinit(&files->warnings);
	for (size_t i = 0; i < files->listed_paths.count; i++)
		free(files->listed_paths.items[i]);
	vector_deinit(&files->listed_paths);
}

void core_access_map(const struct core_access *files, struct address_space *space, uint64_t now_ns)
{
	const struct core_file *core = files->core;
	uint64_t vdso = core_file_auxiliary(core, AT_SYSINFO_EHDR);

	for (size_t i = 0; i < core->segments.count; i++) {
		const struct core_segment *segment = &core->segments.items[i];
		struct mapping_report report = { .start = segment->start,
						 .end = segment->end,
						 .path = segment->start == vdso ? CORE_VDSO_PATH :
										  "" };

		/* Without its build ID, the copy would count as rewritten since it was mapped. */
		SCOPED(elf_file)
		struct elf_file *image =
			segment->start == vdso ? copy_image(files->core, vdso, segment->end) : NULL;
		if (image)
			report.identity.build_id = image->build_id;
		else if (!core->mappings.count)
			report.path = CORE_UNLISTED_PATH;
		if (segment->is_executable)
			address_space_map(space, &report, now_ns);
	}
	for (size_t i = 0; i < core->mappings.count; i++) {
		const struct core_mapping *mapping = &core->mappings.items[i];
		const struct core_segment *segment = core_file_segment_at(core, mapping->start);
		struct mapping_report report = {
			.start = mapping->start,
			.end = mapping->end,
			.file_offset =
				mapping->file_offset == UNPLACED_FILE ? 0 : mapping->file_offset,
			.path = is_given_by_user(files, mapping) ? files->options->executable :
								   mapping->path
		};

		/* gcore writes no segment for what is unchanged in a file, so that may be code. */
		if (!segment || segment->is_executable)
			address_space_map(space, &report, now_ns);
	}
}
