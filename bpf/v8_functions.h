/*
 * Reads V8's functions and their scripts in a walk.
 *
 * The collector moves and frees them, so an address is never an identity. Each gets a key that also
 * has one of V8's own serial numbers, and is described while its thread stands still.
 */
#pragma once

#include "bpf/v8_objects.h"

enum {
	V8_SCRIPT_SOURCE = 8,
	V8_SCRIPT_NAME = 16,
	V8_SCRIPT_LINE_OFFSET = 24,
	V8_SCRIPT_ID = 64,
	V8_SCRIPT_BYTES = 120,
	V8_MAX_STEPS_TO_SOURCE = 4,
	V8_MAX_SENT_SOURCE_BYTES = 32 << 10,
	/* Of what a walk may send, sources leave this much to functions, whose names matter more.
	 */
	V8_BYTES_KEPT_FOR_FUNCTIONS = 128 << 10,
	V8_HASHED_PARTS = 8,
	V8_HASHED_PART_BYTES = 512,
	V8_DEBUG_INFO_SCRIPT = 24,
	V8_FUNCTION_DATA = 8,
	V8_FIRST_WITH_UNIQUE_NUMBERS = 12,

	V8_SCOPE_KIND_MASK = 15,
	V8_SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
	V8_SCOPE_HAS_NAME = 3 << 12,
	V8_SCOPE_HAS_INFERRED_NAME = 1 << 14,
	V8_SCOPE_VARIABLE_COUNT = 24,
	V8_MAX_LISTED_VARIABLES = 75, /* With so many, a hash table takes the place of the names. */
};

/* Hashes one of a few parts that are spread evenly over the segment that was found last. */
WALK_STEP __u64 v8_hash_part(struct runtime_walk *walk, __u64 part)
{
	if (!walk)
		return 0;

	__u8 *bytes = walk->frame_bytes + WINDOW_BYTES;
	__u64 whole = walk->v8.string.size;
	__u64 size = whole < V8_HASHED_PART_BYTES ? whole : V8_HASHED_PART_BYTES;
	__u64 address = walk->v8.string.address + (whole - size) * part / (V8_HASHED_PARTS - 1);

	KEEP_AS_IS(size);
	if (size <= V8_HASHED_PART_BYTES && v8_read(walk, address, bytes, size))
		return hash_bytes(bytes, size, V8_HASHED_PART_BYTES);
	walk->has_failed_read = true;
	return 0;
}

/*
 * A script's lines are read later. Its key has no address, so that they outlast a move. It has a
 * hash of the source, because a freed Script stays intact in memory while a new string takes the
 * place of its source; the later read must then not match.
 */
WALK_STEP __u64 v8_script_key(struct runtime_walk *walk, __u64 id, __u64 source)
{
	if (!walk)
		return 0;

	const struct v8_string *string = &walk->v8.string;
	v8_open_string(walk, source);
	for (int i = 0; i < V8_MAX_STEPS_TO_SOURCE && !string->size && v8_next_segment(walk); i++)
		;

	__u64 key = mix_word(mix_word(walk->head.keying.seed, id), string->size);
	/* An external source is often in a file, on pages that are not in memory. */
	for (__u64 part = 0; part < V8_HASHED_PARTS && string->is_in_heap; part++)
		key = mix_word(key, v8_hash_part(walk, part));
	return key;
}

/* Makes a SharedFunctionInfo the function that was met last. Returns false if it is none. */
WALK_STEP int v8_load_function(struct runtime_walk *walk, __u64 function)
{
	if (!walk)
		return false;

	const struct v8_layout *layout = V8_LAYOUT(walk);
	struct v8_function *out = &walk->v8.function;
	if (v8_read_object(walk, function, layout->function_number + sizeof(__u32)) !=
	    layout->function_type)
		return false;

	__u32 number = v8_word(walk, layout->function_number);
	*out = (struct v8_function){ .address = walk->v8.object,
				     .name = v8_word(walk, layout->function_name),
				     .script = v8_word(walk, layout->function_script),
				     .data = v8_word(walk, V8_FUNCTION_DATA) };
	/* For a builtin or a DebugInfo, this reads a word that means nothing, and may change. */
	if (layout->version < V8_FIRST_WITH_UNIQUE_NUMBERS && out->script != walk->v8.last_script) {
		walk->v8.last_script = out->script;
		walk->v8.last_script_id = v8_read_field(walk, out->script, V8_SCRIPT_ID);
	}
	out->key = mix_word(mix_word(walk->head.keying.seed, out->address), out->script);
	out->key = mix_word(out->key, walk->v8.last_script_id ^ number);
	/* Bytecode can be flushed and made again, and only then does the function have lines. */
	if (walk->head.keying.has_lines)
		out->key = mix_word(out->key, out->data);
	return true;
}

