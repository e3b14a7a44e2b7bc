#include "output/folded_read.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/prefix.h"
#include "base/scoped.h"

#define BLANKS " \t"
#define DIGITS "0123456789"

/* Which count of a line is read. A comparison has two, the baseline's first. */
enum column {
	ONLY_COUNT,
	FIRST_OF_TWO,
	SECOND_OF_TWO,
};

struct reader {
	struct profile *profile;
	enum column column;
	uint32_t task;
	uint64_t total;
	bool has_fractions;

	/* Lines tend to be sorted, so each begins much as the one before. */
	VECTOR(char) previous;
	VECTOR(uint32_t) previous_stacks;
};

/* A part of the text, with no blank at its end. */
struct piece {
	char *start;
	size_t length;
};

static bool is_wait_mark(const char *label)
{
	return strcmp(label, BLOCKED_MARK) == 0 || strcmp(label, QUEUED_MARK) == 0;
}

static bool is_mark(const char *label)
{
	return after_prefix(label, INCOMPLETE_PREFIX) || is_wait_mark(label) ||
	       after_prefix(label, WAKER_PREFIX) || strcmp(label, ESTIMATED_MARK) == 0 ||
	       strcmp(label, ALLOCATED_MARK) == 0;
}

static enum frame_kind take_kind(char *label)
{
	size_t length = strlen(label);

	for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++) {
		size_t suffix_length = strlen(frame_suffix(kind));

		if (suffix_length && length > suffix_length &&
		    strcmp(label + length - suffix_length, frame_suffix(kind)) == 0) {
			label[length - suffix_length] = '\0';
			return kind;
		}
	}
	return is_mark(label) ? FRAME_MARK : FRAME_NATIVE;
}

uint32_t folded_add_location(struct profile *profile, char *label)
{
	enum frame_kind kind = take_kind(label);
	uint32_t frame = profile_add_frame(
		profile,
		(struct profile_frame){ .name = profile_add_string(profile, label), .kind = kind });

	return frame <= profile->locations.count ?
		       frame :
		       profile_add_location(profile, (struct profile_location){ .frame = frame });
}

static struct piece trimmed(char *start, size_t length)
{
	while (length > 0 && strchr(BLANKS "\r", start[length - 1]))
		length--;
	return (struct piece){ start, length };
}

