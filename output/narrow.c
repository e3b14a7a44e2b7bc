#include "output/narrow.h"

#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "base/scoped.h"
#include "output/stack_walk.h"

enum {
	KERNEL_NAME_LENGTH = 15 /* The kernel keeps only this much of a thread's name. */
};

/* Further bits, beside those of enum name_match. */
enum {
	MATCH_THREAD = 1 << 2,
	MATCH_TRIED = 1 << 3,
};

struct matcher {
	const struct profile *profile;
	const struct narrowing *narrowing;
	uint8_t *of_strings; /* For each string, its matches; or 0 until it has been tried. */
	struct stack_walk walk;
};

int narrowing_match_name(const struct narrowing *narrowing, const char *name, struct error *err)
{
	int in_focus = narrowing->focus ? pattern_find(narrowing->focus, name, err) : 0;
	if (in_focus < 0)
		return error_wrap(err, in_focus, "--focus");

	int ignored = narrowing->ignore ? pattern_find(narrowing->ignore, name, err) : 0;
	if (ignored < 0)
		return error_wrap(err, ignored, "--ignore");
	return (in_focus ? MATCH_FOCUS : 0) | (ignored ? MATCH_IGNORE : 0);
}

static int match_name(const struct matcher *matcher, uint32_t id, struct error *err)
{
	if (!id || matcher->of_strings[id])
		return 0;

	int rc =
		narrowing_match_name(matcher->narrowing, profile_string(matcher->profile, id), err);
	if (rc < 0)
		return rc;
	matcher->of_strings[id] = MATCH_TRIED | rc;
	return 0;
}

static int match_names(const struct matcher *matcher, struct error *err)
{
	const struct profile *profile = matcher->profile;
	int rc = 0;

	for (uint32_t id = 1; rc == 0 && id <= profile->frames.count; id++)
		rc = match_name(matcher, profile_frame(profile, id)->name, err);
	for (uint32_t id = 1; rc == 0 && id <= profile->tasks.count; id++)
		rc = match_name(matcher, profile_task(profile, id)->labels[LABEL_PROCESS], err);
	return rc;
}

static unsigned match_thread(const struct matcher *matcher, uint32_t id)
{
	const char *name = profile_string(matcher->profile, id),
		   *wanted = matcher->narrowing->thread;
	size_t length = strlen(name) == KERNEL_NAME_LENGTH ? KERNEL_NAME_LENGTH : SIZE_MAX;

	return wanted && strncmp(name, wanted, length) == 0 ? MATCH_THREAD : 0;
}

/* Adds the frame's matches to those of its callers. */
static uint32_t match_frame(void *context, uint32_t found, const struct profile_stack *stack,
			    uint32_t frame)
{
	const struct matcher *matcher = context;
	const struct profile *profile = matcher->profile;
	uint32_t name = profile_frame(profile, frame)->name;

	/* Folded text has no tasks. If it names threads, their names are in second place. */
	if (stack->caller && !profile_stack(profile, stack->caller)->caller &&
	    frame == profile_location(profile, stack->location)->frame)
		found |= match_thread(matcher, name);
	return found | matcher->of_strings[name];
}

static bool is_wanted(void *context, struct profile_key *key)
{
	struct matcher *matcher = context;
	const uint32_t *labels = profile_task(matcher->profile, key->task)->labels;
	unsigned found = stack_walk(&matcher->walk, 0, key->stack) |
			 matcher->of_strings[labels[LABEL_PROCESS]];

	if (labels[LABEL_THREAD])
		found = (found & ~MATCH_THREAD) | match_thread(matcher, labels[LABEL_THREAD]);
	return !(found & MATCH_IGNORE) && (!matcher->narrowing->focus || (found & MATCH_FOCUS)) &&
	       (!matcher->narrowing->thread || (found & MATCH_THREAD));
}

int profile_narrow(struct profile *profile, const struct narrowing *narrowing, struct error *err)
{
	SCOPED(heap) uint8_t *of_strings = calloc(profile->strings.count + 1, 1);
	struct matcher matcher = { profile,
				   narrowing,
				   of_strings,
				   { profile, .step = match_frame, .context = &matcher } };
	int rc = of_strings ? match_names(&matcher, err) : error_no_memory(err);
	if (rc < 0)
		return rc;

	bool ok = profile_rekey(profile, is_wanted, &matcher) && !matcher.walk.failed;
	stack_walk_release(&matcher.walk);
	return ok ? 0 : error_no_memory(err);
}

int function_name_matches(struct pattern *pattern, const char *name, struct error *err)
{
	const char *file = strstr(name, " (");
	int rc = pattern_find(pattern, name, err);

	if (rc != 0 || !file)
		return rc;

	SCOPED(heap) char *bare = strndup(name, file - name);
	return bare ? pattern_find(pattern, bare, err) : error_no_memory(err);
}
