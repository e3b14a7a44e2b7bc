/*
 * The state of a walk over an interpreter's frames, and the steps that all runtimes share. BPF runs
 * this code for the current thread, and user space for a thread that stands still.
 *
 * A read costs more than a kilobyte of copying does, so the steps make few and large ones.
 *
 * All that it reads is untrusted. Every loop has a fixed bound, and every offset is checked.
 */
#pragma once

#include "bpf/runtime.h"
#include "bpf/stack_layout.h"
#include "bpf/v8_state.h"

#ifdef __bpf__
#include "bpf/portable.bpf.h"
/* The verifier checks each step once. It also demands that a step tests its pointer for NULL, and
 * on most kernels that calls nest at most 8 deep, as they do down to python_copy_piece. */
#define WALK_STEP GLOBAL_FUNCTION
#define WALK_LINE_BYTES RUNTIME_EARLY_LINE_BYTES
/* Told that a word may be unaligned, clang would load it a byte at a time. */
typedef __u64 __attribute__((may_alias)) copied_u64;
#else
#define WALK_STEP static
#define WALK_LINE_BYTES RUNTIME_MAX_LINE_BYTES
typedef __u64 __attribute__((aligned(1), may_alias)) copied_u64;
#endif

/* Keeps the compiler from testing one copy of a value and using another, which BPF forbids. */
#define KEEP_AS_IS(value) asm volatile("" : "+r"(value))

enum {
	MAX_HASHED_BYTES = 1024, /* Of each piece of a function. */
	/* Room for one frame, and then for a window on its neighbours. */
	FRAME_ROOM_BYTES = 4096,
	WINDOW_OFFSET = PYTHON_MAX_FRAME_BYTES,
	WINDOW_BYTES = 2048,
	OBJECT_ROOM_BYTES = 512,
	/* A thread's control block is smaller than this, and no two are as close. */
	THREAD_BLOCK_BYTES = 4096,
	FUNCTION_SLACK_BYTES = 4096, /* Behind a record, for the verifier. */
	AARCH64_LINK_REGISTER = 30,
};

/* A record that describes one function. */
struct function_record {
	struct sample sample;
	struct section_header section;
	struct runtime_function function;
	__u64 words[(PIECE_LINES * PIECE_STRIDE + WALK_LINE_BYTES + FUNCTION_SLACK_BYTES) /
		    sizeof(__u64)];
};

struct python_walk {
	__u64 interpreter;
	__u64 next_thread; /* While a thread's state is being sought. */
	__u64 thread; /* Zero until it is found. */
	__u64 has_other_interpreters;
	__u64 is_from_hint;
	__u64 frames_before; /* How many came from other interpreters. */
	__u64 frame;
	/* In 3.11 and 3.12: the present cframe, the next, and the innermost frame of the next. */
	__u64 cframe;
	__u64 next_cframe;
	__u64 group_end;
	__u64 is_in_first_group;
	__u64 has_left_group_out;
	__u64 may_end_group; /* The last frame was an outermost one, or the group has none. */
	/* To see a cycle, the frames at steps 1, 2, 4, 8 and so on are remembered (Brent's method).
	 */
	__u64 frames_passed;
	__u64 remembered_frame;
	__u64 was_suspended; /* The last frame. */
	/* What the frames must show, if the innermost may have a stale link. */
	__u64 doubted_frame;
	__u64 awaited_generator;
	__u64 code_type;
	__u64 code; /* The one that is in `code_bytes`. */
};

struct walk_thread {
	__u64 pc;
	__u64 sp;
	__u64 fp;
	__u64 link; /* Zero where calls push the return address. */
	__u64 initial_sp;
	__u64 tid;
	__u64 time_ns;
};

/* To begin, set the first four fields and the head's `keying`, and call runtime_walk_run. */
struct runtime_walk {
	struct loaded_runtime runtime;
	__u64 thread_block; /* An address in the thread's control block, or just above it. */
	struct walk_thread thread;
	__u64 max_frames;
	struct sample_runtime head;
	/* Where the last walk found the thread's state or, for V8, any code; or 0. It is renewed.
	 */
	__u64 thread_hint;
	__u64 epoch; /* As in function_wishes, where BPF walks. */

	__u64 frame_count;
	__u64 is_group_open; /* The last frame has no entry address yet. */
	__u64 has_failed_read; /* So a word that came as 0 may be anything. */
	__u64 frame_offset; /* Where the frame that was read last is in `frame_bytes`. */
	__u64 window_address;
	__u64 window_size;
	__u64 key; /* Of the last frame's function. */
	__u64 piece_objects[PIECE_COUNT]; /* Those of that function. */
	__u64 hashed_objects[PIECE_COUNT];
	__u64 hashes[PIECE_COUNT];
	union {
		struct python_walk python;
		struct v8_walk v8;
	};

