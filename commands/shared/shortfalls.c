#include "commands/shared/shortfalls.h"

#include "base/array.h"
#include "base/prefix.h"
#include "base/scoped.h"
#include "daemon/pipeline/named_runtimes.h"
#include "output/language_view.h"
#include "output/lasting_name.h"

enum {
	START_UP_FRAMES = 3, /* _start and two of the C library's, or fewer in another thread. */
	MAX_ITEMS_IN_STACK = 64, /* Any more are not counted in `stacks`. */
	MAX_HIDDEN_FRAMES = 256, /* More than a kernel's stack has. */
};

struct item_key {
	uint32_t kind;
	uint32_t binary;
	uint32_t mark; /* Its name. */
	uint32_t remedy;
};

/* Stacks share their roots, so totals are passed along them, and no stack is walked. */
struct stack_sums {
	/* Of the samples whose stack is this one or goes on from it: as `stacks`, and their count.
	 */
	uint64_t through;
	uint64_t samples_through;
	/* The innermost frame up to this one that is the first of its item in the stack, or 0. */
	uint32_t last_first;
	uint8_t depth; /* It stops at START_UP_FRAMES. */
	bool has_estimate;
};

enum binary_role {
	ROLE_UNSEEN,
	ROLE_PLAIN,
	ROLE_INTERPRETER,
};

struct census {
	struct shortfalls *shortfalls;
	const struct profile *profile;
	struct intern_table keys; /* Numbered as the list is, but from 1. */
	uint8_t *roles; /* For each string that is a binary's path. */
	uint32_t *items; /* For each location, its key; or 0. */
	struct stack_sums *sums;
	bool failed;
};

static void census_release(struct census *census)
{
	intern_deinit(&census->keys);
	free(census->roles);
	free(census->items);
	free(census->sums);
}

void shortfalls_release(struct shortfalls *shortfalls)
{
	vector_deinit(&shortfalls->list);
}

static const struct profile_frame *function_at(const struct profile *profile, uint32_t location)
{
	return profile_frame(profile, profile_outermost_frame(profile, location));
}

static bool is_interpreter(struct census *census, uint32_t binary)
{
	uint8_t *role = &census->roles[binary];

	if (*role == ROLE_UNSEEN) {
		const struct named_runtime *runtime =
			runtime_of_path(profile_string(census->profile, binary));

		*role = runtime && runtime->is_interpreter ? ROLE_INTERPRETER : ROLE_PLAIN;
	}
	return *role == ROLE_INTERPRETER;
}

/* The history keeps only a frame's name and kind, so those tell whether it has a real name. */
static enum shortfall_kind kind_of(struct census *census, uint32_t location)
{
	const struct profile_frame *frame = function_at(census->profile, location);
	const char *name = profile_string(census->profile, frame->name);

	if (frame->kind == FRAME_MARK)
		return after_prefix(name, INCOMPLETE_PREFIX) ? SHORTFALL_INCOMPLETE :
							       SHORTFALL_NONE;
	if (frame->kind == FRAME_JIT)
		return strcmp(name, UNNAMED_JIT_NAME) == 0 ? SHORTFALL_UNNAMED_JIT :
							     SHORTFALL_NAMED_JIT;
	if (frame_is_language(frame->kind))
		return SHORTFALL_LANGUAGE;
	if (label_is_address(name) || strcmp(name, "[kernel]") == 0)
		return SHORTFALL_UNNAMED;

	/* A frame with a name has a remedy only in an interpreter, whatever its file is called. */
	const struct profile_location *place = profile_location(census->profile, location);
	return place->remedy || is_interpreter(census, place->binary) ? SHORTFALL_INTERPRETER :
									SHORTFALL_NONE;
}

static uint32_t find_or_add(struct census *census, struct item_key key, uint32_t location)
{
	struct shortfalls *shortfalls = census->shortfalls;
	uint32_t number = intern_or_fail(&census->keys, &key, &census->failed);

	if (number > shortfalls->list.count &&
	    !vector_push(&shortfalls->list, (struct shortfall){ .kind = key.kind,
								.binary = key.binary,
								.remedy = key.remedy,
								.location = location }))
		census->failed = true;
	return census->failed ? 0 : number;
}

