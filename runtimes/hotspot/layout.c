#include "runtimes/hotspot/layout.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "runtimes/hotspot/hotspot.h"
#include "runtimes/hotspot/names.h"

enum {
	MAX_TABLE_ROWS = 4096,
	MAX_OFFSET = 4096, /* In any struct that is read. */
	TEXT_SIZE = 64,
	FIRST_VERSION_WITHOUT_ZERO_BYTES = 20,
};

/* An item has a row for each name that it has had. One with no field is the size of a type. */
static const struct item_name {
	enum vm_item item;
	uint8_t size; /* Unless its type says that it has only 16 bits. */
	const char *owner;
	const char *field;
} item_names[] = {
	{ VM_MAJOR_VERSION, 4, "Abstract_VM_Version", "_vm_major_version" },
	{ VM_CALL_STUB_RETURN, 8, "StubRoutines", "_call_stub_return_address" },
	{ VM_PERF_DATA, 8, "PerfMemory", "_prologue" },
	{ VM_JAVA_HEAP, 8, "Universe", "_collectedHeap" },
	/* Any agent sets this. The flag for redefinition itself is always on in newer versions. */
	{ VM_HAS_AGENT, 1, "JvmtiExport", "_can_walk_any_space" },
	{ VM_NEWEST_LOADER, 8, "ClassLoaderDataGraph", "_head" },
	{ JAVA_HEAP_COLLECTIONS, 4, "CollectedHeap", "_total_collections" },

	{ VM_ONLY_CODE_HEAP, 8, "CodeCache", "_heap" },
	{ VM_CODE_HEAPS, 8, "CodeCache", "_heaps" },
	{ ARRAY_LENGTH, 4, "GenericGrowableArray", "_len" },
	{ ARRAY_LENGTH, 4, "GrowableArrayBase", "_len" },
	{ ARRAY_ITEMS, 8, "GrowableArray<int>", "_data" },
	{ HEAP_MEMORY, 8, "CodeHeap", "_memory" },
	{ HEAP_SEGMENT_MAP, 8, "CodeHeap", "_segmap" },
	{ HEAP_SEGMENT_SHIFT, 4, "CodeHeap", "_log2_segment_size" },
	{ SIZE_OF_HEAP, 1, "CodeHeap", NULL },
	{ SPACE_START, 8, "VirtualSpace", "_low_boundary" },
	{ SPACE_END, 8, "VirtualSpace", "_high_boundary" },
	{ BLOCK_IS_USED, 1, "HeapBlock::Header", "_used" },
	{ SIZE_OF_BLOCK, 1, "HeapBlock", NULL },

	{ BLOB_NAME, 8, "CodeBlob", "_name" },
	{ BLOB_SIZE, 4, "CodeBlob", "_size" },
	{ BLOB_FRAME_WORDS, 4, "CodeBlob", "_frame_size" },
	{ BLOB_CODE, 8, "CodeBlob", "_code_begin" },
	{ BLOB_CODE_OFFSET, 4, "CodeBlob", "_code_offset" },
	{ BLOB_DATA_OFFSET, 4, "CodeBlob", "_data_offset" },
	{ BLOB_MUTABLE_DATA, 8, "CodeBlob", "_mutable_data" },
	{ BLOB_RELOCATION_SIZE, 4, "CodeBlob", "_relocation_size" },

	{ NMETHOD_METHOD, 8, "nmethod", "_method" },
	{ NMETHOD_METHOD, 8, "CompiledMethod", "_method" },
	{ NMETHOD_COMPILE_ID, 4, "nmethod", "_compile_id" },
	{ NMETHOD_STUB_OFFSET, 4, "nmethod", "_stub_offset" },
	{ NMETHOD_EXCEPTION_OFFSET, 4, "nmethod", "_exception_offset" },
	{ NMETHOD_ORIGINAL_PC_OFFSET, 4, "nmethod", "_orig_pc_offset" },
	{ NMETHOD_DEOPT_HANDLER, 8, "CompiledMethod", "_deopt_handler_begin" },
	{ NMETHOD_DEOPT_HANDLER_OFFSET, 4, "nmethod", "_deoptimize_offset" },
	{ NMETHOD_DEOPT_HANDLER_OFFSET, 4, "nmethod", "_deopt_handler_offset" },
	{ NMETHOD_HANDLE_DEOPT_HANDLER, 8, "CompiledMethod", "_deopt_mh_handler_begin" },
	{ NMETHOD_HANDLE_DEOPT_HANDLER_OFFSET, 4, "nmethod", "_deoptimize_mh_offset" },
	{ NMETHOD_HANDLE_DEOPT_HANDLER_OFFSET, 4, "nmethod", "_deopt_mh_handler_offset" },
	{ NMETHOD_PLACES_OFFSET, 4, "nmethod", "_scopes_pcs_offset" },
	{ NMETHOD_SCOPES, 8, "CompiledMethod", "_scopes_data_begin" },
	{ NMETHOD_SCOPES_OFFSET, 4, "nmethod", "_scopes_data_offset" },
	{ NMETHOD_METADATA_OFFSET, 4, "nmethod", "_metadata_offset" },
	{ NMETHOD_DEPENDENCIES_OFFSET, 4, "nmethod", "_dependencies_offset" },
	{ NMETHOD_IMMUTABLE_DATA, 8, "nmethod", "_immutable_data" },
	{ NMETHOD_IMMUTABLE_SIZE, 4, "nmethod", "_immutable_data_size" },
	{ PLACE_PC_OFFSET, 4, "PcDesc", "_pc_offset" },
	{ PLACE_SCOPE_OFFSET, 4, "PcDesc", "_scope_decode_offset" },
	{ SIZE_OF_PLACE, 1, "PcDesc", NULL },

	{ METHOD_CONSTANT_PART, 8, "Method", "_constMethod" },
	{ CONSTANT_PART_POOL, 8, "ConstMethod", "_constants" },
	{ CONSTANT_PART_FLAGS, 2, "ConstMethod", "_flags" },
	{ CONSTANT_PART_FLAGS, 2, "ConstMethod", "_flags._flags" },
	{ CONSTANT_PART_CODE_SIZE, 2, "ConstMethod", "_code_size" },
	{ CONSTANT_PART_NAME_INDEX, 2, "ConstMethod", "_name_index" },
	{ SIZE_OF_CONSTANT_PART, 1, "ConstMethod", NULL },
	{ POOL_HOLDER, 8, "ConstantPool", "_pool_holder" },
	{ POOL_CACHE, 8, "ConstantPool", "_cache" },
	{ POOL_FILE_INDEX, 2, "ConstantPool", "_source_file_name_index" },
	{ SIZE_OF_POOL, 1, "ConstantPool", NULL },
	{ SIZE_OF_POOL_CACHE, 1, "ConstantPoolCache", NULL },
	{ POOL_CACHE_METHOD_ENTRIES, 8, "ConstantPoolCache", "_resolved_method_entries" },
	{ CACHE_ENTRY_POOL_INDEX, 2, "ConstantPoolCacheEntry", "_indices" },
	{ CACHE_ENTRY_POOL_INDEX, 2, "ResolvedMethodEntry", "_cpool_index" },
	{ SIZE_OF_CACHE_ENTRY, 1, "ConstantPoolCacheEntry", NULL },
	{ SIZE_OF_CACHE_ENTRY, 1, "ResolvedMethodEntry", NULL },
	{ CLASS_NAME, 8, "Klass", "_name" },
	{ CLASS_FILE_INDEX, 2, "InstanceKlass", "_source_file_name_index" },
	{ CLASS_LOADER, 8, "InstanceKlass", "_class_loader_data" },
	{ CLASS_LOADER, 8, "Klass", "_class_loader_data" },
	{ LOADER_NEXT, 8, "ClassLoaderData", "_next" },
	{ LOADER_IS_FOR_ONE_CLASS, 1, "ClassLoaderData", "_is_anonymous" },
	{ LOADER_IS_FOR_ONE_CLASS, 1, "ClassLoaderData", "_is_unsafe_anonymous" },
	{ LOADER_IS_FOR_ONE_CLASS, 1, "ClassLoaderData", "_has_class_mirror_holder" },
	{ LOADER_OBJECT, 8, "ClassLoaderData", "_class_loader" },
	{ VM_CLASS_PATH_LOADER, 8, "SystemDictionary", "_java_system_loader" },
	{ SYMBOL_LENGTH, 2, "Symbol", "_length" },
	{ SYMBOL_TEXT, 1, "Symbol", "_body" },
};

