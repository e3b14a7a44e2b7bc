/* The order of the search is that of ld.so(8). */
#include "commands/check/libraries.h"

#include <limits.h>
#include <string.h>

#include "base/error.h"
#include "binary/dynamic.h"
#include "commands/shared/local_binary.h"

#define CACHE_PATH "/etc/ld.so.cache"
#define CACHE_MAGIC "glibc-ld.so.cache1.1"
#define MUSL_LOADER "ld-musl-"
#define DEFAULT_DIRECTORIES "/lib64:/usr/lib64:/lib:/usr/lib"

enum {
	MAX_LIBRARIES = 1024,
	MAX_LIST_SIZE = 16 * PATH_MAX,
	MAX_CACHE_BYTES = 16 << 20,
	CACHE_HEADER_BYTES = 48,
};

struct finder {
	const struct elf_file *program;
	struct libraries *found;
	char loader[PATH_MAX];
	char lib_directory[PATH_MAX]; /* What $LIB stands for. */
	bool is_musl;
	/* glibc's cache of names, or musl's list of directories. */
	struct blob system;
	char library_path[MAX_LIST_SIZE]; /* LD_LIBRARY_PATH, filled in. */
};

/* Lists of directories, with $ORIGIN and $LIB filled in. */
struct search_paths {
	char rpath[MAX_LIST_SIZE];
	char runpath[MAX_LIST_SIZE];
};

static struct elf_file *open_like(const struct elf_file *program, const char *path)
{
	SCOPED(elf_file) struct elf_file *file = NULL;
	int fd = local_file_open(path, NULL);

	if (fd < 0 || elf_file_open(fd, &file, NULL) < 0 || file->machine != program->machine ||
	    file->is_64_bit != program->is_64_bit)
		return NULL;
	return MOVE(file);
}

/* These return a path on the heap, or NULL. */
static char *try_file(const struct finder *finder, const char *path)
{
	SCOPED(elf_file) struct elf_file *file = open_like(finder->program, path);

	return file ? strdup(path) : NULL;
}

static char *try_directories(const struct finder *finder, const char *list, const char *name)
{
	char *found = NULL, path[PATH_MAX];

	while (list && *list && !found) {
		int length = (int)strcspn(list, ":\n");

		if (length &&
		    snprintf(path, sizeof(path), "%.*s/%s", length, list, name) < PATH_MAX)
			found = try_file(finder, path);
		list += length + (list[length] != '\0');
	}
	return found;
}

static const char *cache_string(struct cursor cache, uint32_t offset)
{
	cursor_seek(&cache, offset);
	return cursor_string(&cache);
}

/* Builds for particular processors are passed over: the binary may run on any. */
static char *try_cache(const struct finder *finder, const char *name)
{
	struct cursor cur = cursor_over(finder->system.data, finder->system.size);
	char *found = NULL;

	cursor_expect(&cur, CACHE_MAGIC);
	uint32_t count = cursor_le32(&cur);
	cursor_seek(&cur, CACHE_HEADER_BYTES);
	for (; count > 0 && !cur.failed && !found; count--) {
		cursor_le32(&cur); /* Flags. */
		uint32_t key = cursor_le32(&cur), value = cursor_le32(&cur);
		cursor_le32(&cur); /* The oldest kernel. */
		if (cursor_le64(&cur) == 0 && strcmp(cache_string(cur, key), name) == 0)
			found = try_file(finder, cache_string(cur, value));
	}
	return found;
}

/* That of another machine's program is not at its own path. */
static char *find_loader(const struct finder *finder)
{
	char *found = try_file(finder, finder->loader);

	return found ?: try_directories(finder, finder->library_path, basename(finder->loader));
}

