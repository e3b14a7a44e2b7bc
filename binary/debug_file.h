/* Finding the files that hold a binary's debug information. A file of another build is refused. */
#pragma once

#include <limits.h>

#include "binary/elf_file.h"

enum debug_origin {
	DEBUG_ORIGIN_TARGET, /* The file system as the binary's process sees it. */
	DEBUG_ORIGIN_HOST,
	DEBUG_ORIGIN_USER, /* Below a directory that the user named. */
};

/* The values of --debug-dir. A copy borrows the list. */
struct debug_directories {
	VECTOR(const char *) paths;
};

struct debug_search {
	/* Returns a descriptor of a regular file, or -errno. */
	int (*open)(void *context, enum debug_origin origin, const char *path);
	void *context;
	struct debug_directories directories;
};

struct debug_files {
	struct elf_file *main; /* NULL if there is none. */
	char *main_path; /* Where the search found it, or NULL. */
	struct elf_file *shared; /* What dwz moved out of it; NULL if there is none. */
	bool refused_stranger; /* A candidate was found, but came from another build. */
	/* For split DWARF, which is sought when it is needed. Both are zero if it cannot be. */
	struct debug_search search;
	char *binary_path;
};

/*
 * `path` is where the process sees `file`. The results are for binary_new, which frees them. They
 * borrow the search's context and directories.
 */
struct debug_files debug_files_find(const struct elf_file *file, const char *path,
				    const struct debug_search *search);

/* The same for a binary that is not at hand. `path` is where it was. */
struct debug_files debug_files_find_by_id(const struct build_id *id, const char *path,
					  const struct debug_search *search);
/* Seeks the binary itself, where it was and in the user's directories. Returns NULL for none. */
struct elf_file *debug_search_binary(const struct debug_search *search, const struct build_id *id,
				     const char *path, char found_path[PATH_MAX]);

/* The build ID of the file that dwz shares with this one; of size 0 if there is none. */
struct build_id debug_shared_build_id(const struct elf_file *file);

/* Split DWARF has no build ID, so whoever reads a candidate judges it. */
struct debug_taker {
	bool (*take)(void *context, struct elf_file *candidate); /* Borrows the file. */
	void *context;
};

/* These offer .dwp packages, and one unit's .dwo files, until one is taken; and return whether. */
bool debug_files_offer_packages(const struct debug_files *debug, struct debug_taker taker);
bool debug_files_offer_units(const struct debug_files *debug, const char *build_directory,
			     const char *name, struct debug_taker taker);
