/* Reads V8's compiled code in a walk. Like a function, it gets a key and a description. */
#pragma once

#include "bpf/v8_functions.h"

enum {
	V8_CODE_BYTES = 64,
	V8_CODE_KIND_MASK = 15,
	V8_CODE_HEADER = 32, /* From V8 11, the way back from a Code to its instructions. */
	V8_OPTIMIZED_INLINED_COUNT = 24,
	V8_OPTIMIZED_BYTES = 88,
	V8_EXITS_AFTER_NUMBER = 48,
	V8_FIRST_WITH_WRAPPED_FUNCTIONS = 13,
};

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
