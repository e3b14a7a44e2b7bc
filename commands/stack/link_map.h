/*
 * The mapped files of a core that does not list them, as qemu-user's do not. The auxiliary vector
 * places the program, and the loader's own list, in the core's memory, places the libraries.
 */
#pragma once

struct core_access;
struct error;

/* Adds to the core's mappings, whose paths then live as long as `files`. */
int link_map_list_files(struct core_access *files, struct error *err);