struct tables {
	struct probe *probe;
	uint64_t exports[HOTSPOT_EXPORT_COUNT]; /* The values of those variables. */
	struct vm_layout *layout;
};

static uint64_t read_column(const struct tables *tables, uint64_t row, enum hotspot_export column)
{
	return probe_word(tables->probe, row + tables->exports[column]);
}

static char *read_text_column(const struct tables *tables, uint64_t row, enum hotspot_export column,
			      char out[TEXT_SIZE])
{
	uint64_t text = read_column(tables, row, column);

	out[0] = '\0';
	return text ? probe_text(tables->probe, text, out, TEXT_SIZE) : out;
}

static const struct item_name *find_item(const char *owner, const char *field)
{
	for (const struct item_name *name = item_names; name < item_names + ARRAY_LEN(item_names);
	     name++)
		if (!name->field == !field && strcmp(name->owner, owner) == 0 &&
		    (!field || strcmp(name->field, field) == 0))
			return name;
	return NULL;
}

static void take_field(const struct tables *tables, uint64_t row, const char *owner)
{
	struct vm_layout *layout = tables->layout;
	char field[TEXT_SIZE], type[TEXT_SIZE];
	const struct item_name *name =
		find_item(owner, read_text_column(tables, row, HOTSPOT_FIELD_NAME, field));

	if (!name && strcmp(owner, "StubRoutines") != 0)
		return;

	uint64_t address = read_column(tables, row, HOTSPOT_FIELD_ADDRESS);
	uint64_t offset = read_column(tables, row, HOTSPOT_FIELD_OFFSET);
	read_text_column(tables, row, HOTSPOT_FIELD_TYPE, type);
	if (name && (address || offset < MAX_OFFSET)) {
		bool is_short = strcmp(type, "u2") == 0 || strcmp(type, "int16_t") == 0 ||
				strcmp(type, "uint16_t") == 0;

		layout->items[name->item] =
			(struct vm_place){ address ?: offset, is_short ? 2 : name->size };
	} else if (!name && strcmp(type, "address") == 0 && layout->stub_count < MAX_NAMED_STUBS) {
		struct named_stub *stub = &layout->stubs[layout->stub_count++];

		stub->variable = address;
		snprintf(stub->name, sizeof(stub->name), "%.*s", STUB_NAME_SIZE - 1,
			 field + (field[0] == '_'));
	}
}