static char *search(const struct finder *finder, const struct search_paths *paths, const char *name)
{
	/* The loader is loaded already, and musl's is its C library too. */
	if (strcmp(name, finder->loader) == 0 || strcmp(name, basename(finder->loader)) == 0 ||
	    (finder->is_musl && strncmp(name, "libc.", strlen("libc.")) == 0))
		return find_loader(finder);
	if (strchr(name, '/'))
		return try_file(finder, name);

	char *found = paths->runpath[0] ? NULL : try_directories(finder, paths->rpath, name);
	if (!found)
		found = try_directories(finder, finder->library_path, name);
	if (!found)
		found = try_directories(finder, paths->runpath, name);
	if (!found && finder->system.size)
		found = finder->is_musl ?
				try_directories(finder, (const char *)finder->system.data, name) :
				try_cache(finder, name);
	return found ? found : try_directories(finder, DEFAULT_DIRECTORIES, name);
}

/* `text` is a list, or one path. Each item gets a colon after it. */
static void append_expanded(const struct finder *finder, char list[MAX_LIST_SIZE], const char *text,
			    const char *origin)
{
	struct cursor cur = cursor_over(text, strlen(text));
	size_t used = strlen(list), room = strlen(origin) + strlen(finder->lib_directory) + 4;

	for (size_t start = used; text[0] && used + room < MAX_LIST_SIZE;) {
		bool is_last = !cursor_remaining(&cur);

		if (is_last || cursor_accept(&cur, ":")) {
			/* To glibc, an empty item is the working directory. */
			used = stpcpy(list + used, used == start && !finder->is_musl ? ".:" : ":") -
			       list;
			start = used;
		} else if (cursor_accept(&cur, "$ORIGIN") || cursor_accept(&cur, "${ORIGIN}")) {
			used = stpcpy(list + used, origin) - list;
		} else if (cursor_accept(&cur, "$LIB") || cursor_accept(&cur, "${LIB}")) {
			used = stpcpy(list + used, finder->lib_directory) - list;
		} else {
			list[used++] = (char)cursor_u8(&cur);
		}
		if (is_last)
			break;
	}
	list[used] = '\0';
}

static void find_origin(const char *path, char origin[PATH_MAX])
{
	snprintf(origin, PATH_MAX, "%.*s", (int)(basename(path) - path - 1), path);
}

static bool is_listed(const struct libraries *libraries, const char *name)
{
	for (size_t i = 0; i < libraries->list.count; i++)
		if (strcmp(libraries->list.items[i].name, name) == 0)
			return true;
	return false;
}

static int add_library(struct finder *finder, const struct search_paths *paths, const char *name,
		       struct error *err)
{
	struct libraries *found = finder->found;

	if (is_listed(found, name))
		return 0;
	if (found->list.count == MAX_LIBRARIES)
		return error_set(err, -E2BIG, "it needs more than %d libraries; use --no-libraries",
				 MAX_LIBRARIES);
	if (!vector_reserve(&found->list, found->list.count + 1))
		return error_no_memory(err);

	struct library *library = &found->list.items[found->list.count++];
	*library =
		(struct library){ strdup(name), search(finder, paths, name), strdup(paths->rpath) };
	return library->name && library->inherited_paths ? 0 : error_no_memory(err);
}

static int add_needs(struct finder *finder, const struct elf_file *file, const char *path,
		     const char *inherited_paths, struct error *err)
{
	SCOPED(blob) struct blob entries = dynamic_load(file);
	struct file_range strings = dynamic_tables_find(file).strings;
	struct search_paths paths = { "", "" };
	char text[MAX_LIST_SIZE], origin[PATH_MAX];
	uint64_t tag, value;
	int rc = 0;

	if (!entries.data)
		return 0;
	find_origin(path, origin);

	struct cursor cur = cursor_over(entries.data, entries.size);
	while (dynamic_next(file, &cur, &tag, &value))
		if ((tag == DT_RPATH || tag == DT_RUNPATH) && value < strings.size &&
		    elf_file_read_string(file, strings.offset + value, text, sizeof(text)))
			append_expanded(finder, tag == DT_RPATH ? paths.rpath : paths.runpath, text,
					origin);
	strncat(paths.rpath, inherited_paths, MAX_LIST_SIZE - 1 - strlen(paths.rpath));

	cur = cursor_over(entries.data, entries.size);
	while (rc == 0 && dynamic_next(file, &cur, &tag, &value))
		if (tag == DT_NEEDED && value < strings.size &&
		    elf_file_read_string(file, strings.offset + value, text, PATH_MAX)) {
			char name[MAX_LIST_SIZE] = "";

			append_expanded(finder, name, text, origin);
			*(strrchr(name, ':') ?: name) = '\0';
			rc = add_library(finder, &paths, name, err);
		}
	return rc;
}

