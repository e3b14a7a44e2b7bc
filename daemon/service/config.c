#include "daemon/service/config.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <ini.h>
#include <stdarg.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/scoped.h"
#include "base/values.h"
#include "daemon/host/host.h"

enum {
	DEFAULT_RATE_HZ = 19,
	DEFAULT_MAX_AGE_DAYS = 7,
	DEFAULT_MAX_SIZE_BYTES = 1 << 30,
	DEFAULT_MAX_MEMORY_BYTES = 256 << 20,
	MIN_AGE_SECONDS = 10,
	MIN_SIZE_BYTES = 64 << 10,
	MIN_MEMORY_BYTES = 32 << 20,
	MAX_LINE_BYTES = 4096,
	MAX_LINES = 10000,
};

enum key {
	KEY_RATE,
	KEY_INCLUDE,
	KEY_EXCLUDE,
	KEY_MAX_AGE,
	KEY_MAX_SIZE,
	KEY_MAX_MEMORY,
	KEY_INLINE_FRAMES,
	KEY_LINES,
	KEY_RUNTIMES,
	KEY_WAITS,
	KEY_MIN_WAIT,
	KEY_COUNT,
};

static const struct {
	const char *name;
	const char *takes;
} keys[KEY_COUNT] = {
	[KEY_RATE] = { "rate", "a whole number of samples a second, such as 19" },
	[KEY_INCLUDE] = { "include_cgroups", NULL },
	[KEY_EXCLUDE] = { "exclude_cgroups", NULL },
	[KEY_MAX_AGE] = { "max_age",
			  "a time with its unit, 10s or more, such as 90min, 36h or 180d" },
	[KEY_MAX_SIZE] = { "max_size", "a size with its unit, 64K or more, such as 500M or 1.5G" },
	[KEY_MAX_MEMORY] = { "max_memory", "a size with its unit, 32M or more, such as 256M" },
	[KEY_INLINE_FRAMES] = { "inline_frames", "yes or no" },
	[KEY_LINES] = { "lines", "yes or no" },
	[KEY_RUNTIMES] = { "runtimes", "yes or no" },
	[KEY_WAITS] = { "waits", "yes or no" },
	[KEY_MIN_WAIT] = { "min_wait", "a time of 1ms or more, such as 50ms" },
};

struct parser {
	struct config *config;
	FILE *file;
	int line;
	int set_on_line[KEY_COUNT];
	int failed_line;
	char problem[512];
};

__attribute__((format(printf, 2, 3))) static bool fail(struct parser *parser, const char *format,
						       ...)
{
	va_list args;

	if (parser->failed_line)
		return false;
	va_start(args, format);
	vsnprintf(parser->problem, sizeof(parser->problem), format, args);
	va_end(args);
	parser->failed_line = parser->line;
	return false;
}

/* Counts the lines, and stops at one that inih would cut short without a word. */
static char *read_line(char *out, int size, void *context)
{
	struct parser *parser = context;
	int length = 0, byte = 0;

	parser->line++;
	while (byte != '\n' && length < size - 1 && (byte = getc(parser->file)) != EOF)
		out[length++] = (char)byte;
	out[length] = '\0';

	if (memchr(out, '\0', length))
		fail(parser, "this is UTF-16, or not text; save the file as UTF-8");
	else if (length == size - 1 || parser->line > MAX_LINES)
		fail(parser, "the limits are %d bytes a line and %d lines", size - 2, MAX_LINES);
	else if (out[strcspn(out, "\r")] &&
		 out[strcspn(out, "\r") + strspn(out + strcspn(out, "\r"), "\r\n")])
		fail(parser, "lines end in CR alone; save the file with LF or CRLF");
	else if (strstr(out, "\xc2\xa0") && !strchr("#;", out[strspn(out, " \t")]))
		fail(parser, "there is a no-break space; type an ordinary one");
	else if (fnmatch("*([ \t])??clude?cgroups*;*([ \t])/*", out, FNM_EXTMATCH | FNM_CASEFOLD) ==
		 0)
		fail(parser, "; begins a comment; separate cgroups with commas");
	return length && !parser->failed_line ? out : NULL;
}

static bool add_cgroups(struct parser *parser, char *list, bool is_included)
{
	struct error err;

	for (char *rest, *path = strtok_r(list, ", \t\"'", &rest); path;
	     path = strtok_r(NULL, ", \t\"'", &rest))
		if (cgroup_rules_add(&parser->config->cgroups, path, is_included, &err) < 0)
			return fail(parser, "%s", err.text);
	return true;
}

