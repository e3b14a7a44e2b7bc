/*
 * Reads V8's heap in a walk: functions, machine code and strings.
 *
 * The collector moves and frees all of these, so an address is never an identity. Each gets a key
 * that also has one of V8's own serial numbers, and is described while its thread stands still.
 */
#pragma once

#include "bpf/runtime_walk.h"

enum {
	V8_NO_TYPE = 0xffff,
	V8_MAP_TYPE_OFFSET = 12,
	V8_ARRAY_ITEMS = 16, /* The length comes first. */

	/* A string's type has its shape in the low bits. */
	V8_FIRST_OTHER_TYPE = 0x80,
	V8_SHAPE_MASK = 7,
	V8_SEQUENTIAL = 0,
	V8_JOINED = 1,
	V8_EXTERNAL = 2,
	V8_SLICED = 3,
	V8_IS_ONE_BYTE = 8,
	V8_IS_UNCACHED = 16,
	V8_STRING_BYTES = 32,
	V8_MAX_STRING_STEPS = 24,

	V8_SCRIPT_SOURCE = 8,
	V8_SCRIPT_NAME = 16,
	V8_SCRIPT_LINE_OFFSET = 24,
	V8_SCRIPT_ID = 64,
	V8_SCRIPT_BYTES = 120,
	V8_MAX_STEPS_TO_SOURCE = 4,
	V8_MAX_SENT_SOURCE_BYTES = 32 << 10,
	V8_HASHED_PARTS = 8,
	V8_HASHED_PART_BYTES = 512,
	V8_DEBUG_INFO_SCRIPT = 24,
	V8_FUNCTION_DATA = 8,
	V8_FIRST_WITH_UNIQUE_NUMBERS = 12,
	V8_FIRST_WITH_WRAPPED_FUNCTIONS = 13,

	V8_SCOPE_KIND_MASK = 15,
	V8_SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
	V8_SCOPE_HAS_NAME = 3 << 12,
	V8_SCOPE_HAS_INFERRED_NAME = 1 << 14,
	V8_SCOPE_VARIABLE_COUNT = 24,
	V8_MAX_LISTED_VARIABLES = 75, /* With so many, a hash table takes the place of the names. */

	V8_CODE_BYTES = 64,
	V8_CODE_KIND_MASK = 15,
	V8_CODE_HEADER = 32, /* From V8 11, the way back from a Code to its instructions. */
	V8_OPTIMIZED_INLINED_COUNT = 24,
	V8_OPTIMIZED_BYTES = 88,
	V8_EXITS_AFTER_NUMBER = 48,
	V8_COPY_BYTES = FUNCTION_SLACK_BYTES,
};

#define V8_LAYOUT(walk) (&(walk)->runtime.recipe.v8)

/* A small integer is in the upper half of a word. */
INLINED __s32 v8_integer(__u64 word)
{
	return (__s32)(word >> 32);
}

/* Of the object that was read last. */
INLINED __u64 v8_word(const struct runtime_walk *walk, __u64 offset)
{
	return copied_word(walk->object_bytes, offset, OBJECT_ROOM_BYTES);
}

/* Each read counts, so that no heap can hold up the interrupt for long. */
INLINED bool v8_read(struct runtime_walk *walk, __u64 address, void *out, __u64 size)
{
	return walk->v8.reads++ < V8_MAX_READS && walk_read(walk, address, out, size);
}

/* Returns 0 if that is no object, or cannot be read. */
WALK_STEP __u64 v8_read_field(struct runtime_walk *walk, __u64 object, __u64 offset)
{
	__u64 word = 0;

	if (!walk || !v8_is_object(object) ||
	    v8_read(walk, object - 1 + offset, &word, sizeof(word)))
		return word;
	walk->has_failed_read = true;
	return 0;
}

