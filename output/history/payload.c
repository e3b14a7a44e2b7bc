#include "output/history/payload.h"

#include <errno.h>

#include "base/cursor.h"

enum {
	LOCATION_COLUMNS = 6,
	STACK_COLUMNS = 2,
	TASK_COLUMNS = 1 + LABEL_CONTAINER_NAME, /* The later labels are in a table of their own. */
	SAMPLE_COLUMNS = 6,
	MAX_COLUMNS = 6, /* Of a table that is read a row at a time. */
	MAX_TICK_MS = 1 << 16,
};

/*
 * Things are numbered in the order of their first use, so a reference is often to the one after
 * the highest so far. That is written as 0, and any other as its number plus 1.
 */
static void put_reference(struct byte_buffer *out, uint32_t id, uint32_t *highest)
{
	put_varint(out, id == *highest + 1 ? 0 : (uint64_t)id + 1);
	if (id > *highest)
		*highest = id;
}

static void put_locations(struct byte_buffer *out, const struct profile *profile)
{
	put_varint(out, profile->locations.count);
	for (size_t column = 0; column < LOCATION_COLUMNS; column++) {
		uint32_t highest = 0;

		for (size_t i = 0; i < profile->locations.count; i++) {
			const struct profile_location *location = &profile->locations.items[i];
			const struct profile_frame *frame = profile_frame(profile, location->frame);
			uint32_t row[] = { frame->name, frame->kind,	  frame->file,
					   frame->line, location->binary, location->build_id };

			if (column == 0)
				put_reference(out, row[column], &highest);
			else
				put_varint(out, row[column]);
		}
	}
}

static void put_stacks(struct byte_buffer *out, const struct profile *profile)
{
	uint32_t highest = 0;

	put_varint(out, profile->stacks.count);
	for (uint32_t id = 1; id <= profile->stacks.count; id++) {
		uint32_t caller = profile_stack(profile, id)->caller;

		put_varint(out, caller == id - 1 ? 0 : (uint64_t)caller + 1);
	}
	for (uint32_t id = 1; id <= profile->stacks.count; id++)
		put_reference(out, profile_stack(profile, id)->location, &highest);
}

static void put_labels(struct byte_buffer *out, const struct profile *profile, size_t first,
		       size_t end)
{
	for (size_t label = first; label < end; label++)
		for (uint32_t id = 1; id <= profile->tasks.count; id++)
			put_varint(out, profile_task(profile, id)->labels[label]);
}

static void put_tasks(struct byte_buffer *out, const struct profile *profile)
{
	put_varint(out, profile->tasks.count);
	for (uint32_t id = 1; id <= profile->tasks.count; id++)
		put_varint(out, profile_task(profile, id)->pid);
	put_labels(out, profile, 0, LABEL_CONTAINER_NAME);
}

static void put_samples(struct byte_buffer *out, const struct profile *profile)
{
	const struct profile_value *values = profile->values.items;
	uint32_t count = profile->keys.count, tick = 0, highest_task = 0;

	put_varint(out, count);
	for (uint32_t id = 1; id <= count; id++) {
		put_varint(out, (uint32_t)(profile_key(profile, id)->tick - tick));
		tick = profile_key(profile, id)->tick;
	}
	for (uint32_t id = 1; id <= count; id++)
		put_reference(out, profile_key(profile, id)->task, &highest_task);
	for (uint32_t id = 1; id <= count; id++)
		put_varint(out, profile_key(profile, id)->stack);
	for (uint32_t id = 1; id <= count; id++)
		put_varint(out, profile_key(profile, id)->verdict);
	for (uint32_t i = 0; i < count; i++)
		put_varint(out, values[i].of[COLUMN_COUNT]);

	/* Nearly all samples weigh the same as those before them. */
	uint64_t period_ns = 0;
	for (uint32_t i = 0; i < count; i++) {
		bool is_same =
			values[i].of[COLUMN_WEIGHT] == values[i].of[COLUMN_COUNT] * period_ns;

		put_varint(out, is_same ? 0 : values[i].of[COLUMN_WEIGHT] + 1);
		period_ns = values[i].of[COLUMN_WEIGHT] / values[i].of[COLUMN_COUNT];
	}
}

