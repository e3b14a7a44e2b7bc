#include "commands/report/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/report/unnamed_advice.h"
#include "commands/shared/late_names.h"
#include "commands/shared/verdicts.h"
#include "output/profile_sum.h"

void profile_files_deinit(struct profile_files *files)
{
	for (size_t side = 0; side < SIDE_COUNT; side++)
		vector_deinit(&files->paths[side]);
	for (size_t i = 0; i < files->profiles.count; i++)
		profile_deinit(&files->profiles.items[i]);
	vector_deinit(&files->profiles);
	vector_deinit(&files->shown);
}

static bool is_standard_input(const char *path)
{
	return strcmp(path, "-") == 0;
}

int profile_files_add(struct profile_files *files, enum side side, const char *path,
		      struct error *err)
{
	if (is_standard_input(path) && files->takes_standard_input)
		return error_set(
			err, -EINVAL,
			"standard input holds only one profile; name a file for the other");
	files->takes_standard_input |= is_standard_input(path);
	return vector_push(&files->paths[side], path) ? 0 : error_no_memory(err);
}

static uint64_t total_count(const struct profile *profile)
{
	struct view view = { .weight_per_count = profile_weight_per_count(profile) };

	return view_count(&view, view_amount(&view, profile_total(profile)));
}

static void log_contents(const char *path, const struct profile *profile)
{
	uint64_t verdicts[PROFILE_VERDICT_COUNT], all = profile_weigh_verdicts(profile, verdicts);
	uint64_t total = total_count(profile);

	if (!all)
		log_line("%s holds no samples", path);
	else if (verdicts[PROFILE_INCOMPLETE])
		log_line("%s: %" PRIu64 " %s, of which %.1f%% are marked incomplete", path, total,
			 profile_count_unit(profile),
			 honest_percent(verdicts[PROFILE_INCOMPLETE], all));
	else
		log_line("%s: %" PRIu64 " %s", path, total, profile_count_unit(profile));
	/* They hold what the stacks cannot tell, such as how many samples were lost. */
	for (size_t i = 0; i < profile->comments.count; i++)
		log_line("  %s", profile_string(profile, profile->comments.items[i]));
}

static void log_file(const struct input_file *file)
{
	if (file->has_baseline)
		log_line("%s has two counts on every line, so it is shown as a comparison",
			 file->path);
	else
		log_contents(file->path, file->profile);
	if (file->may_have_baseline)
		log_line(
			"warning: the one line of %s ends in two numbers, and the first was taken for part of a name",
			file->path);
	if (file->has_fractions)
		log_line(
			"warning: %s has counts with fractions, and each was rounded; if they are small, multiply them first",
			file->path);
}

static bool has_pids(const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile->tasks.count; id++)
		if (profile_task(profile, id)->pid)
			return true;
	return false;
}

static bool lacks_a_binary(const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile->locations.count; id++)
		if (!profile_location(profile, id)->binary)
			return true;
	return false;
}

/* An option that needs what the file lacks would give one row with all the time in it. */
static int check_detail(const struct input_file *file, const struct view_options *options,
			struct error *err)
{
	const struct profile *profile = file->profile;
	enum table_subject by = options->view.table.by;

	if (options->view.grouping && profile->tasks.count &&
	    !profile_task(profile, 1)->labels[LABEL_PROCESS])
		return error_set(
			err, -EINVAL,
			"'%s' does not tell its processes apart; give --group-by when recording, or record to .pb.gz",
			file->path);
	if (options->view.grouping == GROUP_BY_PID && profile->tasks.count && !has_pids(profile))
		return error_set(
			err, -EINVAL,
			"'%s' has no PIDs; give --group-by pid to the query that makes it too",
			file->path);
	if (file->format == INPUT_FOLDED && (by != BY_FUNCTION || options->source))
		return error_set(
			err, -EINVAL,
			"%s%s needs binaries and lines, and '%s' is folded text, which has only names; record to .pb.gz",
			options->source ? "--source" : "--by ",
			options->source ? "" : table_subject_names[by], file->path);
	if (file->format == INPUT_PERF_SCRIPT && by == BY_BINARY && lacks_a_binary(profile))
		log_line(
			"warning: %s gives no binary for some frames, as perf does for all that it marks (inlined); for those, run perf script --no-inline",
			file->path);
	return 0;
}

