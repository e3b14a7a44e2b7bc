#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/scoped.h"
#include "commands/shared/options.h"
#include "output/language_view.h"

static int set_pattern(struct pattern **slot, const char *option, const char *text,
		       struct error *err)
{
	struct error cause;

	if (*slot || !text[0])
		return error_set(err, -EINVAL, "%s takes one pattern; join several with |", option);

	int rc = pattern_new(text, slot, &cause);
	if (rc == 0)
		return 0;
	return error_set(
		err, -EINVAL, "%s '%.200s': %s%s", option, text, cause.text,
		rc == -EINVAL ? "; put \\ before any of ( [ { + * ? that stands for itself" : "");
}

static int set_limit(uint32_t *out, const char *text, struct error *err)
{
	struct cursor cur = cursor_over(text, strlen(text));
	uint64_t limit = cursor_digits(&cur, 10);

	if (strcasecmp(text, "all") == 0)
		limit = NO_ROW_LIMIT;
	else if (cur.failed || cursor_remaining(&cur) || limit == 0)
		return error_set(err, -EINVAL,
				 "--limit takes a number of rows, 1 or more, or all; not '%s'",
				 text);
	*out = limit < NO_ROW_LIMIT ? limit : NO_ROW_LIMIT;
	return 0;
}

/* A bare 0.1 could mean a tenth or a thousandth, so a number below 1 needs its sign. */
int option_percentage(const char *option, const char *text, const char *example, double *out,
		      struct error *err)
{
	char *end;
	double percent = strtod(text, &end);
	bool is_number = end != text && (size_t)(end - text) == strspn(text, "0123456789.");
	const char *rest = end + strspn(end, " ");

	if (!is_number || !isfinite(percent) ||
	    (strcmp(rest, "%") != 0 && (rest[0] || (percent > 0 && percent < 1))))
		return error_set(err, -EINVAL, "%s takes a percentage, such as %s, not '%s'",
				 option, example, text);
	*out = percent / 100;
	return 0;
}

static int set_mode(struct view_options *view, const char *text, struct error *err)
{
	static const char *const modes[] = { [MODE_CPU] = "cpu",
					     [MODE_OFF_CPU] = "off-cpu",
					     [MODE_WALL] = "wall",
					     [MODE_HEAP] = "heap" };

	if (!view->offers_heap && strcasecmp(text, modes[MODE_HEAP]) == 0)
		return error_set(
			err, -EINVAL,
			"probes on an allocator cost too much to be left on; use cairn record --mode heap");

	int choice =
		option_choice("--mode", text, modes, ARRAY_LEN(modes) - !view->offers_heap, err);
	view->mode = choice;
	view->view.weight_per_count =
		mode_has_waits(view->mode) ? NS_PER_US : view->mode == MODE_HEAP;
	return choice < 0 ? choice : 0;
}

static int set_table_option(struct table_options *table, int option, const char *value,
			    struct error *err)
{
	static const char *const orders[] = { [SORT_BY_SELF] = "self", [SORT_BY_TOTAL] = "total" };
	int rc = 0;

	table->tree |= option == OPTION_TREE;
	if (option == OPTION_BY)
		table->by = rc =
			option_choice("--by", value, table_subject_names, TABLE_SUBJECT_COUNT, err);
	if (option == OPTION_SORT)
		table->sort = rc = option_choice("--sort", value, orders, ARRAY_LEN(orders), err);
	if (option == OPTION_LIMIT)
		rc = set_limit(&table->limit, value, err);
	if (option == OPTION_CALLERS)
		rc = set_pattern(&table->callers, "--callers", value, err);
	return rc;
}