static void take_type(const struct tables *tables, uint64_t row, const char *type)
{
	const struct item_name *name = find_item(type, NULL);
	uint64_t size = name ? read_column(tables, row, HOTSPOT_TYPE_SIZE) : 0;

	if (size && size < MAX_OFFSET)
		tables->layout->items[name->item] = (struct vm_place){ size, name->size };
}

static void read_table(const struct tables *tables, uint64_t row, uint64_t stride,
		       enum hotspot_export name_column,
		       void (*take)(const struct tables *, uint64_t, const char *))
{
	char name[TEXT_SIZE];

	probe_prefetch(tables->probe, &(struct memory_piece){ row, MAX_PIECES_BYTES }, 1);
	for (size_t i = 0; i < MAX_TABLE_ROWS && *read_text_column(tables, row, name_column, name);
	     i++, row += stride)
		take(tables, row, name);
}

static bool has_either(const struct vm_layout *layout, enum vm_item one, enum vm_item other)
{
	return vm_has(layout, one) || vm_has(layout, other);
}

static bool is_complete(const struct vm_layout *layout)
{
	for (enum vm_item item = 0; item < FIRST_OPTIONAL_ITEM; item++)
		if (!vm_has(layout, item))
			return false;
	return has_either(layout, VM_ONLY_CODE_HEAP, VM_CODE_HEAPS) &&
	       has_either(layout, BLOB_CODE, BLOB_CODE_OFFSET) &&
	       has_either(layout, NMETHOD_DEOPT_HANDLER, NMETHOD_DEOPT_HANDLER_OFFSET) &&
	       has_either(layout, NMETHOD_SCOPES, NMETHOD_SCOPES_OFFSET) &&
	       has_either(layout, NMETHOD_METADATA_OFFSET, BLOB_MUTABLE_DATA) &&
	       has_either(layout, NMETHOD_DEPENDENCIES_OFFSET, NMETHOD_IMMUTABLE_DATA) &&
	       has_either(layout, POOL_FILE_INDEX, CLASS_FILE_INDEX);
}