static int read_file(struct input_file *file, const struct view_options *options, struct error *err)
{
	SCOPED(fd)
	int fd = is_standard_input(file->path) ? dup(STDIN_FILENO) :
						 open(file->path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_from_errno(err, "cannot read '%s'", file->path);

	int rc = input_read(fd, file, err);
	if (rc < 0)
		return error_wrap(err, rc, "cannot read '%s'", file->path);
	if (file->has_baseline && view_options_check(options, true, NULL) < 0)
		return error_set(
			err, -EINVAL,
			"pprof cannot hold both counts; write .html, .svg or .txt, or " TAKE_NEWER_COUNTS);
	if (options->shows_allocated && !profile_is_heap(file->profile))
		return error_set(
			err, -EINVAL,
			"--allocated needs the .pb.gz of cairn record --mode heap, and '%s' has only one value; leave the option out",
			file->path);
	if (options->shows_allocated)
		profile_weigh_allocated(file->profile);
	return check_detail(file, options, err);
}

/* Names come first, as they outdate some of the comments that a file's account repeats. */
static int name_and_log(const struct input_file *inputs, size_t count,
			const struct debug_sources *debug_sources, struct error *err)
{
	SCOPED(heap) struct late_input *late = calloc(count, sizeof(*late));
	SCOPED(heap) char *account = NULL;

	if (!late)
		return error_no_memory(err);
	for (size_t i = 0; i < count; i++)
		late[i] =
			(struct late_input){ inputs[i].profile, inputs[i].format, inputs[i].path };

	int rc = late_names_apply(debug_sources, NULL, late, count, &account, err);
	for (size_t i = 0; rc == 0 && i < count; i++)
		log_file(&inputs[i]);
	if (rc == 0 && account)
		log_lines(account);
	return rc;
}

static int explain_mismatch(const struct input_file *a, const struct input_file *b,
			    struct error *err)
{
	if (!profile_measures_agree(a->profile, b->profile))
		return error_set(
			err, -EINVAL,
			"'%s' measures %s in %s, and '%s' %s in %s; only profiles of one mode add up",
			a->path, a->profile->measure.columns[COLUMN_WEIGHT].name,
			profile_count_unit(a->profile), b->path,
			b->profile->measure.columns[COLUMN_WEIGHT].name,
			profile_count_unit(b->profile));
	return error_set(
		err, -EINVAL,
		"'%s' and '%s' do not hold the same values, so they do not add up; first turn each into folded text, as in cairn report FILE -o FILE.folded",
		a->path, b->path);
}

static int add_up(const struct input_file *inputs, size_t count, struct profile *sum,
		  struct error *err)
{
	for (size_t i = 1; i < count; i++)
		if (!profiles_add_up(inputs[0].profile, inputs[i].profile))
			return explain_mismatch(&inputs[0], &inputs[i], err);

	bool is_scaled;
	int rc = profile_sum(sum, inputs[0].profile, count, &is_scaled);
	if (rc == -EFBIG)
		return error_set(err, rc,
				 "the files' counts add up to more than the limit of 2^53");
	if (rc < 0)
		return error_no_memory(err);
	log_line("the %zu files add up to %" PRIu64
		 " %s%s; to compare instead, put --baseline before the older",
		 count, total_count(sum), profile_count_unit(sum),
		 is_scaled ? ", scaled to the highest of their rates" : "");
	return 0;
}

int profile_files_read(struct profile_files *files, const struct view_options *options,
		       const struct debug_sources *debug_sources, struct error *err)
{
	size_t baselines = files->paths[SIDE_BASELINE].count;
	size_t count = baselines + files->paths[SIDE_NEW].count;
	SCOPED(heap) struct input_file *inputs = calloc(count, sizeof(*inputs));
	int rc = 0;

	if (!inputs || !vector_zero(&files->profiles, count + 1) ||
	    !vector_reserve(&files->shown, count + 1))
		return error_no_memory(err);
	for (size_t i = 0; i <= count; i++)
		profile_init(&files->profiles.items[i]);

	struct profile *spare = &files->profiles.items[count];
	for (size_t i = 0; rc == 0 && i < count; i++) {
		inputs[i] = (struct input_file){
			.profile = &files->profiles.items[i],
			.baseline = count == 1 ? spare : NULL,
			.path = i < baselines ? files->paths[SIDE_BASELINE].items[i] :
						files->paths[SIDE_NEW].items[i - baselines],
		};
		rc = read_file(&inputs[i], options, err);
	}

	struct presented new = { .profile = count - baselines > 1 ? spare :
								    inputs[baselines].profile };
	if (rc == 0)
		rc = name_and_log(inputs, count, debug_sources, err);
	if (rc == 0 && new.profile == spare)
		rc = add_up(&inputs[baselines], count - baselines, spare, err);
	if (rc < 0)
		return rc;

	unnamed_advice_log(new.profile, debug_sources, &options->view);
	for (size_t i = 0; i < baselines; i++)
		files->shown.items[files->shown.count++] =
			(struct presented){ inputs[i].profile, .name = inputs[i].path };
	if (inputs[0].has_baseline)
		files->shown.items[files->shown.count++] = (struct presented){ .profile = spare };
	files->shown.items[files->shown.count++] = new;
	return 0;
}
