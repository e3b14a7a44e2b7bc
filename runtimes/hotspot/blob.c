#include "runtimes/hotspot/blob.h"

#include <string.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/hash_map.h"

enum {
	MAX_FRAME_WORDS = 1 << 20
};

struct memory_piece blob_head(const struct vm_layout *layout, uint64_t address)
{
	uint64_t block_bytes = vm_at(layout, SIZE_OF_BLOCK);

	return (struct memory_piece){ address - block_bytes,
				      block_bytes + vm_at(layout, NMETHOD_COMPILE_ID) +
					      sizeof(uint32_t) };
}

static uint64_t field_in_head(const struct vm_layout *layout, struct cursor head, uint64_t object,
			      enum vm_item item)
{
	cursor_seek(&head, object + vm_at(layout, item));
	return cursor_unsigned(&head, layout->items[item].size);
}

/* A freed blob's own bytes stay as they were, so only its block shows that. */
uint64_t blob_identity(const struct vm_layout *layout, const uint8_t *head_bytes, bool is_nmethod)
{
	struct cursor head = cursor_over(head_bytes, blob_head(layout, 0).size);
	uint64_t blob = vm_at(layout, SIZE_OF_BLOCK);
	uint64_t id = is_nmethod ? field_in_head(layout, head, blob, NMETHOD_COMPILE_ID) : 0;

	if (!field_in_head(layout, head, 0, BLOCK_IS_USED))
		return 0;
	return hash_u64(hash_u64(id << 32 | field_in_head(layout, head, blob, BLOB_SIZE)) ^
			field_in_head(layout, head, blob, BLOB_NAME)) |
	       1;
}

static uint64_t read_address(struct probe *probe, const struct vm_layout *layout, uint64_t blob,
			     enum vm_item as_address, enum vm_item as_offset)
{
	return vm_has(layout, as_address) ? vm_read(probe, layout, blob, as_address) :
					    blob + vm_read(probe, layout, blob, as_offset);
}

/* From JDK 23 the places and scopes lie outside the blob, and from JDK 25 the metadata too. */
static void read_debug_tables(struct probe *probe, const struct vm_layout *layout,
			      struct code_blob *blob)
{
	uint64_t at = blob->address, places_end;
	uint64_t places_offset = vm_read(probe, layout, at, NMETHOD_PLACES_OFFSET);

	blob->metadata = at + vm_read(probe, layout, at, NMETHOD_METADATA_OFFSET);
	if (vm_has(layout, NMETHOD_IMMUTABLE_DATA)) {
		uint64_t data = vm_read(probe, layout, at, NMETHOD_IMMUTABLE_DATA);
		uint64_t scopes_offset = vm_read(probe, layout, at, NMETHOD_SCOPES_OFFSET);
		uint64_t size = vm_read(probe, layout, at, NMETHOD_IMMUTABLE_SIZE);

		blob->places = data + places_offset;
		blob->scopes = (struct memory_piece){ data + scopes_offset, size - scopes_offset };
		places_end = blob->scopes.address;
		blob->metadata += vm_read(probe, layout, at, BLOB_DATA_OFFSET);
	} else {
		uint64_t scopes =
			read_address(probe, layout, at, NMETHOD_SCOPES, NMETHOD_SCOPES_OFFSET);

		blob->places = at + places_offset;
		blob->scopes = (struct memory_piece){ scopes, blob->places - scopes };
		places_end = at + vm_read(probe, layout, at, NMETHOD_DEPENDENCIES_OFFSET);
	}
	if (vm_has(layout, BLOB_MUTABLE_DATA))
		blob->metadata = vm_read(probe, layout, at, BLOB_MUTABLE_DATA) +
				 vm_read(probe, layout, at, BLOB_RELOCATION_SIZE);
	blob->place_count = (uint32_t)(places_end - blob->places) / vm_at(layout, SIZE_OF_PLACE);
}

static void read_nmethod(struct probe *probe, const struct vm_layout *layout,
			 struct code_blob *blob)
{
	uint64_t at = blob->address;