INLINED __u64 v8_type_of_map(struct runtime_walk *walk, __u64 map)
{
	__u64 key = map ^ walk->head.keying.seed;
	struct v8_known_map *known = &walk->v8_maps[map / sizeof(__u64) % V8_KNOWN_MAPS];

	if (!v8_is_object(map))
		return V8_NO_TYPE;
	if (known->key != key || known->type == V8_NO_TYPE) {
		known->type = 0;
		known->key = key;
		if (!v8_read(walk, map - 1 + V8_MAP_TYPE_OFFSET, &known->type, sizeof(__u16)))
			known->type = V8_NO_TYPE;
	}
	walk->has_failed_read |= known->type == V8_NO_TYPE;
	return known->type;
}

/* Copies up to `size` bytes of an object for v8_word, and returns its type. */
WALK_STEP __u64 v8_read_object(struct runtime_walk *walk, __u64 object, __u64 size)
{
	if (!walk || !v8_is_object(object))
		return V8_NO_TYPE;

	walk->v8.object = object - 1;
	/* An object that is being moved has the address of its copy in place of its map. */
	for (int moves = 0; moves < 2; moves++) {
		__u64 in_page = SAMPLE_PAGE_SIZE - walk->v8.object % SAMPLE_PAGE_SIZE;

		KEEP_AS_IS(size);
		KEEP_AS_IS(in_page);
		if (size > OBJECT_ROOM_BYTES)
			break;
		if (!v8_read(walk, walk->v8.object, walk->object_bytes, size) &&
		    (in_page >= size || in_page > OBJECT_ROOM_BYTES ||
		     !v8_read(walk, walk->v8.object, walk->object_bytes, in_page)))
			break;
		if (!may_be_pointer(v8_word(walk, 0)))
			return v8_type_of_map(walk, v8_word(walk, 0));
		walk->v8.object = v8_word(walk, 0);
	}
	walk->has_failed_read = true;
	return V8_NO_TYPE;
}

/* Makes a string the one that v8_next_segment goes through. */
INLINED void v8_open_string(struct runtime_walk *walk, __u64 string)
{
	walk->v8.string = (struct v8_string){ .waiting = { string }, .waiting_count = 1 };
}

/*
 * Takes one step through the string. Returns false at its end. Afterwards `string.size` is that of
 * a run of characters at `string.address`, or 0 if the step only passed a link.
 */
INLINED bool v8_next_segment(struct runtime_walk *walk)
{
	struct v8_string *string = &walk->v8.string;
	__u64 last = string->waiting_count - 1;

	KEEP_AS_IS(last);
	if (last >= V8_MAX_WAITING_STRINGS - 1)
		return false;

	__u64 type = v8_read_object(walk, string->waiting[last], V8_STRING_BYTES);
	__u64 shape = type & V8_SHAPE_MASK, length = v8_word(walk, 8) >> 32;
	if (type >= V8_FIRST_OTHER_TYPE)
		return false;

	string->size = 0;
	if (shape == V8_JOINED) {
		/* A slice is always of a flat string. */
		string->waiting[last] = v8_word(walk, 24);
		string->waiting[last + 1] = v8_word(walk, 16);
		string->waiting_count++;
		return true;
	}
	if (shape != V8_SEQUENTIAL && shape != V8_EXTERNAL) {
		string->waiting[last] = v8_word(walk, 16);
		string->slice_start =
			shape == V8_SLICED ? v8_word(walk, 24) >> 32 : string->slice_start;
		string->slice_length = string->slice_length ?: length;
		return true;
	}
	if (shape == V8_EXTERNAL && (type & V8_IS_UNCACHED))
		/* Its resource has the address then, after a pointer to its virtual methods. */
		string->address = v8_read_field(walk, v8_word(walk, 16) + 1, sizeof(__u64));
	else
		string->address = shape == V8_EXTERNAL ? v8_word(walk, 24) : walk->v8.object + 16;
	string->is_in_heap = shape == V8_SEQUENTIAL;
	string->character_bytes = type & V8_IS_ONE_BYTE ? 1 : 2;
	string->address += string->slice_start * string->character_bytes;
	string->size = (string->slice_length ?: length) * string->character_bytes;
	string->slice_start = string->slice_length = 0;
	string->waiting_count--;
	return true;
}

/*
 * Appends the segment that was found last to a piece, and returns whether to go on. A name that is
 * too long loses its end, and a file's name its start.
 */
