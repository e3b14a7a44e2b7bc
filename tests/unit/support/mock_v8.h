/*
 * A small image of a process that runs V8: its heap, some compiled code and one thread's stack.
 *
 * Objects are passed as V8 passes them, by a pointer with the lowest bit set. Code is passed by the
 * address of its first instruction.
 */
#pragma once

#include "daemon/host/runtime_copy.h"
#include "daemon/pipeline/sample_view.h"
#include "runtimes/function.h"
#include "runtimes/v8/calls.h"
#include "runtimes/v8/stack.h"

enum {
	/* The image is the start of one page of the heap. Code comes first, and the stack last. */
	MOCK_V8_BASE = 1 << 30,
	MOCK_V8_OBJECTS = MOCK_V8_BASE + 0x2000,
	MOCK_V8_STACK = MOCK_V8_BASE + 0x8000,
	MOCK_V8_BYTES = 0x10000,
	MOCK_V8_END = MOCK_V8_BASE + MOCK_V8_BYTES,
	/* Two more ranges of anonymous code. Neither can be read. */
	MOCK_V8_BUILTINS = 0x50000000,
	MOCK_V8_BUILTINS_BYTES = 2 << 20,
	MOCK_V8_OTHER_CODE = 0x60000000,
	/* From here on, all memory holds the `filler`, if that is set. */
	MOCK_V8_FILLED = 0x70000000,

	MOCK_V8_CODE_BYTES = 128, /* Of each function's instructions. */
	MOCK_V8_SCRIPT_URL = 112,
	MOCK_V8_WASM_FRAME = 4,
	MOCK_V8_REGEXP_FRAME = 5, /* V8 10 has no such type. */
	MOCK_V8_MAX_FIELDS = 512,
};

struct mock_v8 {
	struct loaded_runtime runtime;
	const struct arch *arch;
	uint64_t next_object;
	uint64_t next_code;
	uint32_t next_number;
	uint64_t pc;
	uint64_t sp;
	uint64_t fp;
	uint64_t link;
	uint64_t other_registers[REGISTER_COUNT];
	uint8_t filler;
	bool drops_stack_bytes; /* A sample has only the chain, as when the ring is crowded. */
	size_t reads;
	uint64_t bytes_read;
	/* The first words that were written, for a fuzzer to change. */
	size_t field_count;
	uint32_t fields[MOCK_V8_MAX_FIELDS];
	uint8_t bytes[MOCK_V8_BYTES];
};

struct mock_v8_function {
	uint64_t name;
	uint64_t inferred_name; /* Or 0. */
	uint64_t script; /* Or 0, for a builtin. */
	uint32_t start_position;
	uint32_t variable_count;
	struct cursor bytecode;
	struct cursor positions;
};

struct mock_v8_code {
	enum v8_kind kind;
	uint64_t function;
	uint64_t inlined_function; /* Or 0. */
	struct cursor instructions;
	struct cursor positions;
	struct cursor inlined_calls;
	struct cursor safepoints;
	struct cursor exits;
	struct cursor translations;
};

/* What mock_v8_add_thread makes: main is interpreted, and calls warm, which calls hot. */
struct mock_v8_thread {
	uint64_t script;
	uint64_t main, warm, hot;
	uint64_t tiny; /* It is inlined in hot. */
	uint64_t baseline_code; /* Of warm. */
	uint64_t optimized_code; /* Of hot. */
};

/* One sample, walked and unwound. */
struct mock_v8_sample {
	struct sample_record record;
	const struct sample_runtime *head;
	struct v8_stack stack;
	struct unwound_stack unwound;
};

/* `version` is 10 or 14. */
void mock_v8_init(struct mock_v8 *mock, unsigned version, const struct arch *arch);
uint8_t *mock_v8_bytes(struct mock_v8 *mock, uint64_t address);
void mock_v8_set(struct mock_v8 *mock, uint64_t object, size_t offset, uint64_t value);
uint64_t mock_v8_get(struct mock_v8 *mock, uint64_t object, size_t offset);
/* As a collector does: copies the object, and leaves the copy's address in place of its map. */
uint64_t mock_v8_move(struct mock_v8 *mock, uint64_t object, size_t size);

uint64_t mock_v8_text(struct mock_v8 *mock, const char *latin1);
uint64_t mock_v8_wide_text(struct mock_v8 *mock, const uint16_t *utf16);
uint64_t mock_v8_join(struct mock_v8 *mock, uint64_t first, uint64_t second);
uint64_t mock_v8_slice(struct mock_v8 *mock, uint64_t parent, uint32_t start, uint32_t length);
uint64_t mock_v8_thin(struct mock_v8 *mock, uint64_t actual);
/* Its characters, of one byte each, are at the address. */
uint64_t mock_v8_external(struct mock_v8 *mock, uint64_t address, uint32_t length, bool is_cached);

uint64_t mock_v8_script(struct mock_v8 *mock, uint64_t name, uint64_t source);
/* Up to V8 11, this takes the place of a function's script while a debugger is attached. */
uint64_t mock_v8_debug_info(struct mock_v8 *mock, uint64_t script);
/* Returns the SharedFunctionInfo. */
uint64_t mock_v8_function(struct mock_v8 *mock, struct mock_v8_function function);
/* Returns what such a function has in place of its bytecode. */
uint64_t mock_v8_wasm_export(struct mock_v8 *mock);
uint64_t mock_v8_code(struct mock_v8 *mock, struct mock_v8_code code);

void mock_v8_push(struct mock_v8 *mock, uint64_t word);
/* Each of these three calls from the present PC, makes a frame, and goes on at `pc`. */
void mock_v8_enter_from_cpp(struct mock_v8 *mock, uint64_t last_exit_fp, uint64_t pc);
void mock_v8_enter_stub(struct mock_v8 *mock, unsigned frame_type, uint64_t pc);
void mock_v8_enter(struct mock_v8 *mock, uint64_t function, int32_t bytecode_offset, uint64_t pc);
/* Calls from the present PC, and makes no frame. */
void mock_v8_call(struct mock_v8 *mock, uint64_t pc);
struct mock_v8_thread mock_v8_add_thread(struct mock_v8 *mock);

struct memory_reader mock_v8_reader(struct mock_v8 *mock);
void mock_v8_sample(struct mock_v8 *mock, struct mock_v8_sample *out);
/* Asks for an object as the worker does. Returns NULL on failure. The caller frees the result. */
struct language_function *mock_v8_describe(struct mock_v8 *mock, struct runtime_keying keying,
					   uint64_t address);
