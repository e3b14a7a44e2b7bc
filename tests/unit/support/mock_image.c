#undef NDEBUG
#include <assert.h>

#include "base/array.h"
#include "tests/unit/support/mock_jvm.h"

enum {
	WORD = sizeof(uint64_t),
	VARIABLES = 128, /* The exports come before them. */
	FIRST_DATA = 256,
	SEGMENT_SHIFT = 7,
	SEGMENT_BYTES = 1 << SEGMENT_SHIFT,
	BLOCK_BYTES = 16,
	BLOB_HEAD_BYTES = 128,
	HANDLER_BYTES = 8,
	PLACE_BYTES = 12,
	POOL_BYTES = 24,
	CONSTANT_PART_BYTES = 16,
	CACHE_BYTES = 16,
	CACHE_ENTRY_BYTES = 8,
	NOW = 99,
};

/* The names are HotSpot's own, and the offsets are made up. A type has its size as the offset. */
static const struct row {
	const char *name;
	uint16_t offset;
	uint8_t size;
	uint8_t first_version;
	uint8_t last_version;
	bool is_static;
} rows[] = {
	{ "Abstract_VM_Version::_vm_major_version", 0, 4, 0, NOW, true },
	{ "StubRoutines::_call_stub_return_address", 8, 8, 0, NOW, true },
	{ "StubRoutines::_arraycopy", 16, 8, 0, NOW, true },
	{ "PerfMemory::_prologue", 24, 8, 0, NOW, true },
	{ "Universe::_collectedHeap", 32, 8, 0, NOW, true },
	{ "CodeCache::_heap", 40, 8, 0, 8, true },
	{ "CodeCache::_heaps", 40, 8, 9, NOW, true },
	{ "JvmtiExport::_can_walk_any_space", 48, 1, 0, NOW, true },
	{ "ClassLoaderDataGraph::_head", 56, 8, 0, NOW, true },
	{ "CollectedHeap::_total_collections", 8, 4, 0, NOW, false },
	{ "GenericGrowableArray::_len", 0, 4, 0, 14, false },
	{ "GrowableArrayBase::_len", 0, 4, 15, NOW, false },
	{ "GrowableArray<int>::_data", 8, 8, 0, NOW, false },
	{ "CodeHeap::_memory", 0, 8, 0, NOW, false },
	{ "CodeHeap::_segmap", 16, 8, 0, NOW, false },
	{ "CodeHeap::_log2_segment_size", 32, 4, 0, NOW, false },
	{ "CodeHeap::_blob_count", 40, 4, 0, NOW, false },
	{ "VirtualSpace::_low_boundary", 0, 8, 0, NOW, false },
	{ "VirtualSpace::_high_boundary", 8, 8, 0, NOW, false },
	{ "HeapBlock::Header::_used", 8, 1, 0, NOW, false },
	{ "CodeBlob::_name", 0, 8, 0, NOW, false },
	{ "CodeBlob::_size", 8, 4, 0, NOW, false },
	{ "CodeBlob::_frame_size", 12, 4, 0, NOW, false },
	{ "CodeBlob::_code_offset", 16, 4, 0, 8, false },
	{ "CodeBlob::_code_begin", 16, 8, 9, 22, false },
	{ "CodeBlob::_code_offset", 16, 4, 23, NOW, false },
	{ "CodeBlob::_data_offset", 24, 4, 0, NOW, false },
	{ "CodeBlob::_relocation_size", 28, 2, 25, NOW, false },
	{ "CodeBlob::_mutable_data", 32, 8, 25, NOW, false },
	{ "nmethod::_method", 40, 8, 0, 8, false },
	{ "CompiledMethod::_method", 40, 8, 9, 22, false },
	{ "nmethod::_method", 40, 8, 23, NOW, false },
	{ "nmethod::_compile_id", 48, 4, 0, NOW, false },
	{ "nmethod::_stub_offset", 52, 4, 0, NOW, false },
	{ "nmethod::_exception_offset", 56, 4, 0, NOW, false },
	{ "nmethod::_orig_pc_offset", 60, 4, 0, NOW, false },
	{ "nmethod::_deoptimize_offset", 64, 4, 0, 8, false },
	{ "CompiledMethod::_deopt_handler_begin", 64, 8, 9, 22, false },
	{ "nmethod::_deopt_handler_offset", 64, 4, 23, NOW, false },
	{ "nmethod::_scopes_pcs_offset", 80, 4, 0, NOW, false },
	{ "nmethod::_scopes_data_offset", 88, 4, 0, 8, false },
	{ "CompiledMethod::_scopes_data_begin", 88, 8, 9, 22, false },
	{ "nmethod::_scopes_data_offset", 88, 4, 23, NOW, false },
	{ "nmethod::_metadata_offset", 96, 4, 0, 22, false },
	{ "nmethod::_metadata_offset", 96, 2, 23, 24, false },
	{ "nmethod::_dependencies_offset", 100, 4, 0, 22, false },
	{ "nmethod::_immutable_data", 104, 8, 23, NOW, false },
	{ "nmethod::_immutable_data_size", 112, 4, 23, NOW, false },
	{ "PcDesc::_pc_offset", 0, 4, 0, NOW, false },
	{ "PcDesc::_scope_decode_offset", 4, 4, 0, NOW, false },
	{ "Method::_constMethod", 8, 8, 0, NOW, false },
	{ "ConstMethod::_constants", 0, 8, 0, NOW, false },
	{ "ConstMethod::_flags", 8, 2, 0, 20, false },
	{ "ConstMethod::_flags._flags", 8, 4, 21, NOW, false },
	{ "ConstMethod::_code_size", 12, 2, 0, NOW, false },
	{ "ConstMethod::_name_index", 14, 2, 0, NOW, false },
	{ "ConstantPool::_pool_holder", 0, 8, 0, NOW, false },
	{ "ConstantPool::_cache", 8, 8, 0, NOW, false },
	{ "InstanceKlass::_source_file_name_index", 16, 2, 0, 14, false },
	{ "ConstantPool::_source_file_name_index", 16, 2, 15, NOW, false },
	{ "ConstantPoolCacheEntry::_indices", 0, 8, 0, 21, false },
	{ "ConstantPoolCache::_resolved_method_entries", 8, 8, 22, NOW, false },
	{ "ResolvedMethodEntry::_cpool_index", 0, 2, 22, NOW, false },
	{ "Klass::_name", 8, 8, 0, NOW, false },
	{ "InstanceKlass::_class_loader_data", 24, 8, 0, 8, false },
	{ "Klass::_class_loader_data", 24, 8, 9, NOW, false },
	{ "ClassLoaderData::_next", 8, 8, 0, NOW, false },
	{ "ClassLoaderData::_has_class_mirror_holder", 0, 1, 15, NOW, false },
	{ "Symbol::_length", 4, 2, 0, NOW, false },
	{ "Symbol::_body", 6, 1, 0, NOW, false },

	{ "CodeHeap", 48, 0, 0, NOW, false },
	{ "HeapBlock", BLOCK_BYTES, 0, 0, NOW, false },
	{ "PcDesc", PLACE_BYTES, 0, 0, NOW, false },
	{ "ConstMethod", CONSTANT_PART_BYTES, 0, 0, NOW, false },
	{ "ConstantPool", POOL_BYTES, 0, 0, NOW, false },
	{ "ConstantPoolCache", CACHE_BYTES, 0, 0, NOW, false },
	{ "ConstantPoolCacheEntry", CACHE_ENTRY_BYTES, 0, 0, 21, false },
	{ "ResolvedMethodEntry", CACHE_ENTRY_BYTES, 0, 22, NOW, false },
};

