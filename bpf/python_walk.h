/*
 * CPython's steps of a walk: it finds the thread's state in the lists that begin at _PyRuntime, and
 * follows that state's frames. Those lists are the same with every C library and way of linking,
 * and hold a thread that has released the GIL too.
 */
#pragma once

#include "bpf/runtime_walk.h"

enum {
	PYTHON_INSTRUCTION_BYTES = 2,
	/* Values of a frame's `owner`. From 3.12, the loop puts a frame of its own below a group.
	 */
	PYTHON_OWNED_BY_THREAD = 0,
	PYTHON_OWNED_BY_GENERATOR = 1,
	PYTHON_OWNED_BY_LOOP = 3,
	PYTHON_REFERENCE_TAGS = 3, /* From 3.14, the low bits of a frame's pointer to its code. */
	PYTHON_CHUNK_HEADER_BYTES = 32,
	PYTHON_STACK_CHUNK_BYTES = 16 << 10,
	PYTHON_USUAL_NAME_BYTES =
		96, /* With its head. A file has twice that, and lines four times. */
	PYTHON_MAX_THREAD_BYTES = 4096,
	/* In a str's state, from the bit where its kind begins. The kind is a character's size. */
	PYTHON_KIND_MASK = 7,
	PYTHON_IS_COMPACT = 1 << 3,
	PYTHON_IS_ASCII = 1 << 4,
};

#define PYTHON_LAYOUT(walk) (&(walk)->runtime.recipe.python)

INLINED __u64 python_frame_word(const struct runtime_walk *walk, __u16 offset)
{
	return copied_word(walk->frame_bytes, walk->frame_offset + offset, FRAME_ROOM_BYTES);
}

INLINED __u64 python_code_word(const struct runtime_walk *walk, __u16 offset)
{
	return copied_word(walk->code_bytes, offset, PYTHON_MAX_CODE_BYTES);
}

struct python_contents {
	__u64 address;
	__u64 size;
	__u64 character_bytes;
};

/* Of the str or bytes object whose start is in `object_bytes`. */
INLINED struct python_contents python_find_contents(struct runtime_walk *walk, __u64 piece,
						    __u64 object)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	__u64 length =
		(__u32)copied_word(walk->object_bytes, layout->object_length, OBJECT_ROOM_BYTES);
	if (piece == PIECE_LINES)
		return (struct python_contents){ object + layout->bytes_contents, length, 1 };

	__u64 state = copied_word(walk->object_bytes, layout->text_state, OBJECT_ROOM_BYTES) >>
		      (layout->text_kind_shift & 31);
	__u64 character_bytes = state & PYTHON_KIND_MASK;
	__u64 address = object + layout->text_other_contents;
	if (!(state & PYTHON_IS_COMPACT)) /* As in a subclass of str. */
		address = walk_read_word(walk, address);
	else if (state & PYTHON_IS_ASCII)
		address = object + layout->text_ascii_contents;
	return (struct python_contents){ address, length * character_bytes, character_bytes };
}

INLINED __u64 python_head_size(const struct runtime_walk *walk, __u64 piece)
{
	return piece == PIECE_LINES ? PYTHON_LAYOUT(walk)->bytes_contents :
				      PYTHON_LAYOUT(walk)->text_ascii_contents;
}

/* Copies the function's name, its file's name or its table of lines into the record. */
WALK_STEP int python_copy_piece(struct runtime_walk *walk, __u64 piece, __u64 limit)
{
	if (!walk || piece >= PIECE_COUNT)
		return false;

	__u64 object = walk->piece_objects[piece];
	if (!walk_read_object(walk, object, walk->object_bytes, python_head_size(walk, piece),
			      OBJECT_ROOM_BYTES))
		return false;

	struct python_contents contents = python_find_contents(walk, piece, object);
	walk->record.function.pieces[piece].character_bytes = contents.character_bytes;
	return walk_copy_piece(walk, piece, contents.address, contents.size, limit);
}

/*
 * Returns 0 if the piece cannot be read. Its length is not known beforehand, so the first read
 * takes as much as is usual, within the page. That is mostly all of it.
 */
