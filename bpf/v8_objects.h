/* Reads objects and strings from V8's heap in a walk, and copies them into the walk's record. */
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