static bool has_row(const struct mock_image *image, const struct row *row)
{
	return image->version >= row->first_version && image->version <= row->last_version;
}

static uint64_t allocate(struct mock_image *image, size_t size)
{
	uint64_t address = image->next_data;

	image->next_data += size + -size % WORD;
	assert(image->next_data <= MOCK_HEAP);
	memset(mock_bytes(image, address), 0, size);
	return address;
}

uint64_t mock_add_bytes(struct mock_image *image, const void *bytes, size_t size)
{
	uint64_t address = allocate(image, size + 1);

	memcpy(mock_bytes(image, address), bytes, size);
	return address;
}

static uint64_t add_text(struct mock_image *image, const char *text)
{
	return mock_add_bytes(image, text, strlen(text));
}

void mock_put(struct mock_image *image, uint64_t address, size_t size, uint64_t value)
{
	memcpy(mock_bytes(image, address), &value, size);
	if (image->field_count < MAX_MOCK_FIELDS)
		image->fields[image->field_count++] = (struct memory_piece){ address, size };
}

void mock_set(struct mock_image *image, uint64_t object, const char *name, uint64_t value)
{
	for (const struct row *row = rows; row < rows + ARRAY_LEN(rows); row++)
		if (has_row(image, row) && strcmp(row->name, name) == 0)
			mock_put(image, (object ?: MOCK_BASE + VARIABLES) + row->offset, row->size,
				 value);
}