WALK_STEP __u64 python_hash_piece(struct runtime_walk *walk, __u64 piece)
{
	if (!walk || piece >= PIECE_COUNT)
		return 0;

	__u64 object = walk->piece_objects[piece];
	__u64 size = PYTHON_USUAL_NAME_BYTES << piece;
	if (size > SAMPLE_PAGE_SIZE - object % SAMPLE_PAGE_SIZE)
		size = SAMPLE_PAGE_SIZE - object % SAMPLE_PAGE_SIZE;
	if (size > python_head_size(walk, piece) &&
	    walk_read_object(walk, object, walk->object_bytes, size, OBJECT_ROOM_BYTES)) {
		struct python_contents contents = python_find_contents(walk, piece, object);
		__u64 offset = contents.address - object;

		KEEP_AS_IS(offset);
		if (offset <= PYTHON_MAX_HEAD_BYTES && offset + contents.size <= size)
			return hash_bytes(walk->object_bytes + offset, contents.size,
					  OBJECT_ROOM_BYTES - PYTHON_MAX_HEAD_BYTES);
	}

	__u64 limit = piece == PIECE_LINES ? MAX_HASHED_BYTES : RUNTIME_MAX_TEXT_BYTES;
	return python_copy_piece(walk, piece, limit) ? walk_hash_piece(walk, piece) : 0;
}

/*
 * A code object's address is used again as soon as it is freed, and so are those of its name, file
 * and lines. From 3.12, `co_version` tells the new object from the old. Before, only contents do.
 * They are needed too if that count starts afresh: in each subinterpreter, and at each start.
 */
INLINED void python_make_keys(struct runtime_walk *walk)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct runtime_function *function = &walk->record.function;
	const struct runtime_keying *keying = &walk->head.keying;
	__u32 version = layout->code_version && !keying->has_contents ?
				python_code_word(walk, layout->code_version) :
				0;
	__u64 key = mix_word(keying->seed + keying->has_lines, walk->python.code);

	function->kind = RUNTIME_PYTHON;
	function->version = layout->minor;
	function->first_line = (__s32)python_code_word(walk, layout->code_first_line);
	walk->piece_objects[PIECE_NAME] = python_code_word(walk, layout->code_name);
	walk->piece_objects[PIECE_FILE] = python_code_word(walk, layout->code_file);
	walk->piece_objects[PIECE_LINES] = python_code_word(walk, layout->code_lines);
	key = mix_word(key, (__u64)version << 32 | (__u32)function->first_line);
	for (int piece = 0; piece < PIECE_COUNT; piece++)
		key = mix_word(key, walk->piece_objects[piece]);
	walk->key = function->key = function->weak_key = key;
	if (version)
		return;

	for (int piece = 0; piece < PIECE_COUNT; piece++) {
		if (piece == PIECE_LINES && !keying->has_lines)
			break;
		/* Neighbouring frames often share a file. */
		if (walk->hashed_objects[piece] != walk->piece_objects[piece])
			walk->hashes[piece] = python_hash_piece(walk, piece);
		walk->hashed_objects[piece] = walk->piece_objects[piece];
		if (!walk->hashes[piece])
			return;
		key = mix_word(key, walk->hashes[piece]);
	}
	walk->key = function->key = key;
}

/* Returns whether a code object is at the address. If so, makes it the walk's function. */
WALK_STEP int python_load_code(struct runtime_walk *walk, __u64 code)
{
	if (!walk)
		return false;

	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_walk *python = &walk->python;
	python->code = 0;
	if (!walk_read_object(walk, code, walk->code_bytes, layout->code_size,
			      PYTHON_MAX_CODE_BYTES))
		return false;

	/* PyCode_Type is known by its objects' size, since an embedder's link may have moved it. */
	__u64 type = python_code_word(walk, layout->object_type);
	if (!type || (type != python->code_type &&
		      walk_read_field(walk, type, layout->type_object_size) != layout->code_size))
		return false;
	python->code_type = type;
	python->code = code;
	python_make_keys(walk);
	return true;
}

