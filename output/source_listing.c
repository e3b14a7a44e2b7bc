#include "output/source_listing.h"

#include <errno.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scoped.h"
#include "output/narrow.h"
#include "output/stack_walk.h"

enum {
	MAX_LISTINGS = 200
};

struct function_key {
	uint32_t name;
	uint32_t file;
};

/* What a stack has passed so far: a list of the chosen frames, which ends in the outermost. */
struct passage {
	uint32_t outer; /* Numbers count from 1. */
	uint32_t function;
};

struct chooser {
	const struct profile *profile;
	struct pattern *pattern;
	struct error *err;
	int rc;
	bool has_match; /* Even one that has no file or line. */
	VECTOR(int8_t) matches; /* By string: 1 or -1, or 0 until it has been tried. */
	struct intern_table keys;
	VECTOR(struct source_listing) functions; /* One for each of those. */
	VECTOR(uint32_t) counted_keys; /* For each function, the last key that its amount took. */
	VECTOR(struct passage) passages;
};

static void chooser_release(struct chooser *chooser)
{
	vector_deinit(&chooser->matches);
	intern_deinit(&chooser->keys);
	vector_deinit(&chooser->functions);
	vector_deinit(&chooser->counted_keys);
	vector_deinit(&chooser->passages);
}

void source_listings_deinit(struct source_listings *listings)
{
	for (size_t i = 0; i < listings->list.count; i++) {
		free(listings->list.items[i].text);
		free(listings->list.items[i].caveat);
	}
	vector_deinit(&listings->list);
}

static bool is_chosen(struct chooser *chooser, uint32_t name)
{
	int8_t *match = &chooser->matches.items[name];

	if (!*match && chooser->rc == 0) {
		int rc = function_name_matches(
			chooser->pattern, profile_string(chooser->profile, name), chooser->err);

		chooser->rc = rc < 0 ? rc : 0;
		*match = rc > 0 ? 1 : -1;
	}
	return *match > 0;
}

static void take_line(struct source_listing *function, const struct profile_frame *frame)
{
	if (!frame->line)
		return;
	if (!function->lowest_line || frame->line < function->lowest_line)
		function->lowest_line = frame->line;
	if (frame->line > function->highest_line)
		function->highest_line = frame->line;
	/* Overloads share a name, so the first of them begins the listing. */
	if (frame->start_line &&
	    (!function->start_line || frame->start_line < function->start_line))
		function->start_line = frame->start_line;
}

static uint32_t pass_frame(void *context, uint32_t last, const struct profile_stack *stack,
			   uint32_t id)
{
	struct chooser *chooser = context;
	const struct profile_frame *frame = profile_frame(chooser->profile, id);

	(void)stack;
	if (frame->kind == FRAME_MARK || !is_chosen(chooser, frame->name))
		return last;
	chooser->has_match = true;
	if (!frame->file)
		return last;

	struct source_listing new = { .function = frame->name, .file = frame->file };
	uint32_t number =
		intern_add(&chooser->keys, &(struct function_key){ frame->name, frame->file });
	if (!number ||
	    (number > chooser->functions.count &&
	     (!vector_push(&chooser->functions, new) || !vector_push(&chooser->counted_keys, 0))) ||
	    !vector_push(&chooser->passages, (struct passage){ last, number })) {
		chooser->rc = error_no_memory(chooser->err);
		return last;
	}
	take_line(&chooser->functions.items[number - 1], frame);
	return chooser->passages.count;
}

static void count_key(struct chooser *chooser, uint32_t key, uint32_t last, uint64_t amount)
{
	for (; last; last = chooser->passages.items[last - 1].outer) {
		uint32_t index = chooser->passages.items[last - 1].function - 1;
		struct source_listing *function = &chooser->functions.items[index];

		if (chooser->counted_keys.items[index] != key)
			function->amount += amount;
		chooser->counted_keys.items[index] = key;
		function->task = profile_key(chooser->profile, key)->task;
	}
}

static int compare_listings(const void *left, const void *right, void *profile)
{
	const struct source_listing *a = left, *b = right;

	return compare_u64(b->amount, a->amount) ?:
		       strcmp(profile_string(profile, a->function), profile_string(profile, b->function)) ?:
		       strcmp(profile_string(profile, a->file), profile_string(profile, b->file));
}

int source_listings_choose(struct source_listings *listings, const struct profile *profile,
			   const struct view *view, struct pattern *pattern, struct error *err)
{
	SCOPED(chooser)
	struct chooser chooser = { profile, pattern, err,
				   .keys.key_size = sizeof(struct function_key) };
	SCOPED(stack_walk)
	struct stack_walk walk = { profile, view->no_kernel, pass_frame, .context = &chooser };

	if (!vector_zero(&chooser.matches, (size_t)profile->strings.count + 1))
		return error_no_memory(err);
	for (uint32_t id = 1; id <= profile->keys.count && chooser.rc == 0; id++)
		count_key(&chooser, id, stack_walk(&walk, 0, profile_key(profile, id)->stack),
			  view_amount(view, profile->values.items[id - 1]));
	if (chooser.rc < 0 || walk.failed)
		return chooser.rc < 0 ? chooser.rc : error_no_memory(err);

	if (chooser.functions.count)
		qsort_r(chooser.functions.items, chooser.functions.count,
			sizeof(*chooser.functions.items), compare_listings, (void *)profile);
	listings->has_match = chooser.has_match;
	for (size_t i = 0; i < chooser.functions.count; i++)
		if (chooser.functions.items[i].highest_line &&
		    ++listings->matching <= MAX_LISTINGS &&
		    !vector_push(&listings->list, chooser.functions.items[i]))
			return error_no_memory(err);
	return 0;
}
