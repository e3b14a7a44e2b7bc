/*
 * One piece of HotSpot's generated code: the interpreter, a stub, or one compilation of a method,
 * which HotSpot calls an nmethod.
 */
#pragma once

#include "runtimes/hotspot/layout.h"

enum {
	BLOB_NAME_SIZE = 64,
	MAX_BLOB_HEAD_BYTES = 384,
};

enum blob_kind {
	BLOB_COMPILED,
	BLOB_NATIVE_WRAPPER, /* The nmethod of a native method. It calls the C function. */
	BLOB_INTERPRETER,
	BLOB_STUB,
};

/* Stubs that need a rule of their own. */
enum stub_role {
	STUB_OTHER,
	STUB_ADAPTERS, /* Between interpreted and compiled calls. */
	STUB_ROUTINES, /* Intrinsics, and the JVM's other routines, many to a blob. */
	STUB_UPCALL, /* From C to Java, without JNI. */
	STUB_THROWER,
	STUB_DEOPTIMIZER,
	STUB_UNLOCKER,
};

struct code_blob {
	enum blob_kind kind;
	enum stub_role role;
	uint32_t frame_bytes; /* With the return address. 0 if its frames have no fixed size. */
	uint64_t address;
	uint64_t end;
	uint64_t code;
	uint64_t identity; /* Of what tells it from a later blob at the same address. */
	const char *name; /* Of a stub. */

	/* The code cache keeps these. */
	uint64_t first_seen_ns;
	uint64_t missed_ns; /* When it was found to be freed; or 0. */
	uint64_t there_since_ns; /* From then on, no other code can have run at its addresses. */
	uint64_t used_ns; /* The time of the last sample that had it. */
	uint32_t seen_epoch; /* The code watch's `epoch`, when it was last seen. */
	uint32_t safe_truce; /* The code watch's `truce` in which it is known to have run; or 0. */
	bool awaits_recheck; /* It is on somebody's list for code_cache_recheck. */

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

static inline bool blob_is_nmethod(const struct code_blob *blob)
{
	return blob->kind == BLOB_COMPILED || blob->kind == BLOB_NATIVE_WRAPPER;
}

/* Fills in the blob at `blob->address`, but for its name. Returns false if there is none. */
bool blob_read(struct probe *probe, const struct vm_layout *layout, struct code_blob *blob,
	       char name[BLOB_NAME_SIZE]);

/* The bytes that show whether it is still there: from the start of its block in the heap. */
struct memory_piece blob_head(const struct vm_layout *layout, uint64_t address);

/* Returns the `identity` of what has these bytes as its head, or 0 if the block is free. */
uint64_t blob_identity(const struct vm_layout *layout, const uint8_t *head_bytes, bool is_nmethod);
