#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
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
	static const char *const modes[] = {
		[MODE_CPU] = "cpu", [MODE_OFF_CPU] = "off-cpu", [MODE_WALL] = "wall"
	};
	int choice = 0;

	view->view.threads |= option == OPTION_THREADS;
	view->view.no_kernel |= option == OPTION_NO_KERNEL;
	view->view.language_only |= option == OPTION_LANGUAGE_ONLY;
	view->view.lines |= option == OPTION_LINES;
	switch (option) {
	case 'o':
		return vector_push(&view->outputs, value) ? 0 : error_no_memory(err);
	case OPTION_FOCUS:
		return set_pattern(&view->narrowing.focus, "--focus", value, err);
	case OPTION_IGNORE:
		return set_pattern(&view->narrowing.ignore, "--ignore", value, err);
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
		choice = option_choice("--mode", value, modes, ARRAY_LEN(modes), err);
		view->mode = choice;
		view->view.weight_per_count = choice == MODE_CPU ? 0 : NS_PER_US;
		break;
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

int view_options_check(const struct view_options *view, bool compares, struct error *err)
{
	struct encoding encoding;
	int rc = encoding_choose("", view->format, &encoding, err);
	if (rc < 0)
		return rc;

	if (view->normalization && !compares)
		return error_set(err, -EINVAL,
				 "--normalize is for a comparison; give a baseline too");
	for (size_t i = 0; i < output_count(view); i++) {
		rc = choose_encoding(view, i, &encoding, err);
		if (rc < 0)
			return rc;
		if (compares && !encoding.format->compares)
			return error_set(
				err, -EINVAL,
				"%s cannot hold a comparison; write .html, .svg, .txt or .folded",
				encoding.format->name);
	}
	return 0;
}

bool view_options_take_text(const struct view_options *view)
{
	if (view->format && strcmp(view->format, "text") != 0)
		return false;
	for (size_t i = 0; i < output_count(view); i++) {
		const char *name = view_options_encoding(view, i).format->name;

		/* A name that says nothing gives folded text. */
		if (strcmp(name, "text") != 0 && strcmp(name, "folded") != 0)
			return false;
	}
	return true;
}

unsigned view_options_needs(const struct view_options *view)
{
	unsigned needs =
		(view->view.lines ? NEEDS_LINES : 0) | (view->narrowing.thread ? NEEDS_TASKS : 0);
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
