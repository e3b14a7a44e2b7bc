/*
 * The static libraries of elfutils 0.192, as in Debian 13, call these functions but lack them
 * (sourceware bug 32293). Each is its namesake in <search.h>, on a struct that starts with the
 * tree's root. A lock may follow the root; cairn uses elfutils from one thread.
 */
#include <elfutils/version.h>
#include <search.h>
#include <stddef.h>

#if _ELFUTILS_VERSION == 192
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* A distribution may have mended its libraries. */
#define FALLBACK __attribute__((weak))

FALLBACK void eu_search_tree_init(void **root)
{
	*root = NULL;
}

FALLBACK void *eu_tsearch(const void *key, void **root, comparison_fn_t compare)
{
	return tsearch(key, root, compare);
}

FALLBACK void *eu_tfind(const void *key, void **root, comparison_fn_t compare)
{
	return tfind(key, root, compare);
}

FALLBACK void *eu_tdelete(const void *key, void **root, comparison_fn_t compare)
{
	return tdelete(key, root, compare);
}

FALLBACK void eu_tdestroy(void **root, void (*free_node)(void *))
{
	tdestroy(*root, free_node);
	*root = NULL;
}

FALLBACK void eu_search_tree_fini(void **root, void (*free_node)(void *))
{
	eu_tdestroy(root, free_node);
}
#endif
