#include "daemon/pipeline/heap/allocators.h"

#include <stdio.h>

#include "base/array.h"
#include "base/prefix.h"
#include "symbolizer/symbol_table.h"

enum {
	LONGEST_NAME = 60
};

enum name_family {
	FAMILY_MAPPING,
	FAMILY_STANDARD, /* These may have one of the prefixes. */
	FAMILY_OWN, /* Only one allocator has the name. */
	/* libstdc++'s only call malloc and free, so these count only beside an allocator's own. */
	FAMILY_CXX,
	FAMILY_COUNT,
};

static const char *const prefixes[] = { "__libc_", "je_", "_rjem_", "tc_", "mi_" };

/* Each list has a blank before and after each name. */
static const struct {
	enum name_family family;
	enum heap_operation operation;
	uint8_t arguments[HEAP_ARGUMENTS];
	const char *names;
} known[] = {
	{ FAMILY_MAPPING, HEAP_MAP, { 0, 2, 3, 4 }, " mmap mmap64 " },
	{ FAMILY_MAPPING, HEAP_UNMAP, { 1, 2 }, " munmap " },
	{ FAMILY_MAPPING, HEAP_REMAP, { 1, 3, 2 }, " mremap " },
	{ FAMILY_MAPPING, HEAP_LOAD, { 0 }, " dlopen dlmopen " },

	{ FAMILY_STANDARD, HEAP_ALLOCATE, { 0, 1 }, " malloc valloc pvalloc mallocx " },
	{ FAMILY_STANDARD, HEAP_ALLOCATE, { 0, 2 }, " memalign aligned_alloc " },
	{ FAMILY_STANDARD, HEAP_ALLOCATE, { 0, 2, 1 }, " calloc " },
	{ FAMILY_STANDARD, HEAP_ALLOCATE_INTO, { 1, 3 }, " posix_memalign " },
	{ FAMILY_STANDARD, HEAP_REALLOCATE, { 1, 2 }, " realloc rallocx " },
	{ FAMILY_STANDARD, HEAP_REALLOCATE, { 1, 3, 2 }, " reallocarray " },
	{ FAMILY_STANDARD,
	  HEAP_FREE,
	  { 1 },
	  " free cfree free_sized free_aligned_sized dallocx sdallocx " },

	{ FAMILY_OWN,
	  HEAP_ALLOCATE,
	  { 0, 1 },
	  " mi_zalloc mi_malloc_small mi_zalloc_small mi_malloc_aligned mi_zalloc_aligned mi_new "
	  "mi_new_nothrow mi_new_aligned mi_new_aligned_nothrow " },
	{ FAMILY_OWN, HEAP_ALLOCATE, { 0, 2, 1 }, " mi_mallocn mi_calloc_aligned mi_new_n " },
	{ FAMILY_OWN,
	  HEAP_REALLOCATE,
	  { 1, 2 },
	  " mi_rezalloc mi_realloc_aligned mi_rezalloc_aligned mi_new_realloc " },
	{ FAMILY_OWN, HEAP_REALLOCATE, { 1, 3, 2 }, " mi_reallocn mi_recalloc mi_new_reallocn " },
	{ FAMILY_OWN, HEAP_FREE, { 1 }, " mi_free_size mi_free_aligned mi_free_size_aligned " },

	{ FAMILY_CXX,
	  HEAP_ALLOCATE,
	  { 0, 1 },
	  " _Znwm _ZnwmRKSt9nothrow_t _ZnwmSt11align_val_t _ZnwmSt11align_val_tRKSt9nothrow_t "
	  "_Znam _ZnamRKSt9nothrow_t _ZnamSt11align_val_t _ZnamSt11align_val_tRKSt9nothrow_t " },
	{ FAMILY_CXX,
	  HEAP_FREE,
	  { 1 },
	  " _ZdlPv _ZdlPvm _ZdlPvRKSt9nothrow_t _ZdlPvSt11align_val_t _ZdlPvmSt11align_val_t "
	  "_ZdlPvSt11align_val_tRKSt9nothrow_t _ZdaPv _ZdaPvm _ZdaPvRKSt9nothrow_t "
	  "_ZdaPvSt11align_val_t _ZdaPvmSt11align_val_t _ZdaPvSt11align_val_tRKSt9nothrow_t " },
};

