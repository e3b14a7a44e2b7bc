/*
 * A JVM's memory, read a page at a time through a cache.
 *
 * The JVM runs on while it is read, so each reader says how fresh the bytes must be. Every request
 * also ends by reading how many classes have been unloaded and loaded. If the first number has not
 * changed since before a sample, no method that the sample ran can have been freed.
 */
#pragma once

#include <stddef.h>

#include "base/memory_pieces.h"

enum {
	JVM_PAGE_BYTES = 2048,
	JVM_MAX_PIECES = MAX_MEMORY_PIECES - 1, /* One is for the counts of classes. */
	MAX_CLASS_COUNTS_BYTES = 256,
};

/* One serves all JVMs. */
struct page_cache {
	uint32_t last_owner;
	size_t count;
	struct piece_contents answer;
	struct cached_page {
		uint64_t address;
		uint64_t read_ns;
		uint32_t owner;
		bool is_readable;
		uint8_t bytes[JVM_PAGE_BYTES];
	} pages[];
};

/* Returns one block from malloc, of about that size but never tiny; or NULL. */
struct page_cache *page_cache_new(size_t bytes);

struct piece_reader {
	/* Returns 0, -EAGAIN if a later request may be served, or another -errno if none will. */
	int (*read)(void *context, const struct memory_pieces *pieces, struct piece_contents *out);
	void *context;
};

/* Set the first three fields, and zero the rest. Times are by CLOCK_MONOTONIC. */
struct jvm_memory {
	struct piece_reader reader;
	struct page_cache *cache;
	uint32_t owner; /* Tells this JVM's pages from those of others. */

	int failure; /* Why no more can be read, as -errno; or 0. */
	uint64_t answered_ns; /* When the last request that was served began. */
	/*
	 * It begins with the count of loaded classes, and ends with that of unloaded ones; or it is
	 * one count that stands for both. It is empty until that has been found.
	 */
	struct memory_piece class_counts;
	uint64_t unloads;
	uint32_t unload_epoch; /* When it changes, methods need another look. */
	uint64_t no_unloads_since_ns;
	uint64_t loads;
	/* From this time on, no class can have had the memory of one that was alive. */
	uint64_t no_reuse_since_ns;
	/* The same for redefinition, which frees methods of any class and counts no unloading. */
	uint64_t no_uncounted_reuse_since_ns;
	bool may_have_freed_methods; /* By redefinition, and since a class was last loaded. */
	bool was_held_back; /* A read failed for a limit on rate or effort. The owner clears it. */
	uint64_t effort_left; /* In reads from the cache. At 0, all reads and requests fail. */
	uint64_t rested_ns;
};

/*
 * The JVM decides how much there is to read, and one sample could keep the reader busy for minutes.
 * So reading uses up effort, and this call gives some back for the time since the last.
 */
void jvm_memory_rest(struct jvm_memory *memory);

/*
 * Methods may have been freed with no class unloaded, at some time since `loads` had that value.
 * What is known of them holds until a class is loaded, which may take their addresses.
 */
void jvm_memory_note_uncounted_freeing(struct jvm_memory *memory, uint64_t earlier_loads);

/* If the JVM does not count its classes, each collection is taken to have replaced some. */
static inline bool jvm_memory_has_class_counters(const struct jvm_memory *memory)
{
	return memory->class_counts.size >= sizeof(uint64_t);
}

/* Bypasses the cache. Returns the contents, which last until the next read; or NULL. */
const struct piece_contents *jvm_memory_request(struct jvm_memory *memory,
						struct memory_pieces *pieces);

/* Reads with one freshness. As with a cursor, failure sticks, and later reads give zero. */
struct probe {
	struct jvm_memory *memory;
	uint64_t not_before_ns;
	bool failed;
};

/* Gets many pages with one request. It leaves out what does not fit, and the probe cannot fail. */
void probe_prefetch(const struct probe *probe, const struct memory_piece *ranges, size_t count);

bool probe_copy(struct probe *probe, uint64_t address, void *out, size_t size);
/* `size` is 1 to 8. */
uint64_t probe_number(struct probe *probe, uint64_t address, size_t size);
/* Copies text that ends in a NUL, and cuts it to the size. */
char *probe_text(struct probe *probe, uint64_t address, char *out, size_t size);

static inline uint64_t probe_word(struct probe *probe, uint64_t address)
{
	return probe_number(probe, address, sizeof(uint64_t));
}
