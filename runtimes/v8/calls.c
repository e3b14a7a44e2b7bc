/*
 * Node has V8 keep a source position for all of TurboFan's instructions. Maglev's table is absent
 * before V8 14, and has wrong lines within loops there. So for Maglev this uses what V8's own stack
 * traces do: the frames that it would make in order to deoptimize.
 */
#include "runtimes/v8/calls.h"

#include "bpf/runtime.h"
#include "runtimes/v8/leaf.h"
#include "runtimes/v8/translation.h"

enum {
	FIRST_WITH_STACK_SLOTS = 13, /* In the header of the safepoints. */
	INLINED_CALL_BYTES = 16,
	/* An exit has three small integers, each in the upper half of its word. */
	EXIT_BYTES = 24,
	EXIT_TRANSLATION = 12,
	EXIT_OFFSET = 20,
	NO_EXIT = -1,
};

struct safepoint {
	uint32_t offset; /* Of the return address. */
	int32_t exit; /* The number of the point at which it would be deoptimized. */
};

/*
 * To deoptimize a frame that is in a call, V8 points its return address at a trampoline at the
 * code's end. Each safepoint lists its own, so this finds it by either address.
 */
static struct safepoint find_safepoint(const struct v8_tables *code, uint32_t return_offset)
{
	struct cursor table = code->parts[V8_PART_SAFEPOINTS];
	bool has_stack_slots = code->layout->version >= FIRST_WITH_STACK_SLOTS;
	bool is_maglev = code->head.kind == V8_MAGLEV;

	cursor_bytes(&table, has_stack_slots ? sizeof(uint32_t) : 0);

	uint32_t count = cursor_le32(&table), shape = cursor_le32(&table);
	size_t register_bytes = shape >> 1 & 7, offset_bytes = shape >> 4 & 7;
	size_t exit_bytes = shape >> 7 & 7;
	if (is_maglev)
		cursor_bytes(&table, (has_stack_slots ? 1 : 2) * sizeof(uint32_t));
	for (uint32_t i = 0; (shape & 1) && offset_bytes && i < count && !table.failed; i++) {
		uint32_t offset = cursor_unsigned(&table, offset_bytes);
		/* These two are stored as one more, so that 0 is none. */
		uint32_t exit = cursor_unsigned(&table, exit_bytes) - 1;
		uint32_t trampoline = cursor_unsigned(&table, offset_bytes) - 1;

		if (!table.failed && (offset == return_offset || trampoline == return_offset))
			return (struct safepoint){ offset, (int32_t)exit };
		cursor_bytes(&table, register_bytes + is_maglev);
	}
	return (struct safepoint){ return_offset, NO_EXIT };
}

/* The code's own function is number 0. */
static bool add_call(const struct v8_tables *code, uint32_t function_number, struct v8_call call,
		     struct v8_calls *out)
{
	struct cursor functions = code->parts[V8_PART_FUNCTIONS];

	cursor_seek(&functions, (uint64_t)function_number * sizeof(struct v8_reference));
	call.function.key = cursor_le64(&functions);
	call.function.address = cursor_le64(&functions);
	if (!call.function.address || out->count == V8_MAX_CALLS)
		return false;
	out->items[out->count++] = call;
	return true;
}

static struct v8_call call_at(uint64_t position)
{
	return (struct v8_call){ .position = v8_script_offset_of(position),
				 .bytecode_offset = NO_POSITION };
}

static bool add_calls_of_position(const struct v8_tables *code, uint64_t position,
				  struct v8_calls *out)
{
	while (v8_inlined_call_of(position) >= 0) {
		struct cursor calls = code->parts[V8_PART_INLINED_CALLS];

		cursor_seek(&calls, (uint64_t)v8_inlined_call_of(position) * INLINED_CALL_BYTES);

		/* The function is -1 where the code's own is inlined into itself. */
		uint64_t callers_position = cursor_le64(&calls);
		uint32_t function_number = cursor_le32(&calls) + 1;
		if (calls.failed || !add_call(code, function_number, call_at(position), out))
			return false;
		position = callers_position;
	}
	return add_call(code, 0, call_at(position), out);
}

static uint32_t read_exit(const struct v8_tables *code, uint32_t exit, size_t field)
{
	struct cursor exits = code->parts[V8_PART_EXITS];

	cursor_seek(&exits, (uint64_t)exit * EXIT_BYTES + field);
	return cursor_le32(&exits) | -(uint32_t)exits.failed;
}

static bool add_calls_of_exit(const struct v8_tables *code, int32_t exit, struct v8_calls *out)
{
	struct v8_translated_frame frames[V8_MAX_CALLS];
	size_t count = exit < 0 ? 0 :
				  v8_translate(code, read_exit(code, exit, EXIT_TRANSLATION),
					       frames, V8_MAX_CALLS);

	for (size_t i = count; i-- > 0;) {
		struct v8_call call = { .position = V8_NO_SOURCE_POSITION,
					.bytecode_offset = frames[i].bytecode_offset };

		if (!add_call(code, i ? frames[i].literal + 1 : 0, call, out))
			count = 0;
	}
	out->count = count;
	return count;
}

/* Each of Maglev's checks of a type or a bound branches to an exit, so one is seldom far ahead. */
static int32_t find_exit_ahead(const struct v8_tables *code, const struct v8_site *site)
{
	struct cursor instructions = site->instructions;
	size_t count = code->parts[V8_PART_EXITS].size / EXIT_BYTES;

	for (int64_t target;
	     !site->is_return && v8_leaf_next_branch(site->arch, &instructions, &target);)
		for (size_t exit = 0; exit < count; exit++)
			if (read_exit(code, exit, EXIT_OFFSET) == site->offset + target)
				return (int32_t)exit;
	return NO_EXIT;
}

bool v8_calls_at(const struct v8_tables *code, const struct v8_site *site, struct v8_calls *out)
{
	struct safepoint safepoint = site->is_return ? find_safepoint(code, site->offset) :
						       (struct safepoint){ site->offset, NO_EXIT };
	bool is_maglev = code->head.kind == V8_MAGLEV, is_last_row;

	/* A trampoline's address is also where the exit before it would return to. */
	out->trust = safepoint.offset == site->offset ? V8_CALLS_ARE_SURE : V8_CALLS_MAY_BE_STALE;
	out->code_has_inlined_calls = code->parts[V8_PART_INLINED_CALLS].size;
	out->has_doubtful_lines = false;
	out->count = 0;
	if (is_maglev && add_calls_of_exit(code, safepoint.exit, out))
		return true;

	out->has_doubtful_lines = is_maglev;
	if (!code->parts[V8_PART_POSITIONS].size) {
		out->trust = V8_CALLS_ARE_GUESSED;
		return add_calls_of_exit(code, find_exit_ahead(code, site), out) ||
		       add_calls_of_position(code, 0, out);
	}

	uint64_t position =
		v8_find_position(code, (int64_t)safepoint.offset - site->is_return, &is_last_row);
	if (is_last_row)
		out->trust = V8_CALLS_MAY_BE_STALE;
	return add_calls_of_position(code, position, out);
}
