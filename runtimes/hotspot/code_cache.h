/*
 * HotSpot's generated code. It lies in a few heaps, as blobs: the interpreter, stubs, and a blob
 * for each compilation of a method, which HotSpot calls an nmethod.
 */
#pragma once

#include <string.h>

#include "base/arena.h"
#include "base/hash_map.h"
#include "runtimes/hotspot/layout.h"

enum {
	MAX_CODE_HEAPS = 4,
	BLOB_NAME_SIZE = 64,
};

enum blob_kind {
	BLOB_COMPILED,
	BLOB_NATIVE_WRAPPER, /* The nmethod of a native method. It calls the C function. */
	BLOB_INTERPRETER,
	BLOB_STUB,
};

struct code_blob {
	enum blob_kind kind;
	uint32_t frame_bytes; /* With the return address. 0 if its frames have no fixed size. */
	uint64_t address;
	uint64_t end;
	uint64_t code;
	uint64_t identity; /* Of what tells it from a later blob at the same address. */
	uint64_t first_seen_ns;
	uint64_t missed_ns; /* When it was found to be freed; or 0. */
	uint64_t there_since_ns; /* From then on, no other code can have run at its addresses. */
	uint64_t used_ns; /* The time of the last sample that had it. */
	uint32_t seen_epoch; /* The code cache's `epoch`, when it was last seen. */
	uint32_t safe_truce; /* The code cache's `truce` in which it is known to have run; or 0. */
	bool awaits_recheck; /* It is on somebody's list for code_cache_recheck. */
	const char *name; /* Of a stub. */

	/* The rest is of nmethods. Their code ends in small stubs for calls, and then handlers. */
	uint64_t method;
	uint64_t call_stubs;
	uint64_t handlers;
	uint64_t deopt_handlers[2];
	uint32_t original_pc_offset; /* From SP, in a frame that returns to one of those two. */
	/* A place (PcDesc) ties an offset in the code to a scope: a method, and its inliners. */
	uint32_t place_count;
	uint64_t places;
	struct memory_piece scopes;
	uint64_t metadata; /* The scopes' methods. */
};

/* Set the first three fields, and zero the rest. */
struct code_cache {
	struct jvm_memory *memory;
	const struct vm_layout *layout;
	struct arena *arena; /* It holds the blobs. */

	size_t heap_count;
	struct code_heap {
		uint64_t address;
		uint64_t start;
		uint64_t end;
		uint64_t segment_map;
		unsigned segment_shift;
	} heaps[MAX_CODE_HEAPS];
	struct hash_map blobs;
	uint64_t compilation_counter; /* Its address; 0 if it has not been found. */
	bool has_sought_counters;
	uint64_t bookkeeping_hash;
	uint32_t epoch; /* It changes whenever a blob may have been freed. */
	/*
	 * A truce is a time in which the JVM cannot free code that has run in it. So a blob that
	 * is checked for one sample needs no check for the next, until `truce` changes. From JDK 20
	 * only a later collection of the whole heap can free it, so each ends a truce. Before, it
	 * takes two passes of the sweeper, which publishes nothing; a truce is then a short time,
	 * unless `is_churning`.
	 */
	uint32_t truce;
	uint64_t truce_since_ns;
	struct memory_piece collection_counters[2]; /* The second may be empty. */
	uint64_t collections_hash;
	uint32_t truce_unload_epoch;
	bool is_churning; /* A blob was freed soon after it ran. */
	uint64_t polled_ns;
	uint64_t last_new_ns; /* The time of the last sample that showed a new blob. */
};

/* Returns false if the JVM has not made them yet. */
bool code_cache_find_heaps(struct code_cache *cache, struct probe *probe);
void code_cache_clear(struct code_cache *cache);

/* Brings `epoch` and `truce` up to date, and the counts of classes too. */
void code_cache_poll(struct code_cache *cache);

const struct code_heap *code_cache_heap_of(const struct code_cache *cache, uint64_t pc);

/* Returns NULL if no blob is there. One that was known already may need code_cache_recheck. */
struct code_blob *code_cache_find(struct code_cache *cache, uint64_t pc, uint64_t time_ns);

static inline bool blob_needs_recheck(const struct code_cache *cache, const struct code_blob *blob)
{
	return blob->seen_epoch != cache->epoch && blob->safe_truce != cache->truce &&
	       !blob->missed_ns;
}

/* Looks again at up to JVM_MAX_PIECES blobs that ran then. Returns whether any was freed. */
bool code_cache_recheck(struct code_cache *cache, struct code_blob **blobs, size_t count,
			uint64_t time_ns);

/* Stubs are known by their names, whose spelling changes a little with the version. */
static inline bool blob_is_named_like(const struct code_blob *blob, const char *part)
{
	return strcasestr(blob->name, part);
}

/* For a blob's contents, which do not change while it lives. */
static inline struct probe blob_probe(const struct code_cache *cache, const struct code_blob *blob)
{
	return (struct probe){ cache->memory, blob->first_seen_ns, false };
}