/* Steps over the next line, and sets `text` to NULL after the last. A comment is an empty line. */
static struct piece take_line(char **text)
{
	/* Files that were joined with cat have a mark each. */
	char *start = *text + (after_prefix(*text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
	char *end = strchrnul(start, '\n');
	struct piece line = trimmed(start, end - start);

	*text = *end ? end + 1 : NULL;
	/* If lines end in CR alone, a comment must not hide them all. */
	if (start[strspn(start, BLANKS)] == '#' && !memchr(start, '\r', line.length))
		line.length = 0;
	return line;
}

static struct piece take_last_word(struct piece *line)
{
	struct piece word = { line->start + line->length, 0 };

	for (; word.start > line->start && !strchr(BLANKS, word.start[-1]); word.start--)
		word.length++;
	*line = trimmed(line->start, line->length - word.length);
	return word;
}

/* Takes what printf writes for a number that is not negative: awk has 1e+06 for a million. */
static bool parse_count(struct piece word, long double *count)
{
	char *end;

	if (!strspn(word.start, DIGITS ".") || strspn(word.start, DIGITS ".eE+-") != word.length)
		return false;
	*count = strtold(word.start, &end);
	return end == word.start + word.length;
}

/* With no stack, a count still follows a blank. */
static bool take_count(struct piece *line, long double *count)
{
	struct piece word = take_last_word(line);

	return word.start > line->start && parse_count(word, count);
}

/*
 * Returns the number of stacks if each has two counts, and otherwise 0. A comparison lists a stack
 * once, so if two lines differ only in their numbers, the first number is part of a name.
 */
static size_t count_compared_stacks(char *text)
{
	struct piece previous = { 0 };
	size_t stacks = 0;

	while (text) {
		struct piece line = take_line(&text);
		long double before, after;

		if (!line.length)
			continue;
		if (!take_count(&line, &after) || !take_count(&line, &before) ||
		    (stacks && line.length == previous.length &&
		     memcmp(line.start, previous.start, line.length) == 0))
			return 0;
		previous = line;
		stacks++;
	}
	return stacks;
}

/* Returns what is left of `text` after the frames that it shares with the line before. */
static char *skip_shared_frames(struct reader *reader, char *text)
{
	size_t frames = 0, size = strlen(text) + 1;
	char *rest = text;

	for (size_t i = 0;
	     i < reader->previous.count && text[i] && text[i] == reader->previous.items[i]; i++) {
		if (text[i] == ';') {
			frames++;
			rest = text + i + 1;
		}
	}
	reader->previous_stacks.count = frames;
	if (!vector_reserve(&reader->previous, size))
		return NULL;
	memcpy(reader->previous.items, text, size); /* NOLINT(*NonNull*): the size is never 0. */
	reader->previous.count = size;
	return rest;
}

static int add_stack(struct reader *reader, char *text, uint64_t count, struct error *err)
{
	struct profile *profile = reader->profile;
	struct profile_key key = { .task = reader->task,
				   .verdict = strstr(text, INCOMPLETE_PREFIX) ? PROFILE_INCOMPLETE :
										PROFILE_EXACT };
	char *rest = skip_shared_frames(reader, text);

	if (!rest)
		return error_no_memory(err);
	if (reader->previous_stacks.count)
		key.stack = reader->previous_stacks.items[reader->previous_stacks.count - 1];
	for (char *label; (label = strsep(&rest, ";"));) {
		uint32_t caller = key.stack;

		if (reader->previous_stacks.count == INPUT_MAX_FRAMES)
			return error_set(err, -E2BIG, "the limit is %d frames in a stack",
					 INPUT_MAX_FRAMES);
		if (is_wait_mark(label) && (!rest || after_prefix(rest, WAKER_PREFIX)))
			profile->measure.columns[COLUMN_COUNT] =
				(struct column_type){ "wall", "microseconds" };
		if (!rest && strcmp(label, ALLOCATED_MARK) == 0)
			profile->measure.columns[COLUMN_COUNT] =
				(struct column_type){ "space", "bytes" };
		if (label[0])
			key.stack = profile_add_stack(profile, caller,
						      folded_add_location(profile, label));
		if ((label[0] && !key.stack) || !vector_push(&reader->previous_stacks, key.stack))
			return error_no_memory(err);
	}
	return !count || profile_count(profile, key,
				       (struct profile_value){ .of[COLUMN_COUNT] = count }) ?
		       0 :
		       error_no_memory(err);
}

static int explain_missing_count(struct piece line, struct error *err)
{
	struct piece word = take_last_word(&line);
	long double count;

	if (parse_count(word, &count))
		return error_set(err, -EINVAL,
				 "there is a count and no stack; a line is like 'main;work 12'");
	return error_set(err, -EINVAL,
			 "it ends in '%.*s', not in a count; a line is like 'main;work 12'",
			 word.length < 40 ? (int)word.length : 40, word.start);
}

static int read_line(struct reader *reader, struct piece line, struct error *err)
{
	struct piece stack = line;
	long double count, first = 0;

	if (!line.length)
		return 0;
	if (memchr(line.start, '\r', line.length))
		return error_set(err, -EINVAL,
				 "lines end in CR alone; save the file with LF or CRLF");
	if (!take_count(&stack, &count) ||
	    (reader->column != ONLY_COUNT && !take_count(&stack, &first)))
		return explain_missing_count(line, err);
	if (reader->column == FIRST_OF_TWO)
		count = first;

	long double whole = roundl(count);
	if (whole >= PROFILE_MAX_TOTAL - reader->total)
		return error_set(err, -E2BIG, "the counts add up to more than the limit of 2^53");
	reader->has_fractions |= whole != count;
	reader->total += (uint64_t)whole;

	/* py-spy writes such a line for the samples in which no Python code was running. */
	if (!stack.length)
		return add_stack(reader, (char[]){ NO_STACK_NAME }, (uint64_t)whole, err);
	stack.start[stack.length] = '\0';
	return add_stack(reader, stack.start + strspn(stack.start, BLANKS), (uint64_t)whole, err);
}

static int read_column(char *text, enum column column, struct input_file *out, struct error *err)
{
	struct profile *profile = column == FIRST_OF_TWO ? out->baseline : out->profile;
	struct reader reader = { profile, column,
				 .task = profile_add_task(profile, (struct profile_task){ 0 }) };
	size_t number = 0;
	int rc = 0;

	profile->measure.columns[COLUMN_WEIGHT].unit[0] = '\0';
	for (; rc == 0 && text; number++)
		rc = read_line(&reader, take_line(&text), err);
	vector_deinit(&reader.previous);
	vector_deinit(&reader.previous_stacks);
	out->has_fractions |= reader.has_fractions;
	return rc < 0 ? error_wrap(err, rc, "line %zu", number) : 0;
}

int folded_read(char *text, struct input_file *out, struct error *err)
{
	size_t compared_stacks = count_compared_stacks(text);

	/* One line proves nothing, as a name may end in a number. */
	out->may_have_baseline = compared_stacks == 1;
	out->has_baseline = compared_stacks > 1;
	if (!out->has_baseline)
		return read_column(text, ONLY_COUNT, out, err);
	if (!out->baseline)
		return error_set(
			err, -EINVAL,
			"every line has two counts, so it is a comparison already; give it by itself, with no --baseline, or " TAKE_NEWER_COUNTS);

	SCOPED(heap) char *copy = strdup(text);
	int rc = copy ? read_column(copy, FIRST_OF_TWO, out, err) : error_no_memory(err);
	return rc < 0 ? rc : read_column(text, SECOND_OF_TWO, out, err);
}