INLINED bool v8_copy_segment(struct runtime_walk *walk, const __u64 piece)
{
	const __u64 most = RUNTIME_MAX_TEXT_BYTES - SEGMENT_HEAD_BYTES;
	const struct v8_string *string = &walk->v8.string;
	__u64 used = walk->record.function.pieces[piece].size, address = string->address;
	bool fits = used + string->size <= most;

	walk->record.function.pieces[piece].is_cut |= !fits;
	used = !fits && piece == PIECE_FILE ? 0 : used;

	__u64 size = used + string->size <= most ? string->size : (most - used) & ~1ULL;
	KEEP_AS_IS(used);
	KEEP_AS_IS(size);
	if (used > most || size > most)
		return false;

	__u8 *out = (__u8 *)walk->record.words + piece * PIECE_STRIDE + used;
	__u16 head[] = { size, string->character_bytes };
	if (piece == PIECE_FILE)
		address += string->size - size;
	__builtin_memcpy(out, head, sizeof(head));
	walk->has_failed_read |= !v8_read(walk, address, out + sizeof(head), size);
	walk->record.function.pieces[piece].size = used + sizeof(head) + size;
	return fits || piece == PIECE_FILE;
}

/* Takes one step through the string, and copies what it finds. Returns whether to go on. */
WALK_STEP int v8_copy_step(struct runtime_walk *walk, __u64 is_file)
{
	return walk && v8_next_segment(walk) &&
	       (!walk->v8.string.size || v8_copy_segment(walk, is_file ? PIECE_FILE : PIECE_NAME));
}

/* Copies a string into an empty piece of the record. Anything else leaves the piece empty. */
INLINED void v8_copy_text(struct runtime_walk *walk, __u64 string, const __u64 piece)
{
	v8_open_string(walk, string);
	for (int i = 0; i < V8_MAX_STRING_STEPS; i++)
		if (!v8_copy_step(walk, piece == PIECE_FILE))
			break;
	/* If nothing was copied, the one that is still waiting was no string. */
	walk->record.function.pieces[piece].is_cut |=
		walk->v8.string.waiting_count > !walk->record.function.pieces[piece].size;
}

INLINED struct v8_description *v8_description_of(struct runtime_walk *walk)
{
	return (struct v8_description *)((__u8 *)walk->record.words + PIECE_LINES * PIECE_STRIDE);
}

INLINED void v8_begin_record(struct runtime_walk *walk, __u64 key, enum v8_kind kind)
{
	struct runtime_function *head = &walk->record.function;

	walk->has_failed_read = false;
	/* Field by field: given one compound literal, clang 14 drops the stores before `pieces`. */
	__builtin_memset(head, 0, sizeof(*head));
	head->key = head->weak_key = key;
	head->kind = RUNTIME_V8;
	head->pieces[PIECE_LINES].size = sizeof(struct v8_description);
	*v8_description_of(walk) = (struct v8_description){ .kind = kind };
}

/* Parts must be added in their order. One that has no room cuts the record. */
WALK_STEP int v8_add_part(struct runtime_walk *walk, __u64 part, __u64 address, __u64 size)
{
	if (!walk || part >= V8_PART_COUNT)
		return 0;

	__u64 used = walk->record.function.pieces[PIECE_LINES].size;
	if (size > WALK_LINE_BYTES - used) {
		walk->record.function.pieces[PIECE_LINES].is_cut = true;
		return 0;
	}
	v8_description_of(walk)->part_sizes[part] = size;
	walk->record.function.pieces[PIECE_LINES].size += (size + 7) & ~7ULL;
	/* In steps, since the verifier assumes the largest size at the largest offset. */
	for (__u64 done = 0; done < WALK_LINE_BYTES; done += V8_COPY_BYTES) {
		__u64 offset = used + done, count = size - done;

		count = count < V8_COPY_BYTES ? count : V8_COPY_BYTES;
		KEEP_AS_IS(offset);
		KEEP_AS_IS(count);
		if (offset > WALK_LINE_BYTES || count > V8_COPY_BYTES)
			break;

		__u8 *out = (__u8 *)v8_description_of(walk) + offset;
		/* This is the padding, which would otherwise show an earlier record. */
		*(copied_u64 *)(out + (count & (V8_COPY_BYTES - sizeof(__u64)))) = 0;
		walk->has_failed_read |= !v8_read(walk, address + done, out, count);
		if (count < V8_COPY_BYTES)
			break;
	}
	return 0;
}

