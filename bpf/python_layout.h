/* Where one build of CPython keeps what is read of it. Offsets are in bytes. */
#pragma once

#include <linux/types.h>

enum {
	PYTHON_MAX_FRAME_BYTES = 128,
	PYTHON_MAX_CODE_BYTES = 256,
	PYTHON_MAX_HEAD_BYTES = 128, /* Of a str or bytes object, before its contents. */
};

/* A field that the version lacks is 0. */
struct python_layout {
	__u16 minor; /* 11 for Python 3.11. */
	__u16 is_free_threaded;

	__u16 runtime_interpreters;
	__u16 interpreter_next;
	__u16 interpreter_threads;
	__u16 thread_next;
	__u16 thread_id;
	__u16 thread_frame; /* In 3.11 and 3.12, the innermost `cframe` instead. */
	/* The next three, and the code's two counts, serve only to check the list of 3.11 and 3.12.
	 */
	__u16 thread_stack_top; /* Where the next frame will go. */
	__u16 thread_exceptions; /* They are those of the innermost generator that runs. */
	__u16 generator_exceptions; /* How far below the generator's frame they are. */
	/* A `cframe` is a local variable of one native call of the interpreter's loop. */
	__u16 cframe_frame;
	__u16 cframe_previous;

	__u16 frame_size; /* Without its local variables. */
	__u16 frame_previous;
	__u16 frame_code;
	__u16 frame_position;
	__u16 frame_owner;
	__u16 frame_is_entry; /* Only 3.11 marks the outermost frame of a group in this way. */
	__u16 frame_saved_stack; /* In 3.9 and 3.10, it shows that a generator is suspended. */
	/* From 3.11: how far below its frame a generator has a link that is set while it runs. */
	__u16 frame_running_link;
	__u16 frame_bytecode_index; /* A free-threaded build has a copy for each thread. */

	__u16 code_size; /* Without its bytecode, which follows from 3.11 on. */
	__u16 code_name;
	__u16 code_file;
	__u16 code_lines;
	__u16 code_first_line;
	__u16 code_version;
	__u16 code_first_traceable;
	__u16 code_bytecodes;
	__u16 code_local_count;
	__u16 code_stack_count;

	__u16 object_type;
	__u16 object_length; /* Of bytes, a str, or a code object's bytecode. */
	__u16 type_object_size;
	__u16 bytes_contents;
	__u16 text_state;
	__u16 text_kind_shift; /* The bit in `state` where `kind` begins. */
	__u16 text_ascii_contents;
	__u16 text_other_contents;
};
