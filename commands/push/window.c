#include "commands/push/window.h"

#include <errno.h>

#include "base/scoped.h"

/* The server cuts a deeper stack at the leaf's end, which is where the time goes. */
enum {
	MAX_DEPTH = 1000
};

struct reshaper {
	struct profile *profile;
	bool failed;
	VECTOR(uint32_t) path; /* The leaf comes first. */
	struct intern_table names; /* Of the frames that are added here. */
	VECTOR(uint32_t) name_locations;
};

static void reshaper_release(struct reshaper *reshaper)
{
	vector_deinit(&reshaper->path);
	intern_deinit(&reshaper->names);
	vector_deinit(&reshaper->name_locations);
}

static uint32_t location_named(struct reshaper *reshaper, const char *name)
{
	struct profile *profile = reshaper->profile;
	uint32_t id = intern_add(&reshaper->names, name[0] ? name : "[unnamed]");

	if (id > reshaper->name_locations.count) {
		struct profile_frame frame = {
			.name = profile_add_string(profile, intern_string(&reshaper->names, id))
		};
		struct profile_location location = { .frame = profile_add_frame(profile, frame) };

		if (!vector_push(&reshaper->name_locations,
				 profile_add_location(profile, location)))
			return 0;
	}
	return id ? reshaper->name_locations.items[id - 1] : 0;
}

/* Moves the process's name from the task to the root of the stack, and shortens a deep stack. */
static bool reshape_key(void *context, struct profile_key *key)
{
	struct reshaper *reshaper = context;
	struct profile *profile = reshaper->profile;
	struct profile_task task = *profile_task(profile, key->task);
	uint32_t root =
		location_named(reshaper, profile_string(profile, task.labels[LABEL_PROCESS]));

	reshaper->path.count = 0;
	for (uint32_t at = key->stack; at; at = profile_stack(profile, at)->caller)
		reshaper->failed |=
			!vector_push(&reshaper->path, profile_stack(profile, at)->location);

	uint32_t stack = profile_add_stack(profile, 0, root);
	size_t depth = reshaper->path.count;
	for (size_t i = depth; stack && i-- > 0;) {
		uint32_t location = reshaper->path.items[i];

		if (depth >= MAX_DEPTH && depth - i == MAX_DEPTH / 2) {
			location = location_named(reshaper, "[frames left out]");
			i = MAX_DEPTH / 2 - 1;
		}
		stack = profile_add_stack(profile, stack, location);
	}
	task.labels[LABEL_PROCESS] = 0;
	*key = (struct profile_key){ .task = profile_add_task(profile, task), .stack = stack };
	reshaper->failed |= !stack;
	return true;
}

static bool reshape(struct profile *profile)
{
	SCOPED(reshaper) struct reshaper reshaper = { .profile = profile };

	return profile_rekey(profile, reshape_key, &reshaper) && !reshaper.failed;
}

/* Leaves the part of the window from the first span to the last. */
static bool join_spans(struct profile *profile, int64_t since_ms, int64_t until_ms)
{
	struct profile_span joined = { until_ms, since_ms, 0 };

	for (size_t i = 0; i < profile->spans.count; i++) {
		const struct profile_span *span = &profile->spans.items[i];

		if (span->start_ms < joined.start_ms)
			joined.start_ms = span->start_ms;
		if (span->end_ms > joined.end_ms)
			joined.end_ms = span->end_ms;
	}
	if (joined.start_ms < since_ms || !profile->spans.count)
		joined.start_ms = since_ms;
	if (joined.end_ms > until_ms || !profile->spans.count)
		joined.end_ms = until_ms;
	profile->spans.count = 0;
	return profile_add_span(profile, joined);
}

static bool trim_task(void *context __attribute__((unused)),
		      const struct profile *from __attribute__((unused)), struct profile_task *task)
{
	*task = (struct profile_task){ .labels = { [LABEL_PROCESS] = task->labels[LABEL_PROCESS],
						   [LABEL_UNIT] = task->labels[LABEL_UNIT],
						   [LABEL_CONTAINER] =
							   task->labels[LABEL_CONTAINER] } };
	return true;
}

static void on_segment(void *context, const struct store_segment *segment __attribute__((unused)),
		       int rc, const struct segment_report *report)
{
	struct window *window = context;

	window->read_error = rc;
	window->report = *report;
}

int window_read(struct window *window, const struct store *segment, int64_t since_ms,
		int64_t until_ms)
{
	struct merger merger;

	*window = (struct window){ 0 };
	profile_init(&window->profile);
	merger_init(&merger, &window->profile,
		    (struct selection){ since_ms, until_ms, .stacks = true, .lines = true,
					.choose = trim_task });
	int rc = store_scan(segment, &merger,
			    (struct scan){ STORE_OLDEST_FIRST, on_segment, .context = window });
	merger_deinit(&merger);
	if (rc < 0 || window->read_error < 0)
		return rc < 0 ? rc : window->read_error;
	return reshape(&window->profile) && join_spans(&window->profile, since_ms, until_ms) ?
		       0 :
		       -ENOMEM;
}

void window_release(struct window *window)
{
	profile_deinit(&window->profile);
}