/* `header_bytes` come before the array's contents. */
INLINED void v8_add_array(struct runtime_walk *walk, enum v8_part part, __u64 array,
			  __u64 header_bytes)
{
	v8_add_part(walk, part, array - 1 + header_bytes, v8_read_field(walk, array, 8) >> 32);
}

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
	if (!source->is_in_heap || source->size > V8_MAX_SENT_SOURCE_BYTES) {
		walk_will_need(walk, key);
		return;
	}
	v8_begin_record(walk, key,
			source->character_bytes == 1 ? V8_NARROW_SOURCE : V8_WIDE_SOURCE);
	v8_add_part(walk, V8_PART_POSITIONS, source->address, source->size);
	walk_send_record(walk);
}

/* As v8_load_function, and it sends the function ahead if the reader has not had it. */
WALK_STEP int v8_meet_function(struct runtime_walk *walk, __u64 function)
{
	if (!walk || !v8_load_function(walk, function))
		return false;
	if (walk_is_new(walk, walk->v8.function.key)) {
		v8_describe_function(walk);
		walk_send_record(walk);
		v8_meet_script(walk, v8_description_of(walk)->script.key);
	}
	return true;
}

INLINED enum v8_kind v8_kind_of_code(const struct v8_layout *layout, __u64 flags)
{
	__u64 kind = flags & V8_CODE_KIND_MASK, tier = kind - layout->baseline_kind;

	if (tier <= V8_TURBOFAN - V8_BASELINE)
		return V8_BASELINE + tier;
	return kind == layout->regexp_kind ? V8_REGEXP : V8_STUB;
}

/* Of the Code that was read last. During a move, it may still lead to the old copy. */
INLINED bool v8_leads_back_to(struct runtime_walk *walk, __u64 header)
{
	__u64 own = v8_word(walk, V8_CODE_HEADER);

	return own == header + 1 || v8_read_field(walk, own, 0) == header;
}

/* Makes the code with this header the one that was met last. Returns false if there is none. */
WALK_STEP int v8_load_code(struct runtime_walk *walk, __u64 header)
{
	if (!walk)
		return false;

	const struct v8_layout *layout = V8_LAYOUT(walk);
	struct v8_code *code = &walk->v8.code;
	bool is_apart = layout->header_type != layout->code_type;
	if (v8_read_object(walk, header + 1, is_apart ? 16 : V8_CODE_BYTES) != layout->header_type)
		return false;

	__u64 newest = walk->v8.object;
	if (is_apart &&
	    (v8_read_object(walk, v8_word(walk, 8), V8_CODE_BYTES) != layout->code_type ||
	     !v8_leads_back_to(walk, newest)))
		return false;

	__u64 sizes = v8_word(walk, layout->code_size);
	*code = (struct v8_code){ .header = header,
				  .kind = v8_kind_of_code(layout,
							  v8_word(walk, layout->code_flags)),
				  .size = (__u32)sizes,
				  .table_bytes = sizes >> 32,
				  .data = v8_word(walk, layout->code_data),
				  .positions = v8_word(walk, layout->code_positions) };
	code->key = mix_word(mix_word(walk->head.keying.seed, header), sizes);
	if (!v8_is_optimized(code->kind)) {
		code->key = mix_word(mix_word(code->key, code->data), code->positions);
		return true;
	}

	/* Code that can never be deoptimized has an empty array, and so no function. */
	if (v8_read_object(walk, code->data, V8_OPTIMIZED_BYTES) == V8_NO_TYPE ||
	    !v8_word(walk, 8)) {
		code->kind = V8_STUB;
		return true;
	}
	code->inlined_count = v8_word(walk, V8_OPTIMIZED_INLINED_COUNT) >> 32;
	code->literals = v8_word(walk, layout->optimized_literals);
	code->function = v8_word(walk, layout->optimized_number + sizeof(__u64));
	code->inlined_calls = v8_word(walk, layout->optimized_number + 2 * sizeof(__u64));
	code->key = mix_word(mix_word(code->key, code->function),
			     v8_word(walk, layout->optimized_number));
	return true;
}

