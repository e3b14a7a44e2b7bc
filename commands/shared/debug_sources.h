/* Where `report` and `query` get a binary's symbols from, given only its build ID and its path. */
#pragma once

#include <limits.h>

#include "binary/binary.h"
#include "commands/shared/options.h"
#include "daemon/host/target_access.h"
#include "daemon/host/user.h"
#include "daemon/pipeline/advice/remedy.h"

/* Apart from the numbers of any command's own options. */
enum {
	OPTION_LATE_DEBUG_DIR = FIRST_OWN_OPTION + 256,
	OPTION_LATE_DEBUGINFOD,
};

/* clang-format off */
#define DEBUG_SOURCE_OPTIONS                                             \
	{ "debug-dir", required_argument, NULL, OPTION_LATE_DEBUG_DIR }, \
	{ "debuginfod", no_argument, NULL, OPTION_LATE_DEBUGINFOD }

#define DEBUG_SOURCE_HELP \
	"Naming frames such as [libz.so.1+0x4b20], by their build ID:\n" \
	"      --debug-dir DIR     look for debug files here and in /usr/lib/debug; may be repeated\n" \
	"      --debuginfod        download debug files from DEBUGINFOD_URLS\n"
/* clang-format on */

/* Zero it to begin. */
struct debug_sources {
	struct debug_directories directories;
	bool downloads;
	struct user downloader;
};

void debug_sources_deinit(struct debug_sources *sources);

/* Passes over options that are not its own. */
int debug_sources_set(struct debug_sources *sources, int option, const char *value,
		      struct error *err);
/* Checks the directories, and that a download could be tried. Call it before any confinement. */
int debug_sources_prepare(struct debug_sources *sources, struct error *err);

static inline bool debug_sources_are_given(const struct debug_sources *sources)
{
	return sources->downloads || sources->directories.paths.count;
}

/* So that advice does not ask for what has been given. */
static inline struct advice_setting debug_sources_advice(const struct debug_sources *sources,
							 enum advising_command command)
{
	return (struct advice_setting){ command,
					.has_debug_directory = sources->directories.paths.count,
					.downloads = sources->downloads };
}

/* As a policy takes it. */
static inline const struct user *debug_sources_downloader(const struct debug_sources *sources)
{
	return sources->downloads ? &sources->downloader : NULL;
}

struct found_build {
	struct binary *binary; /* NULL if no file of that build was found. */
	bool has_symbols; /* A full table, and not only the dynamic one. */
	char origin[PATH_MAX]; /* The path of the file that has them, or "debuginfod". */
	bool refused_stranger; /* A debug file was found, but is of another build. */
};

void found_build_release(struct found_build *build);

/* Every file is opened through `access`, which the result borrows. */
void debug_sources_find(const struct debug_sources *sources, const struct target_access *access,
			const struct build_id *id, const char *path, struct found_build *out);