void mock_count(struct mock_image *image, uint64_t counter)
{
	uint64_t value;

	memcpy(&value, mock_bytes(image, counter), WORD);
	mock_put(image, counter, WORD, value + 1);
}

static void put_words(struct mock_image *image, uint64_t address, const uint64_t *words,
		      size_t count)
{
	for (size_t i = 0; i < count; i++)
		mock_put(image, address + i * WORD, WORD, words[i]);
}

static void add_tables(struct mock_image *image)
{
	const uint64_t field_words = 5, type_words = 2, word = WORD;
	uint64_t fields = allocate(image, ARRAY_LEN(rows) * field_words * WORD);
	uint64_t types = allocate(image, ARRAY_LEN(rows) * type_words * WORD);
	uint64_t u2 = add_text(image, "u2"), other = add_text(image, "address");
	const uint64_t exports[HOTSPOT_EXPORT_COUNT] = {
		[HOTSPOT_FIELDS] = fields,	   [HOTSPOT_FIELD_STRIDE] = field_words * word,
		[HOTSPOT_FIELD_NAME] = word,	   [HOTSPOT_FIELD_TYPE] = 2 * word,
		[HOTSPOT_FIELD_OFFSET] = 3 * word, [HOTSPOT_FIELD_ADDRESS] = 4 * word,
		[HOTSPOT_TYPES] = types,	   [HOTSPOT_TYPE_STRIDE] = type_words * word,
		[HOTSPOT_TYPE_SIZE] = word,
	};

	put_words(image, MOCK_BASE, exports, ARRAY_LEN(exports));
	for (const struct row *row = rows; row < rows + ARRAY_LEN(rows); row++) {
		const char *colon = strrchr(row->name, ':');

		if (has_row(image, row) && colon) {
			uint64_t words[] = {
				mock_add_bytes(image, row->name, colon - 1 - row->name),
				add_text(image, colon + 1), row->size == 2 ? u2 : other,
				row->is_static ? 0 : row->offset,
				row->is_static ? MOCK_BASE + VARIABLES + row->offset : 0
			};

			put_words(image, fields, words, field_words);
			fields += sizeof(words);
		} else if (has_row(image, row)) {
			uint64_t words[] = { add_text(image, row->name), row->offset };

			put_words(image, types, words, type_words);
			types += sizeof(words);
		}
	}
}

/* Returns the address of its value. The entries of PerfData follow each other. */
static uint64_t add_counter(struct mock_image *image, const char *name)
{
	const uint32_t name_offset = 20, value_offset = 56, length = value_offset + WORD;
	uint64_t entry = allocate(image, length);

	mock_put(image, entry, 4, length);
	mock_put(image, entry + 4, 4, name_offset);
	mock_put(image, entry + 16, 4, value_offset);
	memcpy(mock_bytes(image, entry + name_offset), name, strlen(name) + 1);
	mock_put(image, entry + value_offset, WORD, 0);
	return entry + value_offset;
}

static void add_counters(struct mock_image *image)
{
	uint64_t head = allocate(image, 32);

	mock_set(image, 0, "PerfMemory::_prologue", head);
	mock_put(image, head + 24, 4, 32);
	mock_put(image, head + 28, 4, 3);
	image->loads = add_counter(image, "java.cls.loadedClasses");
	image->compilations = add_counter(image, "sun.ci.totalCompiles");
	image->unloads = add_counter(image, "java.cls.unloadedClasses");
}