static bool set_value(struct config *config, enum key key, const char *value)
{
	uint64_t age_ns = 0;

	switch (key) {
	case KEY_RATE:
		return parse_rate(value, &config->rate_hz);
	case KEY_MAX_AGE:
		/*
		 * A unit is required: "max_age = 30" would mean seconds, and delete history that
		 * was meant to be kept for days.
		 */
		if (!parse_duration(value, &age_ns) ||
		    !isalpha((unsigned char)value[strlen(value) - 1]))
			return false;
		config->retention.max_age_ms = (int64_t)(age_ns / NS_PER_MS);
		return age_ns >= MIN_AGE_SECONDS * NS_PER_SECOND;
	case KEY_MAX_SIZE:
		return parse_size(value, &config->retention.max_bytes) &&
		       config->retention.max_bytes >= MIN_SIZE_BYTES;
	case KEY_MAX_MEMORY:
		return parse_size(value, &config->max_memory_bytes) &&
		       config->max_memory_bytes >= MIN_MEMORY_BYTES;
	case KEY_LINES:
		return parse_switch(value, &config->lines);
	case KEY_RUNTIMES:
		return parse_switch(value, &config->runtimes);
	case KEY_WAITS:
		return parse_switch(value, &config->waits);
	case KEY_MIN_WAIT:
		return parse_duration(value, &config->min_wait_ns);
	default:
		return parse_switch(value, &config->inline_frames);
	}
}

static enum key find_key(const char *name)
{
	char plain[32];
	enum key key = 0;

	snprintf(plain, sizeof(plain), "%s", name);
	for (char *dash = plain; (dash = strpbrk(dash, "- "));)
		*dash = '_';
	while (key < KEY_COUNT && strcasecmp(plain, keys[key].name) != 0)
		key++;
	return key;
}

static bool is_our_section(const char *section)
{
	char word[8] = "", more;

	return sscanf(section, " %7s %c", word, &more) <= 1 &&
	       (!word[0] || strcasecmp(word, "daemon") == 0);
}

static int on_setting(void *context, const char *section, const char *name, const char *given)
{
	struct parser *parser = context;
	enum key key = find_key(name);
	char value[MAX_LINE_BYTES];
	size_t length = strlen(given);
	bool is_quoted = length >= 2 && strchr("\"'", given[0]) && given[length - 1] == given[0];

	snprintf(value, sizeof(value), "%.*s", (int)length - 2 * is_quoted, given + is_quoted);
	if (!is_our_section(section))
		return fail(parser, "'%s' is under [%s]; the only section is [daemon]", name,
			    section);
	if (key == KEY_COUNT)
		return fail(
			parser,
			"'%s' is not a key; there are rate, include_cgroups, exclude_cgroups, max_age, max_size, max_memory, inline_frames, lines, runtimes, waits and min_wait",
			name);
	if (key == KEY_INCLUDE || key == KEY_EXCLUDE)
		return add_cgroups(parser, value, key == KEY_INCLUDE);
	if (parser->set_on_line[key])
		return fail(parser, "%s is set on line %d too; remove one", keys[key].name,
			    parser->set_on_line[key]);

	struct error err;
	parser->set_on_line[key] = parser->line;
	if (!set_value(parser->config, key, value))
		return fail(parser, "%s takes %s, not '%s'", keys[key].name, keys[key].takes,
			    value);
	if (key == KEY_RATE && host_check_rate(parser->config->rate_hz, &err) == -ERANGE)
		return fail(parser, "%s", err.text);
	return true;
}

static int parse(struct config *config, FILE *file, const char *path, struct error *err)
{
	struct parser parser = { config, file, .line = 0 };

	ini_allow_multiline = false;
	ini_inline_comment_prefixes = ";#";
	ini_max_line = MAX_LINE_BYTES;

	int bad_line = ini_parse_stream(read_line, &parser, on_setting, &parser);
	if (ferror(file))
		return error_set(err, -EIO, "cannot read '%s': %s", path, strerror(errno));
	if (bad_line > 0 && (!parser.failed_line || bad_line < parser.failed_line))
		return error_set(err, -EINVAL,
				 "%s:%d: write KEY = VALUE, or begin a comment with #", path,
				 bad_line);
	if (parser.failed_line)
		return error_set(err, -EINVAL, "%s:%d: %s", path, parser.failed_line,
				 parser.problem);
	return 0;
}

int config_init(struct config *config, const char *path, struct error *err)
{
	const char *actual_path = path ? path : DEFAULT_CONFIG_PATH;
	SCOPED(stream) FILE *file = fopen(actual_path, "re");

	*config = (struct config){
		.rate_hz = DEFAULT_RATE_HZ,
		.retention = { DEFAULT_MAX_AGE_DAYS * INT64_C(86400) * MS_PER_SECOND,
			       DEFAULT_MAX_SIZE_BYTES },
		.max_memory_bytes = DEFAULT_MAX_MEMORY_BYTES,
		.runtimes = true,
	};
	if (file)
		return parse(config, file, actual_path, err);
	return !path && errno == ENOENT ? 0 :
					  error_from_errno(err, "cannot read '%s'", actual_path);
}

void config_deinit(struct config *config)
{
	cgroup_rules_deinit(&config->cgroups);
}
