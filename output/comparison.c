#include "output/comparison.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/prefix.h"
#include "base/scoped.h"
#include "output/call_tree.h"
#include "output/folded_read.h"
#include "output/lineup.h"

struct input {
	const struct profile *profile;
	struct call_tree tree;
	uint64_t *totals; /* By node. */
	const char *main_root;
};

struct inputs {
	struct input sides[SIDE_COUNT];
	bool is_renamed; /* The two main roots are one program. */
	struct lineup lineup;
};

static void inputs_release(struct inputs *inputs)
{
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		call_tree_release(&inputs->sides[side].tree);
		free(inputs->sides[side].totals);
	}
	lineup_release(&inputs->lineup);
}

static bool input_init(struct input *input, const struct profile *profile, struct view view)
{
	const struct call_tree *tree = &input->tree;
	uint64_t most = 0;

	view.lines = false;
	input->profile = profile;
	if (call_tree_init(&input->tree, &(struct report){ .profile = profile, .view = &view },
			   CALLS_FOLDED) < 0)
		return false;
	input->totals = call_tree_totals(tree, tree->self);
	for (uint32_t id = 1; input->totals && id <= tree->nodes.count; id++) {
		if (!call_tree_node(tree, id)->parent && input->totals[id] > most) {
			most = input->totals[id];
			input->main_root = call_tree_label(tree, id);
		}
	}
	return input->totals;
}

/* Whether the main root has nine tenths of its side and is not in the other, as with app-old. */
static bool stands_alone(const struct input *input, const struct input *other)
{
	uint64_t own = 0;

	if (!input->main_root || intern_find(&other->tree.labels, input->main_root))
		return false;
	for (uint32_t id = 1; id <= input->tree.nodes.count; id++)
		if (call_tree_label(&input->tree, id) == input->main_root &&
		    !call_tree_node(&input->tree, id)->parent)
			own += input->totals[id];
	return own >= input->totals[0] - input->totals[0] / 10;
}

/* The baseline's program takes the new one's name, in the names of its unnamed functions too. */
static char *copy_label(const struct inputs *inputs, enum side side, const char *label,
			char out[CALL_LABEL_SIZE])
{
	const char *old = inputs->sides[SIDE_BASELINE].main_root;
	const char *new = inputs->sides[SIDE_NEW].main_root;
	bool renames = side == SIDE_BASELINE && inputs->is_renamed;
	const char *rest = renames && label[0] == '[' ? after_prefix(label + 1, old) : NULL;

	if (rest && (after_prefix(rest, "+0x") || strcmp(rest, "]") == 0))
		snprintf(out, CALL_LABEL_SIZE, "[%s%s", new, rest);
	else
		snprintf(out, CALL_LABEL_SIZE, "%s",
			 renames && strcmp(label, old) == 0 ? new : label);
	return out;
}

static void note_side(struct inputs *inputs, enum side side)
{
	const struct profile *profile = inputs->sides[side].profile;
	const struct intern_table *labels = &inputs->sides[side].tree.labels;
	char label[CALL_LABEL_SIZE];

	for (uint32_t id = 1; id <= labels->count; id++)
		lineup_note_label(&inputs->lineup, side,
				  copy_label(inputs, side, intern_string(labels, id), label));
	for (uint32_t id = 1; id <= profile->locations.count; id++) {
		const struct profile_location *location = profile_location(profile, id);
		const char *name =
			profile_string(profile, profile_frame(profile, location->frame)->name);

		lineup_note_build(&inputs->lineup, side, copy_label(inputs, side, name, label),
				  profile_string(profile, location->build_id));
	}
}

struct lasting {
	uint32_t location;
	bool is_piece;
};

static struct lasting add_label(struct comparison *comparison, const struct inputs *inputs,
				enum side side, uint32_t id)
{
	char label[CALL_LABEL_SIZE];

	copy_label(inputs, side, intern_string(&inputs->sides[side].tree.labels, id), label);
	bool is_piece = lineup_rename(&inputs->lineup, label);
	return (struct lasting){ folded_add_location(&comparison->profile, label), is_piece };
}

