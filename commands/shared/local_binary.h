/* Opens a binary and its debug files with this process's own rights, for the one-shot commands. */
#pragma once

#include "binary/binary.h"

/*
 * Opens a program, library or debug file. The error names the path, and says which it is:
 * unreadable, not ELF, for another architecture, cut short, or not linked.
 */
int local_binary_open(const char *path, struct debug_directories directories, struct binary **out,
		      struct error *err);

/*
 * The same for a descriptor, which it takes over even on failure. Messages name `path`. Debug files
 * are sought beside `real_path`, and opened only through `search`.
 */
int local_binary_adopt(int fd, const char *path, const char *real_path,
		       const struct debug_search *search, struct binary **out, struct error *err);

/* The check that both make of a file that is ELF. */
int local_binary_check(const struct elf_file *file, struct error *err);

/* Returns a descriptor of a regular file, or -errno. Opens no device and waits for no pipe. */
int local_file_open(const char *path, struct error *err);

/* NULL only for an architecture that is not supported. */
const char *local_machine_name(const struct elf_file *file);

/* Both check a value of --debug-dir. The second also adds it to the list, which borrows it. */
int debug_directory_check(const char *path, struct error *err);
int debug_directories_add(struct debug_directories *directories, const char *path,
			  struct error *err);
