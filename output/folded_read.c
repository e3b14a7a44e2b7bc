#include "output/folded_read.h"

#include <errno.h>
#include <string.h>

#include "base/cursor.h"
#include "base/error.h"

#define BLANKS " \t"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
	MAX_FRAMES = 100000,
};

struct reader {
	struct profile *profile;
	uint32_t task;
	uint64_t total;
	size_t stacks;
	size_t stacks_with_two_counts;
	bool rounded;

	/* Lines tend to be sorted, so each begins much as the one before. */
	VECTOR(char) previous;
	VECTOR(uint32_t) previous_stacks;
};

static bool is_wait_mark(const char *label)
{
	return strcmp(label, BLOCKED_MARK) == 0 || strcmp(label, QUEUED_MARK) == 0;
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
	return strncmp(label, INCOMPLETE_PREFIX, strlen(INCOMPLETE_PREFIX)) == 0 ||
			       is_wait_mark(label) ?
		       FRAME_MARK :
		       FRAME_NATIVE;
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

static void trim_end(char *text, size_t length)
{
	while (length > 0 && strchr(BLANKS "\r", text[length - 1]))
		length--;
	text[length] = '\0';
}

static char *last_word(char *text)
{
	char *word = text + strlen(text);

	while (word > text && !strchr(BLANKS, word[-1]))
		word--;
	return word;
}

/* `fraction` is what follows the point. */
static bool parse_count(const char *word, uint64_t *count, const char **fraction)
{
	struct cursor cur = cursor_over(word, strlen(word));

	*count = cursor_digits(&cur, 10);
	*fraction = cursor_accept(&cur, ".") ? word + cur.offset : "";
	cursor_bytes(&cur, strspn(*fraction, "0123456789"));
	return !cur.failed && !cursor_remaining(&cur);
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

		if (reader->previous_stacks.count == MAX_FRAMES)
			return error_set(err, -E2BIG, "the limit is %d frames in a stack",
					 MAX_FRAMES);
		if (!rest && is_wait_mark(label))
			profile->measure.columns[COLUMN_COUNT] =
				(struct column_type){ "wall", "microseconds" };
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

static int read_line(struct reader *reader, char *line, struct error *err)
{
	const char *fraction, *unused;
	uint64_t count, other;

	/* Files that were joined with cat have one each. */
	if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
		line += strlen(BYTE_ORDER_MARK);
	line += strspn(line, BLANKS);
	trim_end(line, strlen(line));
	if (strchr(line, '\r'))
		return error_set(err, -EINVAL,
				 "lines end in CR alone; save the file with LF or CRLF");
	if (!line[0] || line[0] == '#')
		return 0;

	char *word = last_word(line);
	if (!parse_count(word, &count, &fraction))
		return error_set(
			err, -EINVAL,
			"it ends in '%.40s', not in a count; a line is like 'main;work 12'", word);
	if (word == line)
		return error_set(err, -EINVAL,
				 "there is a count and no stack; a line is like 'main;work 12'");
	if (count >= PROFILE_MAX_TOTAL - reader->total)
		return error_set(err, -E2BIG, "the counts add up to more than the limit of 2^53");

	reader->rounded |= fraction[strspn(fraction, "0")] != '\0';
	count += fraction[0] >= '5';
	reader->total += count;
	trim_end(line, word - line);
	word = last_word(line);
	reader->stacks++;
	reader->stacks_with_two_counts += word > line && parse_count(word, &other, &unused);
	return add_stack(reader, line, count, err);
}

int folded_read(char *text, struct profile *out, bool *rounded, struct error *err)
{
	struct reader reader = { out, profile_add_task(out, (struct profile_task){ 0 }),
				 .total = 0 };
	size_t number = 0;
	int rc = 0;

	out->measure.columns[COLUMN_WEIGHT].unit[0] = '\0';
	for (char *line; rc == 0 && (line = strsep(&text, "\n")); number++)
		rc = read_line(&reader, line, err);
	vector_deinit(&reader.previous);
	vector_deinit(&reader.previous_stacks);
	if (rc < 0)
		return error_wrap(err, rc, "line %zu", number);
	if (reader.stacks > 1 && reader.stacks_with_two_counts == reader.stacks)
		return error_set(
			err, -EINVAL,
			"every line has two counts, as a comparison does; give the two profiles instead, one of them with --baseline");
	*rounded = reader.rounded;
	return 0;
}