static void put_waits(struct byte_buffer *out, const struct profile *profile)
{
	put_varint(out, profile->keys.count);
	for (uint32_t id = 1; id <= profile->keys.count; id++)
		put_varint(out, profile_key(profile, id)->state);
	for (uint32_t i = 0; i < profile->keys.count; i++)
		put_varint(out, profile->values.items[i].of[COLUMN_LONGEST_WAIT]);
}

static void put_names(struct byte_buffer *out, const struct profile *profile)
{
	put_varint(out, profile->tasks.count);
	put_labels(out, profile, LABEL_CONTAINER_NAME, LABEL_COUNT);
}

static void put_details(struct byte_buffer *out, const struct profile *profile)
{
	put_varint(out, profile->locations.count);
	for (size_t i = 0; i < profile->locations.count; i++)
		put_varint(out,
			   profile_frame(profile, profile->locations.items[i].frame)->start_line);
	for (size_t i = 0; i < profile->locations.count; i++)
		put_varint(out, profile->locations.items[i].remedy);
}

static bool has_kind(const struct profile *profile, enum frame_kind kind)
{
	for (uint32_t id = 1; id <= profile->frames.count; id++)
		if (profile_frame(profile, id)->kind == kind)
			return true;
	return false;
}

enum payload_version payload_version(const struct profile *profile)
{
	if (has_kind(profile, FRAME_ESTIMATE))
		return PAYLOAD_WITH_ESTIMATES;
	if (has_kind(profile, FRAME_LANGUAGE))
		return PAYLOAD_WITH_LANGUAGES;
	for (uint32_t id = 1; id <= profile->frames.count; id++)
		if (profile_frame(profile, id)->start_line)
			return PAYLOAD_WITH_DETAILS;
	for (size_t i = 0; i < profile->locations.count; i++)
		if (profile->locations.items[i].remedy)
			return PAYLOAD_WITH_DETAILS;
	for (uint32_t id = 1; id <= profile->tasks.count; id++) {
		const uint32_t *labels = profile_task(profile, id)->labels;

		if (labels[LABEL_CONTAINER_NAME] || labels[LABEL_POD_NAME])
			return PAYLOAD_WITH_NAMES;
	}
	return profile_has_waits(profile) ? PAYLOAD_WITH_WAITS : PAYLOAD_PLAIN;
}

void payload_write(const struct profile *profile, struct byte_buffer *out)
{
	put_varint(out, profile->origin_ms);
	put_varint(out, profile->tick_ms);
	put_varint(out, profile->spans.count);
	for (size_t i = 0; i < profile->spans.count; i++) {
		const struct profile_span *span = &profile->spans.items[i];

		put_varint(out, span->start_ms);
		put_varint(out, span->end_ms - span->start_ms);
		put_varint(out, span->lost);
	}
	put_varint(out, profile->strings.count);
	put_bytes(out, profile->strings.bytes.items, profile->strings.bytes.count);
	put_locations(out, profile);
	put_stacks(out, profile);
	put_tasks(out, profile);
	put_samples(out, profile);

	enum payload_version version = payload_version(profile);
	if (version >= PAYLOAD_WITH_WAITS)
		put_waits(out, profile);
	if (version >= PAYLOAD_WITH_NAMES)
		put_names(out, profile);
	if (version >= PAYLOAD_WITH_DETAILS)
		put_details(out, profile);
}

static inline __attribute__((always_inline)) uint64_t get(struct cursor *cur, uint64_t limit)
{
	uint64_t number = cursor_short_uleb(cur);

	cur->failed |= number > limit;
	return cur->failed ? 0 : number;
}

static inline uint32_t get_reference(struct cursor *cur, uint32_t count, uint32_t *highest)
{
	uint64_t code = get(cur, (uint64_t)count + 1);
	uint32_t id = code ? code - 1 : *highest + 1;

	cur->failed |= id == 0 || id > count;
	if (id > *highest)
		*highest = id;
	return id;
}

struct table {
	uint32_t rows;
	struct cursor columns[MAX_COLUMNS];
};

