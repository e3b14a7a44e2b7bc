/* The functions of the allocators that cairn knows, found by their names. */
#pragma once

#include "binary/elf_file.h"
#include "bpf/heap.h"

struct allocator_function {
	struct code_range code;
	enum heap_operation operation;
	/* For each heap_argument, which of the function's own it is, from 1; or 0 for none. */
	uint8_t arguments[HEAP_ARGUMENTS];
	bool may_throw;
};

struct allocator_functions {
	VECTOR(struct allocator_function) list; /* No two have one address. */
	bool has_malloc; /* Otherwise the list has at most mmap and its kin. */
	bool is_glibc;
	bool has_leak_sanitizer;
};

static inline void allocator_functions_release(struct allocator_functions *functions)
{
	vector_deinit(&functions->list);
}

/* Fills a zeroed list from the file's own symbols. Returns false when memory runs out. */
bool allocator_functions_find(struct elf_file *file, struct allocator_functions *out);
bool allocator_functions_start_at(const struct allocator_functions *functions, uint64_t elf_vaddr);
