#include "output/stand_ins.h"

enum {
	MAX_NAMES_BYTES = 32 << 20
};

void stand_ins_release(struct stand_ins *stand_ins)
{
	intern_deinit(&stand_ins->names);
	vector_deinit(&stand_ins->name_matches);
	vector_deinit(&stand_ins->location_matches);
	vector_deinit(&stand_ins->stack_matches);
}

/* Returns the name's matches, or -errno. */
static int match_name(struct stand_ins *stand_ins, const char *name)
{
	if (stand_ins->names.bytes.count > MAX_NAMES_BYTES) {
		intern_clear(&stand_ins->names);
		stand_ins->name_matches.count = 0;
	}

	uint32_t id = intern_find(&stand_ins->names, name);
	if (!id) {
		int matches = narrowing_match_name(stand_ins->narrowing, name, &stand_ins->failure);

		if (matches < 0)
			return matches;
		if (!vector_push(&stand_ins->name_matches, matches) ||
		    !(id = intern_add(&stand_ins->names, name)))
			return -ENOMEM;
	}
	return stand_ins->name_matches.items[id - 1];
}

/* A new set of matches gets the stand-in of the stack's caller, with the stack's name on top. */
static bool add_stand_in(struct stand_ins *stand_ins, const struct profile *from, uint32_t id,
			 struct profile *to)
{
	const struct profile_stack *stack = profile_stack(from, id);
	uint32_t name = profile_frame(from, profile_location(from, stack->location)->frame)->name;
	struct profile_frame frame = { .name = profile_add_string(to, profile_string(from, name)) };
	struct profile_location location = { .frame = profile_add_frame(to, frame) };
	uint32_t caller = stand_ins->stacks[stand_ins->stack_matches.items[stack->caller]];
	uint32_t added = profile_add_stack(to, caller, profile_add_location(to, location));

	stand_ins->stacks[stand_ins->stack_matches.items[id]] = added;
	return added;
}

bool stand_ins_find(struct stand_ins *stand_ins, const struct profile *from, struct profile *to,
		    uint32_t *out)
{
	if (!vector_zero(&stand_ins->location_matches, from->locations.count + 1) ||
	    !vector_zero(&stand_ins->stack_matches, from->stacks.count + 1))
		return false;
	/* The result has been emptied, or is new. */
	if (!to->stacks.count)
		memset(stand_ins->stacks, 0, sizeof(stand_ins->stacks));

	uint8_t *of_locations = stand_ins->location_matches.items;
	for (uint32_t id = 1; id <= from->locations.count; id++) {
		uint32_t name = profile_frame(from, profile_location(from, id)->frame)->name;
		int matches = match_name(stand_ins, profile_string(from, name));

		if (matches < 0)
			return false;
		of_locations[id] = matches;
	}

	/* A stack's number is above its caller's. */
	uint8_t *of_stacks = stand_ins->stack_matches.items;
	for (uint32_t id = 1; id <= from->stacks.count; id++) {
		const struct profile_stack *stack = profile_stack(from, id);

		of_stacks[id] = of_stacks[stack->caller] | of_locations[stack->location];
		if (of_stacks[id] && !stand_ins->stacks[of_stacks[id]] &&
		    !add_stand_in(stand_ins, from, id, to))
			return false;
		out[id] = stand_ins->stacks[of_stacks[id]];
	}
	return true;
}
