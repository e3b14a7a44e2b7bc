#include "binary/debug_file.h"

#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <zlib.h>

#include "base/cursor.h"
#include "binary/code_layout.h"
#include "binary/compressed.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"

enum {
	MAX_CHECKSUMMED_BYTES = 1 << 30
};

struct hunt {
	const struct debug_search *search;
	struct build_id build_id; /* If there is none, the checksum decides. */
	uint32_t checksum;
	const struct elf_file *original;
	struct debug_taker taker; /* If there is one, it decides in place of the three above. */
	/* If set, a file of the right build must also pass this. */
	bool (*is_of_use)(const struct elf_file *file);
	struct elf_file *found;
	char found_path[PATH_MAX];
	bool refused_stranger;
};

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
	uint8_t bytes[64 << 10];
	uLong checksum = 0;

	if (file->status.st_size > MAX_CHECKSUMMED_BYTES)
		return false;
	for (off_t offset = 0; offset < file->status.st_size; offset += sizeof(bytes))
		checksum =
			crc32(checksum, bytes, elf_file_read(file, offset, bytes, sizeof(bytes)));
	return checksum == wanted;
}

static bool is_wanted(const struct hunt *hunt, struct elf_file *file)
{
	if (hunt->taker.take)
		return hunt->taker.take(hunt->taker.context, file);
	return hunt->build_id.size ? build_id_equal(&file->build_id, &hunt->build_id) :
				     has_checksum(file, hunt->checksum);
}

__attribute__((format(printf, 3, 4))) static void
try_path(struct hunt *hunt, enum debug_origin origin, const char *format, ...)
{
	if (hunt->found)
		return;

	va_list args;
	va_start(args, format);
	int length = vsnprintf(hunt->found_path, sizeof(hunt->found_path), format, args);
	va_end(args);
	if (length >= (int)sizeof(hunt->found_path))
		return;

	int fd = hunt->search->open(hunt->search->context, origin, hunt->found_path);
	SCOPED(elf_file) struct elf_file *file = NULL;
	if (fd < 0 || elf_file_open(fd, &file, NULL) < 0)
		return;
	/* A link may carry the binary's own name, and so lead back to it. */
	if (hunt->original && file->status.st_ino == hunt->original->status.st_ino &&
	    file->status.st_dev == hunt->original->status.st_dev)
		return;

	if (!is_wanted(hunt, file))
		hunt->refused_stranger = true;
	else if (!hunt->is_of_use || hunt->is_of_use(file))
		hunt->found = MOVE(file);
}

static void try_build_id(struct hunt *hunt)
{
	char id[BUILD_ID_TEXT_SIZE];

	if (hunt->build_id.size < 2)
		return;
	build_id_format(&hunt->build_id, id);
	for (size_t i = 0; i < hunt->search->directories.paths.count; i++) {
		const char *root = hunt->search->directories.paths.items[i];

		try_path(hunt, DEBUG_ORIGIN_USER, "%s/.build-id/%.2s/%s.debug", root, id, id + 2);
		/* As in a debug package that was unpacked there. */
		try_path(hunt, DEBUG_ORIGIN_USER, "%s" SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug",
			 root, id, id + 2);
	}
	try_path(hunt, DEBUG_ORIGIN_TARGET, SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug", id,
		 id + 2);
	try_path(hunt, DEBUG_ORIGIN_HOST, SYSTEM_DIRECTORY "/.build-id/%.2s/%s.debug", id, id + 2);
}

static void try_user_directories(struct hunt *hunt, const char *directory, const char *name)
{
	for (size_t i = 0; i < hunt->search->directories.paths.count; i++) {
		const char *root = hunt->search->directories.paths.items[i];

		try_path(hunt, DEBUG_ORIGIN_USER, "%s/%s", root, name);
		try_path(hunt, DEBUG_ORIGIN_USER, "%s/%s.debug", root, name);
		try_path(hunt, DEBUG_ORIGIN_USER, "%s%s/%s", root, directory, name);
	}
}

static struct cursor read_link(const struct elf_file *file, const char *section_name, void *bytes,
			       size_t size)
{
	const Elf64_Shdr *section = elf_file_section(file, section_name);

	if (!section || section->sh_size > size)
		return cursor_over(bytes, 0);
	return cursor_over(bytes, elf_file_read(file, section->sh_offset, bytes, section->sh_size));
}

static const char *directory_of(const char *path, char out[PATH_MAX])
{
	snprintf(out, PATH_MAX, "%s", path);
	return dirname(out);
}

