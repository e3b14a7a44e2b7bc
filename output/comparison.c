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
#include "output/noise.h"

struct input {
	const struct profile *profile;
	const char *name;
	enum side side;
	struct call_tree tree;
	uint64_t *totals; /* By node. */
	const char *main_root;
	bool is_renamed; /* Its main root and the new side's are one program. */
};

struct inputs {
	struct input *all; /* The baseline's runs, and then the new side. */
	size_t count;
	const struct input *new;
	bool lines_up; /* Only functions' names need that. */
	struct lineup lineup;
};

static void inputs_release(struct inputs *inputs)
{
	for (size_t i = 0; inputs->all && i < inputs->count; i++) {
		call_tree_release(&inputs->all[i].tree);
		free(inputs->all[i].totals);
	}
	free(inputs->all);
	lineup_release(&inputs->lineup);
}

static bool input_init(struct input *input, struct compared from, enum table_subject by)
{
	const struct call_tree *tree = &input->tree;
	uint64_t most = 0;

	from.view.lines = false;
	input->profile = from.profile;
	input->name = from.name;
	if (call_tree_init(&input->tree, &(struct report){ from.profile, .view = &from.view },
			   call_detail_by(by)) < 0)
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
static char *copy_label(const struct inputs *inputs, const struct input *input, const char *label,
			char out[CALL_LABEL_SIZE])
{
	const char *old = input->main_root, *new = inputs->new->main_root;
	const char *rest =
		input->is_renamed && label[0] == '[' ? after_prefix(label + 1, old) : NULL;

	if (rest && (after_prefix(rest, "+0x") || strcmp(rest, "]") == 0))
		snprintf(out, CALL_LABEL_SIZE, "[%s%s", new, rest);
	else
		snprintf(out, CALL_LABEL_SIZE, "%s",
			 input->is_renamed && strcmp(label, old) == 0 ? new : label);
	return out;
}

static void note_input(struct inputs *inputs, const struct input *input)
{
	const struct profile *profile = input->profile;
	const struct intern_table *labels = &input->tree.labels;
	char label[CALL_LABEL_SIZE];

	for (uint32_t id = 1; id <= labels->count; id++)
		lineup_note_label(&inputs->lineup, input->side,
				  copy_label(inputs, input, intern_string(labels, id), label));
	for (uint32_t id = 1; id <= profile->locations.count; id++) {
		const struct profile_location *location = profile_location(profile, id);
		const char *name =
			profile_string(profile, profile_frame(profile, location->frame)->name);

		lineup_note_build(&inputs->lineup, input->side,
				  copy_label(inputs, input, name, label),
				  profile_string(profile, location->build_id));
	}
}

struct lasting {
	uint32_t location; /* Zero when memory has run out. */
	bool is_piece;
};

static struct lasting add_site(struct comparison *comparison, const struct inputs *inputs,
			       const struct input *input, uint32_t site)
{
	char label[CALL_LABEL_SIZE];

	copy_label(inputs, input, call_tree_site_label(&input->tree, site), label);
	bool is_piece = inputs->lines_up && lineup_rename(&inputs->lineup, label);
	uint32_t location = folded_add_location(&comparison->profile, label);
	if (!location || (location > comparison->origins.count &&
			  !vector_push(&comparison->origins, ORIGIN_NONE)))
		return (struct lasting){ 0 };

	uint8_t *origin = &comparison->origins.items[location - 1];
	if (input->tree.origins.items[site - 1] < *origin)
		*origin = input->tree.origins.items[site - 1];
	return (struct lasting){ location, is_piece };
}

static bool add_input(struct comparison *comparison, const struct inputs *inputs,
		      const struct input *input)
{
	const struct call_tree *tree = &input->tree;
	struct profile *profile = &comparison->profile;
	/* A task that is appended is a new one, although it looks like the others. */
	struct profile_key key = { .is_baseline = input->side == SIDE_BASELINE,
				   .task = intern_append(&profile->tasks,
							 &(struct profile_task){ 0 }) };
	SCOPED(heap) struct lasting *sites = calloc(tree->sites.count + 1, sizeof(*sites));
	SCOPED(heap) uint32_t *stacks = calloc(tree->nodes.count + 1, sizeof(*stacks));

	if (!sites || !stacks)
		return false;
	for (uint32_t id = 1; id <= tree->sites.count; id++)
		sites[id] = add_site(comparison, inputs, input, id);
	for (uint32_t id = 1; id <= tree->nodes.count; id++) {
		const struct call_node *node = call_tree_node(tree, id);
		struct lasting site = sites[node->site];
		uint32_t caller = stacks[node->parent];
		uint64_t count = tree->self[id];
		bool joins_caller =
			caller && profile_stack(profile, caller)->location == site.location &&
			(site.is_piece || sites[call_tree_node(tree, node->parent)->site].is_piece);

		key.stack = stacks[id] =
			joins_caller ? caller : profile_add_stack(profile, caller, site.location);
		if (!key.stack ||
		    (count && !profile_count(profile, key,
					     (struct profile_value){ .of[COLUMN_COUNT] = count })))
			return false;
	}
	comparison->totals[input->side] += input->totals[0];
	/* This becomes a mean, weighted by the counts, once all inputs are in. */
	comparison->counts_per_sample[input->side] +=
		(double)input->totals[0] * noise_counts_per_sample(input->profile, input->totals[0],
								   comparison->baseline_runs);
	return true;
}

/* The ways to make a run of the baseline comparable with the new side. */
enum scaling {
	SCALING_COUNTS,
	SCALING_COUNTS_FOR_LACK_OF_TIME,
	SCALING_SHARES,
	SCALING_RUNS,
	SCALING_SECONDS,
};

static const char *const scaling_texts[] = {
	[SCALING_COUNTS] = "count for count",
	[SCALING_COUNTS_FOR_LACK_OF_TIME] = "count for count, as a profile does not tell its time",
	[SCALING_SHARES] = "by share, which hides a uniform change",
	[SCALING_RUNS] = "by time for each run of the command",
	[SCALING_SECONDS] = "by time for each second recorded",
};

/* Whole runs are not divided by their lengths, as that would hide a slower run. */
static enum scaling choose_scaling(const struct inputs *inputs, enum normalization normalization)
{
	bool are_whole_runs = true;

	if (normalization == NORMALIZE_NONE || normalization == NORMALIZE_SHARE)
		return normalization == NORMALIZE_NONE ? SCALING_COUNTS : SCALING_SHARES;
	for (size_t i = 0; i < inputs->count; i++) {
		const struct profile *profile = inputs->all[i].profile;

		if (!profile->measure.columns[COLUMN_WEIGHT].unit[0] ||
		    profile_duration_ms(profile) <= 0)
			return SCALING_COUNTS_FOR_LACK_OF_TIME;
		are_whole_runs &= profile->is_whole_run;
	}
	if (are_whole_runs)
		return SCALING_RUNS;
	/* Live bytes are a level. Divided by time, a steady cache would seem to change. */
	return normalization == NORMALIZE_AUTO && profile_is_heap(inputs->all->profile) ?
		       SCALING_COUNTS :
		       SCALING_SECONDS;
}

/* Returns 0 for an input that has no counts. */
static double weight_per_count(const struct input *input)
{
	uint64_t weight = profile_total(input->profile).of[COLUMN_WEIGHT];

	return input->totals[0] ? (double)weight / (double)input->totals[0] : 0;
}

/* Returns what one run's counts must be multiplied by, to be comparable with the new side's. */
static double scale_of_run(const struct input *old, const struct input *new, enum scaling scaling)
{
	double runs = (double)profile_runs(new->profile) / profile_runs(old->profile);
	double old_weight = weight_per_count(old), new_weight = weight_per_count(new);
	double rates = old_weight > 0 && new_weight > 0 ? old_weight / new_weight : 1;

	switch (scaling) {
	case SCALING_SHARES:
		return old->totals[0] && new->totals[0] ?
			       (double)new->totals[0] / (double)old->totals[0] :
			       1;
	case SCALING_RUNS:
		return rates * runs;
	case SCALING_SECONDS:
		return rates * (double)profile_duration_ms(new->profile) /
		       (double)profile_duration_ms(old->profile);
	default:
		return runs;
	}
}

/* A run that failed would make the spread so large that no change showed. */
static const char *find_stray_run(const struct inputs *inputs, const double *scales)
{
	enum {
		MAX_RATIO = 3
	};
	double least = INFINITY, most = 0;
	const char *name = NULL;

	for (size_t i = 0; i + 1 < inputs->count; i++) {
		double total = scales[i] * (double)inputs->all[i].totals[0];

		name = total < least ? inputs->all[i].name : name;
		least = fmin(least, total);
		most = fmax(most, total);
	}
	return least * MAX_RATIO < most ? name : NULL;
}

/* Sets the scale and the spreads. The runs are pooled, so a longer one weighs more. */
static bool measure_runs(struct comparison *comparison, const struct inputs *inputs,
			 enum scaling scaling)
{
	SCOPED(heap) double *scales = calloc(inputs->count, sizeof(*scales));
	double exposure = 0;

	if (!scales)
		return false;
	for (size_t i = 0; i < comparison->baseline_runs; i++) {
		scales[i] = scale_of_run(&inputs->all[i], inputs->new, scaling);
		exposure += 1 / scales[i];
	}
	for (size_t i = 0; i < comparison->baseline_runs && scaling == SCALING_SECONDS; i++)
		comparison->mixes_whole_runs |=
			inputs->all[i].profile->is_whole_run != inputs->new->profile->is_whole_run;
	comparison->stray_run = find_stray_run(inputs, scales);
	comparison->scale = comparison->baseline_runs > 1 ? 1 / exposure : scales[0];
	return comparison->baseline_runs == 1 ||
	       noise_measure_spreads(comparison, scales, profile_runs(inputs->new->profile));
}

static void describe_side(const struct comparison *comparison, const struct inputs *inputs,
			  enum side side, FILE *text)
{
	int64_t duration_ms = 0;
	uint64_t runs = 0;

	for (size_t i = 0; i < inputs->count; i++) {
		if (inputs->all[i].side == side) {
			duration_ms += profile_duration_ms(inputs->all[i].profile);
			runs += profile_runs(inputs->all[i].profile);
		}
	}
	fprintf(text, "%s: %" PRIu64 " %s", side == SIDE_NEW ? "new" : "baseline",
		comparison->totals[side], profile_count_unit(inputs->new->profile));
	if (duration_ms)
		fprintf(text, " in %.1f s", (double)duration_ms / MS_PER_SECOND);
	if (runs > 1)
		fprintf(text, " of %" PRIu64 " runs", runs);
	fputs(side == SIDE_BASELINE ? "; " : "\n", text);
}

static void describe(struct comparison *comparison, const struct inputs *inputs,
		     enum scaling scaling)
{
	uint64_t before = comparison->totals[SIDE_BASELINE], after = comparison->totals[SIDE_NEW];
	uint64_t period = noise_guess_period(inputs->new->profile);
	SCOPED(stream) FILE *text = fmemopen(comparison->text, sizeof(comparison->text) - 1, "w");

	if (!text)
		return;
	describe_side(comparison, inputs, SIDE_BASELINE, text);
	describe_side(comparison, inputs, SIDE_NEW, text);
	fprintf(text, "compared %s", scaling_texts[scaling]);
	if (fabs(comparison->scale - 1) > 0.0005)
		fprintf(text, ", with the baseline scaled by %.4g", comparison->scale);
	if (before)
		fprintf(text, ": %+.1f%% in all",
			100 * comparison_change(comparison, before, after) /
				(comparison->scale * (double)before));
	if (before && comparison_is_noise(comparison, before, after))
		fprintf(text, ", within %s", comparison_noise_name(comparison));
	fputc('\n', text);
	if (comparison->mixes_whole_runs)
		fputs("warning: not all are whole runs of a command, so a run that took longer does not show\n",
		      text);
	if (comparison->stray_run)
		fprintf(text, "warning: %.200s has less than a third of another run's total\n",
			comparison->stray_run);
	if (period > 1)
		fprintf(text,
			"the new counts are all multiples of %" PRIu64
			", which is taken for one sample\n",
			period);
	for (size_t i = 0; i < inputs->count; i++) {
		if (inputs->all[i].is_renamed) {
			fprintf(text, "the baseline's %s is shown as %s\n",
				inputs->all[i].main_root, inputs->new->main_root);
			break;
		}
	}
	lineup_describe(&inputs->lineup, text);
}

static int check_measures(const struct profile *old, const struct profile *new, struct error *err)
{
	if (profile_measures_agree(old, new))
		return 0;
	return error_set(
		err, -EINVAL,
		"the baseline measures %s in %s, and the new profile %s in %s; record both in one mode",
		old->measure.columns[COLUMN_WEIGHT].name, profile_count_unit(old),
		new->measure.columns[COLUMN_WEIGHT].name, profile_count_unit(new));
}

static bool inputs_init(struct inputs *inputs, const struct compared *profiles, size_t count,
			enum table_subject by)
{
	*inputs = (struct inputs){ calloc(count, sizeof(*inputs->all)), count,
				   .lines_up = by == BY_FUNCTION };
	if (!inputs->all)
		return false;
	inputs->new = &inputs->all[count - 1];
	for (size_t i = 0; i < count; i++) {
		inputs->all[i].side = i + 1 < count ? SIDE_BASELINE : SIDE_NEW;
		if (!input_init(&inputs->all[i], profiles[i], by))
			return false;
	}
	for (struct input *input = inputs->all; input <= inputs->new; input++) {
		input->is_renamed = profiles->view.grouping == GROUP_BY_NOTHING &&
				    stands_alone(input, inputs->new) &&
				    stands_alone(inputs->new, input);
		if (inputs->lines_up)
			note_input(inputs, input);
	}
	return !inputs->lineup.failed;
}

int comparison_init(struct comparison *comparison, const struct compared *profiles, size_t count,
		    enum table_subject by, enum normalization normalization, struct error *err)
{
	const struct compared *new = &profiles[count - 1];
	struct column_type type = { .name = "count" };
	SCOPED(inputs) struct inputs inputs = { 0 };

	*comparison = (struct comparison){ .view = { .language_only = new->view.language_only,
						     .table = new->view.table },
					   .baseline_runs = count - 1 };
	profile_init(&comparison->profile);
	snprintf(type.unit, sizeof(type.unit), "%s", profile_count_unit(new->profile));
	comparison->profile.measure = (struct profile_measure){ .columns[COLUMN_COUNT] = type };
	for (size_t i = 0; i < comparison->baseline_runs; i++)
		if (check_measures(profiles[i].profile, new->profile, err) < 0)
			return -EINVAL;
	if (!inputs_init(&inputs, profiles, count, by))
		return error_no_memory(err);
	for (size_t i = 0; i < count; i++)
		if (!add_input(comparison, &inputs, &inputs.all[i]))
			return error_no_memory(err);
	for (size_t side = 0; side < SIDE_COUNT; side++)
		comparison->counts_per_sample[side] =
			comparison->totals[side] ? comparison->counts_per_sample[side] /
							   (double)comparison->totals[side] :
						   1;

	enum scaling scaling = choose_scaling(&inputs, normalization);
	if (scaling == SCALING_COUNTS_FOR_LACK_OF_TIME && normalization == NORMALIZE_TIME)
		return error_set(
			err, -EINVAL,
			"--normalize time needs profiles that tell their time, and folded text does not; record to .pb.gz, or use --normalize share or none");
	if (!measure_runs(comparison, &inputs, scaling))
		return error_no_memory(err);
	describe(comparison, &inputs, scaling);
	return 0;
}

void comparison_deinit(struct comparison *comparison)
{
	profile_deinit(&comparison->profile);
	vector_deinit(&comparison->origins);
	intern_deinit(&comparison->spread_labels);
	vector_deinit(&comparison->spreads);
}

double comparison_spread(const struct comparison *comparison, const char *label,
			 enum function_time time)
{
	uint32_t id = intern_find(&comparison->spread_labels, label);

	return id ? comparison->spreads.items[id - 1].of[time] : 0;
}

double comparison_spread_of_box(const struct comparison *comparison, const char *name,
				enum box_kind kind, enum function_time time)
{
	/* Lining up has made each inlined call a plain one. */
	enum frame_kind frame = kind == BOX_KERNEL ? FRAME_KERNEL :
				kind == BOX_JIT	   ? FRAME_JIT :
						     FRAME_NATIVE;
	char label[CALL_LABEL_SIZE];

	snprintf(label, sizeof(label), "%s%s", name, frame_suffix(frame));
	return comparison_spread(comparison, label, time);
}