/* Returns NO_POSITION if the frame points outside its code. */
INLINED __s32 python_position(struct runtime_walk *walk)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	__u64 position = python_frame_word(walk, layout->frame_position);
	__u64 bytecode = walk->python.code + layout->code_size;

	if (layout->minor < 11)
		return (__s32)((__u32)position *
			       (layout->minor < 10 ? 1 : PYTHON_INSTRUCTION_BYTES));

	__u32 copy = layout->frame_bytecode_index ?
			     python_frame_word(walk, layout->frame_bytecode_index) :
			     0;
	if (copy) /* The array of copies begins with its length. */
		bytecode = walk_read_word(walk, python_code_word(walk, layout->code_bytecodes) +
							(1ULL + copy) * sizeof(__u64));

	/* Before its first instruction, a frame of 3.11 or 3.12 points at the one before that. */
	__u64 count = python_code_word(walk, layout->object_length);
	position -= bytecode;
	return position + PYTHON_INSTRUCTION_BYTES <= count * PYTHON_INSTRUCTION_BYTES ?
		       (__s32)position :
		       NO_POSITION;
}

/* From 3.13, a frame of made-up code lies between a call of a class and its __init__. */
INLINED bool python_is_hidden(const struct runtime_walk *walk)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);

	return layout->code_first_traceable &&
	       (__u32)python_code_word(walk, layout->code_first_traceable) >=
		       python_code_word(walk, layout->object_length);
}

INLINED void python_enter_cframe(struct runtime_walk *walk, __u64 cframe)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_walk *python = &walk->python;

	python->cframe = cframe;
	python->may_end_group = true;
	python->next_cframe = walk_read_field(walk, cframe, layout->cframe_previous);
	python->group_end = walk_read_field(walk, python->next_cframe, layout->cframe_frame);
}

INLINED void python_enter_thread(struct runtime_walk *walk, __u64 thread)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_walk *python = &walk->python;

	walk->has_failed_read = false;
	python->thread = thread;
	python->frames_before = walk->frame_count;
	python->has_left_group_out = python->frames_passed = python->remembered_frame = 0;
	python->frame = walk_read_field(walk, thread, layout->thread_frame);
	python->is_in_first_group = layout->cframe_previous;
	if (layout->cframe_previous) {
		python_enter_cframe(walk, python->frame);
		python->frame = walk_read_field(walk, python->cframe, layout->cframe_frame);
	}
}

/* A state has its thread's pthread_t, which is where the C library's control block begins. */
INLINED bool python_is_own_thread(struct runtime_walk *walk, __u64 thread)
{
	__u64 id = walk_read_field(walk, thread, PYTHON_LAYOUT(walk)->thread_id);

	return id && walk->thread_block - id < THREAD_BLOCK_BYTES;
}

INLINED void python_enter_interpreter(struct runtime_walk *walk, __u64 interpreter)
{
	walk->python.interpreter = interpreter;
	walk->python.next_thread =
		walk_read_field(walk, interpreter, PYTHON_LAYOUT(walk)->interpreter_threads);
}

WALK_STEP int python_begin(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_walk *python = &walk->python;
	__u64 root = walk->runtime.bias + walk->runtime.recipe.root_vaddr;

	python_enter_interpreter(walk, walk_read_field(walk, root, layout->runtime_interpreters));
	python->has_other_interpreters =
		walk_read_field(walk, python->interpreter, layout->interpreter_next);
	walk->head.keying.has_contents =
		python->has_other_interpreters || walk->runtime.is_embedded;
	python->is_from_hint =
		!python->has_other_interpreters && python_is_own_thread(walk, walk->thread_hint);
	if (python->is_from_hint)
		python_enter_thread(walk, walk->thread_hint);
	walk->thread_hint = 0;
	return true;
}

/* Looks at one thread's state, or moves on to the next interpreter. */
WALK_STEP int python_seek_thread(struct runtime_walk *walk)
{
	if (!walk || !walk->python.interpreter)
		return false;

	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_walk *python = &walk->python;
	__u64 thread = python->next_thread;

	if (!thread) {
		python_enter_interpreter(
			walk, walk_read_field(walk, python->interpreter, layout->interpreter_next));
		return true;
	}
	python->next_thread = walk_read_field(walk, thread, layout->thread_next);
	if (python_is_own_thread(walk, thread))
		python_enter_thread(walk, thread);
	return true;
}

/*
 * The search goes on after a state that has no frames, since a thread may have another. It may also
 * have one in each interpreter. The newest comes first, and was called from the older ones.
 */
INLINED bool python_leave_thread(struct runtime_walk *walk)
{
	struct python_walk *python = &walk->python;

	walk->head.ending = python->has_left_group_out ? WALK_LACKS_FIRST_GROUP : WALK_IS_WHOLE;
	walk->thread_hint = python->thread;
	python->thread = 0;
	if (walk->frame_count > python->frames_before && !python->has_other_interpreters)
		return false;
	python->is_from_hint = false;
	return true;
}

