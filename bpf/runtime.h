/* What crosses between BPF and user space in order to read the frames of an interpreter. */
#pragma once

#include "bpf/python_layout.h"
#include "bpf/v8_layout.h"

enum {
	RUNTIME_MAX_FRAMES = 2048,
	RUNTIME_MAX_TEXT_BYTES = 512, /* Of a function's name, and of its file's. */
	/* Of a function's table of lines: as BPF copies it, and as user space does. */
	RUNTIME_EARLY_LINE_BYTES = 64 << 10,
	RUNTIME_MAX_LINE_BYTES = 1 << 20,
	RUNTIME_JIT_CODE_BYTES = 96,
};

enum runtime_kind {
	RUNTIME_NONE,
	RUNTIME_PYTHON,
	RUNTIME_HOTSPOT, /* BPF is never given its recipe: the worker unwinds its frames. */
	RUNTIME_V8,
};

/* The variables that lead to HotSpot's tables of its own fields and types, and to their columns. */
enum hotspot_export {
	HOTSPOT_FIELDS,
	HOTSPOT_FIELD_STRIDE,
	HOTSPOT_FIELD_OWNER,
	HOTSPOT_FIELD_NAME,
	HOTSPOT_FIELD_TYPE,
	HOTSPOT_FIELD_OFFSET,
	HOTSPOT_FIELD_ADDRESS,
	HOTSPOT_TYPES,
	HOTSPOT_TYPE_STRIDE,
	HOTSPOT_TYPE_NAME,
	HOTSPOT_TYPE_SIZE,
	HOTSPOT_EXPORT_COUNT,
};

struct hotspot_recipe {
	__u32 machine; /* As ELF numbers it. */
	__u32 export_vaddrs[HOTSPOT_EXPORT_COUNT];
};

/* How to read one build of a runtime. It is the same wherever the build is loaded. */
struct runtime_recipe {
	__u64 kind;
	__u64 dynamic_vaddr; /* Of its dynamic section, which tells it from other libraries. */
	__u64 code_vaddr; /* Any address in its code. */
	__u64 code_offset; /* The same place in its file. */
	__u64 root_vaddr; /* Of the variable that leads to all its threads. */
	char own_program[8]; /* How the name of its own executable begins. */
	union {
		struct python_layout python;
		struct hotspot_recipe hotspot;
		struct v8_layout v8;
	};
};

/* A runtime in one process. */
struct loaded_runtime {
	struct runtime_recipe recipe;
	__u64 bias; /* A run-time address less its ELF virtual address. */
	__u32 recipe_id;
	__u32 is_embedded; /* The program is not its own, and so may start it more than once. */
};

static inline __attribute__((always_inline)) __u64 mix_word(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

/*
 * BPF tries a program's recipe on each of its processes, and one of them may have loaded another
 * build. So a sample says which recipe it was read with, and the worker compares that.
 */
static inline __u32 runtime_recipe_id(const struct runtime_recipe *recipe)
{
	__u64 hash = 0;

	for (unsigned i = 0; i < sizeof(*recipe); i++)
		hash = mix_word(hash, ((const __u8 *)recipe)[i]);
	return hash;
}

/*
 * Of an executable and its user, so that no user decides how another's processes are read. Where
 * stat shows another inode than the kernel has, it never matches, and new processes wait for the
 * worker.
 */
static inline __attribute__((always_inline)) __u64 runtime_program_key(__u64 inode, __u64 size,
								       __u32 uid)
{
	return mix_word(mix_word(mix_word(0, inode), size), uid);
}

/*
 * A process and its forks have their runtime at one address, and share this key. A fork could not
 * find that address by itself: it starts without the page that holds the program's headers.
 */
static inline __attribute__((always_inline)) __u64 runtime_family_key(__u64 program_size,
								      __u64 initial_sp)
{
	return mix_word(mix_word(0, program_size), initial_sp);
}

enum walk_ending {
	WALK_IS_WHOLE,
	WALK_LACKS_FIRST_GROUP, /* The innermost made no sense, and the others are whole. */
	WALK_FOUND_NO_THREAD,
	WALK_IS_BROKEN, /* A pointer or a value made no sense. */
	WALK_LOST_CALLERS, /* The runtime has unlinked them for a while. */
	WALK_IS_TOO_DEEP,
	WALK_HAD_NO_ROOM, /* In the ring. */
};

/* What goes into the keys of a walk, besides the functions themselves. */
struct runtime_keying {
	__u64 seed; /* It makes the keys of one process differ from those of all others. */
	__u32 has_lines; /* Otherwise tables of lines are neither hashed nor copied. */
	__u32 has_contents; /* Even if the runtime numbers its functions. */
};

/* The payload of SECTION_RUNTIME is this, and then a runtime_frame for each, the leaf first. */
struct sample_runtime {
	__u64 code_address; /* Where the process has the recipe's `code_vaddr`. */
	__u64 copied_pc; /* Where the bytes of SECTION_JIT_CODE are from; or 0. */
	struct runtime_keying keying;
	__u32 recipe_id;
	__u32 ending;
};

#define NO_POSITION (-0x7fffffff - 1)

/* v8_layout.h says what the fields mean for V8. */
struct runtime_frame {
	/* Stands for its function's names and lines. An address alone is soon used again. */
	__u64 key;
	/* 0 for a group with no frames: its last has returned, and is being freed. */
	__u64 function_address;
	/*
	 * One native call of the interpreter's loop runs a group of frames. In the outermost of a
	 * group, this is an address within that native frame; in the others, 0.
	 */
	__u64 entry_address;
	__s32 position; /* In bytes from the start of the bytecode. */
	union {
		/* No loop runs it: it is a generator that passes an exception to the one within. */
		__u32 is_suspended;
		__u32 v8_flags;
	};
};

enum function_piece {
	PIECE_NAME,
	PIECE_FILE,
	PIECE_LINES,
	PIECE_COUNT,
	PIECE_STRIDE = RUNTIME_MAX_TEXT_BYTES,
	/*
	 * If a text's `character_bytes` is 0, it comes in segments. Each begins with its own size
	 * and `character_bytes`, in 16 bits each.
	 */
	SEGMENT_HEAD_BYTES = 4,
};

/* The payload of SECTION_FUNCTION is this, and then each piece at its multiple of PIECE_STRIDE. */
struct runtime_function {
	__u64 key;
	/* The key that it has in a sample for which a piece was not in memory. */
	__u64 weak_key;
	__u16 kind;
	__u16 version; /* The runtime's own number, which decides the format of the lines. */
	__s32 first_line;
	struct {
		__u32 size; /* In bytes. */
		__u16 character_bytes;
		__u16 is_cut; /* A file's name has lost its start, and the others their end. */
	} pieces[PIECE_COUNT];
};