struct search {
	struct allocator_functions families[FAMILY_COUNT];
	bool has_malloc;
	bool is_glibc;
	bool has_leak_sanitizer;
	bool replaces_malloc; /* It is jemalloc, tcmalloc or mimalloc. */
	bool failed;
};

static void search_release(struct search *search)
{
	for (size_t i = 0; i < FAMILY_COUNT; i++)
		allocator_functions_release(&search->families[i]);
}

bool allocator_functions_start_at(const struct allocator_functions *functions, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < functions->list.count; i++)
		if (functions->list.items[i].code.start == elf_vaddr)
			return true;
	return false;
}

static bool add_once(struct allocator_functions *functions, struct allocator_function function)
{
	return allocator_functions_start_at(functions, function.code.start) ||
	       vector_push(&functions->list, function);
}

static bool is_listed(const char *names, const char *name)
{
	char word[LONGEST_NAME + 3];

	snprintf(word, sizeof(word), " %.*s ", LONGEST_NAME, name);
	return !strchr(name, ' ') && strstr(names, word);
}

/* A large program has a million symbols, and this rules out nearly all of them. */
static bool may_be_known(const char *name)
{
	return strlen(name) <= LONGEST_NAME &&
	       (after_prefix(name, "_Zn") || after_prefix(name, "_Zd") ||
		!after_prefix(name, "_Z"));
}

static void consider(struct search *search, const char *name, struct code_range code)
{
	const char *bare = name;

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		bare = after_prefix(name, prefixes[i]) ?: bare;
	search->has_malloc |= is_listed(" malloc calloc mallocx malloc_aligned ", bare);
	search->is_glibc |= strcmp(name, "__libc_mallopt") == 0;
	search->has_leak_sanitizer |= strcmp(name, "__lsan_do_leak_check") == 0;
	search->replaces_malloc |=
		is_listed(" tc_malloc mi_malloc ", name) || is_listed(" mallocx ", bare);
	for (size_t i = 0; i < ARRAY_LEN(known); i++) {
		struct allocator_function function = { code, known[i].operation,
						       .may_throw = known[i].family >= FAMILY_OWN };

		if (!is_listed(known[i].names, known[i].family == FAMILY_STANDARD ? bare : name))
			continue;
		memcpy(function.arguments, known[i].arguments, sizeof(function.arguments));
		search->failed |= !add_once(&search->families[known[i].family], function);
	}
}

/* Takes over the table, which may be NULL. */
static void search_table(struct search *search, struct symbol_table *table)
{
	char name[SYMBOL_SIZE];

	for (size_t i = 0; table && i < symbol_table_count(table); i++)
		if (symbol_table_name(table, i, name) && may_be_known(name))
			consider(search, name, symbol_table_range(table, i));
	symbol_table_free(table);
}

bool allocator_functions_find(struct elf_file *file, struct allocator_functions *out)
{
	SCOPED(search) struct search search = { 0 };

	search_table(&search, symbol_table_open_dynamic(file));
	search_table(&search, symbol_table_open_full(file));
	out->has_malloc = search.has_malloc;
	out->has_leak_sanitizer = search.has_leak_sanitizer;
	out->is_glibc = search.is_glibc && !search.replaces_malloc;

	/* Any program may have a function of its own that is called free. */
	const bool counts[FAMILY_COUNT] = { true, search.has_malloc, search.has_malloc,
					    search.replaces_malloc };
	for (size_t family = 0; family < FAMILY_COUNT; family++)
		for (size_t i = 0; counts[family] && i < search.families[family].list.count; i++)
			search.failed |= !add_once(out, search.families[family].list.items[i]);
	return !search.failed;
}