/* Decides what to do about a frame that makes no sense. */
WALK_STEP int python_recover(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	struct python_walk *python = &walk->python;
	walk->frame_count = python->frames_before;
	walk->is_group_open = false;
	python->doubted_frame = python->awaited_generator = 0;
	/*
	 * The loop links its cframe before it fills that in. So leave the group out. The native
	 * stack then has a call of the loop without frames, and user space decides if that can be.
	 */
	if (python->is_in_first_group && python->next_cframe) {
		python->frame = python->group_end;
		python->has_left_group_out = python->may_end_group = true;
		python->remembered_frame = walk->has_failed_read = 0;
		return true;
	}
	if (!python->is_from_hint)
		return walk_end(walk, WALK_IS_BROKEN);
	/* The thread may have freed that state, and made a new one. */
	python->thread = python->is_from_hint = 0;
	return true;
}

/* In 3.11 the innermost frame is still linked for a moment after it has been popped. */
INLINED bool python_is_popped(struct runtime_walk *walk, __u8 owner)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	const struct python_walk *python = &walk->python;

	return layout->thread_stack_top && !walk->frame_count && owner == PYTHON_OWNED_BY_THREAD &&
	       python->frame - walk_read_field(walk, python->thread, layout->thread_stack_top) <
		       PYTHON_STACK_CHUNK_BYTES;
}

/*
 * While an exception is thrown through an `await` or a `yield from`, the generators that it passes
 * are linked as the innermost frames of their thrower's group, though they do not run.
 */
INLINED bool python_is_suspended(struct runtime_walk *walk, __u64 frame)
{
	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	__u64 saved_stack = python_frame_word(walk, layout->frame_saved_stack);

	if (layout->frame_saved_stack)
		return (__s32)python_frame_word(walk, layout->frame_position) >= 0 &&
		       (layout->minor < 10 ? saved_stack != 0 : (__s32)saved_stack >= 0);
	return (!walk->is_group_open || walk->python.was_suspended) &&
	       (__u8)python_frame_word(walk, layout->frame_owner) == PYTHON_OWNED_BY_GENERATOR &&
	       !walk_read_word(walk, frame - layout->frame_running_link);
}

/* A thread's frames lie in chunks of whole pages. Each begins with the one before, and its size. */
INLINED bool python_starts_chunk(struct runtime_walk *walk, __u64 frame, bool is_first_chunk)
{
	__u64 offset = frame % SAMPLE_PAGE_SIZE, header[2];

	return offset <= PYTHON_CHUNK_HEADER_BYTES &&
	       walk_read(walk, frame - offset, header, sizeof(header)) && header[1] &&
	       header[1] % PYTHON_STACK_CHUNK_BYTES == 0 && !(is_first_chunk && header[0]);
}

/*
 * In 3.11 and 3.12 a new frame may become the innermost before it is linked to its caller. It then
 * has the link of the last frame in its place, which can skip callers. So if it has not started,
 * its caller must end where it begins or be the generator that runs, and that must be in the list.
 * One that has no caller must be the first on the thread's stack.
 */
WALK_STEP int python_check_link(struct runtime_walk *walk, __u64 frame, int has_started)
{
	if (!walk)
		return false;

	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_walk *python = &walk->python;
	bool is_on_stack =
		(__u8)python_frame_word(walk, layout->frame_owner) == PYTHON_OWNED_BY_THREAD;
	bool is_awaited = frame == python->awaited_generator;
	__u64 callee = python->doubted_frame;
	__u64 words = (__u32)python_code_word(walk, layout->code_local_count) +
		      (__u32)python_code_word(walk, layout->code_stack_count);

	python->doubted_frame = 0;
	if (is_awaited)
		python->awaited_generator = 0;
	if (callee && !is_on_stack)
		return is_awaited || !walk->is_group_open;
	if (callee)
		return callee - frame == layout->frame_size + words * sizeof(__u64) ||
		       !walk->is_group_open || python_starts_chunk(walk, callee, false);
	if (walk->frame_count || !is_on_stack)
		return true;
	if (!python->frame)
		return python_starts_chunk(walk, frame, true);
	if (has_started)
		return true;

	__u64 generator = walk_read_field(walk, python->thread, layout->thread_exceptions) +
			  layout->generator_exceptions;
	__u8 owner = 0;
	walk_read(walk, generator + layout->frame_owner, &owner, sizeof(owner));
	/* If no generator runs, the exceptions are the thread's own, and link to no others. */
	if (owner == PYTHON_OWNED_BY_GENERATOR &&
	    walk_read_word(walk, generator - layout->frame_running_link))
		python->awaited_generator = generator;
	python->doubted_frame = frame;
	return true;
}

