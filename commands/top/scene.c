#include "commands/top/scene.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/scoped.h"
#include "commands/shared/advice.h"
#include "commands/shared/sampling.h"
#include "output/history/segment.h"
#include "output/language_view.h"

uint64_t subject_of_label(const char *label)
{
	return XXH3_64bits(label, strlen(label)) | 1;
}

void scene_release(struct scene *scene)
{
	profile_deinit(&scene->profile);
	free(scene->summary);
}

static int decode(struct scene *scene, const struct scene_source *source)
{
	const struct sampling_options *sampled = &source->options->sampled;
	struct profile *profile = &scene->profile;
	struct segment_report report;
	struct merger merger;

	profile->measure = sampling_measure(sampled, source->options->output.mode);
	profile->origin_ms = sampled->pipeline.origin_ms;
	profile->tick_ms = source->keeps_times ? sampled->pipeline.tick_ms : 0;
	merger_init(&merger, profile, SELECT_ALL);
	int rc = segment_read(source->segment_fd, &merger, &report);
	merger_deinit(&merger);
	if (rc == 0 && (report.damaged_blocks || report.later_blocks || report.ends_early))
		return -EBADMSG;

	scene->figures.duration_ms = profile_duration_ms(profile);
	scene->figures.taken = source->taken;
	for (size_t i = 0; i < profile->spans.count; i++)
		scene->figures.lost += profile->spans.items[i].lost;
	return rc;
}

/* Only a sample tells the name that goes with a PID. */
static void give_title(struct scene *scene, const struct sampling_options *sampled)
{
	const struct profile *profile = &scene->profile;

	sampling_title(sampled, scene->title, sizeof(scene->title));
	for (uint32_t id = 1; sampled->target.pids.count == 1 && id <= profile->tasks.count; id++) {
		const struct profile_task *task = profile_task(profile, id);

		if (task->pid == sampled->target.pids.items[0])
			snprintf(scene->title, sizeof(scene->title), "PID %u (%.64s)", task->pid,
				 profile_string(profile, task->labels[LABEL_PROCESS]));
	}
}

/*
 * The count in a row of threads that never woke is their number. Every block has counted each of
 * them again, so it is worked out from their time instead.
 */
static void recount_idle_threads(struct scene *scene)
{
	uint64_t duration_ns = scene->figures.duration_ms * NS_PER_MS;

	for (uint32_t id = 1; duration_ns && id <= scene->profile.keys.count; id++) {
		uint64_t *values = scene->profile.values.items[id - 1].of;

		if (profile_key(&scene->profile, id)->state == PROFILE_PARKED)
			values[COLUMN_COUNT] =
				(values[COLUMN_WEIGHT] + duration_ns / 2) / duration_ns ?: 1;
	}
}

static bool has_woken(void *context, struct profile_key *key)
{
	(void)context;
	return key->state != PROFILE_PARKED;
}

static bool has_chosen_task(void *is_chosen, struct profile_key *key)
{
	return ((const bool *)is_chosen)[key->task];
}

/*
 * Keeps the samples of the process or group that the user opened. `subject` is the hash of its
 * label, so the call tree is built to find each task's.
 */
static int keep_process(struct scene *scene, uint64_t subject)
{
	struct profile *profile = &scene->profile;
	SCOPED(heap) bool *is_chosen = calloc(profile->tasks.count + 1, sizeof(*is_chosen));
	SCOPED(call_tree) struct call_tree tree;
	const char *label = "the one that was opened";

	if (call_tree_init(&tree, &scene->report, CALLS_FOLDED) < 0 || !is_chosen)
		return -ENOMEM;
	for (uint32_t id = 1; id <= profile->keys.count; id++) {
		uint32_t root = tree.key_nodes[id];

		while (call_tree_node(&tree, root)->parent)
			root = call_tree_node(&tree, root)->parent;
		if (subject_of_label(call_tree_label(&tree, root)) != subject)
			continue;
		is_chosen[profile_key(profile, id)->task] = true;
		label = call_tree_label(&tree, root);
	}
	snprintf(scene->opened, sizeof(scene->opened), "%s", label);
	return profile_rekey(profile, has_chosen_task, is_chosen) ? 0 : -ENOMEM;
}

static int narrow(struct scene *scene, const struct scene_source *source)
{
	const struct narrowing *narrowing = &source->options->output.narrowing;
	const struct outlook *outlook = source->outlook;

	if (outlook->hides_idle && !profile_rekey(&scene->profile, has_woken, NULL))
		return -ENOMEM;

	int rc = narrowing_is_set(narrowing) ? profile_narrow(&scene->profile, narrowing, NULL) : 0;
	return rc == 0 && outlook->place.process ? keep_process(scene, outlook->place.process) : rc;
}

static bool write_advice(const struct scene *scene, const struct top_options *options, FILE *stream)
{
	SCOPED(shortfalls)
	struct shortfalls shortfalls = {
		.profile = &scene->profile,
		.setting = { ADVISING_RECORD, .samples_by_period = options->sampled.event.period,
			     .is_live = true }
	};

	if (!shortfalls_find(&shortfalls, !scene->view.no_kernel))
		return false;
	advice_write_all(&shortfalls, stream);
	return true;
}

static int summarize(struct scene *scene, const struct scene_source *source)
{
	const struct top_options *options = source->options;
	char line[FIGURES_LINE_SIZE];
	size_t size;
	FILE *stream = open_memstream(&scene->summary, &size);
	if (!stream)
		return -ENOMEM;

	fprintf(stream, "%s\n", figures_tell_trust(&scene->figures, options, line));
	fprintf(stream, "%s\n", figures_tell_load(&scene->figures, options, line));
	if (figures_tell_omissions(options, source->outlook, line)[0])
		fprintf(stream, "%s\n", line);
	if (scene->opened[0])
		fprintf(stream, "of the whole target, this has only %s\n", scene->opened);
	if (options->output.mode != MODE_CPU)
		fputs("a wait that goes on has its time so far, and may be counted again each second\n",
		      stream);

	long figures_size = ftell(stream);
	bool is_whole = write_advice(scene, options, stream);
	if (fclose(stream) != 0 || !is_whole)
		return -ENOMEM;
	scene->advice = scene->summary + figures_size;
	scene->report.summary = scene->summary;
	return 0;
}

int scene_init(struct scene *scene, const struct scene_source *source)
{
	const struct outlook *outlook = source->outlook;
	struct view *view = &scene->view;

	*scene = (struct scene){
		.view = source->options->output.view,
		.report = { .profile = &scene->profile, .view = view, .title = scene->title }
	};
	profile_init(&scene->profile);
	view->grouping = view->grouping ?: GROUP_BY_PID;
	view->no_kernel = outlook->no_kernel;
	view->language_only = outlook->language_only;
	view->table.by = outlook->by;
	view->table.sort = outlook->sort;

	int rc = decode(scene, source);
	give_title(scene, &source->options->sampled);
	if (rc == 0)
		rc = narrow(scene, source);
	if (rc < 0)
		return rc;
	recount_idle_threads(scene);
	figures_count(&scene->figures, &scene->profile);

	/* The advice is about native frames too, so it comes before they are hidden. */
	rc = summarize(scene, source);
	if (rc == 0 && view->language_only &&
	    !profile_keep_language(&scene->profile, view, &(uint64_t){ 0 }))
		return -ENOMEM;
	return rc;
}
