#include "commands/record/closing.h"

#include <errno.h>

#include "base/scoped.h"
#include "base/shell_word.h"
#include "output/table/ranking.h"
#include "output/table/short_name.h"

enum {
	TOP_FUNCTIONS = 5,
	MAX_TYPED_NAME = 60,
};

static uint64_t sum_of_self(const struct ranking *ranking)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < ranking->rows.count; i++)
		sum += ranking->rows.items[i].self;
	return sum;
}

/* Returns the name of the first file that has this format, or NULL. */
static const char *find_file(const struct view_options *options,
			     const struct destinations *profiles, const char *format)
{
	for (size_t i = 0; i < profiles->list.count; i++) {
		struct encoding encoding = view_options_encoding(options, i);

		if (profiles->list.items[i].path && strcmp(encoding.format->name, format) == 0)
			return profiles->list.items[i].name;
	}
	return NULL;
}

/* In folded text that has lines, a name goes on with its position. */
static void write_callers_option(const char *label, bool has_position, FILE *stream)
{
	char pattern[2 * MAX_TYPED_NAME + sizeof("^$")], *to = pattern, word[SHELL_WORD_SIZE];
	size_t length = label_length_without_suffix(label);

	if (length > MAX_TYPED_NAME) {
		fputs(" --tree\n", stream);
		return;
	}
	*to++ = '^';
	for (size_t i = 0; i < length && !(has_position && strncmp(label + i, " (", 2) == 0); i++) {
		if (strchr("\\.[](){}*+?^$|", label[i]))
			*to++ = '\\';
		*to++ = label[i];
	}
	stpcpy(to, has_position ? " " : "$");
	fprintf(stream, " --callers %s\n", shell_word(pattern, word));
}

static void write_next_steps(const struct view_options *options,
			     const struct destinations *profiles, const char *hottest, FILE *stream)
{
	const char *page = find_file(options, profiles, "html");
	const char *pprof = find_file(options, profiles, "pprof");
	const char *saved = pprof ?: find_file(options, profiles, "folded");
	char word[SHELL_WORD_SIZE];

	if (!saved && !page) {
		fputs("next: to ask cairn report for callers and source, record with -o cairn.pb.gz too\n",
		      stream);
		return;
	}
	fprintf(stream, "next, for %s:\n",
		saved ? "the flame graph, or for who calls the first of those" : "the flame graph");
	if (page)
		fprintf(stream, "  xdg-open %s\n", shell_path(page, word));
	else
		fprintf(stream, "  cairn report %s -o cairn.html\n", shell_path(saved, word));
	if (saved) {
		fprintf(stream, "  cairn report %s", shell_path(saved, word));
		write_callers_option(hottest, !pprof && options->view.lines, stream);
	}
}

int closing_write(const struct report *report, const struct view_options *options,
		  const struct destinations *profiles, FILE *stream)
{
	struct view view = *report->view;
	SCOPED(call_tree) struct call_tree tree;
	SCOPED(ranking) struct ranking all = { 0 };
	SCOPED(ranking) struct ranking language = { 0 };
	char name[CALL_LABEL_SIZE];

	view.lines = false;
	if (call_tree_init(&tree, &(struct report){ report->profile, .view = &view },
			   CALLS_FOLDED) < 0 ||
	    ranking_of_frames(&all, &tree, SORT_BY_SELF) < 0 ||
	    ranking_of_language(&language, &tree, SORT_BY_SELF) < 0)
		return -ENOMEM;

	uint64_t total = view_count(&view, view_amount(&view, profile_total(report->profile)));
	/* The author of a script can do little about the interpreter's own functions. */
	const struct ranking *top = sum_of_self(&language) > total / 2 ? &language : &all;
	if (!top->rows.count || !top->rows.items[0].self)
		return 0;

	fputs(top == &all ? "top functions, without their callees:\n" :
			    "top functions, each with its native callees:\n",
	      stream);
	for (size_t i = 0; i < top->rows.count && i < TOP_FUNCTIONS && top->rows.items[i].self; i++)
		fprintf(stream, "%7.1f%%  %s\n",
			100.0 * (double)top->rows.items[i].self / (double)total,
			short_name(top->rows.items[i].label, name));
	write_next_steps(options, profiles, top->rows.items[0].label, stream);
	return 0;
}
