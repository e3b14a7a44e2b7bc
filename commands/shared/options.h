/* Reading a command's options, and those that commands share. Strings are borrowed from argv. */
#pragma once

#include <getopt.h>

#include "output/format.h"
#include "output/narrow.h"

#define DEFAULT_STORE "/var/lib/cairn"

enum shared_option {
	OPTION_OPERAND = 1, /* As getopt has it. */
	OPTION_CGROUP = 256,
	OPTION_UNIT,
	OPTION_CONTAINER,
	OPTION_POD,
	OPTION_FORMAT,
	OPTION_THREADS,
	OPTION_GROUP_BY,
	OPTION_NO_KERNEL,
	OPTION_LANGUAGE_ONLY,
	OPTION_THREAD,
	OPTION_FOCUS,
	OPTION_IGNORE,
	OPTION_LINES,
	OPTION_NORMALIZE,
	OPTION_MODE,
	OPTION_STORE,
	OPTION_BY,
	OPTION_SORT,
	OPTION_LIMIT,
	OPTION_TREE,
	OPTION_CALLERS,
	OPTION_SOURCE,
	OPTION_FAIL_ABOVE,
	OPTION_ALLOCATED,
	FIRST_OWN_OPTION,
};

enum operands {
	OPERANDS_NONE,
	OPERANDS_LAST, /* The first one ends the options. */
	OPERANDS_ANYWHERE, /* Each is set as OPTION_OPERAND. */
};

struct command_syntax {
	const char *name;
	const char *help;
	const char *letters; /* As getopt takes them. */
	const struct option *options;
	enum operands operands;
	int (*set)(void *context, int option, const char *value, struct error *err);
};

enum {
	OPTIONS_READ = -1
};

/*
 * Returns OPTIONS_READ, with optind at the operands; or an exit status, once it has shown the help
 * or the mistake.
 */
int options_read(const struct command_syntax *syntax, int argc, char **argv, void *context);
/* Logs a mistake in usage, and returns the exit status for one. */
int usage_error(const struct error *err);
/* Takes "10%" or "10" as 0.1. `example` is for the complaint. */
int option_percentage(const char *option, const char *text, const char *example, double *out,
		      struct error *err);
int option_rate(const char *text, unsigned *out_hz, struct error *err);

/* Returns the index of the name, in any letter case, or -EINVAL. The table may have holes. */
int option_choice(const char *option, const char *text, const char *const *names, size_t count,
		  struct error *err);
/* Refuses an empty value, and a second one. */
int option_set_once(const char **slot, const char *value, const char *complaint, struct error *err);

struct target_options {
	VECTOR(uint32_t) pids;
	const char *cgroup;
	const char *unit;
	const char *container;
	const char *pod;
};

/* clang-format off */
#define TARGET_OPTIONS                                        \
	{ "pid", required_argument, NULL, 'p' },              \
	{ "cgroup", required_argument, NULL, OPTION_CGROUP }, \
	{ "unit", required_argument, NULL, OPTION_UNIT },     \
	{ "pod", required_argument, NULL, OPTION_POD },       \
	{ "container", required_argument, NULL, OPTION_CONTAINER }

#define VIEW_OPTIONS                                                  \
	{ "output", required_argument, NULL, 'o' },                   \
	{ "format", required_argument, NULL, OPTION_FORMAT },         \
	{ "threads", no_argument, NULL, OPTION_THREADS },             \
	{ "thread", required_argument, NULL, OPTION_THREAD },         \
	{ "focus", required_argument, NULL, OPTION_FOCUS },           \
	{ "ignore", required_argument, NULL, OPTION_IGNORE },         \
	{ "group-by", required_argument, NULL, OPTION_GROUP_BY },     \
	{ "language-only", no_argument, NULL, OPTION_LANGUAGE_ONLY }, \
	{ "no-kernel", no_argument, NULL, OPTION_NO_KERNEL },         \
	{ "by", required_argument, NULL, OPTION_BY },                 \
	{ "sort", required_argument, NULL, OPTION_SORT },             \
	{ "limit", required_argument, NULL, OPTION_LIMIT },           \
	{ "tree", no_argument, NULL, OPTION_TREE },                   \
	{ "callers", required_argument, NULL, OPTION_CALLERS },       \
	{ "source", required_argument, NULL, OPTION_SOURCE }