static bool add_side(struct comparison *comparison, const struct inputs *inputs, enum side side)
{
	const struct call_tree *tree = &inputs->sides[side].tree;
	struct profile *profile = &comparison->profile;
	struct profile_key key = { .is_baseline = side == SIDE_BASELINE,
				   .task = profile_add_task(profile, (struct profile_task){ 0 }) };
	SCOPED(heap) struct lasting *labels = calloc(tree->labels.count + 1, sizeof(*labels));
	SCOPED(heap) uint32_t *stacks = calloc(tree->nodes.count + 1, sizeof(*stacks));

	if (!labels || !stacks)
		return false;
	for (uint32_t id = 1; id <= tree->labels.count; id++)
		labels[id] = add_label(comparison, inputs, side, id);
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		const struct call_node *node = call_tree_node(tree, id);
		struct lasting label = labels[call_tree_site(tree, id)->label];
		uint32_t caller = stacks[node->parent];
		uint64_t count = tree->self[id];
		bool joins_caller = caller &&
				    profile_stack(profile, caller)->location == label.location &&
				    (label.is_piece ||
				     labels[call_tree_site(tree, node->parent)->label].is_piece);

		key.stack = stacks[id] =
			joins_caller ? caller : profile_add_stack(profile, caller, label.location);
		if (!key.stack ||
		    (count && !profile_count(profile, key,
					     (struct profile_value){ .of[COLUMN_COUNT] = count })))
			return false;
	}
	comparison->totals[side] = inputs->sides[side].totals[0];
	return true;
}

static bool tells_time(const struct profile *profile)
{
	return profile->measure.columns[COLUMN_WEIGHT].unit[0] && profile_duration_ms(profile) > 0;
}

/* Whole runs are not divided by their lengths, as that would hide a slower run. */
static const char *scale_by_time(struct comparison *comparison,
				 const struct profile *const profiles[SIDE_COUNT])
{
	double count_weights[SIDE_COUNT];

	for (size_t side = 0; side < SIDE_COUNT; side++)
		count_weights[side] =
			comparison->totals[side] ?
				(double)profile_total(profiles[side]).of[COLUMN_WEIGHT] /
					(double)comparison->totals[side] :
				0;
	if (count_weights[SIDE_BASELINE] > 0 && count_weights[SIDE_NEW] > 0)
		comparison->scale = count_weights[SIDE_BASELINE] / count_weights[SIDE_NEW];
	if (profiles[SIDE_BASELINE]->is_whole_run && profiles[SIDE_NEW]->is_whole_run)
		return "by time for each run of the command";
	comparison->scale *= (double)profile_duration_ms(profiles[SIDE_NEW]) /
			     (double)profile_duration_ms(profiles[SIDE_BASELINE]);
	return "by time for each second recorded";
}

/* Sets the scale. Returns the method in words, or NULL if the one asked for cannot be used. */
static const char *choose_scale(struct comparison *comparison,
				const struct profile *const profiles[SIDE_COUNT],
				enum normalization normalization)
{
	const uint64_t *totals = comparison->totals;

	comparison->scale = 1;
	if (normalization == NORMALIZE_NONE)
		return "count for count";
	if (normalization == NORMALIZE_SHARE) {
		if (totals[SIDE_BASELINE] && totals[SIDE_NEW])
			comparison->scale =
				(double)totals[SIDE_NEW] / (double)totals[SIDE_BASELINE];
		return "by share, which hides a uniform change";
	}
	if (tells_time(profiles[SIDE_BASELINE]) && tells_time(profiles[SIDE_NEW]))
		return scale_by_time(comparison, profiles);
	return normalization == NORMALIZE_AUTO ?
		       "count for count, as a profile does not tell its time" :
		       NULL;
}

