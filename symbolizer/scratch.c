#include "symbolizer/scratch.h"

#include <stdalign.h>
#include <stddef.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
	SCRATCH_BYTES = 512 << 10
};

/* Each block follows its size, which keeps it aligned. */
struct block_header {
	alignas(max_align_t) size_t size;
};

static struct {
	struct block_header memory[SCRATCH_BYTES / sizeof(struct block_header)];
	size_t used; /* In items of `memory`. */
	jmp_buf *way_out;
} scratch;

void scratch_reset(jmp_buf *way_out)
{
	scratch.used = 0;
	scratch.way_out = way_out;
}

/* NOLINTBEGIN: the linker's --wrap chooses these names. */
void __wrap_abort(void)
{
	longjmp(*scratch.way_out, 1);
}

void *__wrap_malloc(size_t size)
{
	struct block_header *header = &scratch.memory[scratch.used];
	size_t items = 2 + size / sizeof(*header);

	if (items > SCRATCH_BYTES / sizeof(*header) - scratch.used)
		__wrap_abort();
	scratch.used += items;
	header->size = size;
	return header + 1;
}

void *__wrap_realloc(void *old, size_t size)
{
	size_t old_size = old ? ((struct block_header *)old)[-1].size : 0;
	void *block = __wrap_malloc(size);

	return old ? memcpy(block, old, old_size < size ? old_size : size) : block;
}

void __wrap_free(void *block)
{
	(void)block;
}

void *__wrap_xmalloc(size_t size) __attribute__((alias("__wrap_malloc")));
void *__wrap_xrealloc(void *old, size_t size) __attribute__((alias("__wrap_realloc")));
/* A failed assertion in LLVM's, up to its release 19 and after. */
void __wrap_abort_message(void) __attribute__((alias("__wrap_abort")));
void __wrap___abort_message(void) __attribute__((alias("__wrap_abort")));
/* NOLINTEND */