static void skip_numbers(struct cursor *cur, uint32_t count)
{
	const uint64_t low_bits = UINT64_C(0x0101010101010101);
	size_t offset = cur->offset, end = offset + cursor_remaining(cur);

	for (uint64_t word; count >= sizeof(word) && end - offset >= sizeof(word);
	     offset += sizeof(word)) {
		memcpy(&word, cur->data + offset, sizeof(word));
		/* The product adds up the bytes that end a number. */
		count -= (~word >> 7 & low_bits) * low_bits >> 56;
	}
	while (count > 0 && offset < end)
		count -= cur->data[offset++] < 0x80;
	cur->offset = offset;
	cur->failed |= count > 0;
}

/* Finds where each column starts, so that the table can be read a row at a time. */
static void open_table(struct cursor *cur, size_t column_count, struct table *table)
{
	table->rows = get(cur, cursor_remaining(cur) / column_count);
	for (size_t column = 0; column < column_count; column++) {
		table->columns[column] = *cur;
		skip_numbers(cur, table->rows);
	}
	if (cur->failed)
		table->rows = 0;
}

static void close_table(struct cursor *cur, size_t column_count, const struct table *table)
{
	for (size_t column = 0; column < column_count; column++)
		cur->failed |= table->columns[column].failed;
}

/* These return false when memory runs out. Bad bytes fail the cursor. */
static bool get_spans_and_strings(struct cursor *cur, struct profile *out)
{
	for (uint64_t left = get(cur, cursor_remaining(cur)); left > 0 && !cur->failed; left--) {
		struct profile_span span = { .start_ms = (int64_t)get(cur, PAYLOAD_MAX_TIME_MS) };

		span.end_ms =
			span.start_ms + (int64_t)get(cur, PAYLOAD_MAX_TIME_MS - span.start_ms);
		span.lost = cursor_uleb(cur);
		if (!vector_push(&out->spans, span))
			return false;
	}
	for (uint64_t left = get(cur, cursor_remaining(cur)); left > 0 && !cur->failed; left--)
		if (!intern_append(&out->strings, cursor_string(cur)))
			return false;
	return true;
}

static enum frame_kind last_kind_in(enum payload_version version)
{
	if (version >= PAYLOAD_WITH_ESTIMATES)
		return FRAME_ESTIMATE;
	return version >= PAYLOAD_WITH_LANGUAGES ? FRAME_LANGUAGE : FRAME_MARK;
}

/* Returns the frames, one for each location, to which a later table may add; or NULL. */
static struct profile_frame *get_locations(struct cursor *cur, enum payload_version version,
					   struct profile *out)
{
	enum frame_kind last_kind = last_kind_in(version);
	uint32_t strings = out->strings.count, highest = 0;
	struct table table;

	open_table(cur, LOCATION_COLUMNS, &table);
	struct profile_frame *frames = intern_extend(&out->frames, table.rows);
	if (!frames)
		return NULL;

	for (uint32_t i = 0; i < table.rows; i++) {
		struct cursor *columns = table.columns;
		struct profile_location location = { .frame = i + 1,
						     .binary = get(&columns[4], strings),
						     .build_id = get(&columns[5], strings) };

		frames[i] = (struct profile_frame){
			.name = get_reference(&columns[0], strings, &highest),
			.kind = get(&columns[1], last_kind),
			.file = get(&columns[2], strings),
			.line = get(&columns[3], UINT32_MAX),
		};
		if (!profile_add_location(out, location))
			return NULL;
	}
	close_table(cur, LOCATION_COLUMNS, &table);
	return frames;
}

static bool get_stacks(struct cursor *cur, struct profile *out)
{
	uint32_t highest = 0;
	struct table table;

	open_table(cur, STACK_COLUMNS, &table);
	struct profile_stack *stacks = intern_extend(&out->stacks, table.rows);
	if (!stacks)
		return false;

	for (uint32_t id = 1; id <= table.rows; id++) {
		uint32_t code = get(&table.columns[0], id);

		stacks[id - 1] = (struct profile_stack){
			.caller = (code ? code : id) - 1,
			.location =
				get_reference(&table.columns[1], out->locations.count, &highest),
		};
	}
	close_table(cur, STACK_COLUMNS, &table);
	return true;
}

static void get_labels(struct cursor *cur, const struct profile *profile,
		       struct profile_task *tasks, size_t first, size_t end)
{
	for (size_t label = first; label < end; label++)
		for (uint32_t i = 0; i < profile->tasks.count; i++)
			tasks[i].labels[label] = get(cur, profile->strings.count);
}

