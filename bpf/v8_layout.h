/* Where one build of V8 keeps what the walk reads, and what the walk sends of it. */
#pragma once

#include "bpf/stack_layout.h"

enum {
	/* A frame's slots, in bytes below FP. The first has a context, or else a marker. */
	V8_SLOT_CONTEXT = 8,
	V8_SLOT_CLOSURE = 16,
	V8_SLOT_BYTECODE = 32,
	V8_SLOT_BYTECODE_OFFSET = 40,
	V8_FRAME_TYPES = 64, /* A marker is the frame's type, doubled. */
	V8_MAX_INLINED_FUNCTIONS = 127,
};

/* A pointer to an object has its lowest bit set. */
INLINED bool v8_is_object(__u64 word)
{
	return may_be_pointer(word - 1);
}

/* Offsets are in bytes from the start of an object. Types are V8's "instance types". */
struct v8_layout {
	__u64 wasm_frame_types; /* A bit for each kind of frame that WebAssembly's code runs in. */
	/* The builtins begin at the recipe's `code_vaddr`, within the binary's text. */
	__u32 builtins_bytes;
	__u32 text_vaddr;
	__u32 text_bytes;
	__u16 version; /* The major number. */
	__u16 bytecode_count; /* How many kinds of bytecode there are. */

	__u16 function_type; /* SharedFunctionInfo, which all closures of one function share. */
	__u16 script_type;
	__u16 scope_type;
	__u16 debug_info_type;
	__u16 bytecode_type;
	__u16 interpreter_data_type;
	__u16 positions_type;
	__u16 wasm_export_type;
	__u16 code_type;
	__u16 header_type; /* Of the object that holds instructions. In V8 10, that is the Code. */

	__u16 closure_function;
	__u16 function_name; /* A string, or a ScopeInfo that holds one. */
	__u16 function_script;
	/* A number that no other function of the script has; from V8 12, none of the isolate. */
	__u16 function_number;

	__u16 script_url;
	__u16 scope_flags;
	__u16 scope_variables; /* Where the part of varying length begins. */
	__u16 scope_start; /* The position in the source. Zero if it follows the names. */
	__u16 module_scope_kind; /* Such a scope has one more word before its variables. */

	__u16 bytecode_positions;
	__u16 bytecode_bytes;

	__u16 header_bytes; /* The instructions follow. */
	__u16 code_data; /* Optimized code's DeoptimizationData, or baseline code's bytecode. */
	__u16 code_positions;
	__u16 code_flags;
	__u16 code_size; /* Of the instructions. That of the tables behind them comes next. */
	__u16 regexp_kind;
	__u16 baseline_kind; /* Maglev's and TurboFan's are the next two. */

	/* In DeoptimizationData. The function and the inlined calls follow the number. */
	__u16 optimized_literals;
	__u16 optimized_number;

	/* Where the frame of a call from C++ keeps the FP of the last call into C++. Negative. */
	__s16 entry_last_exit;
	__u16 regexp_frame_type; /* V8_FRAME_TYPES in V8 10, which has none. */
	__u16 unused[2];
};

enum v8_kind {
	/* Functions. */
	V8_FUNCTION,
	V8_BUILTIN, /* It has no script: it is V8's own, or an embedder's. */
	/* Machine code in the heap. */
	V8_STUB, /* Any of which no more is known. */
	V8_REGEXP,
	V8_BASELINE,
	V8_MAGLEV,
	V8_TURBOFAN,

	V8_SCRIPT,
	/* A small script whose V8_PART_POSITIONS is still its text, of one or two bytes a
	 * character. */
	V8_NARROW_SOURCE,
	V8_WIDE_SOURCE,
};

INLINED bool v8_is_optimized(enum v8_kind kind)
{
	return kind == V8_MAGLEV || kind == V8_TURBOFAN;
}

/*
 * A frame has up to three runtime_frames in a row: its function, the code at its PC, and the code
 * that called a leaf without a frame. `entry_address` is the frame's FP, and `function_address` is
 * that of the object. `position` is the bytecode's offset for a function, and the size for code.
 */
enum v8_entry_flag {
	V8_KIND_MASK = 0xff,
	/* The code is known to be of the frame's function. Only the innermost frame is checked. */
	V8_IS_FRAMES_OWN = 1 << 8,
};

enum v8_part {
	/* Of optimized code: a v8_reference to its own function, and to each that is inlined. */
	V8_PART_FUNCTIONS,
	V8_PART_BYTECODE, /* Of baseline code. */
	/*
	 * Offsets in code or bytecode, with their places in the source. For baseline code, how many
	 * bytes of it each bytecode has. For a script, where each line begins, as a __u32.
	 */
	V8_PART_POSITIONS,
	/* These two are of optimized code. */
	V8_PART_INLINED_CALLS,
	V8_PART_SAFEPOINTS,
	/* These two are of Maglev's: its deoptimization points, and the frames that each has. */
	V8_PART_EXITS,
	V8_PART_TRANSLATIONS,
	V8_PART_COUNT,
};

struct v8_reference {
	__u64 key;
	__u64 address;
};

/* This begins the PIECE_LINES of a function, code or script. The parts follow, each padded to 8. */
struct v8_description {
	__u32 kind;
	__u32 part_sizes[V8_PART_COUNT];
	/* The rest is of a function, if lines are wanted. */
	__u32 start_position;
	__s32 lines_before_script; /* Its lines are numbered as if so many came first. */
	struct v8_reference script;
};