static void add_code_heap(struct mock_image *image)
{
	const size_t segments = MOCK_BYTES / 2 / SEGMENT_BYTES;
	uint64_t array = allocate(image, 24);

	image->heap = allocate(image, 48);
	image->segment_map = allocate(image, segments);
	memset(mock_bytes(image, image->segment_map), UINT8_MAX, segments);
	mock_set(image, image->heap, "VirtualSpace::_low_boundary", MOCK_HEAP);
	mock_set(image, image->heap, "VirtualSpace::_high_boundary", MOCK_BASE + MOCK_BYTES);
	mock_set(image, image->heap, "CodeHeap::_segmap", image->segment_map);
	mock_set(image, image->heap, "CodeHeap::_log2_segment_size", SEGMENT_SHIFT);

	mock_put(image, array, 4, 1);
	mock_set(image, array, "GrowableArray<int>::_data", array + 16);
	mock_put(image, array + 16, WORD, image->heap);
	mock_set(image, 0, "CodeCache::_heap", image->heap);
	mock_set(image, 0, "CodeCache::_heaps", array);
}

void mock_image_init(struct mock_image *image, unsigned version, unsigned machine)
{
	memset(image, 0, sizeof(*image));
	image->version = version;
	image->machine = machine;
	image->next_data = MOCK_BASE + FIRST_DATA;
	image->next_block = MOCK_HEAP;
	add_tables(image);
	add_counters(image);
	add_code_heap(image);
	/* JDK 7 had HotSpot 24, and JDK 8 had 25. */
	mock_set(image, 0, "Abstract_VM_Version::_vm_major_version",
		 version <= 8 ? version + 17 : version);
	image->collections = allocate(image, 2UL * WORD) + WORD;
	mock_set(image, 0, "Universe::_collectedHeap", image->collections - WORD);
	mock_set(image, 0, "StubRoutines::_call_stub_return_address", 1);
}

static uint64_t add_symbol(struct mock_image *image, const char *text)
{
	uint64_t symbol = allocate(image, 6 + strlen(text) + 1);

	mock_set(image, symbol, "Symbol::_length", strlen(text));
	memcpy(mock_bytes(image, symbol + 6), text, strlen(text) + 1);
	return symbol;
}

enum constant {
	FILE_NAME = 1,
	METHOD_NAME,
	CALLEE_NAME,
	CALLEE_NAME_AND_TYPE,
	CALLEE,
	CONSTANT_COUNT,
};

static void fill_pool(struct mock_image *image, uint64_t pool, const struct mock_method *method)
{
	uint64_t class = allocate(image, 32);
	uint64_t cache = allocate(image, CACHE_BYTES + CACHE_ENTRY_BYTES);
	const uint64_t constants[CONSTANT_COUNT] = {
		[FILE_NAME] = add_symbol(image, "Shop.java"),
		[METHOD_NAME] = add_symbol(image, method->name),
		[CALLEE_NAME] = add_symbol(image, method->callee ?: "other"),
		[CALLEE_NAME_AND_TYPE] = CALLEE_NAME,
		[CALLEE] = CALLEE_NAME_AND_TYPE << 16,
	};

	put_words(image, pool + POOL_BYTES, constants, CONSTANT_COUNT);
	mock_set(image, pool, "ConstantPool::_pool_holder", class);
	mock_set(image, pool, "ConstantPool::_cache", cache);
	mock_set(image, pool, "ConstantPool::_source_file_name_index", FILE_NAME);
	mock_set(image, class, "InstanceKlass::_source_file_name_index", FILE_NAME);
	mock_set(image, class, "Klass::_name", add_symbol(image, method->class_name));
	mock_set(image, class, "Klass::_class_loader_data", method->loader);
	/* That is an array, whose length comes first. */
	mock_set(image, cache, "ConstantPoolCache::_resolved_method_entries",
		 cache + CACHE_BYTES - WORD);
	mock_set(image, cache + CACHE_BYTES, "ResolvedMethodEntry::_cpool_index", CALLEE);
	mock_set(image, cache + CACHE_BYTES, "ConstantPoolCacheEntry::_indices", CALLEE);
}