#define COMPARE_OPTIONS                                             \
	{ "normalize", required_argument, NULL, OPTION_NORMALIZE }, \
	{ "fail-above", required_argument, NULL, OPTION_FAIL_ABOVE }

#define VIEW_HELP \
	"  -o, --output FILE       .html, .svg, .pb.gz, .folded, .txt or .json; a further .zst\n" \
	"                          compresses; may be repeated\n" \
	"      --format NAME       html, svg, pprof, folded, text or json; with several outputs,\n" \
	"                          it is for those whose names do not decide\n" \
	"      --focus REGEX       keep only the stacks with a frame that matches\n" \
	"      --ignore REGEX      leave out the stacks with a frame that matches\n" \
	"      --thread NAME       keep only threads of this name\n" \
	"      --threads           put the thread's name after the process's\n" \
	"      --no-kernel         leave out kernel frames\n" \
	"      --language-only     leave out native frames where a stack has a language's own\n"

#define TABLE_HELP \
	"Tables, as text or JSON:\n" \
	"      --by WHAT           a row for each function (the default), binary, file or line\n" \
	"      --sort TIME         by self time (the default), or by total, with the callees\n" \
	"      --limit N           the most rows in each list, or all\n" \
	"      --tree              show the calls as a tree, from the roots down\n" \
	"      --callers REGEX     show who calls the functions that match\n" \
	"      --source REGEX      show their source with each line's share; on the page too\n"

#define ALLOCATED_HELP \
	"      --allocated         of a heap, count all bytes allocated, and not only those still live\n"

#define NORMALIZE_HELP \
	"      --normalize HOW     time (the default, if both sides tell it), share or none\n" \
	"      --fail-above SHARE  exit with 3 if the total or one function's self time grew by\n" \
	"                          more than this share of the baseline's total, such as 10%\n"
/* clang-format on */

enum mode {
	MODE_CPU,
	MODE_OFF_CPU,
	MODE_WALL,
	MODE_HEAP,
};

static inline bool mode_has_waits(enum mode mode)
{
	return mode == MODE_OFF_CPU || mode == MODE_WALL;
}

static inline struct profile_measure mode_measure(enum mode mode)
{
	if (mode == MODE_HEAP)
		return measure_of_heap();
	return mode == MODE_CPU ? MEASURE_CPU : mode == MODE_WALL ? MEASURE_WALL : MEASURE_OFF_CPU;
}

struct view_options {
	enum mode mode;
	bool offers_heap; /* The command sets it, if it has that mode. */
	bool shows_allocated;
	VECTOR(const char *) outputs;
	const char *format;
	struct view view;
	struct narrowing narrowing;
	struct pattern *source; /* The functions whose source is wanted; or NULL. */
	enum normalization normalization;
	bool has_table_options;
	bool has_threshold;
	double threshold; /* For --fail-above: 0.1 is 10%. */
	/* The command prints a table by itself where the options ask for one and no output is one.
	 */
	bool has_spare_table;
};

void view_options_deinit(struct view_options *view);

/* Both pass over options that are not theirs. */
int target_options_set(struct target_options *target, int option, const char *value,
		       struct error *err);
int view_options_set(struct view_options *view, int option, const char *value, struct error *err);

unsigned target_options_count(const struct target_options *target);
/* Checks that each output has a format, and one that can show a comparison if there is one. */
int view_options_check(const struct view_options *view, bool compares, struct error *err);
/* Of an output that has passed that check, by its place among them. */
struct encoding view_options_encoding(const struct view_options *view, size_t index);
/* Whether each output asks for text or JSON, or for nothing in particular. */
bool view_options_take_timeline(const struct view_options *view);
/* Whether an option asks for something that only a table shows, with the outputs that are given. */
bool view_options_want_table(const struct view_options *view);
bool view_options_write_table(const struct view_options *view);
/* What the profile must keep for all outputs and filters, as bits of enum format_need. */
unsigned view_options_needs(const struct view_options *view);

enum {
	NARROWING_NOTE_SIZE = 256
};

/*
 * Applies the filters. `note` tells what they kept or why they failed. It is "" if there are no
 * filters.
 */
int view_options_narrow(const struct view_options *view, struct profile *profile,
			char note[NARROWING_NOTE_SIZE]);
/*
 * Applies --language-only. Call it after the filters, which must see the native frames. `note`
 * tells what it hid or why it failed, and is "" without the option.
 */
int view_options_hide_native(const struct view_options *view, struct profile *profile,
			     char note[NARROWING_NOTE_SIZE]);