/* Returns the name that the source gives the function, or else the one that V8 has inferred. */
WALK_STEP __u64 v8_find_name(struct runtime_walk *walk)
{
	if (!walk)
		return 0;

	const struct v8_layout *layout = V8_LAYOUT(walk);
	__u64 name = walk->v8.function.name;
	if (v8_read_object(walk, name, layout->scope_variables) != layout->scope_type)
		return name;

	__u32 flags = v8_word(walk, layout->scope_flags);
	__u64 scope = walk->v8.object + 1, count = v8_word(walk, V8_SCOPE_VARIABLE_COUNT) >> 32;
	__u64 words = count + (count < V8_MAX_LISTED_VARIABLES ? count : 1) +
		      ((flags & V8_SCOPE_KIND_MASK) == layout->module_scope_kind) +
		      !!(flags & V8_SCOPE_HAS_CLASS_VARIABLE);
	__u64 offset = layout->scope_variables + words * sizeof(__u64);

	name = flags & V8_SCOPE_HAS_NAME ? v8_read_field(walk, scope, offset) : 0;
	offset += flags & V8_SCOPE_HAS_NAME ? 2 * sizeof(__u64) : 0;
	if ((flags & V8_SCOPE_HAS_INFERRED_NAME) && !(v8_read_field(walk, name, 8) >> 32))
		name = v8_read_field(walk, scope, offset);
	offset += flags & V8_SCOPE_HAS_INFERRED_NAME ? sizeof(__u64) : 0;
	v8_description_of(walk)->start_position =
		v8_read_field(walk, scope, layout->scope_start ?: offset) >> 32;
	return name;
}

/* Reads the BytecodeArray that a function or baseline code leads to, if there is one. */
WALK_STEP int v8_read_bytecode(struct runtime_walk *walk, __u64 data)
{
	if (!walk)
		return false;

	const struct v8_layout *layout = V8_LAYOUT(walk);
	for (int links = 0; links < 3; links++) {
		__u64 type = v8_read_object(walk, data, 40);

		if (type != layout->code_type && type != layout->interpreter_data_type)
			return type == layout->bytecode_type;
		data = v8_word(walk, type == layout->code_type ? layout->code_data : 8);
	}
	return false;
}

/* Puts the function that was met last into the record. */
INLINED void v8_describe_function(struct runtime_walk *walk)
{
	const struct v8_layout *layout = V8_LAYOUT(walk);
	struct v8_description *description = v8_description_of(walk);
	__u64 script = walk->v8.function.script;

	v8_begin_record(walk, walk->v8.function.key, V8_BUILTIN);
	/* An export of WebAssembly or asm.js only passes the call on, so it stays without a name.
	 */
	if (v8_read_object(walk, walk->v8.function.data, sizeof(__u64)) == layout->wasm_export_type)
		return;
	v8_copy_text(walk, v8_find_name(walk), PIECE_NAME);

	__u64 type = v8_read_object(walk, script, V8_SCRIPT_BYTES);
	if (type == layout->debug_info_type)
		type = v8_read_object(walk, v8_word(walk, V8_DEBUG_INFO_SCRIPT), V8_SCRIPT_BYTES);
	if (type != layout->script_type)
		return;

	description->kind = V8_FUNCTION;
	description->lines_before_script = v8_integer(v8_word(walk, V8_SCRIPT_LINE_OFFSET));
	description->script.address = walk->v8.object;

	__u64 id = v8_word(walk, V8_SCRIPT_ID), source = v8_word(walk, V8_SCRIPT_SOURCE);
	__u64 name = v8_word(walk, V8_SCRIPT_NAME);
	/* As in V8's stack traces, a sourceURL comment overrides the name and the offset. */
	v8_copy_text(walk, v8_word(walk, layout->script_url), PIECE_FILE);
	if (!walk->record.function.pieces[PIECE_FILE].size)
		v8_copy_text(walk, name, PIECE_FILE);
	else
		description->lines_before_script = 0;
	if (!walk->head.keying.has_lines)
		return;

	description->script.key = v8_script_key(walk, id, source);
	if (!v8_read_bytecode(walk, walk->v8.function.data))
		return;

	/* Until V8 needs the table itself, it may have `undefined` there. */
	__u64 positions = v8_word(walk, layout->bytecode_positions);
	if (v8_read_object(walk, positions, V8_ARRAY_ITEMS) == layout->positions_type)
		v8_add_array(walk, V8_PART_POSITIONS, walk->v8.object + 1, V8_ARRAY_ITEMS);
}

/*
 * For the script of the function that was described last. By the time that the reader could ask for
 * it, a script may have moved or its process exited. So a small source goes ahead too.
 */
INLINED void v8_meet_script(struct runtime_walk *walk, __u64 key)
{
	const struct v8_string *source = &walk->v8.string;

	if (!key || !walk_is_new(walk, key))
		return;
	if (source->is_in_heap && source->size <= V8_MAX_SENT_SOURCE_BYTES &&
	    walk_sendable_bytes(walk) > V8_BYTES_KEPT_FOR_FUNCTIONS) {
		v8_begin_record(walk, key,
				source->character_bytes == 1 ? V8_NARROW_SOURCE : V8_WIDE_SOURCE);
		v8_add_part(walk, V8_PART_POSITIONS, source->address, source->size);
		if (!walk->has_failed_read)
			walk_send_record(walk);
	}
	walk_will_need(walk, key); /* This does nothing if the source was sent. */
}

/* As v8_load_function, and it sends the function ahead if the reader has not had it. */
WALK_STEP int v8_meet_function(struct runtime_walk *walk, __u64 function)
{
	if (!walk || !v8_load_function(walk, function))
		return false;
	if (walk_is_new(walk, walk->v8.function.key) && walk_sendable_bytes(walk) > 0) {
		v8_describe_function(walk);
		walk_send_record(walk);
		v8_meet_script(walk, v8_description_of(walk)->script.key);
	}
	return true;
}