uint64_t mock_add_loader(struct mock_image *image, const char *class_name, bool is_for_one_class)
{
	uint64_t oldest = allocate(image, 3UL * WORD), loader = allocate(image, 3UL * WORD);
	uint64_t class = allocate(image, 2UL * WORD);

	mock_set(image, 0, "ClassLoaderDataGraph::_head", loader);
	mock_set(image, loader, "ClassLoaderData::_next", oldest);
	if (!class_name)
		return oldest;
	mock_set(image, loader, "ClassLoaderData::_has_class_mirror_holder", is_for_one_class);
	mock_set(image, class, "Klass::_name", add_symbol(image, class_name));
	mock_put(image, loader + 2UL * WORD, WORD, class);
	return loader;
}

uint64_t mock_add_method(struct mock_image *image, struct mock_method method)
{
	static const uint8_t bytecode[] = { 0, 0, 184, 0, 0, 177 }; /* invokestatic; return */
	uint64_t address = allocate(image, 16);
	uint64_t pool = allocate(image, POOL_BYTES + CONSTANT_COUNT * WORD);
	uint64_t part =
		allocate(image, CONSTANT_PART_BYTES + sizeof(bytecode) + method.line_bytes + 1);
	uint64_t next = part + CONSTANT_PART_BYTES;

	fill_pool(image, pool, &method);
	mock_count(image, image->loads);
	mock_set(image, address, "Method::_constMethod", part);
	mock_set(image, part, "ConstMethod::_constants", pool);
	mock_set(image, part, "ConstMethod::_flags", method.lines != NULL);
	mock_set(image, part, "ConstMethod::_flags._flags", method.lines != NULL);
	mock_set(image, part, "ConstMethod::_code_size", sizeof(bytecode));
	mock_set(image, part, "ConstMethod::_name_index", METHOD_NAME);
	for (size_t i = 0; i < sizeof(bytecode); i++)
		mock_put(image, next++, 1, bytecode[i]);
	for (size_t i = 0; method.lines && i < method.line_bytes; i++)
		mock_put(image, next++, 1, method.lines[i]);
	return address;
}

enum {
	OUTER_SCOPE = 1,
	INNER_SCOPE = 4,
	METADATA_BYTES = 2 * WORD,
	SCOPES_BYTES = 8,
	PLACES_BYTES = 3 * PLACE_BYTES,
};

static void put_debug_tables(struct mock_image *image, const struct mock_blob *blob,
			     uint64_t metadata, uint64_t scopes, uint64_t places)
{
	/* Each scope has its inliner's, the method's index from 1, and the bytecode's plus 1. */
	const uint8_t numbers[] = { 0, 0, 1, MOCK_CALL_BCI + 1, OUTER_SCOPE, 2, MOCK_CALL_BCI + 1 };
	const uint32_t offsets[] = { UINT32_MAX, blob->safepoint, INT32_MAX };
	uint32_t scope = blob->inlined_method ? INNER_SCOPE : OUTER_SCOPE;

	put_words(image, metadata, (uint64_t[]){ blob->method, blob->inlined_method }, 2);
	for (size_t i = 0; i < sizeof(numbers); i++)
		mock_put(image, scopes + i, 1, numbers[i] + (image->version >= 20));
	for (size_t i = 0; i < ARRAY_LEN(offsets); i++, places += PLACE_BYTES) {
		mock_set(image, places, "PcDesc::_pc_offset", offsets[i]);
		mock_set(image, places, "PcDesc::_scope_decode_offset",
			 i == 1 && blob->safepoint ? scope : 0);
	}
}

