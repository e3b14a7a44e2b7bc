/* What to sample and how, for `record` and `top`. Strings are borrowed from argv. */
#pragma once

#include "commands/shared/capture_option.h"
#include "daemon/pipeline/pipeline.h"

struct sampling_options {
	/* Exactly one target is given among these three. */
	struct target_options target;
	bool all;
	char **command;

	bool keep_root;
	uint64_t duration_ns; /* Zero for no limit. */
	enum capture capture;
	struct sampled_event event;
	unsigned rate_hz;
	uint64_t min_wait_ns;
	/* Only `record` has these. */
	bool wakers;
	uint64_t heap_period; /* In bytes; zero to leave it to cairn. */

	struct pipeline_options pipeline;
};

enum sampling_option {
	OPTION_KEEP_ROOT = FIRST_OWN_OPTION,
	OPTION_MIN_WAIT,
	OPTION_PERIOD,
	OPTION_CAPTURE,
	OPTION_UNWIND,
	OPTION_NO_INLINE,
	OPTION_NO_RUNTIMES,
	OPTION_DEBUG_DIR,
	OPTION_DEBUGINFOD,
	FIRST_OPTION_AFTER_SAMPLING,
};

enum {
	TIMELINE_TICK_MS = 100
};

/* clang-format off */
#define SAMPLING_LETTERS "p:ad:e:F:"

#define SAMPLING_OPTIONS                                            \
	{ "all", no_argument, NULL, 'a' },                          \
	{ "keep-root", no_argument, NULL, OPTION_KEEP_ROOT },       \
	{ "duration", required_argument, NULL, 'd' },               \
	{ "freq", required_argument, NULL, 'F' },                   \
	{ "mode", required_argument, NULL, OPTION_MODE },           \
	{ "min-wait", required_argument, NULL, OPTION_MIN_WAIT },   \
	{ "event", required_argument, NULL, 'e' },                  \
	{ "period", required_argument, NULL, OPTION_PERIOD },       \
	{ "capture", required_argument, NULL, OPTION_CAPTURE },     \
	{ "unwind", required_argument, NULL, OPTION_UNWIND },       \
	{ "lines", no_argument, NULL, OPTION_LINES },               \
	{ "no-inline", no_argument, NULL, OPTION_NO_INLINE },       \
	{ "no-runtimes", no_argument, NULL, OPTION_NO_RUNTIMES },   \
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR }, \
	{ "debuginfod", no_argument, NULL, OPTION_DEBUGINFOD },     \
	TARGET_OPTIONS

#define SAMPLING_HELP \
	"Targets, each with its threads and descendants:\n" \
	"  -p, --pid PID[,PID]     running processes\n" \
	"      --cgroup PATH       a cgroup, and those below it\n" \
	"      --unit NAME         a systemd unit or slice\n" \
	"      --container NAME    a container, by its name or the start of its ID\n" \
	"      --pod POD           a Kubernetes pod: NAME, NAMESPACE/NAME or its UID\n" \
	"  -a, --all               all processes in this PID namespace\n" \
	"  -- COMMAND...           a command; under sudo it runs as you\n" \
	"      --keep-root         run the command as root even under sudo\n" \
	"\n" \
	"Sampling:\n" \
	"  -d, --duration TIME     10, 1.5, 500ms, 2m (default: until Ctrl-C or the target's exit)\n" \
	"  -F, --freq HZ           samples a second on each CPU (default: 99)\n" \
	"      --mode MODE         cpu (the default); off-cpu, for time spent waiting; or wall, for both\n" \
	"      --min-wait TIME     leave out shorter waits\n" \
	"  -e, --event NAME        in place of CPU time: page-faults, major-faults, context-switches,\n" \
	"                          cycles, instructions, cache-misses or branch-misses\n" \
	"      --period COUNT      with -e, take a sample for each COUNT events\n" \
	CAPTURE_HELP \
	"      --unwind METHOD     the first choice: auto, fp, dwarf or sframe\n" \
	"\n" \
	"Names:\n" \
	"      --lines             add the file and line to each frame\n" \
	"      --no-inline         leave out inlined calls\n" \
	"      --no-runtimes       read no Python, Java or JavaScript frames\n" \
	"      --debug-dir DIR     look for debug files here too; may be repeated\n"
/* clang-format on */

void sampling_options_init(struct sampling_options *options);
void sampling_options_deinit(struct sampling_options *options);

/* Passes over options that are not its own, among them --mode and --lines, which are a view's. */
int sampling_options_set(struct sampling_options *options, int option, const char *value,
			 struct error *err);
/* Call it once all are set, and `command` too. `verb` says what the user wants with a target. */
int sampling_options_settle(struct sampling_options *options, struct view_options *output,
			    const char *verb, struct error *err);
