/*
 * A language runtime whose own frames cairn can read. Each has a folder here. An interpreter also
 * has its steps of the walk in bpf/; this is the part that parses its binary, and what BPF copied
 * of its functions.
 */
#pragma once

#include "base/byte_buffer.h"
#include "base/cursor.h"
#include "binary/elf_file.h"
#include "bpf/runtime.h"

/* What a native frame is to an interpreter. */
enum frame_role {
	ROLE_NATIVE,
	ROLE_LOOP, /* It runs a group of the interpreter's frames, which take its place. */
	ROLE_PLUMBING, /* It only passes a call on, and is left out. */
	ROLE_THROWING, /* Plumbing that passes an exception through suspended generators. */
	ROLE_NAMELESS, /* In the interpreter's binary. It may be a part of the loop. */
	ROLE_GENERATED, /* Code that was made at run time, or the way into it. */
	ROLE_SWITCHING, /* It swaps both the native stack and the interpreter's, one after the
			   other. */
};

/* One binary that holds an interpreter. A zeroed one is a binary that holds none. */
struct runtime_build {
	const struct runtime *runtime;
	char version[48];
	struct runtime_recipe recipe; /* Its kind is RUNTIME_NONE if the version is not known. */
	uint32_t recipe_id;
	struct code_range loop;
	bool marks_entries; /* Otherwise each frame has a call of the loop, and no entry address. */
	bool may_have_jit;
};

struct runtime {
	enum runtime_kind kind;
	const char *name;
	const char *known_versions;
	/* The usual names of its files. They only let it be found before its first sample. */
	const char *file_pattern;
	/* BPF reads its frames in the interrupt. Otherwise the worker reads the process later. */
	bool is_walked;
	const char *anonymous; /* What it calls a function or a file that has no name; or NULL. */

	/* Returns whether the binary holds this runtime. If so, fills in what is its own. */
	bool (*recognize)(const struct elf_file *file, struct runtime_build *out);
	/* Rewrites the name of a script's file in place, if that may be other than a path; or NULL.
	 */
	void (*make_path)(char *file);
	/* Returns whether the buffer should be kept in place of a record's PIECE_LINES; or NULL. */
	bool (*digest_lines)(struct cursor lines, struct byte_buffer *out);
	/* For a function of that binary. */
	enum frame_role (*role_of)(const char *symbol);
	/* Of one whose frames are in its heap: returns the line at a position in the bytecode, or
	 * 0. */
	uint32_t (*line_at)(const struct runtime_function *function, struct cursor lines,
			    int32_t position);
};

struct runtime_build runtime_recognize(const struct elf_file *file);
/* Takes over the descriptor. Returns false unless the file holds a version that is known. */
bool runtime_read_recipe(int fd, struct runtime_recipe *out);

/* Returns NULL unless the kind is that of a runtime that is walked. */
const struct runtime *runtime_of_kind(unsigned kind);
bool runtime_has_usual_name(const char *path);

static inline bool runtime_is_walked(const struct runtime_build *build)
{
	return build->runtime && build->runtime->is_walked;
}

static inline bool runtime_is_known(const struct runtime_build *build)
{
	return build->recipe.kind != RUNTIME_NONE;
}