	blob->method = vm_read(probe, layout, at, NMETHOD_METHOD);
	blob->call_stubs = blob->handlers = blob->end;
	if (blob->kind == BLOB_NATIVE_WRAPPER)
		return;

	blob->call_stubs = at + vm_read(probe, layout, at, NMETHOD_STUB_OFFSET);
	blob->deopt_handlers[0] = read_address(probe, layout, at, NMETHOD_DEOPT_HANDLER,
					       NMETHOD_DEOPT_HANDLER_OFFSET);
	blob->deopt_handlers[1] = read_address(probe, layout, at, NMETHOD_HANDLE_DEOPT_HANDLER,
					       NMETHOD_HANDLE_DEOPT_HANDLER_OFFSET);
	blob->handlers = at + vm_read(probe, layout, at, NMETHOD_EXCEPTION_OFFSET);
	/* Graal puts its handlers among the rest of the code, and has no stubs for calls. */
	if (blob->handlers < blob->call_stubs)
		blob->handlers = blob->end;
	blob->original_pc_offset = vm_read(probe, layout, at, NMETHOD_ORIGINAL_PC_OFFSET);
	read_debug_tables(probe, layout, blob);
}

static enum blob_kind kind_of_name(const char *name)
{
	if (strcmp(name, "nmethod") == 0)
		return BLOB_COMPILED;
	if (strcmp(name, "native nmethod") == 0)
		return BLOB_NATIVE_WRAPPER;
	return strcmp(name, "Interpreter") == 0 ? BLOB_INTERPRETER : BLOB_STUB;
}

/* Most names are constants in the JVM's binary, for which any cached page will do. */
static enum blob_kind read_kind(struct probe *probe, uint64_t text, char name[BLOB_NAME_SIZE])
{
	struct probe lasting = { probe->memory, 0, false };

	if (kind_of_name(probe_text(&lasting, text, name, BLOB_NAME_SIZE)) == BLOB_STUB)
		probe->failed |= !*probe_text(probe, text, name, BLOB_NAME_SIZE);
	return kind_of_name(name);
}

/* Stubs are known by parts of their names, whose spelling changes a little with the version. */
static enum stub_role role_of_name(const char *name)
{
	static const struct {
		const char *part;
		enum stub_role role;
	} roles[] = {
		/* First, since the rest of its name is of the method that it calls. */
		{ "upcall", STUB_UPCALL },
		{ "adapters", STUB_ADAPTERS },
		{ "StubRoutines", STUB_ROUTINES },
		{ "exception", STUB_THROWER },
		{ "throw", STUB_THROWER },
		{ "Deoptimization", STUB_DEOPTIMIZER },
		{ "UncommonTrap", STUB_DEOPTIMIZER },
		{ "monitorexit", STUB_UNLOCKER },
	};

	for (size_t i = 0; i < ARRAY_LEN(roles); i++)
		if (strcasestr(name, roles[i].part))
			return roles[i].role;
	return STUB_OTHER;
}

bool blob_read(struct probe *probe, const struct vm_layout *layout, struct code_blob *blob,
	       char name[BLOB_NAME_SIZE])
{
	uint64_t at = blob->address;
	struct memory_piece head = blob_head(layout, at);
	uint8_t head_bytes[MAX_BLOB_HEAD_BYTES];

	probe_copy(probe, head.address, head_bytes, head.size);
	blob->kind = read_kind(probe, vm_read(probe, layout, at, BLOB_NAME), name);
	blob->role = blob->kind == BLOB_STUB ? role_of_name(name) : STUB_OTHER;
	blob->identity = blob_identity(layout, head_bytes, blob_is_nmethod(blob));
	blob->end = at + vm_read(probe, layout, at, BLOB_SIZE);
	blob->code = read_address(probe, layout, at, BLOB_CODE, BLOB_CODE_OFFSET);

	uint32_t frame_words = vm_read(probe, layout, at, BLOB_FRAME_WORDS);
	blob->frame_bytes = frame_words < MAX_FRAME_WORDS ? frame_words * sizeof(uint64_t) : 0;
	if (blob_is_nmethod(blob))
		read_nmethod(probe, layout, blob);
	return !probe->failed && blob->identity;
}