int view_options_set(struct view_options *view, int option, const char *value, struct error *err)
{
	static const char *const groupings[] = {
		[GROUP_BY_PID] = "pid",	  [GROUP_BY_COMMAND] = "command",
		[GROUP_BY_UNIT] = "unit", [GROUP_BY_CONTAINER] = "container",
		[GROUP_BY_POD] = "pod",	  [GROUP_BY_CGROUP] = "cgroup"
	};
	static const char *const normalizations[] = {
		[NORMALIZE_TIME] = "time", [NORMALIZE_SHARE] = "share", [NORMALIZE_NONE] = "none"
	};
	int choice = 0;

	view->view.threads |= option == OPTION_THREADS;
	view->view.no_kernel |= option == OPTION_NO_KERNEL;
	view->view.language_only |= option == OPTION_LANGUAGE_ONLY;
	view->shows_allocated |= option == OPTION_ALLOCATED;
	view->view.lines |= option == OPTION_LINES;
	switch (option) {
	case 'o':
		return vector_push(&view->outputs, value) ? 0 : error_no_memory(err);
	case OPTION_FOCUS:
		return set_pattern(&view->narrowing.focus, "--focus", value, err);
	case OPTION_IGNORE:
		return set_pattern(&view->narrowing.ignore, "--ignore", value, err);
	case OPTION_SOURCE:
		return set_pattern(&view->source, "--source", value, err);
	case OPTION_FAIL_ABOVE:
		view->has_threshold = true;
		return option_percentage("--fail-above", value, "10% or 0.5%", &view->threshold,
					 err);
	case OPTION_BY:
	case OPTION_SORT:
	case OPTION_LIMIT:
	case OPTION_TREE:
	case OPTION_CALLERS:
		view->has_table_options = true;
		choice = set_table_option(&view->view.table, option, value, err);
		break;
	case OPTION_THREAD:
		return option_set_once(&view->narrowing.thread, value, "--thread takes one name",
				       err);
	case OPTION_FORMAT:
		view->format = value;
		break;
	case OPTION_GROUP_BY:
		choice = option_choice("--group-by", value, groupings, ARRAY_LEN(groupings), err);
		view->view.grouping = choice;
		break;
	case OPTION_MODE:
		return set_mode(view, value, err);
	case OPTION_NORMALIZE:
		choice = option_choice("--normalize", value, normalizations,
				       ARRAY_LEN(normalizations), err);
		view->normalization = choice;
		break;
	default:
		break;
	}
	return choice < 0 ? choice : 0;
}

void view_options_deinit(struct view_options *view)
{
	vector_deinit(&view->outputs);
	pattern_free(MOVE(view->narrowing.focus));
	pattern_free(MOVE(view->narrowing.ignore));
	pattern_free(MOVE(view->source));
	pattern_free(MOVE(view->view.table.callers));
}

/* With no -o there is one output, for which only --format can speak. */
static size_t output_count(const struct view_options *view)
{
	return view->outputs.count ? view->outputs.count : 1;
}

static int choose_encoding(const struct view_options *view, size_t index, struct encoding *out,
			   struct error *err)
{
	const char *path = view->outputs.count ? view->outputs.items[index] : "";
	bool name_decides = view->outputs.count > 1 && path_overrules_format(path, view->format);

	return encoding_choose(path, name_decides ? NULL : view->format, out, err);
}

struct encoding view_options_encoding(const struct view_options *view, size_t index)
{
	struct encoding encoding = { 0 };

	choose_encoding(view, index, &encoding, NULL);
	return encoding;
}

bool view_options_write_table(const struct view_options *view)
{
	for (size_t i = 0; i < output_count(view); i++)
		if (view_options_encoding(view, i).format->is_table)
			return true;
	return false;
}

bool view_options_want_table(const struct view_options *view)
{
	bool shows_source = false;

	for (size_t i = 0; i < output_count(view); i++)
		shows_source |= view_options_encoding(view, i).format->shows_source;
	return view->has_table_options || (view->source && !shows_source);
}

static int check_comparing(const struct view_options *view, bool compares, struct error *err)
{
	if (!compares && (view->normalization || view->has_threshold))
		return error_set(err, -EINVAL, "%s is for a comparison; give a baseline too",
				 view->normalization ? "--normalize" : "--fail-above");
	if (compares && (view->source || view->view.table.by == BY_LINE))
		return error_set(
			err, -EINVAL,
			"%s cannot compare, as any edit moves the lines; show each profile by itself",
			view->source ? "--source" : "--by line");
	return 0;
}

