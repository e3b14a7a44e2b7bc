#include "output/history/rollup/rows.h"

/* A row's first number has these bits, and above them what it adds to the task's number. */
enum {
	HAS_STACK = 1 << 0, /* What it adds to the stack's follows. Tasks count from 0 again. */
	HAS_TICK = 1 << 1, /* The tick follows. Stacks and tasks count from 0 again. */
	HAS_DETAILS = 1 << 2, /* The verdict, state, weight and longest wait follow the count. */
	FLAG_BITS = 3,
};

static void move_on(struct row_coder *coder, struct merged_row row)
{
	coder->key = row.key;
	coder->period_ns = row.value.of[COLUMN_WEIGHT] / row.value.of[COLUMN_COUNT];
}

void rollup_row_put(struct row_coder *coder, struct merged_row row, struct byte_buffer *out)
{
	struct profile_key last = coder->key, key = row.key;
	const uint64_t *values = row.value.of;
	unsigned flags = 0;

	if (key.tick != last.tick || key.stack < last.stack) {
		flags |= HAS_TICK;
		last.stack = last.task = 0;
	}
	if (key.stack != last.stack || key.task < last.task) {
		flags |= HAS_STACK;
		last.task = 0;
	}
	if (key.verdict != last.verdict || key.state != last.state || values[COLUMN_LONGEST_WAIT] ||
	    values[COLUMN_WEIGHT] != values[COLUMN_COUNT] * coder->period_ns)
		flags |= HAS_DETAILS;

	put_varint(out, (uint64_t)(key.task - last.task) << FLAG_BITS | flags);
	if (flags & HAS_TICK)
		put_varint(out, key.tick);
	if (flags & HAS_STACK)
		put_varint(out, key.stack - last.stack);
	put_varint(out, values[COLUMN_COUNT]);
	coder->key = key;
	if (flags & HAS_DETAILS) {
		put_varint(out, key.verdict);
		put_varint(out, key.state);
		put_varint(out, values[COLUMN_WEIGHT]);
		put_varint(out, values[COLUMN_LONGEST_WAIT]);
		move_on(coder, row);
	}
}

static void get_details(struct cursor *cur, struct row_coder *coder, struct merged_row *row)
{
	uint64_t verdict = cursor_uleb(cur), state = cursor_uleb(cur);

	row->key.verdict = verdict;
	row->key.state = state;
	row->value.of[COLUMN_WEIGHT] = cursor_uleb(cur);
	row->value.of[COLUMN_LONGEST_WAIT] = cursor_uleb(cur);
	cur->failed |= verdict >= PROFILE_VERDICT_COUNT || state >= PROFILE_STATE_COUNT;
	if (!cur->failed)
		move_on(coder, *row);
}

size_t rollup_rows_get(struct row_reader *reader, size_t limit, struct profile_key *keys,
		       struct profile_value *values)
{
	const struct profile *dictionary = reader->dictionary;
	struct cursor cur = reader->bytes;
	struct row_coder coder = reader->coder;
	size_t count = 0;

	while (count < limit && cursor_remaining(&cur)) {
		uint64_t first = cursor_short_uleb(&cur);
		struct merged_row row = { .key = coder.key };

		if (first & HAS_TICK) {
			row.key.tick = cursor_uleb(&cur);
			row.key.stack = row.key.task = 0;
		}
		if (first & HAS_STACK) {
			row.key.stack += cursor_short_uleb(&cur);
			row.key.task = 0;
		}
		row.key.task += first >> FLAG_BITS;
		row.value.of[COLUMN_COUNT] = cursor_short_uleb(&cur);
		row.value.of[COLUMN_WEIGHT] = row.value.of[COLUMN_COUNT] * coder.period_ns;
		cur.failed |= !row.value.of[COLUMN_COUNT] ||
			      row.key.stack > dictionary->stacks.count || !row.key.task ||
			      row.key.task > dictionary->tasks.count;
		coder.key = row.key;
		if (first & HAS_DETAILS)
			get_details(&cur, &coder, &row);
		keys[count] = row.key;
		values[count] = row.value;
		count += !cur.failed;
	}
	reader->bytes = cur;
	reader->coder = coder;
	return count;
}
