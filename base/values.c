#include "base/values.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/clock.h"

#define NUMBER "0123456789."

struct unit {
	const char *pattern;
	double factor;
};

static bool matches(const char *pattern, const char *text)
{
	return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* Returns -1 unless the text is a plain decimal number and one of the units. */
static double parse_quantity(const char *text, const struct unit *units, size_t count)
{
	char *unit;
	double number = strtod(text, &unit);

	if (unit == text || (size_t)(unit - text) != strspn(text, NUMBER))
		return -1;
	unit += strspn(unit, " \t");
	for (size_t i = 0; i < count; i++)
		if (matches(units[i].pattern, unit))
			return number * units[i].factor;
	return -1;
}

/* Returns -1 unless the text is one number and its unit. */
static double parse_seconds(const char *text)
{
	static const struct unit units[] = {
		{ "ms", 1e-3 },
		{ "?(s|sec?(ond)?(s))", 1 },
		{ "@(m|min?(ute)?(s))", 60 },
		{ "@(h|hr?(s)|hour?(s))", 3600 },
		{ "@(d|day?(s))", DAY_SECONDS },
		{ "@(w|week?(s))", 7 * DAY_SECONDS },
	};

	/* To systemd a capital M is a month. */
	return text[0] && text[strlen(text) - 1] == 'M' ?
		       -1 :
		       parse_quantity(text, units, ARRAY_LEN(units));
}

bool parse_duration(const char *text, uint64_t *out_ns)
{
	double seconds = 0;

	for (const char *rest = text; *rest;) {
		size_t length = strspn(rest, NUMBER);
		char part[64];

		length += strcspn(rest + length, NUMBER);
		if (length >= sizeof(part))
			return false;
		snprintf(part, sizeof(part), "%.*s",
			 (int)(length - (rest[length] && rest[length - 1] == ' ')), rest);

		/* Of several parts, as in 1h 30m, each needs its unit. */
		double part_seconds = parse_seconds(part);
		if (part_seconds < 0 || (!part[strspn(part, NUMBER)] && strcmp(part, text) != 0))
			return false;
		seconds += part_seconds;
		rest += length;
	}
	if (seconds < 1e-3 || seconds > 3653.0 * DAY_SECONDS)
		return false;
	*out_ns = (uint64_t)(seconds * NS_PER_SECOND);
	return true;
}

bool parse_size(const char *text, uint64_t *out_bytes)
{
	static const struct unit units[] = {
		{ "?(b)", 1 },		{ "k?(b|ib)", 0x1p10 }, { "m?(b|ib)", 0x1p20 },
		{ "g?(b|ib)", 0x1p30 }, { "t?(b|ib)", 0x1p40 },
	};
	double bytes = parse_quantity(text, units, ARRAY_LEN(units));

	if (bytes < 0 || bytes > 0x1p60)
		return false;
	*out_bytes = (uint64_t)bytes;
	return true;
}

bool parse_rate(const char *text, unsigned *out_hz)
{
	double rate = parse_quantity(text, &(struct unit){ "?(hz)", 1 }, 1);

	if (rate < 1 || rate > INT32_MAX || strchr(text, '.'))
		return false;
	*out_hz = (unsigned)rate;
	return true;
}

bool parse_switch(const char *text, bool *out)
{
	bool is_on = matches("@(yes|true|on|1)", text);

	if (!is_on && !matches("@(no|false|off|0)", text))
		return false;
	*out = is_on;
	return true;
}

const char *format_duration(uint64_t seconds, char out[VALUE_TEXT_SIZE])
{
	static const struct {
		const char *name;
		unsigned seconds;
	} units[] = { { "d", DAY_SECONDS }, { "h", 3600 }, { "min", 60 }, { "s", 1 } };
	size_t i = 0;

	while (units[i].seconds > 1 && seconds < units[i].seconds)
		i++;

	int length = snprintf(out, VALUE_TEXT_SIZE, "%" PRIu64 " %s", seconds / units[i].seconds,
			      units[i].name);
	unsigned rest =
		units[i].seconds > 1 ? seconds % units[i].seconds / units[i + 1].seconds : 0;
	if (rest)
		snprintf(out + length, VALUE_TEXT_SIZE - length, " %u %s", rest, units[i + 1].name);
	return out;
}

const char *format_size(uint64_t bytes, char out[VALUE_TEXT_SIZE])
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double size = (double)bytes / 1024;
	size_t i = 0;

	for (; size >= 1024 && i + 1 < ARRAY_LEN(units); i++)
		size /= 1024;
	snprintf(out, VALUE_TEXT_SIZE, "%.*f %s", i > 0 && size < 100, size, units[i]);
	return out;
}
