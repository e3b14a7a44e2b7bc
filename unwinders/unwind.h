/* Registers and stack bytes in, addresses and a verdict out. Allocates only inside the tables. */
#pragma once

#include "unwinders/table.h"
#include "unwinders/x86/python_trampoline.h"

enum {
	UNWIND_MAX_FRAMES = 4096
};

enum region_kind {
	REGION_BINARY,
	REGION_GENERATED, /* Code made at run time, which has no table. */
	REGION_UNREADABLE, /* A binary that could not be read. */
	REGION_PROBE, /* The kernel's trampolines for uprobes. */
};

/* A range of a process's executable memory. */
struct code_region {
	uint64_t start;
	uint64_t end;
	enum region_kind kind;
	struct python_trampolines trampolines; /* For REGION_GENERATED. */
	/* For REGION_BINARY. */
	uint64_t bias; /* A run-time address less its ELF virtual address. */
	struct unwind_table *table;
};

enum verdict {
	VERDICT_EXACT,
	VERDICT_FRAME_POINTER,
	VERDICT_INCOMPLETE,
	VERDICT_COUNT,
};

/* Why a stack is incomplete. The code at fault is that of its last frame. */
enum unwind_stop {
	STOP_NONE,
	STOP_NO_UNWIND_DATA,
	STOP_NO_FRAME_POINTER,
	STOP_UNREADABLE,
	STOP_UNKNOWN_CODE,
	STOP_BAD_RETURN_ADDRESS,
	STOP_BAD_RULE,
	STOP_NOT_CAPTURED,
	STOP_TOO_DEEP,
	STOP_SWITCHING,
	STOP_PROBED,
	STOP_THUMB,
	STOP_RUNTIME, /* The code map's `runtime` knows why. */
};

struct unwind_frame;
struct walk;

/* A language runtime that knows how to step over its own code. A zeroed one is none. */
struct runtime_code {
	/* It may take walk_step's place for a frame, or return false to leave the frame to that. */
	bool (*step)(void *context, struct walk *walk, struct unwind_frame *frame,
		     enum unwind_stop *out);
	void *context;
	/* It is offered all generated code, and this range of the binary with this table. */
	const struct unwind_table *table;
	struct code_range built_in;
};

struct code_map {
	/* Returns NULL outside all code. Regions must stay in place while the stack is in use. */
	const struct code_region *(*find)(void *context, uint64_t runtime_addr);
	void *context;
	struct runtime_code runtime;
};

/* Where a walk is about to go. */
struct position {
	uint64_t pc;
	uint64_t sp;
	uint64_t fp; /* Zero if it is unknown. */
	bool is_return;
	bool sp_is_loose; /* It is only a lower bound: a frame record that floats led here. */
};

struct unwind_frame {
	uint64_t runtime_addr; /* Inside the instruction that is running, or that made the call. */
	const struct code_region *region; /* NULL if it was stopped outside all known code. */
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
	struct unwind_rule rule; /* What led on to the next frame. */
	bool followed_fp; /* That step took a link of the frame-pointer chain, and not the rule. */
};

struct unwound_stack {
	enum verdict verdict;
	enum unwind_stop stop;
	size_t count; /* At least 1. */
	struct unwind_frame frames[UNWIND_MAX_FRAMES]; /* The leaf comes first. */
};

void unwind_stack(const struct snapshot *snapshot, const struct code_map *code,
		  enum unwind_preference preference, struct unwound_stack *out);

/* Returns a snapshot from which a walk begins at the frame, with only its PC, SP and FP known. */
struct snapshot snapshot_resumed_at(struct snapshot snapshot, const struct unwind_frame *frame);