int view_options_check(const struct view_options *view, bool compares, struct error *err)
{
	struct encoding encoding;
	int rc = encoding_choose("", view->format, &encoding, err);
	if (rc < 0)
		return rc;

	if (check_comparing(view, compares, err) < 0)
		return -EINVAL;
	for (size_t i = 0; i < output_count(view); i++) {
		rc = choose_encoding(view, i, &encoding, err);
		if (rc < 0)
			return rc;
		if (compares && !encoding.format->compares)
			return error_set(
				err, -EINVAL,
				"%s cannot hold a comparison; write .html, .svg, .txt, .json or .folded",
				encoding.format->name);
	}
	/* With no word on the output, these options choose the table. */
	if (view_options_want_table(view) && !view_options_write_table(view) &&
	    !view->has_spare_table && (view->format || view->outputs.count))
		return error_set(
			err, -EINVAL,
			"%s, and no output is one; add '-o - --format text', or a .txt or .json",
			view->has_table_options ?
				"--by, --sort, --limit, --tree and --callers shape a table" :
				"--source needs a table or a page");
	return 0;
}

bool view_options_take_timeline(const struct view_options *view)
{
	if (view->format && strcmp(view->format, "folded") == 0)
		return false;
	for (size_t i = 0; i < output_count(view); i++) {
		const struct format *format = view_options_encoding(view, i).format;

		/* A name that says nothing gives folded text. */
		if (!format->is_table && strcmp(format->name, "folded") != 0)
			return false;
	}
	return true;
}

unsigned view_options_needs(const struct view_options *view)
{
	bool shows_lines = view->view.lines || view->source || view->view.table.by == BY_FILE ||
			   view->view.table.by == BY_LINE;
	unsigned needs = (shows_lines ? NEEDS_LINES : 0) |
			 (view->narrowing.thread || view->source ? NEEDS_TASKS : 0);
	struct encoding encoding;

	for (size_t i = 0; i < output_count(view); i++)
		if (choose_encoding(view, i, &encoding, NULL) == 0)
			needs |= encoding.format->needs;
	return needs;
}

int view_options_narrow(const struct view_options *view, struct profile *profile,
			char note[NARROWING_NOTE_SIZE])
{
	uint64_t all = profile_total(profile).of[COLUMN_COUNT];
	struct error err;

	note[0] = '\0';
	if (!narrowing_is_set(&view->narrowing) || !all)
		return 0;

	int rc = profile_narrow(profile, &view->narrowing, &err);
	uint64_t kept = profile_total(profile).of[COLUMN_COUNT];
	if (rc < 0)
		snprintf(note, NARROWING_NOTE_SIZE, "%.*s", NARROWING_NOTE_SIZE - 1, err.text);
	else
		snprintf(note, NARROWING_NOTE_SIZE,
			 "the filters keep %" PRIu64 " of %" PRIu64 " samples%s", kept, all,
			 kept ? "" : "; look up the names without --focus, --ignore and --thread");
	return rc;
}

int view_options_hide_native(const struct view_options *view, struct profile *profile,
			     char note[NARROWING_NOTE_SIZE])
{
	uint64_t all = profile_total(profile).of[COLUMN_COUNT], changed;

	note[0] = '\0';
	if (!view->view.language_only || !all)
		return 0;
	if (!profile_keep_language(profile, &view->view, &changed)) {
		snprintf(note, NARROWING_NOTE_SIZE, "--language-only: out of memory");
		return -ENOMEM;
	}
	/* The summary has given shares of self time in frames that the reader will not see. */
	if (changed)
		snprintf(note, NARROWING_NOTE_SIZE,
			 "--language-only hides the native frames in %" PRIu64 " of %" PRIu64
			 " samples; any advice above counts those frames too",
			 changed, all);
	else
		snprintf(note, NARROWING_NOTE_SIZE,
			 "--language-only hides nothing, as no stack has a language's frames");
	return 0;
}