static const char *last_component(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static void try_debug_link(struct hunt *hunt, const char *path)
{
	char bytes[NAME_MAX + 8], buffer[PATH_MAX];
	const char *directory = directory_of(path, buffer);
	struct cursor cur = read_link(hunt->original, ".gnu_debuglink", bytes, sizeof(bytes));
	const char *name = cursor_string(&cur);

	cursor_seek(&cur, (cur.offset + 3) & ~(size_t)3);
	hunt->checksum = cursor_le32(&cur);
	if (!cur.failed && !strchr(name, '/')) {
		try_user_directories(hunt, directory, name);
		try_path(hunt, DEBUG_ORIGIN_TARGET, "%s/%s", directory, name);
		try_path(hunt, DEBUG_ORIGIN_TARGET, "%s/.debug/%s", directory, name);
		try_path(hunt, DEBUG_ORIGIN_TARGET, SYSTEM_DIRECTORY "%s/%s", directory, name);
	}
	/* People often keep the unstripped binary under its own name. */
	if (hunt->build_id.size)
		try_user_directories(hunt, directory, last_component(path));
}

/* The link is a path, then a build ID. */
static struct build_id read_shared_link(const struct elf_file *file, char name[PATH_MAX])
{
	struct cursor cur = read_link(file, ".gnu_debugaltlink", name, PATH_MAX);
	struct build_id id = { 0 };

	cursor_string(&cur);
	if (cursor_remaining(&cur) <= BUILD_ID_MAX) {
		id.size = cursor_remaining(&cur);
		memcpy(id.bytes, name + cur.offset, id.size);
	}
	return id;
}

struct build_id debug_shared_build_id(const struct elf_file *file)
{
	char name[PATH_MAX];

	return read_shared_link(file, name);
}

static struct elf_file *find_shared_file(const struct elf_file *file, const char *path,
					 const struct debug_search *search)
{
	char name[PATH_MAX], buffer[PATH_MAX];
	struct hunt hunt = { .search = search,
			     .original = file,
			     .build_id = read_shared_link(file, name) };

	if (!hunt.build_id.size)
		return NULL;

	const char *directory = name[0] == '/' ? "" : directory_of(path, buffer);
	try_build_id(&hunt);
	try_user_directories(&hunt, "", last_component(name));
	try_path(&hunt, DEBUG_ORIGIN_TARGET, "%s/%s", directory, name);
	try_path(&hunt, DEBUG_ORIGIN_HOST, "%s/%s", directory, name);
	return hunt.found;
}

/* A copy of the stripped binary has the right build ID too, and must not end the search. */
static bool has_debug_information(const struct elf_file *file)
{
	return elf_file_section(file, ".symtab") || debug_section_find(file, "info") ||
	       debug_section_find(file, "frame");
}

static struct debug_files end_hunt(const struct hunt *hunt, const char *path)
{
	const struct elf_file *holder = hunt->found ?: hunt->original;
	const char *holder_path = hunt->found ? hunt->found_path : path;

	return (struct debug_files){
		.main = hunt->found,
		.main_path = hunt->found ? strdup(hunt->found_path) : NULL,
		.shared = holder ? find_shared_file(holder, holder_path, hunt->search) : NULL,
		.refused_stranger = hunt->refused_stranger && !hunt->found,
		.search = *hunt->search,
		.binary_path = strdup(path),
	};
}

struct debug_files debug_files_find(const struct elf_file *file, const char *path,
				    const struct debug_search *search)
{
	struct hunt hunt = { .search = search,
			     .original = file,
			     .build_id = file->build_id,
			     .is_of_use = has_debug_information };

	if (!debug_section_find(file, "info") || !elf_file_section(file, ".symtab")) {
		try_build_id(&hunt);
		try_debug_link(&hunt, path);
	}
	return end_hunt(&hunt, path);
}

struct debug_files debug_files_find_by_id(const struct build_id *id, const char *path,
					  const struct debug_search *search)
{
	struct hunt hunt = { .search = search,
			     .build_id = *id,
			     .is_of_use = has_debug_information };
	char buffer[PATH_MAX];

	try_build_id(&hunt);
	try_user_directories(&hunt, directory_of(path, buffer), last_component(path));
	return end_hunt(&hunt, path);
}

struct elf_file *debug_search_binary(const struct debug_search *search, const struct build_id *id,
				     const char *path, char found_path[PATH_MAX])
{
	struct hunt hunt = { .search = search, .build_id = *id, .is_of_use = code_layout_has_code };
	char buffer[PATH_MAX];

	try_path(&hunt, DEBUG_ORIGIN_HOST, "%s", path);
	try_user_directories(&hunt, directory_of(path, buffer), last_component(path));
	memcpy(found_path, hunt.found_path, PATH_MAX);
	return hunt.found;
}

static bool end_offers(struct hunt *hunt)
{
	SCOPED(elf_file) struct elf_file *taken = hunt->found;

	return taken;
}

bool debug_files_offer_packages(const struct debug_files *debug, struct debug_taker taker)
{
	struct hunt hunt = { .search = &debug->search, .taker = taker };
	char buffer[PATH_MAX], name[PATH_MAX];

	if (!debug->binary_path)
		return false;

	const char *directory = directory_of(debug->binary_path, buffer);
	snprintf(name, sizeof(name), "%s.dwp", last_component(debug->binary_path));
	try_user_directories(&hunt, directory, name);
	try_path(&hunt, DEBUG_ORIGIN_TARGET, "%s/%s", directory, name);
	try_path(&hunt, DEBUG_ORIGIN_TARGET, SYSTEM_DIRECTORY "%s/%s", directory, name);
	if (debug->main_path)
		try_path(&hunt, DEBUG_ORIGIN_TARGET, "%s.dwp", debug->main_path);
	return end_offers(&hunt);
}

bool debug_files_offer_units(const struct debug_files *debug, const char *build_directory,
			     const char *name, struct debug_taker taker)
{
	struct hunt hunt = { .search = &debug->search, .taker = taker };
	char buffer[PATH_MAX];

	if (!debug->binary_path)
		return false;

	const char *directory = directory_of(debug->binary_path, buffer);
	const char *base_name = last_component(name);
	if (name[0] == '/' || build_directory[0] == '/') {
		const char *root = name[0] == '/' ? "" : build_directory;

		try_path(&hunt, DEBUG_ORIGIN_TARGET, "%s/%s", root, name);
		try_path(&hunt, DEBUG_ORIGIN_HOST, "%s/%s", root, name);
	}
	/* The build's tree may have been moved, or its files gathered in one place. */
	try_user_directories(&hunt, "", name);
	try_path(&hunt, DEBUG_ORIGIN_TARGET, "%s/%s", directory, name);
	if (base_name != name) {
		try_user_directories(&hunt, "", base_name);
		try_path(&hunt, DEBUG_ORIGIN_TARGET, "%s/%s", directory, base_name);
	}
	return end_offers(&hunt);
}
