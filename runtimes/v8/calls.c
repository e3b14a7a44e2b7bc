/*
 * Node has V8 keep a source position for all of TurboFan's instructions. Maglev's table is absent
 * in some releases, and has wrong lines within loops in others. So for Maglev this uses what V8's
 * own stack traces do: the frames that it would make in order to deoptimize.
 */
#include "runtimes/v8/calls.h"

#include "bpf/runtime.h"
#include "runtimes/v8/leaf.h"
#include "runtimes/v8/translation.h"

enum {
	/*
	 * How far before its return address an allocation's own row can be: if only the call is in
	 * the slow path, and if the whole allocation is. An earlier slow path's row is further off.
	 */
	ALLOCATION_CALL_BYTES = 24,
	WHOLE_ALLOCATION_BYTES = 64,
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
	/* To deoptimize a frame that is in a call, V8 points its return address at this offset. */
	uint32_t trampoline;
};

/* It lists only those that have an exit, in the order of their offsets. */
struct safepoints {
	struct cursor rows;
	uint32_t left;
	size_t offset_bytes;
	size_t exit_bytes;
	size_t other_bytes;
};

static struct safepoints open_safepoints(const struct v8_tables *code)
{
	struct cursor rows = code->parts[V8_PART_SAFEPOINTS];
	bool has_stack_slots = code->layout->version >= FIRST_WITH_STACK_SLOTS;
	bool is_maglev = code->head.kind == V8_MAGLEV;

	cursor_bytes(&rows, has_stack_slots ? sizeof(uint32_t) : 0);

	/* The shape has a bit for whether there are exits, and then three sizes of three bits. */
	uint32_t count = cursor_le32(&rows), shape = cursor_le32(&rows);
	if (is_maglev)
		cursor_bytes(&rows, (has_stack_slots ? 1 : 2) * sizeof(uint32_t));
	return (struct safepoints){ rows, shape & 1 ? count : 0, shape >> 4 & 7, shape >> 7 & 7,
				    (shape >> 1 & 7) + is_maglev };
}

static bool next_safepoint(struct safepoints *table, struct safepoint *out)
{
	while (table->left && table->offset_bytes && !table->rows.failed) {
		table->left--;
		out->offset = cursor_unsigned(&table->rows, table->offset_bytes);
		/* These two are stored as one more, so that 0 is none. */
		out->exit = (int32_t)(cursor_unsigned(&table->rows, table->exit_bytes) - 1);
		out->trampoline = cursor_unsigned(&table->rows, table->offset_bytes) - 1;
		cursor_bytes(&table->rows, table->other_bytes);
		if (out->exit != NO_EXIT)
			return !table->rows.failed;
	}
	return false;
}

static struct safepoint find_safepoint(const struct v8_tables *code, const struct v8_site *site)
{
	struct safepoints table = open_safepoints(code);

	for (struct safepoint each; site->is_return && next_safepoint(&table, &each);)
		if (each.offset == site->offset || each.trampoline == site->offset)
			return each;
	return (struct safepoint){ site->offset, .exit = NO_EXIT };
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

/* Returns how many calls the two have in common, from the outermost on. */
static size_t count_shared(const struct v8_calls *left, const struct v8_calls *right)
{
	size_t count = 0;

	while (count < left->count && count < right->count &&
	       left->items[left->count - 1 - count].function.key ==
		       right->items[right->count - 1 - count].function.key)
		count++;
	return count;
}

/* A place between two safepoints is most likely in the calls that both of them are in. */
static bool add_calls_around(const struct v8_tables *code, uint32_t offset, struct v8_calls *out)
{
	struct safepoints table = open_safepoints(code);
	struct safepoint before = { .exit = NO_EXIT }, after;
	struct v8_calls earlier;

	earlier.count = 0;
	while (next_safepoint(&table, &after)) {
		if (after.offset <= offset) {
			before = after;
			continue;
		}
		if (!add_calls_of_exit(code, after.exit, out))
			return false;
		add_calls_of_exit(code, before.exit, &earlier);

		size_t shared = count_shared(&earlier, out) ?: 1;
		memmove(out->items, out->items + out->count - shared, shared * sizeof(*out->items));
		out->count = shared;
		return true;
	}
	return false;
}

/*
 * Maglev's table may give a call the line of the loop around it. So a check ahead has to give the
 * callers' lines, by being in the same calls. Without one, they have none.
 */
static void take_lines_ahead(const struct v8_tables *code, const struct v8_site *site,
			     struct v8_calls *out)
{
	struct v8_calls ahead;

