#include "output/perf_script/heading.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "base/prefix.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define RECORD_PREFIX "PERF_RECORD_"
#define MAX_SECONDS UINT64_C(9000000000) /* In nanoseconds, it still fits in 63 bits. */

/* The least that perf pads each to. */
enum {
	ID_WIDTH = 5,
	PERIOD_WIDTH = 10,
	ADDRESS_WIDTH = 16,
};

struct word {
	const char *start;
	size_t length; /* Zero if there is no word. */
	size_t width; /* With the blanks before it, less the one that ends the field before. */
};

static const char *end_of(struct word word)
{
	return word.start + word.length;
}

static struct word word_at(const char *line, const char *position)
{
	const char *start = position + strspn(position, BLANKS);
	size_t length = strcspn(start, BLANKS), blanks = start - position;

	return (struct word){ start, length, length + blanks - (position > line && blanks) };
}

static struct word word_before(const char *line, const char *position)
{
	while (position > line && strchr(BLANKS, position[-1]))
		position--;

	const char *start = position;
	while (start > line && !strchr(BLANKS, start[-1]))
		start--;

	const char *padding = start;
	while (padding > line && strchr(BLANKS, padding[-1]))
		padding--;
	return (struct word){ start, position - start, position - padding - (padding > line) };
}

static bool consists_of(struct word word, const char *characters)
{
	return word.length && strspn(word.start, characters) >= word.length;
}

/* Seconds, with microseconds or nanoseconds. */
static bool read_time(struct word word, uint64_t *time_ns)
{
	struct cursor cur = cursor_over(word.start, word.length);
	uint64_t seconds = cursor_digits(&cur, 10);

	cursor_expect(&cur, ".");

	size_t point = cur.offset;
	uint64_t fraction = cursor_digits(&cur, 10);
	size_t places = cur.offset - point;

	cursor_expect(&cur, ":");
	if (cur.failed || cursor_remaining(&cur) || (places != 6 && places != 9) ||
	    seconds > MAX_SECONDS)
		return false;
	*time_ns = seconds * NS_PER_SECOND + fraction * (places == 6 ? NS_PER_US : 1);
	return true;
}

static struct word find_time(const char *line, uint64_t *time_ns)
{
	struct word word = word_at(line, line);

	while (word.length && !read_time(word, time_ns))
		word = word_at(line, end_of(word));
	return word;
}

static bool is_address(struct word word)
{
	return word.length <= ADDRESS_WIDTH && consists_of(word, DIGITS "abcdef");
}

/* An address, or a field that is padded like one: a data address, a data source or a weight. */
static bool is_wide(const char *line, struct word word)
{
	/* A COMM such as "dd" is as wide, but ends in column 16. */
	return is_address(word) && word.width >= ADDRESS_WIDTH &&
	       end_of(word) - line > ADDRESS_WIDTH;
}

/* The sampled address is the last wide field that a symbol or a binary follows. */
static const char *find_address(const char *line, const char *position)
{
	const char *found = NULL;

	for (struct word word = word_at(line, position), next; word.length; word = next) {
		next = word_at(line, end_of(word));
		if (is_wide(line, word) && next.length && !is_wide(line, next))
			found = word.start;
	}
	return found;
}

bool perf_heading_has_time(const char *line)
{
	return find_time(line, &(uint64_t){ 0 }).length;
}

bool perf_heading_has_address(const char *line)
{
	return find_address(line, line);
}

static bool read_number(struct word word, uint64_t *out)
{
	struct cursor cur = cursor_over(word.start, word.length);

	*out = cursor_digits(&cur, 10);
	return !cur.failed && !cursor_remaining(&cur);
}

/* perf has -1 for a task that had exited. */
static uint32_t take_id(struct cursor *cur)
{
	uint64_t id = cursor_accept(cur, "-1") ? 0 : cursor_digits(cur, 10);

	cur->failed |= id > INT32_MAX;
	return id;
}

static bool read_ids(struct word word, struct perf_heading *out)
{
	struct cursor cur = cursor_over(word.start, word.length);
	uint32_t pid = take_id(&cur);
	bool has_both = cursor_accept(&cur, "/");
	uint32_t tid = has_both ? take_id(&cur) : pid;

	/* The 2 of a COMM such as "worker 2" is not padded. */
	if (cur.failed || cursor_remaining(&cur) || (!has_both && word.width < ID_WIDTH))
		return false;
	out->pid = pid;
	out->tid = tid;
	out->has_both_ids = has_both;
	return true;
}