static struct item_key key_of(struct census *census, uint32_t id)
{
	const struct profile_location *location = profile_location(census->profile, id);
	struct item_key key = { kind_of(census, id), location->binary, 0, location->remedy };

	if (key.kind == SHORTFALL_INCOMPLETE)
		key.mark = function_at(census->profile, id)->name;
	return key;
}

/* A range can hold frames from before and after remedies were stored. Those count together. */
static void list_items(struct census *census)
{
	const struct profile *profile = census->profile;
	SCOPED(intern) struct intern_table alike = { .key_size = sizeof(struct item_key) };
	SCOPED(vector) VECTOR(uint32_t) remedies = { 0 }; /* For each key in `alike`. */

	for (uint32_t id = 1; id <= profile->locations.count && !census->failed; id++) {
		if (!profile_location(profile, id)->remedy)
			continue;

		struct item_key key = key_of(census, id);
		key.remedy = 0;
		if (intern_or_fail(&alike, &key, &census->failed) > remedies.count)
			census->failed |=
				!vector_push(&remedies, profile_location(profile, id)->remedy);
	}
	for (uint32_t id = 1; id <= profile->locations.count && !census->failed; id++) {
		struct item_key key = key_of(census, id);

		if (key.kind == SHORTFALL_NONE)
			continue;

		uint32_t known = key.remedy ? 0 : intern_find(&alike, &key);
		if (known && known <= remedies.count)
			key.remedy = remedies.items[known - 1];
		census->items[id] = find_or_add(census, key, id);
	}
}

/* Returns the item of the stack's innermost frame, or 0. Marks are no frames of code. */
static uint32_t innermost_item(const struct census *census, uint32_t id, bool shows_kernel)
{
	for (size_t hidden = 0; id && hidden < MAX_HIDDEN_FRAMES; hidden++) {
		const struct profile_stack *stack = profile_stack(census->profile, id);
		enum frame_kind kind = function_at(census->profile, stack->location)->kind;

		if (kind != FRAME_MARK && (kind != FRAME_KERNEL || shows_kernel))
			return census->items[stack->location];
		id = stack->caller;
	}
	return 0;
}

static void sum_stacks(struct census *census, bool shows_kernel)
{
	const struct profile *profile = census->profile;
	struct stack_sums *sums = census->sums;

	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		struct profile_value value = profile->values.items[id - 1];
		uint32_t stack = profile_key(profile, id)->stack;
		uint32_t item = innermost_item(census, stack, shows_kernel);

		sums[stack].through += value.of[profile->measure.shown];
		sums[stack].samples_through += value.of[COLUMN_COUNT];
		if (item)
			profile_value_add(&census->shortfalls->list.items[item - 1].self, value);
	}
	/* A stack's number is above its caller's, so one pass downwards reaches every caller. */
	for (uint32_t id = profile->stacks.count; id > 0; id--) {
		sums[profile_stack(profile, id)->caller].through += sums[id].through;
		sums[profile_stack(profile, id)->caller].samples_through +=
			sums[id].samples_through;
	}
}

static bool is_new_in_stack(const struct census *census, uint32_t caller, uint32_t item)
{
	const struct stack_sums *sums = census->sums;
	size_t seen = 0;

	for (uint32_t id = sums[caller].last_first; id;
	     id = sums[profile_stack(census->profile, id)->caller].last_first)
		if (census->items[profile_stack(census->profile, id)->location] == item ||
		    ++seen == MAX_ITEMS_IN_STACK)
			return false;
	return true;
}