	/* The rest need not be cleared between walks. Each has a word to spare for the verifier. */
	__u8 frame_bytes[FRAME_ROOM_BYTES + 8];
	__u8 code_bytes[PYTHON_MAX_CODE_BYTES + 8];
	__u8 object_bytes[OBJECT_ROOM_BYTES + 8];
	struct v8_reference v8_functions[V8_MAX_INLINED_FUNCTIONS + 1];
	struct v8_known_map v8_maps[V8_KNOWN_MAPS];
	struct function_record record;
};

/* Whoever includes this file defines these. */

/* Reads the target's memory. Returns whether all of it could be read. */
INLINED bool walk_read(struct runtime_walk *walk, __u64 address, void *out, __u64 size);
/* Returns where the frame with this index goes, or NULL. */
INLINED struct runtime_frame *walk_frame_at(struct runtime_walk *walk, __u64 index);
/* Told that a frame has another function than the last, once `key` and `piece_objects` are set. */
INLINED void walk_meet_function(struct runtime_walk *walk);
/* For steps that fill in the record themselves: whether to do so for this key, and what follows. */
INLINED bool walk_is_new(struct runtime_walk *walk, __u64 key);
INLINED void walk_send_record(struct runtime_walk *walk);
/* How much more this walk may send. The last record may overdraw it. */
INLINED __s64 walk_sendable_bytes(struct runtime_walk *walk);
/* Told that the reader will have to read the object with this key from the process. */
INLINED void walk_will_need(struct runtime_walk *walk, __u64 key);
/* Returns a word that may still hold what an earlier walk stored under the hash; or NULL. */
INLINED __u32 *walk_code_hint(struct runtime_walk *walk, __u64 hash);
/* The same for a frame; or NULL if this walk has no earlier ones. */
INLINED struct v8_noted_frame *walk_noted_frame(struct runtime_walk *walk, __u64 fp);
/* As memcpy, which BPF has only for a constant size. */
INLINED void walk_copy_own(void *out, const void *from, __u64 size);

INLINED struct walk_thread walk_thread_of(const struct sample *sample, const struct stack_abi *abi)
{
	const __u64 *values = sample->registers;
	__u64 link = abi->machine == EM_AARCH64 ? values[AARCH64_LINK_REGISTER] : 0;

	return (struct walk_thread){ values[abi->pc],	 values[abi->sp],  values[abi->fp], link,
				     sample->initial_sp, sample->task.tid, sample->time_ns };
}

/* Returns 0 if the word cannot be read. */
INLINED __u64 walk_read_word(struct runtime_walk *walk, __u64 address)
{
	__u64 word = 0;

	if (walk_read(walk, address, &word, sizeof(word)))
		return word;
	walk->has_failed_read = true;
	return 0;
}

WALK_STEP __u64 walk_read_field(struct runtime_walk *walk, __u64 object, __u64 offset)
{
	return walk && may_be_pointer(object) ? walk_read_word(walk, object + offset) : 0;
}

/* Copies the start of an object. `limit` must be a constant. */
INLINED bool walk_read_object(struct runtime_walk *walk, __u64 object, __u8 *out, __u64 size,
			      const __u64 limit)
{
	KEEP_AS_IS(size);
	return size <= limit && may_be_pointer(object) && walk_read(walk, object, out, size);
}

/* Makes a frame the one that was read last. It may be in the window already. */
INLINED bool walk_read_frame(struct runtime_walk *walk, __u64 frame, __u64 size)
{
	__u64 offset = frame - walk->window_address;
	bool is_in_window = offset < walk->window_size && offset + size <= walk->window_size;

	walk->frame_offset = is_in_window ? WINDOW_OFFSET + offset : 0;
	return is_in_window ||
	       walk_read_object(walk, frame, walk->frame_bytes, size, WINDOW_OFFSET);
}

/* Where frames lie side by side, this reads the next one and those below it at once. */
INLINED void walk_read_ahead(struct runtime_walk *walk, __u64 next_frame, __u64 size)
{
	__u64 end = next_frame + size, below = next_frame % SAMPLE_PAGE_SIZE;

	if (next_frame - walk->window_address < walk->window_size)
		return;
	size = below + size < WINDOW_BYTES ? below + size : WINDOW_BYTES;
	walk->window_address = end - size;
	walk->window_size = walk_read_object(walk, end - size, walk->frame_bytes + WINDOW_OFFSET,
					     size, WINDOW_BYTES) ?
				    size :
				    0;
}