static bool is_time_of_day(struct word word)
{
	return word.length > strlen("00:00:00.") && consists_of(word, DIGITS ":.") &&
	       word.start[2] == ':';
}

static bool is_cpu(struct word word)
{
	return word.length >= strlen("[000]") && consists_of(word, DIGITS "[-]") &&
	       word.start[0] == '[' && end_of(word)[-1] == ']';
}

/* A few letters for the mode, after the IDs or the CPU. A COMM such as "G1 GC" can end alike. */
static bool is_misc(const char *line, struct word word)
{
	struct word before = word_before(line, word.start);

	return consists_of(word, "KUHGgMESp") &&
	       (is_cpu(before) || read_ids(before, &(struct perf_heading){ 0 }) ||
		after_prefix(end_of(word), "    "));
}

/* Reads the fields before `end` from the right. What is left over is the COMM. */
static void read_task(char *line, const char *end, struct perf_heading *out)
{
	struct word word = word_before(line, end);

	/* The date comes before it. */
	if (is_time_of_day(word))
		word = word_before(line, word_before(line, word.start).start);
	if (is_misc(line, word))
		word = word_before(line, word.start);
	if (is_cpu(word))
		word = word_before(line, word.start);
	if (read_ids(word, out))
		word = word_before(line, word.start);
	if (word.length) {
		line[end_of(word) - line] = '\0';
		out->comm = line + strspn(line, BLANKS);
	}
}

static bool is_event(struct word word)
{
	return word.length > 1 && end_of(word)[-1] == ':';
}

static void take_event(char *line, struct word word, struct perf_heading *out)
{
	line[end_of(word) - 1 - line] = '\0';
	out->event = word.start;
}

/*
 * A tracepoint's text can hold any number. So unless a wide field comes first, only an offset or a
 * binary shows a frame. Those also serve for text that has lost its padding.
 */
static char *find_frame(char *line, const char *position)
{
	struct word first = word_at(line, position);
	const char *address = find_address(line, position);

	if (!address && is_address(first))
		address = first.start;
	if (!address || !(is_wide(line, first) || strstr(address, " (") || strstr(address, "+0x")))
		return NULL;
	return line + (address - line);
}

static void read_after_time(char *line, const char *position, struct perf_heading *out)
{
	struct word word = word_at(line, position);

	out->record = after_prefix(word.start, RECORD_PREFIX);
	if (out->record)
		return;
	out->has_period = word.width < ADDRESS_WIDTH && read_number(word, &out->period);
	if (out->has_period) {
		position = end_of(word);
		word = word_at(line, position);
	}
	out->frame = find_frame(line, is_event(word) ? end_of(word) : position);
	if (is_event(word))
		take_event(line, word, out);
}

/* A COMM can have a word that ends in ':' too, but hardly as its last, or with a second ':'. */
static struct word find_event(const char *line, const char *end)
{
	struct word last = word_before(line, end);

	for (struct word word = word_at(line, line); word.length && word.start < end;
	     word = word_at(line, end_of(word)))
		if (is_event(word) &&
		    (word.start == last.start || memchr(word.start, ':', word.length - 1)))
			return word;
	return (struct word){ end, 0, 0 };
}

static void read_without_time(char *line, struct perf_heading *out)
{
	const char *record = strstr(line, RECORD_PREFIX);

	if (record) {
		out->record = record + strlen(RECORD_PREFIX);
		return;
	}

	struct word wide = word_at(line, line);
	while (wide.length && !is_wide(line, wide))
		wide = word_at(line, end_of(wide));

	struct word event = find_event(line, wide.start);
	struct word period = word_before(line, event.start);

	out->frame = find_frame(line, event.length ? end_of(event) : end_of(period));
	out->has_period = period.width >= PERIOD_WIDTH && read_number(period, &out->period);
	if (event.length)
		take_event(line, event, out);
	read_task(line, out->has_period ? period.start : event.start, out);
}

struct perf_heading perf_heading_parse(char *line)
{
	struct perf_heading heading = { 0 };
	struct word time = find_time(line, &heading.time_ns);

	heading.has_time = time.length;
	if (!heading.has_time) {
		read_without_time(line, &heading);
		return heading;
	}
	read_after_time(line, end_of(time), &heading);
	read_task(line, time.start, &heading);
	return heading;
}
