#include "output/perf_script/samples.h"

#include "base/cursor.h"
#include "base/error.h"
#include "base/prefix.h"
#include "output/input.h"

#define BLANKS " \t"

enum {
	/* Enough to see past the warnings that perf prints first, if they went to the same file. */
	RECOGNIZED_LINES = 30,
	/* All that tells a line's kind is near its start, so longer lines are judged by that. */
	LINE_START_SIZE = 512,
};

struct line {
	const char *start;
	size_t length; /* Without the blanks and the line break at its end. */
	const char *next;
	char text[LINE_START_SIZE];
};

static void forget_sample(struct perf_samples *samples)
{
	while (samples->copies.count)
		free(samples->copies.items[--samples->copies.count]);
	samples->frames.count = 0;
	samples->heading = (struct perf_heading){ 0 };
}

void perf_samples_release(struct perf_samples *samples)
{
	forget_sample(samples);
	vector_deinit(&samples->frames);
	vector_deinit(&samples->copies);
}

static void read_line(const char *position, struct line *out)
{
	const char *start = after_prefix(position, BYTE_ORDER_MARK) ?: position;
	const char *end = start + strcspn(start, "\r\n");

	out->next = after_prefix(end, "\r\n") ?: end + (*end != '\0');
	while (end > start && strchr(BLANKS, end[-1]))
		end--;
	out->start = start;
	out->length = end - start;

	size_t kept = out->length < LINE_START_SIZE ? out->length : LINE_START_SIZE - 1;
	memcpy(out->text, start, kept);
	out->text[kept] = '\0';
}

/* A thread's name can begin with '#' too. */
static bool is_comment(const struct line *line)
{
	return line->text[0] == '#' && (line->text[1] == ' ' || !line->text[1]);
}

/* An editor may have turned the tab into spaces. Only times then tell a frame from a heading. */
static bool is_frame(const struct line *line, bool headings_have_times)
{
	if (!perf_frame_has_address(line->text))
		return false;
	return line->text[0] == '\t' || (headings_have_times && !perf_heading_has_time(line->text));
}

static bool ends_in_count(const struct line *line)
{
	size_t length = line->length;

	while (length > 0 && strchr("0123456789.", line->start[length - 1]))
		length--;
	return length > 0 && length < line->length && strchr(BLANKS, line->start[length - 1]);
}

bool perf_samples_recognize(const char *text)
{
	struct line line = { .next = text };

	for (size_t seen = 0; *line.next && seen < RECOGNIZED_LINES;) {
		read_line(line.next, &line);
		if (!line.length || is_comment(&line))
			continue;
		/* A tracepoint's text can end in a number, as a line of folded stacks does. */
		if (ends_in_count(&line) ?
			    !strchr(line.text, ';') && perf_heading_has_time(line.text) :
			    perf_heading_has_time(line.text) || perf_heading_has_address(line.text))
			return true;
		seen++;
	}
	return false;
}

static void step_over(struct perf_samples *samples, const struct line *line)
{
	samples->rest = line->next;
	samples->line_number++;
}

static bool begins_with_number(const struct line *line)
{
	const char *word = line->text + strspn(line->text, BLANKS);

	return strchr(BLANKS, word[strspn(word, "0123456789/")]);
}

/*
 * Below a heading come its frames, and for some of -F's fields, further lines that begin with a
 * blank or a '|'. The next heading can begin with blanks too, which pad its COMM or its PID.
 */
static bool continues_sample(const struct perf_samples *samples, const struct line *line)
{
	if (is_frame(line, samples->has_times))
		return true;
	return line->length && strchr(BLANKS "|", line->text[0]) && !begins_with_number(line) &&
	       !perf_heading_has_time(line->text) && !perf_heading_has_address(line->text);
}

static bool begins_sample(const struct perf_samples *samples, const struct line *line)
{
	struct line next;

	if (perf_heading_has_time(line->text))
		return true;
	if (samples->has_times)
		return false;
	/* With -F ip,sym the heading is empty. */
	if (is_frame(line, false) || perf_heading_has_address(line->text))
		return true;
	read_line(line->next, &next);
	return is_frame(&next, false);
}