/* With a NUL after it. It is empty if there is no such file. */
static struct blob read_whole(const char *path)
{
	SCOPED(fd) int fd = local_file_open(path, NULL);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) != 0 || status.st_size > MAX_CACHE_BYTES)
		return (struct blob){ 0 };

	uint8_t *bytes = calloc(1, status.st_size + 1);
	ssize_t size = bytes ? read(fd, bytes, status.st_size) : 0;
	return (struct blob){ bytes, size > 0 ? size : 0 };
}

static void read_system_paths(struct finder *finder)
{
	const Elf64_Phdr *segment = elf_file_segment(finder->program, PT_INTERP);
	char path[PATH_MAX] = CACHE_PATH;

	if (segment)
		elf_file_read_string(finder->program, segment->p_offset, finder->loader,
				     sizeof(finder->loader));

	const char *name = strstr(finder->loader, MUSL_LOADER);
	finder->is_musl = name;
	if (name)
		snprintf(path, sizeof(path), "/etc/%.*s.path", (int)strcspn(name, "./"), name);
	finder->system = read_whole(path);
}

/* glibc is built with its own directory as $LIB: lib64, or lib/x86_64-linux-gnu. */
static void find_lib_directory(struct finder *finder)
{
	SCOPED(heap) char *libc = try_cache(finder, "libc.so.6");
	const char *start = libc ? strstr(libc, "/lib") : NULL;

	find_origin(start && strchr(start + 1, '/') ? start + 1 : "lib/", finder->lib_directory);
}

static void read_library_path(struct finder *finder, const char *program_path)
{
	char text[MAX_LIST_SIZE], origin[PATH_MAX];

	snprintf(text, sizeof(text), "%s", getenv("LD_LIBRARY_PATH") ?: "");
	for (char *semicolon = text; !finder->is_musl && (semicolon = strchr(semicolon, ';'));)
		*semicolon = ':';
	find_origin(program_path, origin);
	append_expanded(finder, finder->library_path, text, origin);
}

int libraries_find(const struct elf_file *file, const char *path, struct libraries *out,
		   struct error *err)
{
	struct finder finder = { .program = file, .found = out };
	/* A program's $ORIGIN is where it really is, and a library's is where it was found. */
	SCOPED(heap) char *real_path = realpath(path, NULL);

	read_system_paths(&finder);
	find_lib_directory(&finder);
	read_library_path(&finder, real_path ?: path);

	int rc = add_needs(&finder, file, real_path ?: path, "", err);
	for (size_t i = 0; rc == 0 && i < out->list.count; i++) {
		struct library library = out->list.items[i];
		SCOPED(elf_file)
		struct elf_file *needed = library.path ? open_like(file, library.path) : NULL;

		if (needed)
			rc = add_needs(&finder, needed, library.path, library.inherited_paths, err);
	}
	if (rc == 0 && finder.loader[0])
		rc = add_library(&finder, &(struct search_paths){ "", "" }, finder.loader, err);
	blob_release(&finder.system);
	return rc;
}

void libraries_release(struct libraries *libraries)
{
	for (size_t i = 0; i < libraries->list.count; i++) {
		free(libraries->list.items[i].name);
		free(libraries->list.items[i].path);
		free(libraries->list.items[i].inherited_paths);
	}
	vector_deinit(&libraries->list);
}