/* Takes the frame that is in `frame_bytes`, if it has code of the user's. */
WALK_STEP int python_take_frame(struct runtime_walk *walk, __u64 frame)
{
	if (!walk)
		return false;

	__u64 code = python_frame_word(walk, PYTHON_LAYOUT(walk)->frame_code) &
		     ~(__u64)PYTHON_REFERENCE_TAGS;
	if (!code || code != walk->python.code) {
		if (!python_load_code(walk, code))
			return python_recover(walk);
		walk_meet_function(walk);
	}
	if (python_is_hidden(walk))
		return true;

	__s32 position = python_position(walk);
	bool has_doubt = PYTHON_LAYOUT(walk)->thread_exceptions &&
			 (position < 0 || !walk->python.frame || walk->python.doubted_frame ||
			  walk->python.awaited_generator);
	if (position == NO_POSITION ||
	    (has_doubt && !python_check_link(walk, frame, position >= 0)))
		return python_recover(walk);

	bool is_suspended = python_is_suspended(walk, frame);
	walk->python.was_suspended = is_suspended;
	if (!walk_add_frame(walk, code, position, is_suspended))
		return false;
	/* 3.9 does not link such a generator to its thrower. In 3.10, the link is being changed. */
	if (is_suspended && !walk->python.frame && PYTHON_LAYOUT(walk)->frame_saved_stack)
		return walk_end(walk, PYTHON_LAYOUT(walk)->minor < 10 ? WALK_LOST_CALLERS :
									WALK_IS_BROKEN);
	return true;
}

INLINED bool python_closes_cycle(struct python_walk *python, __u64 frame)
{
	bool is_again = frame == python->remembered_frame;
	__u64 passed = ++python->frames_passed;

	if ((passed & (passed - 1)) == 0)
		python->remembered_frame = frame;
	return is_again;
}

/* Returns whether the walk goes on. */
WALK_STEP int python_step(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	const struct python_layout *layout = PYTHON_LAYOUT(walk);
	struct python_walk *python = &walk->python;
	__u64 frame = python->frame;

	if (!python->thread)
		return python_seek_thread(walk);
	if (frame == python->group_end && layout->cframe_previous) {
		if (!python->may_end_group)
			return python_recover(walk);
		walk_close_group(walk, python->cframe);
		python->is_in_first_group = false;
		if (frame) {
			python_enter_cframe(walk, python->next_cframe);
			return true;
		}
	}
	if (!frame && !python->group_end)
		return walk->has_failed_read || python->awaited_generator ?
			       python_recover(walk) :
			       python_leave_thread(walk);
	if (python_closes_cycle(python, frame) || !walk_read_frame(walk, frame, layout->frame_size))
		return python_recover(walk);

	__u8 owner = layout->frame_owner ? python_frame_word(walk, layout->frame_owner) : 0;
	bool is_popped = python_is_popped(walk, owner);
	python->frame = python_frame_word(walk, layout->frame_previous);
	python->may_end_group =
		layout->frame_is_entry ?
			(__u8)python_frame_word(walk, layout->frame_is_entry) == true :
			owner >= PYTHON_OWNED_BY_LOOP;
	if (owner < PYTHON_OWNED_BY_LOOP) {
		bool goes_on = is_popped || python_take_frame(walk, frame);

		/* From 3.11, a thread's frames lie on a stack of their own. */
		if (layout->frame_owner && frame - python->frame < WINDOW_BYTES / 2)
			walk_read_ahead(walk, python->frame, layout->frame_size);
		return goes_on;
	}
	/* From 3.15, the list ends in a frame that is part of the thread's state, and of no loop.
	 */
	if (!walk->is_group_open && frame - python->thread > PYTHON_MAX_THREAD_BYTES &&
	    !walk_add_frame(walk, 0, NO_POSITION, false))
		return false;
	if (!layout->cframe_previous)
		walk_close_group(walk, frame);
	return true;
}
