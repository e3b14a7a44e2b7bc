/*
 * Describes one of V8's objects for a reader that asks for it by its address. It is a part of
 * runtime_copy.c, which defines what the walk's steps need. A large script is only ever described
 * here, since finding its lines means reading all of its source.
 */
#pragma once

#include <string.h>

#include "bpf/v8_code.h"
#include "bpf/v8_lines.h"

enum {
	V8_MAX_SOURCE_CHARACTERS = 64 << 20,
	V8_MAX_LINES = (WALK_LINE_BYTES - sizeof(struct v8_description)) / sizeof(__u32),
	V8_SOURCE_STEP_BYTES = 64 << 10,
};

static inline bool is_at_limit(const struct line_counter *lines)
{
	return lines->count == V8_MAX_LINES - 1 || lines->position == V8_MAX_SOURCE_CHARACTERS;
}

/* Of the segment that was found last. Returns false if it cannot be read. */
static inline bool count_segment(struct runtime_walk *walk, struct line_counter *lines)
{
	const struct v8_string *string = &walk->v8.string;
	__u16 wide[V8_SOURCE_STEP_BYTES / sizeof(__u16)];
	const __u8 *narrow = (const __u8 *)wide;

	for (__u64 done = 0; done < string->size && !is_at_limit(lines); done += sizeof(wide)) {
		size_t size =
			string->size - done < sizeof(wide) ? string->size - done : sizeof(wide);

		if (!walk_read(walk, string->address + done, wide, size))
			return false;
		for (size_t i = 0; i < size / string->character_bytes && !is_at_limit(lines); i++)
			count_character(lines, string->character_bytes == 1 ? narrow[i] : wide[i]);
	}
	return true;
}

/* The table ends with the first position that it does not cover. */
static inline bool v8_describe_script(struct runtime_walk *walk, __u64 address)
{
	struct v8_description *description = v8_description_of(walk);
	struct line_counter lines = { (__u32 *)(description + 1), .count = 1 };

	if (v8_read_object(walk, address + 1, V8_SCRIPT_BYTES) != V8_LAYOUT(walk)->script_type)
		return false;

	__u64 source = v8_word(walk, V8_SCRIPT_SOURCE);
	v8_begin_record(walk, v8_script_key(walk, v8_word(walk, V8_SCRIPT_ID), source), V8_SCRIPT);
	lines.starts[0] = 0;
	v8_open_string(walk, source);
	for (int i = 0; i < V8_MAX_STRING_STEPS && v8_next_segment(walk); i++)
		if (!count_segment(walk, &lines))
			return false;
	lines.starts[lines.count] = lines.position + !is_at_limit(&lines);
	description->part_sizes[V8_PART_POSITIONS] = ++lines.count * sizeof(__u32);
	lines.starts[lines.count] = 0; /* The padding. */
	walk->record.function.pieces[PIECE_LINES].size += (lines.count + 1) / 2 * sizeof(__u64);
	return true;
}

/* Fills in the record. Returns false unless a function, code or a script is there, and was read. */
static inline bool v8_describe_any(struct runtime_walk *walk, __u64 address)
{
	if (v8_load_function(walk, address + 1)) {
		v8_describe_function(walk);
	} else if (v8_load_code(walk, address)) {
		if (v8_is_optimized(walk->v8.code.kind))
			v8_list_functions(walk);
		v8_describe_code(walk);
	} else if (!v8_describe_script(walk, address)) {
		return false;
	}
	return !walk->has_failed_read;
}