/* Returns the tasks, to which a later table may add; or NULL. */
static struct profile_task *get_tasks(struct cursor *cur, struct profile *out)
{
	uint32_t count = get(cur, cursor_remaining(cur) / TASK_COLUMNS);
	struct profile_task *tasks = intern_extend(&out->tasks, count);
	if (!tasks)
		return NULL;

	for (uint32_t i = 0; i < count; i++)
		tasks[i] = (struct profile_task){ .pid = get(cur, UINT32_MAX) };
	get_labels(cur, out, tasks, 0, LABEL_CONTAINER_NAME);
	return tasks;
}

static void get_waits(struct cursor *cur, struct profile_key *keys, struct profile_value *values,
		      uint32_t count)
{
	cur->failed |= cursor_short_uleb(cur) != count;
	for (uint32_t i = 0; i < count; i++)
		keys[i].state = get(cur, PROFILE_STATE_COUNT - 1);
	for (uint32_t i = 0; i < count; i++)
		values[i].of[COLUMN_LONGEST_WAIT] = cursor_short_uleb(cur);
}

static bool get_samples(struct cursor *cur, struct profile *out)
{
	struct profile_key key = { 0 };
	uint32_t highest_task = 0;
	uint64_t period_ns = 0;
	struct table table;

	open_table(cur, SAMPLE_COLUMNS, &table);
	struct profile_key *keys = intern_extend(&out->keys, table.rows);
	if (!keys || !vector_reserve(&out->values, table.rows))
		return false;

	out->values.count = table.rows;
	for (uint32_t i = 0; i < table.rows; i++) {
		struct cursor *columns = table.columns;

		key.tick += get(&columns[0], UINT32_MAX);
		key.task = get_reference(&columns[1], out->tasks.count, &highest_task);
		key.stack = get(&columns[2], out->stacks.count);
		key.verdict = get(&columns[3], PROFILE_VERDICT_COUNT - 1);

		struct profile_value value = { .of[COLUMN_COUNT] = cursor_short_uleb(&columns[4]) };
		uint64_t code = cursor_short_uleb(&columns[5]);
		cur->failed |= value.of[COLUMN_COUNT] == 0;
		value.of[COLUMN_WEIGHT] = code ? code - 1 : value.of[COLUMN_COUNT] * period_ns;
		if (code && value.of[COLUMN_COUNT])
			period_ns = value.of[COLUMN_WEIGHT] / value.of[COLUMN_COUNT];
		keys[i] = key;
		out->values.items[i] = value;
	}
	close_table(cur, SAMPLE_COLUMNS, &table);
	if (cursor_remaining(cur))
		get_waits(cur, keys, out->values.items, table.rows);
	return true;
}

int payload_read(const uint8_t *bytes, size_t size, enum payload_version version,
		 struct profile *out)
{
	struct cursor cur = cursor_over(bytes, size);

	profile_clear(out);
	out->origin_ms = (int64_t)get(&cur, PAYLOAD_MAX_TIME_MS);
	out->tick_ms = get(&cur, MAX_TICK_MS);
	if (!get_spans_and_strings(&cur, out))
		return -ENOMEM;

	struct profile_frame *frames = get_locations(&cur, version, out);
	if (!frames || !get_stacks(&cur, out))
		return -ENOMEM;

	struct profile_task *tasks = get_tasks(&cur, out);
	if (!tasks || !get_samples(&cur, out))
		return -ENOMEM;
	if (cursor_remaining(&cur)) {
		cur.failed |= cursor_short_uleb(&cur) != out->tasks.count;
		get_labels(&cur, out, tasks, LABEL_CONTAINER_NAME, LABEL_COUNT);
	}
	if (cursor_remaining(&cur)) {
		cur.failed |= cursor_short_uleb(&cur) != out->frames.count;
		for (uint32_t i = 0; i < out->frames.count; i++)
			frames[i].start_line = get(&cur, UINT32_MAX);
		for (size_t i = 0; i < out->locations.count; i++)
			out->locations.items[i].remedy = get(&cur, out->strings.count);
	}
	return cur.failed || cursor_remaining(&cur) ? -EBADMSG : 0;
}