/* Of the optimized code that was met last. */
INLINED __u64 v8_function_of_code(struct runtime_walk *walk)
{
	return V8_LAYOUT(walk)->version < V8_FIRST_WITH_WRAPPED_FUNCTIONS ?
		       walk->v8.code.function :
		       v8_read_field(walk, walk->v8.code.function, 8);
}

/* Meets a function of that code: its own as number 0, and then those that are inlined. */
WALK_STEP int v8_list_function(struct runtime_walk *walk, __u64 number)
{
	if (!walk || number > V8_MAX_INLINED_FUNCTIONS || number > walk->v8.code.inlined_count)
		return false;

	struct v8_reference *listed = &walk->v8_functions[number];
	__u64 function = number ? v8_read_field(walk, walk->v8.code.literals,
						V8_ARRAY_ITEMS + (number - 1) * sizeof(__u64)) :
				  v8_function_of_code(walk);
	*listed =
		v8_meet_function(walk, function) ?
			(struct v8_reference){ walk->v8.function.key, walk->v8.function.address } :
			(struct v8_reference){ 0 };
	walk->v8.listed_count = number + 1;
	walk->v8.lacks_function = (number && walk->v8.lacks_function) || !listed->address;
	return true;
}

/* Puts the code that was met last into the record. Optimized code's functions must be listed. */
WALK_STEP int v8_describe_code(struct runtime_walk *walk)
{
	if (!walk)
		return 0;

	const struct v8_layout *layout = V8_LAYOUT(walk);
	const struct v8_code *code = &walk->v8.code;
	struct v8_description *description = v8_description_of(walk);

	v8_begin_record(walk, code->key, code->kind);
	if (code->kind == V8_BASELINE && v8_read_bytecode(walk, code->data)) {
		v8_add_array(walk, V8_PART_BYTECODE, walk->v8.object + 1, layout->bytecode_bytes);
		v8_add_array(walk, V8_PART_POSITIONS, code->positions, V8_ARRAY_ITEMS);
	}
	if (!v8_is_optimized(code->kind))
		return 0;

	__u64 size = walk->v8.listed_count * sizeof(struct v8_reference);
	KEEP_AS_IS(size);
	if (size > sizeof(walk->v8_functions))
		return 0;
	walk_copy_own(description + 1, walk->v8_functions, size);
	walk->has_failed_read |= walk->v8.lacks_function;
	description->part_sizes[V8_PART_FUNCTIONS] = size;
	walk->record.function.pieces[PIECE_LINES].size += size;
	if (!code->inlined_count && !walk->head.keying.has_lines &&
	    !v8_read_field(walk, code->inlined_calls, 8))
		return 0;
	v8_add_array(walk, V8_PART_POSITIONS, code->positions, V8_ARRAY_ITEMS);
	v8_add_array(walk, V8_PART_INLINED_CALLS, code->inlined_calls, V8_ARRAY_ITEMS);
	v8_add_part(walk, V8_PART_SAFEPOINTS, code->header + layout->header_bytes + code->size,
		    code->table_bytes);
	if (code->kind != V8_MAGLEV)
		return 0;

	__u64 exits = layout->optimized_number + V8_EXITS_AFTER_NUMBER;
	__u64 end = V8_ARRAY_ITEMS + (v8_read_field(walk, code->data, 8) >> 32) * sizeof(__u64);
	v8_add_part(walk, V8_PART_EXITS, code->data - 1 + exits, end - exits);
	v8_add_array(walk, V8_PART_TRANSLATIONS, v8_read_field(walk, code->data, V8_ARRAY_ITEMS),
		     V8_ARRAY_ITEMS);
	return 0;
}

INLINED void v8_list_functions(struct runtime_walk *walk)
{
	for (__u64 number = 0; number <= V8_MAX_INLINED_FUNCTIONS; number++)
		if (!v8_list_function(walk, number))
			break;
}
