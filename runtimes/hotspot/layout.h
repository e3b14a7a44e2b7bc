/*
 * Where one JVM keeps what is read of it. HotSpot publishes that in tables (gHotSpotVMStructs and
 * gHotSpotVMTypes) for its own debugger. They are filled in as it starts, so the file lacks them.
 */
#pragma once

#include "bpf/runtime.h"
#include "runtimes/hotspot/memory.h"

/* Fields, static variables and the sizes of types. layout.c has HotSpot's names for each. */
enum vm_item {
	/* Every version has these. */
	VM_MAJOR_VERSION,
	VM_CALL_STUB_RETURN,
	VM_PERF_DATA,
	VM_JAVA_HEAP,
	VM_HAS_AGENT,
	VM_NEWEST_LOADER,
	JAVA_HEAP_COLLECTIONS,
	ARRAY_LENGTH,
	ARRAY_ITEMS,
	HEAP_MEMORY,
	HEAP_SEGMENT_MAP,
	HEAP_SEGMENT_SHIFT,
	SIZE_OF_HEAP,
	SPACE_START,
	SPACE_END,
	BLOCK_IS_USED,
	SIZE_OF_BLOCK,
	BLOB_NAME,
	BLOB_SIZE,
	BLOB_FRAME_WORDS,
	NMETHOD_METHOD,
	NMETHOD_COMPILE_ID,
	NMETHOD_STUB_OFFSET,
	NMETHOD_EXCEPTION_OFFSET,
	NMETHOD_ORIGINAL_PC_OFFSET,
	NMETHOD_PLACES_OFFSET,
	PLACE_PC_OFFSET,
	PLACE_SCOPE_OFFSET,
	SIZE_OF_PLACE,
	METHOD_CONSTANT_PART,
	CONSTANT_PART_POOL,
	CONSTANT_PART_FLAGS,
	CONSTANT_PART_CODE_SIZE,
	CONSTANT_PART_NAME_INDEX,
	SIZE_OF_CONSTANT_PART,
	POOL_HOLDER,
	POOL_CACHE,
	SIZE_OF_POOL,
	SIZE_OF_POOL_CACHE,
	CACHE_ENTRY_POOL_INDEX,
	SIZE_OF_CACHE_ENTRY,
	CLASS_NAME,
	CLASS_LOADER,
	LOADER_NEXT,
	SYMBOL_LENGTH,
	SYMBOL_TEXT,

	/* Of the rest, a version has some. Which ones it has tells how it is to be read. */
	FIRST_OPTIONAL_ITEM,
	VM_ONLY_CODE_HEAP = FIRST_OPTIONAL_ITEM,
	VM_CODE_HEAPS,
	BLOB_CODE,
	BLOB_CODE_OFFSET,
	BLOB_DATA_OFFSET,
	BLOB_MUTABLE_DATA,
	BLOB_RELOCATION_SIZE,
	NMETHOD_DEOPT_HANDLER,
	NMETHOD_DEOPT_HANDLER_OFFSET,
	NMETHOD_HANDLE_DEOPT_HANDLER,
	NMETHOD_HANDLE_DEOPT_HANDLER_OFFSET,
	NMETHOD_SCOPES,
	NMETHOD_SCOPES_OFFSET,
	NMETHOD_METADATA_OFFSET,
	NMETHOD_DEPENDENCIES_OFFSET,
	NMETHOD_IMMUTABLE_DATA,
	NMETHOD_IMMUTABLE_SIZE,
	POOL_FILE_INDEX,
	CLASS_FILE_INDEX,
	POOL_CACHE_METHOD_ENTRIES,
	LOADER_IS_FOR_ONE_CLASS,
	LOADER_OBJECT,
	VM_CLASS_PATH_LOADER,
	VM_ITEM_COUNT,
};

enum {
	MAX_NAMED_STUBS = 96,
	STUB_NAME_SIZE = 48,
	VM_SYMBOL_SIZE = 512,
};

struct vm_layout {
	unsigned version; /* 17 for JDK 17. */
	struct vm_place {
		uint64_t at; /* A field's offset, a variable's address, or a type's size. */
		uint8_t size; /* Of the field or variable; 0 if this version lacks the item. */
	} items[VM_ITEM_COUNT];
	/* The variables that hold the addresses of intrinsics, such as those that copy arrays. */
	size_t stub_count;
	struct named_stub {
		uint64_t variable;
		char name[STUB_NAME_SIZE];
	} stubs[MAX_NAMED_STUBS];
};

/*
 * `bias` is that of the JVM's binary. Fails with -EAGAIN if the tables cannot be read yet, and with
 * -ENOTSUP if they are of a version that is not known.
 */
int vm_layout_read(struct probe *probe, const struct runtime_recipe *recipe, uint64_t bias,
		   struct vm_layout *out);

static inline bool vm_has(const struct vm_layout *layout, enum vm_item item)
{
	return layout->items[item].size;
}

static inline uint64_t vm_at(const struct vm_layout *layout, enum vm_item item)
{
	return layout->items[item].at;
}

/* Reads a field of the object at the address, or with an address of 0 a static variable. */
static inline uint64_t vm_read(struct probe *probe, const struct vm_layout *layout, uint64_t object,
			       enum vm_item item)
{
	return probe_number(probe, object + layout->items[item].at, layout->items[item].size);
}

/* Reads the text of a `Symbol` as UTF-8, and cuts it to the size. */
char *vm_read_symbol(struct probe *probe, const struct vm_layout *layout, uint64_t symbol,
		     char out[VM_SYMBOL_SIZE]);

/* Reads a number in HotSpot's form of one to five bytes (UNSIGNED5), and moves past it. */
uint32_t vm_read_packed(struct probe *probe, const struct vm_layout *layout, uint64_t *address);