static void describe(struct comparison *comparison, const struct inputs *inputs, const char *method)
{
	static const char *const names[] = { "baseline", "new" };
	uint64_t before = comparison->totals[SIDE_BASELINE], after = comparison->totals[SIDE_NEW];
	SCOPED(stream) FILE *text = fmemopen(comparison->text, sizeof(comparison->text) - 1, "w");

	if (!text)
		return;
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = inputs->sides[side].profile;

		fprintf(text, "%s: %" PRIu64 " %s", names[side], comparison->totals[side],
			profile_count_unit(profile));
		if (profile_duration_ms(profile))
			fprintf(text, " in %.1f s",
				(double)profile_duration_ms(profile) / MS_PER_SECOND);
		fputs(side == SIDE_BASELINE ? "; " : "\n", text);
	}
	fprintf(text, "compared %s", method);
	if (fabs(comparison->scale - 1) > 0.0005)
		fprintf(text, ", with the baseline scaled by %.4g", comparison->scale);
	if (before)
		fprintf(text, ": %+.1f%% in all%s",
			100 * comparison_change(comparison, before, after) /
				(comparison->scale * (double)before),
			comparison_is_noise(comparison, before, after) ? ", within sampling noise" :
									 "");
	fputc('\n', text);
	if (inputs->is_renamed)
		fprintf(text, "the baseline's %s is shown as %s\n",
			inputs->sides[SIDE_BASELINE].main_root, inputs->sides[SIDE_NEW].main_root);
	lineup_describe(&inputs->lineup, text);
}

static int check_measures(const struct profile *old, const struct profile *new, struct error *err)
{
	const struct column_type *old_weight = &old->measure.columns[COLUMN_WEIGHT];
	const struct column_type *new_weight = &new->measure.columns[COLUMN_WEIGHT];

	if (strcmp(profile_count_unit(old), profile_count_unit(new)) == 0 &&
	    (!old_weight->unit[0] || !new_weight->unit[0] ||
	     strcmp(old_weight->name, new_weight->name) == 0))
		return 0;
	return error_set(
		err, -EINVAL,
		"the baseline measures %s in %s, and the new profile %s in %s; record both in one mode",
		old_weight->name, profile_count_unit(old), new_weight->name,
		profile_count_unit(new));
}

int comparison_init(struct comparison *comparison, const struct profile *const profiles[SIDE_COUNT],
		    const struct view views[SIDE_COUNT], enum normalization normalization,
		    struct error *err)
{
	struct column_type count = { .name = "count" };
	SCOPED(inputs) struct inputs inputs = { 0 };
	struct input *sides = inputs.sides;

	*comparison = (struct comparison){ .view.language_only = views[SIDE_NEW].language_only };
	profile_init(&comparison->profile);
	snprintf(count.unit, sizeof(count.unit), "%s", profile_count_unit(profiles[SIDE_NEW]));
	comparison->profile.measure = (struct profile_measure){ .columns[COLUMN_COUNT] = count };
	if (check_measures(profiles[SIDE_BASELINE], profiles[SIDE_NEW], err) < 0)
		return -EINVAL;
	for (size_t side = 0; side < SIDE_COUNT; side++)
		if (!input_init(&sides[side], profiles[side], views[side]))
			return error_no_memory(err);

	inputs.is_renamed = views[SIDE_NEW].grouping == GROUP_BY_NOTHING &&
			    stands_alone(&sides[0], &sides[1]) &&
			    stands_alone(&sides[1], &sides[0]);
	note_side(&inputs, SIDE_BASELINE);
	note_side(&inputs, SIDE_NEW);
	if (inputs.lineup.failed)
		return error_no_memory(err);
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		uint64_t samples = profile_total(profiles[side]).of[COLUMN_COUNT];

		if (!add_side(comparison, &inputs, side))
			return error_no_memory(err);
		comparison->counts_per_sample[side] =
			samples ? (double)comparison->totals[side] / (double)samples : 1;
	}

	const char *method = choose_scale(comparison, profiles, normalization);
	if (!method)
		return error_set(
			err, -EINVAL,
			"--normalize time needs profiles that tell their time, and folded text does not; record to .pb.gz, or use --normalize share or none");
	describe(comparison, &inputs, method);
	return 0;
}

void comparison_deinit(struct comparison *comparison)
{
	profile_deinit(&comparison->profile);
}
