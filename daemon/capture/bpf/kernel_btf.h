/*
 * The few kernel types that a BPF object reads. libbpf searches all of the kernel's types once for
 * each of them, which took a third of cairn's start; given only these, it has little to search.
 */
#pragma once

#include <stdbool.h>

struct btf;

/* Writes, as raw BTF, the kernel's structs whose names `wanted` has too. Returns 0 or -errno. */
int kernel_btf_extract(const struct btf *wanted, int fd);
/* Whether any of the kernel's types, or any member of one, has the name. */
bool kernel_btf_has_name(const char *name);
