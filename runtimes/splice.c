#include "runtimes/splice.h"

enum {
	/* As it starts and ends, the loop has no frame, and calls only a few small functions. */
	MAX_DEPTH_BELOW_BARE_LOOP = 2
};

/* Returns the index after the last frame of the group that begins at `first`. */
static size_t group_end(const struct splice_input *input, size_t first)
{
	size_t end = first + 1;

	while (end < input->frame_count && !input->frames[end - 1].entry_address)
		end++;
	return end;
}

static bool holds_entry(const struct splice_input *input, size_t index, uint64_t entry_address)
{
	const struct unwind_frame *frame = &input->native->frames[index];

	/* Only the last group of a cut stack has no address. */
	if (!entry_address)
		return input->is_cut && input->roles[index] == ROLE_LOOP;
	if (entry_address < frame->sp)
		return false;
	/* Where the outermost frame of an incomplete stack ends is not known. */
	if (index + 1 == input->native->count)
		return input->roles[index] == ROLE_LOOP;
	return entry_address < frame[1].sp;
}

/*
 * A group goes to the native frame whose part of the stack holds its entry address. Only the
 * innermost call of the loop may have no group, as it may just be starting or ending.
 */
static bool place_by_address(const struct splice_input *input, struct splice *out)
{
	size_t placed = 0, end = group_end(input, 0);
	bool has_passed_loop = false;

	for (size_t i = 0; i < input->native->count; i++) {
		bool is_left = placed < input->frame_count;

		if (input->roles[i] != ROLE_LOOP && input->roles[i] != ROLE_NAMELESS)
			continue;
		if (is_left && holds_entry(input, i, input->frames[end - 1].entry_address)) {
			out->native[i].hosted = end - placed;
			placed = end;
			end = group_end(input, placed);
		} else if (input->roles[i] == ROLE_NAMELESS) {
			continue;
		} else if ((has_passed_loop || i > MAX_DEPTH_BELOW_BARE_LOOP) &&
			   (is_left || !input->is_cut)) {
			return false;
		}
		has_passed_loop = true;
	}
	out->unplaced = input->frame_count - placed;
	return true;
}

static size_t count_suspended(const struct splice_input *input, size_t first)
{
	size_t end = first;

	while (end < input->frame_count && input->frames[end].is_suspended)
		end++;
	return end - first;
}

/*
 * Each frame that runs has a call of the loop to itself, and the innermost call may have no frame.
 * A frame also looks suspended while it is traced, so that counts only if it has no loop.
 */
static bool place_by_count(const struct splice_input *input, struct splice *out)
{
	size_t loops = 0, suspended = 0, placed = 0;
	/* Near the leaf, a generator may be in the act of resuming or yielding. */
	size_t first_idle = 0;

	for (size_t i = 0; i < input->native->count; i++) {
		loops += input->roles[i] == ROLE_LOOP;
		first_idle |= input->roles[i] == ROLE_LOOP && i <= MAX_DEPTH_BELOW_BARE_LOOP;
	}
	for (size_t i = first_idle;
	     i < input->frame_count && (input->is_cut || loops < input->frame_count); i++)
		suspended += input->frames[i].is_suspended;

	size_t running = input->frame_count - suspended;
	size_t spare = loops > running && !input->is_cut ? loops - running : 0;
	if (spare > 1)
		return false;
	for (size_t i = 0; i < input->native->count && placed < input->frame_count; i++) {
		if (input->roles[i] != ROLE_LOOP)
			continue;
		if (spare && i > MAX_DEPTH_BELOW_BARE_LOOP)
			return false;

		size_t group =
			1 +
			(suspended && placed >= first_idle ? count_suspended(input, placed) : 0);
		if (placed + group > input->frame_count)
			break;
		out->native[i].hosted = spare ? 0 : group;
		placed += out->native[i].hosted;
		spare = 0;
	}
	out->unplaced = input->frame_count - placed;
	return true;
}

/*
 * Suspended generators come with their thrower's group, but belong to the function that passes the
 * exception on. If that has no name, they go just outside the group that the exception reaches.
 */
static bool move_suspended_frames(const struct splice_input *input, struct splice *out)
{
	size_t placed = 0, destination = SIZE_MAX;

	for (size_t i = 0; i < input->native->count; i++) {
		size_t hosted = out->native[i].hosted;
		size_t moved = hosted ? count_suspended(input, placed) : 0;

		/* A loop runs its outermost frame, and its innermost may be in the act of yielding.
		 */
		if (moved && moved < hosted && i > MAX_DEPTH_BELOW_BARE_LOOP) {
			if (destination == SIZE_MAX)
				return false;
			out->native[i].hosted -= moved;
			out->native[destination].hosted += moved;
		}
		if (hosted || input->roles[i] == ROLE_THROWING)
			destination = i;
		placed += hosted;
	}
	return true;
}

static bool is_plumbing(const struct splice_input *input, size_t index)
{
	return input->roles[index] == ROLE_PLUMBING || input->roles[index] == ROLE_THROWING;
}

static bool is_loop(const struct splice_input *input, const struct splice *splice, size_t index)
{
	return input->roles[index] == ROLE_LOOP || splice->native[index].hosted;
}

static size_t innermost_loop(const struct splice_input *input, const struct splice *splice)
{
	size_t index = 0;

	while (index < input->native->count && !is_loop(input, splice, index))
		index++;
	return index;
}

/*
 * Generated code that calls the loop is a trampoline of `-X perf`, and that which the loop calls is
 * from its JIT. Both stand for frames that are shown anyway.
 */
static void choose_kept_frames(const struct splice_input *input, struct splice *out)
{
	size_t count = input->native->count, first_loop = innermost_loop(input, out);

	for (size_t i = 0; i < count; i++) {
		bool calls_loop = i > 0 && is_loop(input, out, i - 1);

		out->native[i].is_kept = !out->native[i].hosted && !is_plumbing(input, i) &&
					 !(input->roles[i] == ROLE_GENERATED && calls_loop);
	}
	for (size_t i = 0; input->build->may_have_jit && i < count; i++)
		for (size_t callee = i; out->native[i].hosted && callee-- > 0 &&
					input->roles[callee] == ROLE_GENERATED;) {
			out->native[callee].is_kept = false;
			out->is_leaf_compiled |= i == first_loop;
		}
}

/* The native frames outside the last group would seem to have called it. */
static void drop_callers(const struct splice_input *input, struct splice *out)
{
	for (size_t i = input->native->count; i-- > 0 && !out->native[i].hosted;)
		out->native[i].is_kept = false;
}

static void clear(const struct splice_input *input, struct splice *out)
{
	out->unplaced = 0;
	out->is_leaf_compiled = false;
	memset(out->native, 0, input->native->count * sizeof(*out->native));
}

bool splice_stacks(const struct splice_input *input, struct splice *out)
{
	clear(input, out);

	bool fits = input->build->marks_entries ? place_by_address(input, out) :
						  place_by_count(input, out);
	size_t inner_frames = innermost_loop(input, out);
	out->is_switching = memchr(input->roles, ROLE_SWITCHING, inner_frames);
	if (fits && !out->is_switching && move_suspended_frames(input, out) &&
	    (!out->unplaced || input->is_cut || input->native->verdict == VERDICT_INCOMPLETE)) {
		choose_kept_frames(input, out);
		if (input->is_cut)
			drop_callers(input, out);
		return true;
	}

	clear(input, out);
	out->unplaced = input->frame_count;
	for (size_t i = 0; i < inner_frames; i++)
		out->native[i].is_kept = !is_plumbing(input, i);
	return false;
}
