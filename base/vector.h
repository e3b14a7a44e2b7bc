/* Growable arrays. A zeroed vector is empty; growing may move the items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define VECTOR(type)             \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

enum {
	MIN_HUGE_PAGES_BYTES = 4 << 20
};

/* It does nothing for fewer bytes than that. */
void prefer_huge_pages(void *bytes, size_t size);
bool vector_grow(void *items_pointer, size_t *capacity, size_t needed, size_t item_size);

/* These three yield false when memory runs out, and leave the vector as it was. */
#define vector_reserve(vector, needed)     \
	((needed) <= (vector)->capacity || \
	 vector_grow(&(vector)->items, &(vector)->capacity, needed, sizeof(*(vector)->items)))

#define vector_push(vector, ...)                        \
	(vector_reserve(vector, (vector)->count + 1) && \
	 ((vector)->items[(vector)->count] = (__VA_ARGS__), ++(vector)->count))

/* Replaces the items with `size` zeroed ones, at least one. */
#define vector_zero(vector, size)        \
	(vector_reserve(vector, size) && \
	 ((vector)->count = (size),      \
	  memset((vector)->items, 0, (size) * sizeof(*(vector)->items))))

void vector_cut(void *items_pointer, size_t *capacity, size_t count, size_t item_size);

/* Frees the capacity beyond the count. An empty vector keeps its memory. */
#define vector_shrink(vector) \
	vector_cut(&(vector)->items, &(vector)->capacity, (vector)->count, sizeof(*(vector)->items))

#define vector_sort(vector, compare)                                                          \
	((vector)->count ?                                                                    \
		 qsort((vector)->items, (vector)->count, sizeof(*(vector)->items), compare) : \
		 (void)0)

#define vector_deinit(vector) \
	(free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* For SCOPED(vector). */
static inline void vector_release(void *vector)
{
	free(*(void **)vector);
}