/* Up to JDK 8, HotSpot had numbers of its own: 24 in JDK 7, and 25 in JDK 8. */
static unsigned read_version(struct probe *probe, const struct vm_layout *layout)
{
	unsigned major = vm_read(probe, layout, 0, VM_MAJOR_VERSION);

	if (vm_has(layout, VM_CODE_HEAPS))
		return major;
	return major == 25 ? 8 : 0;
}

int vm_layout_read(struct probe *probe, const struct runtime_recipe *recipe, uint64_t bias,
		   struct vm_layout *out)
{
	struct tables tables = { probe, .layout = out };
	const uint64_t *exports = tables.exports;

	*out = (struct vm_layout){ 0 };
	for (size_t i = 0; i < HOTSPOT_EXPORT_COUNT; i++)
		tables.exports[i] = probe_word(probe, bias + recipe->hotspot.export_vaddrs[i]);
	if (!exports[HOTSPOT_FIELD_STRIDE] || !exports[HOTSPOT_TYPE_STRIDE])
		return -EAGAIN;

	read_table(&tables, exports[HOTSPOT_FIELDS], exports[HOTSPOT_FIELD_STRIDE],
		   HOTSPOT_FIELD_OWNER, take_field);
	read_table(&tables, exports[HOTSPOT_TYPES], exports[HOTSPOT_TYPE_STRIDE], HOTSPOT_TYPE_NAME,
		   take_type);
	/* The loader may still be filling the tables in, until the JVM has made its first stub. */
	if (!vm_read(probe, out, 0, VM_CALL_STUB_RETURN) || probe->failed)
		return -EAGAIN;

	out->version = read_version(probe, out);
	return is_complete(out) && out->version >= HOTSPOT_OLDEST_VERSION &&
			       out->version <= HOTSPOT_NEWEST_VERSION ?
		       0 :
		       -ENOTSUP;
}

char *vm_read_symbol(struct probe *probe, const struct vm_layout *layout, uint64_t symbol,
		     char out[VM_SYMBOL_SIZE])
{
	size_t length = vm_read(probe, layout, symbol, SYMBOL_LENGTH);

	length = length < VM_SYMBOL_SIZE ? length : VM_SYMBOL_SIZE - 1;
	probe_copy(probe, symbol + vm_at(layout, SYMBOL_TEXT), out, length);
	out[length] = '\0';
	probe->failed |= !length || strlen(out) < length;
	java_text_to_utf8(out);
	return out;
}

uint32_t vm_read_packed(struct probe *probe, const struct vm_layout *layout, uint64_t *address)
{
	const uint32_t max_bytes = 5, bits_per_byte = 6, first_continuing_byte = 192;
	uint32_t lowest_byte = layout->version >= FIRST_VERSION_WITHOUT_ZERO_BYTES, sum = 0;

	for (uint32_t i = 0; i < max_bytes; i++) {
		uint32_t byte = probe_number(probe, (*address)++, 1);

		sum += (byte - lowest_byte) << bits_per_byte * i;
		if (byte < first_continuing_byte)
			break;
	}
	return sum;
}