/* `data` is where its code and handlers end. */
static void fill_nmethod(struct mock_image *image, const struct mock_blob *blob, uint64_t at,
			 uint64_t data)
{
	uint64_t metadata =
		image->version >= 25 ? allocate(image, WORD + METADATA_BYTES) + WORD : data;
	uint64_t scopes = data + METADATA_BYTES, places = scopes + SCOPES_BYTES, origin = at;
	uint64_t deopt_handler = data - HANDLER_BYTES, stubs = deopt_handler - 2UL * HANDLER_BYTES;

	if (image->version >= 23) {
		origin = places = allocate(image, PLACES_BYTES + SCOPES_BYTES);
		scopes = places + PLACES_BYTES;
	}
	put_debug_tables(image, blob, metadata, scopes, places);
	mock_set(image, at, "nmethod::_method", blob->method);
	mock_set(image, at, "CompiledMethod::_method", blob->method);
	mock_set(image, at, "nmethod::_compile_id", ++image->compile_id);
	mock_set(image, at, "nmethod::_stub_offset", stubs - at);
	mock_set(image, at, "nmethod::_exception_offset", stubs + HANDLER_BYTES - at);
	mock_set(image, at, "nmethod::_orig_pc_offset", WORD);
	mock_set(image, at, "nmethod::_deoptimize_offset", deopt_handler - at);
	mock_set(image, at, "nmethod::_deopt_handler_offset", deopt_handler - at);
	mock_set(image, at, "CompiledMethod::_deopt_handler_begin", deopt_handler);
	mock_set(image, at, "nmethod::_metadata_offset", image->version >= 23 ? 0 : data - at);
	mock_set(image, at, "CodeBlob::_mutable_data", metadata - WORD);
	mock_set(image, at, "CodeBlob::_relocation_size", WORD);
	mock_set(image, at, "nmethod::_scopes_pcs_offset", places - origin);
	mock_set(image, at, "nmethod::_scopes_data_offset", scopes - origin);
	mock_set(image, at, "CompiledMethod::_scopes_data_begin", scopes);
	mock_set(image, at, "nmethod::_dependencies_offset", places + PLACES_BYTES - at);
	mock_set(image, at, "nmethod::_immutable_data", origin);
	mock_set(image, at, "nmethod::_immutable_data_size", PLACES_BYTES + SCOPES_BYTES);
	mock_count(image, image->compilations);
}

static uint64_t map_entry_of(const struct mock_image *image, uint64_t address)
{
	return image->segment_map + (address - MOCK_HEAP) / SEGMENT_BYTES;
}

static void end_heap_at(struct mock_image *image, uint64_t address)
{
	image->next_block = address;
	mock_set(image, image->heap, "CodeHeap::_blob_count", address);
}

uint64_t mock_add_blob(struct mock_image *image, struct mock_blob blob)
{
	uint64_t block = image->next_block, at = block + BLOCK_BYTES, code = at + BLOB_HEAD_BYTES;
	uint64_t data = code + blob.code_bytes + (blob.method ? 3 * HANDLER_BYTES : 0);
	uint64_t end = data + (blob.method ? METADATA_BYTES + SCOPES_BYTES + PLACES_BYTES : 0);

	assert(end <= MOCK_BASE + MOCK_BYTES);
	end_heap_at(image, end + -end % SEGMENT_BYTES);
	for (uint64_t i = 0; block + i * SEGMENT_BYTES < end; i++)
		mock_put(image, map_entry_of(image, block) + i, 1, i);
	memcpy(mock_bytes(image, code), blob.code, blob.code_bytes);
	mock_set(image, block, "HeapBlock::Header::_used", true);
	mock_set(image, at, "CodeBlob::_name", add_text(image, blob.name));
	mock_set(image, at, "CodeBlob::_size", end - at);
	mock_set(image, at, "CodeBlob::_frame_size", blob.frame_bytes / WORD);
	mock_set(image, at, "CodeBlob::_code_begin", code);
	mock_set(image, at, "CodeBlob::_code_offset", code - at);
	mock_set(image, at, "CodeBlob::_data_offset", data - at);
	if (blob.method)
		fill_nmethod(image, &blob, at, data);
	return code;
}

void mock_free_last_blob(struct mock_image *image, uint64_t code)
{
	uint64_t block = code - BLOB_HEAD_BYTES - BLOCK_BYTES;

	mock_set(image, block, "HeapBlock::Header::_used", false);
	end_heap_at(image, block);
}