/* Returns the word at an offset in what walk_read_object copied. `limit` is a power of two. */
INLINED __u64 copied_word(const __u8 *bytes, __u64 offset, const __u64 limit)
{
	return *(const copied_u64 *)(bytes + (offset & (limit - 1)));
}

/* Ends the walk. Returns false, as a step does that is the last. */
INLINED bool walk_end(struct runtime_walk *walk, enum walk_ending ending)
{
	walk->head.ending = ending;
	return false;
}

/* Returns the place of one more frame; or NULL, which ends the walk. */
INLINED struct runtime_frame *walk_new_frame(struct runtime_walk *walk)
{
	struct runtime_frame *frame = walk_frame_at(walk, walk->frame_count);

	if (!frame || walk->frame_count >= walk->max_frames) {
		walk_end(walk, walk->max_frames < RUNTIME_MAX_FRAMES ? WALK_HAD_NO_ROOM :
								       WALK_IS_TOO_DEEP);
		return 0;
	}
	walk->frame_count++;
	return frame;
}

/* Adds a frame of the function that was met last. Returns whether the walk goes on. */
INLINED bool walk_add_frame(struct runtime_walk *walk, __u64 function_address, __s32 position,
			    __u32 flags)
{
	struct runtime_frame *frame = walk_new_frame(walk);

	if (!frame)
		return false;
	*frame = (struct runtime_frame){ walk->key, function_address, 0, position, { flags } };
	walk->is_group_open = true;
	return true;
}

/* Says that the frames since the last group, if any, are run by the native frame at the address. */
INLINED void walk_close_group(struct runtime_walk *walk, __u64 entry_address)
{
	struct runtime_frame *last =
		walk->is_group_open ? walk_frame_at(walk, walk->frame_count - 1) : 0;

	if (last)
		last->entry_address = entry_address;
	walk->is_group_open = false;
}

/* Copies a piece of the function into the record, up to `limit` bytes of it. */
INLINED bool walk_copy_piece(struct runtime_walk *walk, __u64 piece, __u64 address, __u64 size,
			     __u64 limit)
{
	KEEP_AS_IS(piece);
	if (piece >= PIECE_COUNT)
		return false;

	__u8 *out = (__u8 *)walk->record.words + piece * PIECE_STRIDE;
	bool is_cut = size > limit;
	if (is_cut && piece == PIECE_FILE)
		address += size - limit;
	size = is_cut ? limit : size;
	KEEP_AS_IS(size);
	if (size > WALK_LINE_BYTES)
		return false;
	walk->record.function.pieces[piece].size = size;
	walk->record.function.pieces[piece].is_cut = is_cut;
	return walk_read(walk, address, out, size);
}

/* Never returns 0. `limit` must be a constant, and a word past that must be readable too. */
INLINED __u64 hash_bytes(const __u8 *bytes, __u64 size, const __u64 limit)
{
	const copied_u64 *words = (const copied_u64 *)bytes;
	__u64 hash = size;

	for (__u64 i = 0; i < limit / sizeof(__u64); i++) {
		/* Otherwise clang joins the two bounds, and older verifiers see no end. */
		KEEP_AS_IS(size);
		__u64 left = size - i * sizeof(__u64);

		/* The shift drops the bytes after the end, which may change. */
		if (left <= sizeof(__u64))
			return mix_word(hash, left ? words[i] << (64 - 8 * left) : 0) | 1;
		hash = mix_word(hash, words[i]);
	}
	return hash | 1;
}

/* Of a piece that was just copied. */
WALK_STEP __u64 walk_hash_piece(const struct runtime_walk *walk, __u64 piece)
{
	if (!walk || piece >= PIECE_COUNT)
		return 0;
	return hash_bytes((const __u8 *)walk->record.words + piece * PIECE_STRIDE,
			  walk->record.function.pieces[piece].size, MAX_HASHED_BYTES);
}

INLINED __u64 function_record_size(struct function_record *record)
{
	__u32 size = sizeof(record->function) + PIECE_LINES * PIECE_STRIDE +
		     record->function.pieces[PIECE_LINES].size;

	record->sample.flags = SAMPLE_IS_FUNCTION;
	record->sample.section_bytes = section_span(size);
	record->section = (struct section_header){ SECTION_FUNCTION, size };
	return sizeof(record->sample) + record->sample.section_bytes;
}
