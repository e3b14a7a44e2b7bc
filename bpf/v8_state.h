/* What a walk keeps while it goes through V8's frames. */
#pragma once

#include "bpf/v8_layout.h"

enum {
	V8_MAX_READS = 16384, /* In one walk: about 1 ms. */
	V8_KNOWN_MAPS = 64,
	V8_MAX_WAITING_STRINGS = 8,
};

/* Fields that hold another object have its pointer, with the tag. Addresses have none. */
struct v8_function {
	__u64 key;
	__u64 address;
	__u64 name;
	__u64 script;
	__u64 data; /* It leads to the bytecode. */
};

struct v8_code {
	__u64 key;
	__u64 header; /* An address. */
	__u64 kind;
	__u64 size;
	__u64 table_bytes;
	__u64 data;
	__u64 positions;
	/* The rest is of optimized code. */
	__u64 function;
	__u64 literals; /* They begin with the functions that are inlined. */
	__u64 inlined_count;
	__u64 inlined_calls;
};

struct v8_string {
	__u64 waiting[V8_MAX_WAITING_STRINGS]; /* Its parts that are still to come, the next last.
						*/
	__u64 waiting_count;
	__u64 slice_start;
	__u64 slice_length;
	/* The segment that was found last. */
	__u64 address;
	__u64 size;
	__u64 character_bytes;
	__u64 is_in_heap;
};

/* What a walk has added for one frame, which the next may add again without reading the heap. */
struct v8_noted_frame {
	__u64 signature; /* A hash of the frame's address, PC and slots. */
	__u64 seen_ns;
	struct v8_reference function; /* Each address is 0 if the frame had no such entry. */
	struct v8_reference code;
	__u32 code_size;
	__u32 code_kind;
};

/* The maps that matter are in the part of the heap that never changes, so these outlast a walk. */
struct v8_known_map {
	__u64 key;
	__u64 type;
};

struct v8_walk {
	__u64 reads;
	/* The chain. Without an FP, the stack is being searched for one. */
	__u64 fp;
	__u64 pc; /* Of the code that runs in that frame; or 0. */
	__u64 callee_end; /* The lowest address that can be of that frame. */
	__u64 stack_top;
	__u64 searched_until;
	__u64 trial_start; /* While set, the chain from there is only followed, to see where it
			      leads. */
	__u64 has_passed_function; /* Since the last call from C++. */
	__u64 has_added_function;
	__u64 has_passed_outermost_entry;
	__u64 frame_function; /* The present frame's SharedFunctionInfo, if it has been read. */

	__u64 object; /* The address of the one in `object_bytes`. */
	__u64 last_script;
	__u64 last_script_id;
	__u64 heap_page; /* The last that was found to be one of the heap's, and the last that was
			    not. */
	__u64 other_page;
	/* The search for a header of code goes down from the first address to the second. */
	__u64 below;
	__u64 search_end;
	__u64 listed_count; /* Of `v8_functions`. */
	__u64 lacks_function; /* One of those could not be read. */
	struct v8_noted_frame noted; /* The present frame. */
	struct v8_function function;
	struct v8_code code;
	struct v8_string string;
};