static void note_comment(struct perf_samples *samples, const struct line *line)
{
	const char *name = after_prefix(line->text, "# event : name = ");

	/* perf adds that one itself, and it has no samples. */
	if (name && !after_prefix(name, "dummy"))
		samples->declared_events++;
	if (after_prefix(line->text, "# captured on"))
		samples->declared_events = 0;
}

/* Leaves the first line of a sample in `line`. Returns false at the end of the text. */
static bool find_sample(struct perf_samples *samples, struct line *line)
{
	for (; *samples->rest; step_over(samples, line)) {
		read_line(samples->rest, line);
		if (is_comment(line))
			note_comment(samples, line);
		else if (line->length && begins_sample(samples, line))
			return true;
		else if (line->length && !strstr(line->text, "PERF_RECORD_") &&
			 !samples->stray_lines++)
			samples->first_stray_line = samples->line_number + 1;
	}
	return false;
}

/* Returns the copy, which lasts until the next sample; or NULL when memory runs out. */
static char *copy_line(struct perf_samples *samples, const struct line *line)
{
	char *copy = strndup(line->start, line->length);

	if (copy && vector_push(&samples->copies, copy))
		return copy;
	free(copy);
	return NULL;
}

static int add_frame(struct perf_samples *samples, char *text, struct error *err)
{
	if (samples->frames.count == INPUT_MAX_FRAMES)
		return error_set(err, -E2BIG, "line %zu: the limit is %d frames in a stack",
				 samples->line_number, INPUT_MAX_FRAMES);
	return text && vector_push(&samples->frames, perf_frame_parse(text)) ? 0 :
									       error_no_memory(err);
}

static int read_further_line(struct perf_samples *samples, const struct line *line,
			     struct error *err)
{
	if (is_frame(line, samples->has_times))
		return add_frame(samples, copy_line(samples, line), err);
	if (!samples->frames.count || !after_prefix(line->text, "  "))
		return 0;

	char *source = copy_line(samples, line);
	if (!source)
		return error_no_memory(err);
	perf_frame_add_source(&samples->frames.items[samples->frames.count - 1], source);
	return 0;
}

/* `line` is the sample's first. */
static int read_sample(struct perf_samples *samples, struct line *line, bool wants_frames,
		       struct error *err)
{
	int rc = 0;

	forget_sample(samples);
	if (!is_frame(line, false)) {
		char *heading = copy_line(samples, line);

		if (!heading)
			return error_no_memory(err);
		samples->heading = perf_heading_parse(heading);
		samples->has_times |= samples->heading.has_time;
		step_over(samples, line);
		read_line(samples->rest, line);
	}
	/* With a call graph, what looks like a frame in the heading is a data address. */
	if (wants_frames && samples->heading.frame && !is_frame(line, samples->has_times))
		rc = add_frame(samples, samples->heading.frame, err);
	for (; rc == 0 && continues_sample(samples, line); read_line(samples->rest, line)) {
		step_over(samples, line);
		if (wants_frames)
			rc = read_further_line(samples, line, err);
	}
	return rc;
}

static void count_lost(struct perf_samples *samples, const char *record)
{
	struct cursor cur = cursor_over(record, strlen(record));

	cursor_expect(&cur, "LOST lost ");

	uint64_t lost = cursor_digits(&cur, 10);
	if (lost < PROFILE_MAX_TOTAL - samples->lost)
		samples->lost += lost;
}

int perf_samples_next(struct perf_samples *samples, bool wants_frames, struct error *err)
{
	for (struct line line; find_sample(samples, &line);) {
		int rc = read_sample(samples, &line, wants_frames, err);

		if (rc < 0 || !samples->heading.record)
			return rc < 0 ? rc : 1;
		count_lost(samples, samples->heading.record);
	}
	return 0;
}