/* A mark has no binary of its own. The one at fault is that of the frame after it. */
static void blame_binary(struct census *census, const struct profile_stack *stack)
{
	const struct profile *profile = census->profile;
	uint32_t item = census->items[profile_stack(profile, stack->caller)->location];
	struct shortfall *mark = &census->shortfalls->list.items[item - 1];
	uint32_t binary = profile_location(profile, stack->location)->binary;

	if (mark->kind != SHORTFALL_INCOMPLETE)
		return;
	mark->has_several_binaries |= mark->binary && mark->binary != binary;
	mark->binary = binary;
}

static void count_stacks(struct census *census)
{
	const struct profile *profile = census->profile;
	struct stack_sums *sums = census->sums;

	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		const struct profile_stack *stack = profile_stack(profile, id);
		uint32_t item = census->items[stack->location];
		struct shortfall *shortfall =
			item ? &census->shortfalls->list.items[item - 1] : NULL;
		bool is_start_up = sums[stack->caller].depth < START_UP_FRAMES;
		bool is_cut = shortfall && shortfall->kind == SHORTFALL_INCOMPLETE;

		sums[id].depth =
			is_start_up && !is_cut ? sums[stack->caller].depth + 1 : START_UP_FRAMES;
		sums[id].last_first = sums[stack->caller].last_first;
		if (sums[id].last_first && sums[id].last_first == stack->caller)
			blame_binary(census, stack);
		if (!shortfall || (is_start_up && shortfall->kind == SHORTFALL_UNNAMED) ||
		    !is_new_in_stack(census, stack->caller, item))
			continue;
		sums[id].last_first = id;
		shortfall->stacks += sums[id].through;
		shortfall->stack_samples += sums[id].samples_through;
	}
}

/* Only Java has a flag that makes its estimates better, and so advice for them. */
static bool is_estimate_of_java(const struct profile *profile, uint32_t location)
{
	if (function_at(profile, location)->kind != FRAME_ESTIMATE)
		return false;

	const struct named_runtime *runtime = runtime_of_path(
		profile_string(profile, profile_location(profile, location)->binary));
	return runtime && runtime->names.flag == FLAG_JVM_MAP;
}

/* A stack's samples count at its outermost estimate, and so only once. */
static void count_estimates(struct census *census)
{
	const struct profile *profile = census->profile;
	struct stack_sums *sums = census->sums;

	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		const struct profile_stack *stack = profile_stack(profile, id);

		sums[id].has_estimate = sums[stack->caller].has_estimate ||
					is_estimate_of_java(profile, stack->location);
		if (sums[id].has_estimate && !sums[stack->caller].has_estimate)
			census->shortfalls->estimated += sums[id].through;
	}
}

static int compare_items(const void *left, const void *right, void *measure)
{
	const struct shortfall *a = left, *b = right;
	enum profile_column shown = ((const struct profile_measure *)measure)->shown;

	return compare_u64(b->self.of[shown], a->self.of[shown]) ?:
		       compare_u64(b->stacks, a->stacks)	 ?:
		       compare_u64(a->location, b->location);
}

bool shortfalls_find(struct shortfalls *shortfalls, bool shows_kernel)
{
	const struct profile *profile = shortfalls->profile;
	SCOPED(census)
	struct census census = { shortfalls, profile, .keys.key_size = sizeof(struct item_key) };

	shortfalls->total = profile_total(profile);
	census.roles = calloc(profile->strings.count + 1, sizeof(*census.roles));
	census.items = calloc(profile->locations.count + 1, sizeof(*census.items));
	census.sums = calloc(profile->stacks.count + 1, sizeof(*census.sums));
	if (!census.roles || !census.items || !census.sums)
		return false;
	list_items(&census);
	if (census.failed || !shortfalls->list.count)
		return !census.failed;

	/* Every wait ends in the kernel, so there the user's innermost frame is what matters. */
	sum_stacks(&census, shows_kernel && !profile_has_waits(profile));
	count_stacks(&census);
	count_estimates(&census);
	qsort_r(shortfalls->list.items, shortfalls->list.count, sizeof(*shortfalls->list.items),
		compare_items, (void *)&profile->measure);
	return true;
}
