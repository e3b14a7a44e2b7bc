#include "daemon/host/runtime_flags.h"

#include <fnmatch.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/prefix.h"
#include "base/scoped.h"

#define JVM_FLAGS (FLAG_JVM_FRAME_POINTERS | FLAG_JVM_DIAGNOSTICS | FLAG_JVM_MAP)

enum {
	MAX_TEXT_BYTES = 256 << 10,
	/* These two bound the work of matching. No flag is longer. */
	MAX_WORD_BYTES = 64,
	MAX_WORDS = 1024,
};

/* A word sets or clears its flag. Some mean that only after a certain other word. */
static const struct {
	const char *pattern;
	enum runtime_flag flag;
	bool is_on;
	const char *after;
} spellings[] = {
	{ "?(-J)-XX:+PreserveFramePointer", FLAG_JVM_FRAME_POINTERS, true, NULL },
	{ "?(-J)-XX:-PreserveFramePointer", FLAG_JVM_FRAME_POINTERS, false, NULL },
	{ "?(-J)-XX:+UnlockDiagnosticVMOptions", FLAG_JVM_DIAGNOSTICS, true, NULL },
	{ "?(-J)-XX:+DumpPerfMapAtExit", FLAG_JVM_MAP, true, NULL },
	{ "?(-J)-XX:-DumpPerfMapAtExit", FLAG_JVM_MAP, false, NULL },
	{ "@(@*|-XX:Flags=*|-XX:VMOptionsFile=*)", FLAGS_ARE_KNOWN, false, NULL },
	{ "--perf[-_]?(basic[-_])prof?([-_]only[-_]functions)", FLAG_NODE_MAP, true, NULL },
	{ "--interpreted[-_]frames[-_]native[-_]stack", FLAG_NODE_INTERPRETED_FRAMES, true, NULL },
	{ "perf?(_jit)", FLAG_PYTHON_MAP, true, "-X" },
	{ "-Xperf?(_jit)", FLAG_PYTHON_MAP, true, NULL },
	{ "PYTHON@(PERFSUPPORT|_PERF_JIT_SUPPORT)=[1-9]*", FLAG_PYTHON_MAP, true, NULL },
	{ "@(DOTNET|COMPlus)_PerfMapEnabled=[123]", FLAG_DOTNET_MAP, true, NULL },
	{ "COMPlus_PerfMapEnabled=[123]", FLAG_COMPLUS_MAP, true, NULL },
	{ "@(true|map|dump)", FLAG_ERLANG_MAP, true, "-JPperf" },
	{ "--yjit-perf?(=map)", FLAG_RUBY_MAP, true, NULL },
	{ "?(-d)opcache.jit_debug=@(0x[123]0|16|32|48)", FLAG_PHP_MAP, true, NULL },
	{ "--profile=@(perfmap|jitdump)", FLAG_WASMTIME_MAP, true, NULL },
	{ "@(perfmap|jitdump)", FLAG_WASMTIME_MAP, true, "--profile" },
};

/* These hold options, which the command line overrides. */
static const char *const option_variables[] = { "JAVA_TOOL_OPTIONS=", "JDK_JAVA_OPTIONS=",
						"NODE_OPTIONS=", "RUBYOPT=" };
static const char overriding_variable[] = "_JAVA_OPTIONS=";

struct scan {
	uint32_t flags;
	uint32_t settled; /* Later words do not change these flags. */
	unsigned words;
};

static void apply_word(struct scan *scan, const char *previous, const char *word)
{
	char start[MAX_WORD_BYTES];

	if (++scan->words > MAX_WORDS) {
		scan->flags &= ~FLAGS_ARE_KNOWN;
		return;
	}
	snprintf(start, sizeof(start), "%.*s", MAX_WORD_BYTES - 1, word);
	for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
		/* A tool such as javac passes these on to its JVM, wherever they stand. */
		uint32_t flag = spellings[i].flag & ~(after_prefix(word, "-J") ? 0 : scan->settled);

		if ((!spellings[i].after || strcmp(previous, spellings[i].after) == 0) &&
		    fnmatch(spellings[i].pattern, start, FNM_EXTMATCH) == 0)
			scan->flags = spellings[i].is_on ? scan->flags | flag : scan->flags & ~flag;
	}
}

/* Takes NULL as no options. */
static void apply_options(struct scan *scan, char *text)
{
	for (const char *word; (word = strsep(&text, " \t\n\"'"));)
		if (word[0])
			apply_word(scan, "", word);
}

/* What follows a JVM's class or jar is for the program, and the JVM never sees it. */
static bool names_java_program(const char *previous, const char *word)
{
	bool is_value = strcmp(previous, "-cp") == 0 || strcmp(previous, "-classpath") == 0 ||
			strcmp(previous, "-p") == 0 ||
			(after_prefix(previous, "--") && !strchr(previous, '='));

	return word[0] != '-' && word[0] != '@' && !is_value;
}

static void apply_arguments(struct scan *scan, const char *arguments, size_t size)
{
	for (const char *previous = arguments, *word;
	     (word = previous + strlen(previous) + 1) < arguments + size; previous = word) {
		if (names_java_program(previous, word))
			scan->settled = JVM_FLAGS | FLAGS_ARE_KNOWN;
		/* A process that sets its title pads it with NULs. */
		if (word[0])
			apply_word(scan, previous, word);
	}
	scan->settled = 0;
}

uint32_t runtime_flags_find(const char *arguments, size_t arguments_size, char *environment,
			    size_t environment_size)
{
	struct scan scan = { .flags = FLAGS_ARE_KNOWN };
	char *overriding = NULL;

	for (char *entry = environment, *next; entry < environment + environment_size;
	     entry = next) {
		next = entry + strlen(entry) + 1;
		/* Kubernetes can set thousands of variables, which must not use up the words. */
		if (strcasestr(entry, "perf"))
			apply_word(&scan, "", entry);
		if (after_prefix(entry, overriding_variable))
			overriding = entry + strlen(overriding_variable);
		for (size_t i = 0; i < ARRAY_LEN(option_variables); i++)
			if (after_prefix(entry, option_variables[i]))
				apply_options(&scan, entry + strlen(option_variables[i]));
	}
	apply_arguments(&scan, arguments, arguments_size);
	apply_options(&scan, overriding);
	return scan.flags;
}

/* Returns the size, or 0. `out` has room for one byte more than the limit. */
static size_t read_text(int fd, char *out, bool *is_whole)
{
	ssize_t size = read(fd, out, MAX_TEXT_BYTES);

	*is_whole &= size >= 0 && size < MAX_TEXT_BYTES;
	return size > 0 ? size : 0;
}

uint32_t runtime_flags_read(int arguments_fd, int environment_fd)
{
	SCOPED(heap) char *arguments = calloc(1, MAX_TEXT_BYTES + 1);
	SCOPED(heap) char *environment = calloc(1, MAX_TEXT_BYTES + 1);
	bool is_whole = true;

	if (!arguments || !environment)
		return 0;

	/* An exiting process has no arguments, so they are read last. */
	size_t environment_size = read_text(environment_fd, environment, &is_whole);
	size_t arguments_size = read_text(arguments_fd, arguments, &is_whole);
	uint32_t flags =
		runtime_flags_find(arguments, arguments_size, environment, environment_size);
	return is_whole && arguments_size ? flags : flags & ~FLAGS_ARE_KNOWN;
}