	ahead.count = 0;
	if (add_calls_of_exit(code, find_exit_ahead(code, site), &ahead) &&
	    count_shared(&ahead, out) == out->count)
		memcpy(out->items, ahead.items + ahead.count - out->count,
		       out->count * sizeof(*out->items));
	else
		for (size_t i = 1; i < out->count; i++)
			out->items[i].position = V8_POSITION_IS_WITHHELD;
}

static bool has_row_between(const struct v8_tables *code, int64_t start, int64_t end)
{
	int64_t row = v8_find_next_row(code, start);

	return row > start && row < end;
}

/*
 * Returns the offset whose row counts for a call that is not of JavaScript. Slow paths lie together
 * at the end of the code, and one that has no row belongs to the place that it jumps back to.
 */
static int64_t find_offset_of_plain_call(const struct v8_tables *code, int64_t offset,
					 struct v8_after_call after)
{
	int64_t call = offset - 1, target = offset + after.jump_back;
	int64_t end = offset + (int64_t)after.straight_bytes;

	/* In old versions an allocation has no row, but the stores that fill in its object do. */
	if (after.fills_object && has_row_between(code, offset - WHOLE_ALLOCATION_BYTES, end))
		return end - 1;
	if (!after.jump_back || target <= 0)
		return call;
	if (after.fills_object)
		return target - 1;
	if (after.has_allocated)
		return has_row_between(code, offset - ALLOCATION_CALL_BYTES, offset) ?
			       call :
			       v8_find_next_row(code, target);
	/* A call may also end a loop's body. Write barriers and the like come after the last row.
	 */
	return has_row_between(code, call, INT64_MAX) ? call : target - 1;
}

bool v8_calls_at(const struct v8_tables *code, const struct v8_site *site, struct v8_calls *out)
{
	struct safepoint safepoint = find_safepoint(code, site);
	bool is_maglev = code->head.kind == V8_MAGLEV, is_last_row;

	/* A trampoline's address is also where the exit before it would return to. */
	out->trust = safepoint.offset == site->offset ? V8_CALLS_ARE_SURE : V8_CALLS_MAY_BE_STALE;
	out->code_has_inlined_calls = code->parts[V8_PART_INLINED_CALLS].size;
	out->has_doubtful_lines = false;
	out->count = 0;
	if (is_maglev && add_calls_of_exit(code, safepoint.exit, out))
		return true;

	/* A call at which the code cannot be deoptimized is not a call of JavaScript. */
	bool is_plain_call = site->is_return && safepoint.exit == NO_EXIT;
	struct v8_after_call after = { 0 };
	if (is_plain_call)
		after = v8_leaf_read_after_call(site->arch, site->instructions);

	out->has_doubtful_lines = is_maglev;
	if (!code->parts[V8_PART_POSITIONS].size) {
		out->trust = V8_CALLS_ARE_GUESSED;
		/* The safepoints around a slow path are those of other slow paths. */
		return add_calls_of_exit(code, find_exit_ahead(code, site), out) ||
		       (!after.jump_back && add_calls_around(code, site->offset, out)) ||
		       add_calls_of_position(code, 0, out);
	}

	int64_t offset = is_plain_call ? find_offset_of_plain_call(code, site->offset, after) :
					 (int64_t)safepoint.offset - site->is_return;
	uint64_t position = v8_find_position(code, offset, &is_last_row);

	if (is_last_row || is_plain_call)
		out->trust = V8_CALLS_MAY_BE_STALE;
	/* The last row is the function's return. None of Maglev's slow paths has one of its own. */
	if (is_last_row && is_maglev)
		out->trust = V8_CALLS_ARE_GUESSED;
	if (!add_calls_of_position(code, position, out))
		return false;
	if (is_maglev)
		take_lines_ahead(code, site, out);
	return true;
}
