#include "commands/shared/debug_sources.h"

#include "base/error.h"
#include "binary/compressed.h"
#include "commands/shared/local_binary.h"
#include "daemon/host/debuginfod.h"

void debug_sources_deinit(struct debug_sources *sources)
{
	vector_deinit(&sources->directories.paths);
}

int debug_sources_set(struct debug_sources *sources, int option, const char *value,
		      struct error *err)
{
	sources->downloads |= option == OPTION_LATE_DEBUGINFOD;
	if (option == OPTION_LATE_DEBUG_DIR && !vector_push(&sources->directories.paths, value))
		return error_no_memory(err);
	return 0;
}

int debug_sources_prepare(struct debug_sources *sources, struct error *err)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < sources->directories.paths.count; i++)
		rc = debug_directory_check(sources->directories.paths.items[i], err);
	if (rc < 0 || !sources->downloads)
		return rc;
	sources->downloader = debuginfod_user();
	return debuginfod_check(err);
}

void found_build_release(struct found_build *build)
{
	binary_free(MOVE(build->binary));
}

/* The process is gone, so every path is taken as this host has it. */
static int open_on_host(void *access, enum debug_origin origin, const char *path)
{
	(void)origin;
	return target_open(access,
			   &(struct file_request){ .kind = FILE_DEBUG_OF_USER, .path = path });
}

static bool has_symbols(const struct elf_file *file)
{
	return file && elf_file_section(file, ".symtab");
}

static bool has_symbols_and_dwarf(const struct elf_file *file)
{
	return has_symbols(file) && debug_section_find(file, "info");
}

/* Returns whether the main file is now a downloaded one. */
static bool download_what_is_missing(const struct target_access *access, const struct build_id *id,
				     const struct elf_file *file, struct debug_files *debug)
{
	struct elf_file *download =
		has_symbols_and_dwarf(debug->main ?: file) ? NULL : debuginfod_open(access, id);

	if (download) {
		elf_file_free(debug->main);
		debug->main = download;
	}

	const struct elf_file *holder = debug->main ?: file;
	struct build_id shared_id = holder ? debug_shared_build_id(holder) : (struct build_id){ 0 };
	if (shared_id.size && !debug->shared)
		debug->shared = debuginfod_open(access, &shared_id);
	return download;
}

void debug_sources_find(const struct debug_sources *sources, const struct target_access *access,
			const struct build_id *id, const char *path, struct found_build *out)
{
	struct debug_search search = { open_on_host, (void *)access, sources->directories };
	/* The binary is not needed, but its unwind table and its link to a debug file both help. */
	struct elf_file *file = debug_search_binary(&search, id, path, out->origin);
	struct debug_files debug = file ? debug_files_find(file, path, &search) :
					  debug_files_find_by_id(id, path, &search);

	if (debug.main_path)
		snprintf(out->origin, sizeof(out->origin), "%s", debug.main_path);
	if (sources->downloads && download_what_is_missing(access, id, file, &debug))
		snprintf(out->origin, sizeof(out->origin), "debuginfod");
	out->has_symbols = has_symbols(debug.main) || has_symbols(file);
	out->refused_stranger = debug.refused_stranger;
	file = file ?: MOVE(debug.main);
	out->binary = file ? binary_new(file, debug) : NULL;
	if (!file)
		free(debug.binary_path);
}
