/* Fields come in any order, so each table is read in its own pass, after those that it uses. */
#include "output/pprof/read.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/prefix.h"
#include "base/scoped.h"
#include "output/pprof/sample_types.h"
#include "output/pprof/schema.h"
#include "output/pprof/timeline.h"

enum {
	TEXT_SIZE = 1100, /* More than a profile keeps, so that it marks the cut. */
	MAX_TYPES = 256,
	MAX_COMMENTS = 40,
	MAX_FIELD = 15,
	/* A few bytes can name many frames, each of which costs whoever shows them memory. */
	MAX_ROWS = 16000000,
	MAX_FRAMES = 32000000,
};

struct string {
	const uint8_t *bytes;
	uint32_t size;
	uint32_t id; /* In the profile, once it has been used. */
};

/* A message's numbers, by field. */
struct numbers {
	uint64_t of[MAX_FIELD + 1];
};

struct mapping {
	uint64_t bias;
	uint32_t binary;
	uint32_t build_id;
	enum frame_kind kind;
};

struct reader {
	struct cursor message;
	struct profile *profile;
	struct error *err;
	int rc; /* The first failure sticks. */

	VECTOR(struct string) strings;
	struct sample_types types;
	bool lacks_moments; /* A sample has no times, so the profile gets no timeline. */
	uint64_t period; /* In the unit of its own type. */
	struct profile_value total;
	size_t frames;

	/* These give, for an ID, a row's number counting from 1. */
	struct intern_table mapping_ids, function_ids, location_ids;
	VECTOR(struct mapping) mappings;
	VECTOR(struct profile_frame) functions;
	VECTOR(uint32_t) location_depths;

	VECTOR(struct profile_frame) lines;
	VECTOR(uint32_t) path;
};

static void reader_release(struct reader *reader)
{
	vector_deinit(&reader->strings);
	vector_deinit(&reader->types.all);
	intern_deinit(&reader->mapping_ids);
	intern_deinit(&reader->function_ids);
	intern_deinit(&reader->location_ids);
	vector_deinit(&reader->mappings);
	vector_deinit(&reader->functions);
	vector_deinit(&reader->location_depths);
	vector_deinit(&reader->lines);
	vector_deinit(&reader->path);
}

/* These three return their condition. */
static bool require(struct reader *reader, bool condition, const char *fault)
{
	if (!condition && reader->rc == 0)
		reader->rc = error_set(reader->err, -EBADMSG,
				       "it is not valid pprof: %s; get the file again", fault);
	return condition;
}

static bool require_memory(struct reader *reader, bool condition)
{
	if (!condition && reader->rc == 0)
		reader->rc = error_no_memory(reader->err);
	return condition;
}

static bool require_at_most(struct reader *reader, size_t count, size_t limit, const char *what)
{
	if (count > limit && reader->rc == 0)
		reader->rc = error_set(reader->err, -EFBIG,
				       "it has more than %zu %s; narrow it with pprof first", limit,
				       what);
	return count <= limit;
}

static bool next_field(struct reader *reader, struct cursor *message, struct wire_field *out)
{
	bool found = reader->rc == 0 && wire_next(message, out);

	require(reader, !message->failed, "a field is malformed or cut short");
	return found;
}

static bool next_packed(struct reader *reader, struct cursor *packed, uint64_t *out)
{
	if (reader->rc < 0 || !cursor_remaining(packed))
		return false;
	*out = cursor_uleb(packed);
	return require(reader, !packed->failed, "a number is malformed or cut short");
}

static struct numbers read_numbers(struct reader *reader, struct cursor message)
{
	struct numbers numbers = { 0 };

	for (struct wire_field field; next_field(reader, &message, &field);)
		if (field.number <= MAX_FIELD)
			numbers.of[field.number] = field.value;
	return numbers;
}

static void read_each(struct reader *reader, unsigned number,
		      void (*read)(struct reader *, struct cursor))
{
	struct cursor message = reader->message;

	for (struct wire_field field; next_field(reader, &message, &field);)
		if (field.number == number &&
		    require(reader, field.has_bytes || number == PPROF_COMMENT,
			    "a field has the wrong type"))
			read(reader, field.bytes);
}

static void read_string(struct reader *reader, struct cursor bytes)
{
	struct string string = { bytes.data, bytes.size < TEXT_SIZE ? bytes.size : TEXT_SIZE - 1,
				 0 };

	if (require_at_most(reader, reader->strings.count + 1, MAX_ROWS, "strings"))
		require_memory(reader, vector_push(&reader->strings, string));
}

static uint32_t take_string(struct reader *reader, uint64_t index)
{
	if (!index || !require(reader, index < reader->strings.count, "a string is missing"))
		return 0;

	struct string *string = &reader->strings.items[index];
	if (!string->id) {
		char text[TEXT_SIZE];

		for (size_t i = 0; i < string->size; i++)
			text[i] = (char)(string->bytes[i] ? string->bytes[i] : '?');
		text[string->size] = '\0';
		string->id = profile_add_string(reader->profile, text);
		require_memory(reader, string->id);
	}
	return string->id;
}

static bool says(const struct reader *reader, uint32_t string, const char *text)
{
	return strcmp(profile_string(reader->profile, string), text) == 0;
}

static bool add_id(struct reader *reader, struct intern_table *ids, uint64_t id)
{
	uint32_t known = ids->count;

	return reader->rc == 0 && require_at_most(reader, known + 1, MAX_ROWS, "rows in a table") &&
	       require_memory(reader, intern_add(ids, &id)) &&
	       require(reader, id && ids->count > known, "an ID is zero, or is used twice");
}

static void read_type(struct reader *reader, struct cursor message)
{
	struct numbers fields = read_numbers(reader, message);
	struct sample_type type = { take_string(reader, fields.of[PPROF_TYPE_NAME]),
				    take_string(reader, fields.of[PPROF_TYPE_UNIT]) };

	if (require_at_most(reader, reader->types.all.count + 1, MAX_TYPES, "sample types"))
		require_memory(reader, vector_push(&reader->types.all, type));
}

static void read_period_type(struct reader *reader, struct cursor message)
{
	uint32_t unit = take_string(reader, read_numbers(reader, message).of[PPROF_TYPE_UNIT]);
	uint64_t scale = sample_types_period_scale(&reader->types, reader->profile, unit);

	if (__builtin_mul_overflow(reader->period, scale, &reader->profile->period))
		reader->profile->period = 0;
}

static void read_mapping(struct reader *reader, struct cursor message)
{
	struct numbers fields = read_numbers(reader, message);
	struct mapping mapping = {
		.bias = fields.of[PPROF_MAPPING_START] - fields.of[PPROF_MAPPING_OFFSET],
		.binary = take_string(reader, fields.of[PPROF_MAPPING_FILE]),
		.build_id = take_string(reader, fields.of[PPROF_MAPPING_BUILD_ID]),
	};
	const char *file = profile_string(reader->profile, mapping.binary);

	for (enum frame_kind kind = 0; kind < FRAME_KIND_COUNT; kind++)
		if (strncmp(file, pprof_kind_prefixes[kind], strlen(pprof_kind_prefixes[kind])) ==
		    0)
			mapping.kind = kind;
	if (mapping.kind != FRAME_NATIVE && mapping.kind != FRAME_KERNEL) {
		file += strlen(pprof_kind_prefixes[mapping.kind]);
		mapping.binary = file[0] ? profile_add_string(reader->profile, file) : 0;
	}
	if (add_id(reader, &reader->mapping_ids, fields.of[PPROF_ID]))
		require_memory(reader, vector_push(&reader->mappings, mapping));
}

static void read_function(struct reader *reader, struct cursor message)
{
	struct numbers fields = read_numbers(reader, message);
	uint64_t name = fields.of[PPROF_FUNCTION_NAME];
	uint64_t start_line = fields.of[PPROF_FUNCTION_START_LINE];
	struct profile_frame function = {
		.name = take_string(reader, name ? name : fields.of[PPROF_FUNCTION_SYSTEM_NAME]),
		.file = take_string(reader, fields.of[PPROF_FUNCTION_FILE]),
		.start_line = start_line <= UINT32_MAX ? start_line : 0,
	};

	if (add_id(reader, &reader->function_ids, fields.of[PPROF_ID]))
		require_memory(reader, vector_push(&reader->functions, function));
}

static void read_line(struct reader *reader, struct cursor message)
{
	struct numbers fields = read_numbers(reader, message);
	uint64_t id = fields.of[PPROF_LINE_FUNCTION], line = fields.of[PPROF_LINE_NUMBER];
	uint32_t row = intern_find(&reader->function_ids, &id);

	if (!require(reader, row || !id, "a function is missing") ||
	    !require_at_most(reader, ++reader->frames, MAX_FRAMES, "frames"))
		return;

	struct profile_frame frame =
		row ? reader->functions.items[row - 1] : (struct profile_frame){ 0 };
	frame.line = line <= UINT32_MAX ? line : 0;
	require_memory(reader, vector_push(&reader->lines, frame));
}

static uint32_t name_by_address(struct reader *reader, const struct profile_location *location)
{
	const char *file = basename(profile_string(reader->profile, location->binary));
	char name[TEXT_SIZE];

	snprintf(name, sizeof(name), "[%.255s+0x%" PRIx64 "]", file[0] ? file : "unknown",
		 location->address);
	return profile_add_string(reader->profile, name);
}

static void read_location(struct reader *reader, struct cursor message)
{
	struct numbers fields = read_numbers(reader, message);
	/* pprof itself takes a mapping that is missing for none. */
	uint32_t row = intern_find(&reader->mapping_ids, &fields.of[PPROF_LOCATION_MAPPING]);
	struct mapping mapping = row ? reader->mappings.items[row - 1] : (struct mapping){ 0 };
	uint64_t address = fields.of[PPROF_LOCATION_ADDRESS];
	struct profile_location location = { .address = address ? address - mapping.bias : 0,
					     .binary = mapping.binary,
					     .build_id = mapping.build_id };

	reader->lines.count = 0;
	for (struct wire_field field; next_field(reader, &message, &field);)
		if (field.number == PPROF_LOCATION_LINE)
			read_line(reader, field.bytes);
	if (reader->lines.count == 0)
		read_line(reader, (struct cursor){ 0 });

	for (size_t i = reader->lines.count; i-- > 0 && reader->rc == 0;) {
		struct profile_frame frame = reader->lines.items[i];

		frame.name = frame.name ? frame.name : name_by_address(reader, &location);
		frame.kind = location.frame ? FRAME_INLINED : mapping.kind;
		frame.outer = location.frame;
		location.frame = profile_add_frame(reader->profile, frame);
		require_memory(reader, location.frame);
	}
	if (add_id(reader, &reader->location_ids, fields.of[PPROF_ID]))
		require_memory(reader,
			       profile_add_location(reader->profile, location) &&
				       vector_push(&reader->location_depths, reader->lines.count));
}

static void read_label(struct reader *reader, struct cursor message, struct profile_task *task,
		       struct profile_key *sample, struct profile_value *value)
{
	struct numbers fields = read_numbers(reader, message);
	uint32_t key = take_string(reader, fields.of[PPROF_LABEL_KEY]);
	uint32_t text = take_string(reader, fields.of[PPROF_LABEL_TEXT]);

	for (size_t i = 0; i < LABEL_COUNT; i++)
		if (says(reader, key, pprof_label_keys[i]))
			task->labels[i] = text;
	if (says(reader, key, PPROF_PID_KEY) && fields.of[PPROF_LABEL_NUMBER] <= INT32_MAX)
		task->pid = fields.of[PPROF_LABEL_NUMBER];
	if (says(reader, key, PPROF_VERDICT_KEY))
		for (size_t i = 0; i < PROFILE_VERDICT_COUNT; i++)
			if (says(reader, text, pprof_verdicts[i]))
				sample->verdict = i;
	if (reader->types.has_waits && says(reader, key, PPROF_STATE_KEY))
		for (size_t i = 0; i < PROFILE_STATE_COUNT; i++)
			if (says(reader, text, profile_state_names[i]))
				sample->state = i;
	if (says(reader, key, PPROF_LONGEST_WAIT_KEY) && fields.of[PPROF_LABEL_NUMBER] <= INT64_MAX)
		value->of[COLUMN_LONGEST_WAIT] = fields.of[PPROF_LABEL_NUMBER];
}

static void read_path(struct reader *reader, struct cursor packed)
{
	for (uint64_t id; next_packed(reader, &packed, &id);) {
		uint32_t location = intern_find(&reader->location_ids, &id);

		if (require(reader, location, "a location is missing") &&
		    require_at_most(reader, reader->path.count + 1, MAX_FRAMES, "frames"))
			require_memory(reader, vector_push(&reader->path, location));
	}
}

static uint32_t take_path(struct reader *reader)
{
	uint32_t stack = 0;

	for (size_t i = reader->path.count; i-- > 0 && reader->rc == 0;) {
		uint32_t known = reader->profile->stacks.count, location = reader->path.items[i];

		stack = profile_add_stack(reader->profile, stack, location);
		require_memory(reader, stack);
		if (stack > known)
			reader->frames += reader->location_depths.items[location - 1];
		require_at_most(reader, reader->frames, MAX_FRAMES, "frames");
	}
	return stack;
}

/* Scales the weight. No sum of values may overflow, so the weights are held to 63 bits. */
static void check_value(struct reader *reader, struct profile_value *value)
{
	struct profile_value *total = &reader->total;

	if (reader->rc == 0 &&
	    (value->of[COLUMN_COUNT] > INT64_MAX || value->of[COLUMN_WEIGHT] > INT64_MAX))
		reader->rc = error_set(
			reader->err, -ENOTSUP,
			"it has negative values, as a difference of two profiles does; give the two to 'cairn report NEW --baseline OLD'");
	if (reader->rc == 0 &&
	    value->of[COLUMN_COUNT] >= PROFILE_MAX_TOTAL - total->of[COLUMN_COUNT])
		reader->rc = error_set(reader->err, -EFBIG,
				       "the counts add up to more than the limit of 2^53");
	require(reader,
		!__builtin_mul_overflow(value->of[COLUMN_WEIGHT], reader->types.weight_scale,
					&value->of[COLUMN_WEIGHT]) &&
			value->of[COLUMN_WEIGHT] <= INT64_MAX - total->of[COLUMN_WEIGHT] &&
			value->of[COLUMN_ALLOCATED] <= INT64_MAX - total->of[COLUMN_ALLOCATED],
		"its values add up to more than 63 bits hold");
	profile_value_add(total, *value);
}

static void read_sample(struct reader *reader, struct cursor message)
{
	struct profile_task task = { 0 };
	struct profile_key key = { 0 };
	struct profile_value value = { 0 };
	struct cursor moments = { 0 };
	bool is_heap = profile_is_heap(reader->profile);
	size_t values = 0;

	reader->path.count = 0;
	for (struct wire_field field; next_field(reader, &message, &field);) {
		if (field.number == PPROF_SAMPLE_LOCATION)
			read_path(reader, field.bytes);
		if (field.number == PPROF_SAMPLE_LABEL)
			read_label(reader, field.bytes, &task, &key, &value);
		if (field.number == (is_heap ? PPROF_SAMPLE_HEAP_MOMENTS : PPROF_SAMPLE_MOMENTS) &&
		    reader->profile->tick_ms)
			moments = field.bytes;
		if (field.number != PPROF_SAMPLE_VALUE)
			continue;
		for (uint64_t number; next_packed(reader, &field.bytes, &number); values++) {
			if (values == reader->types.count_index ||
			    values == reader->types.cpu_samples_index)
				value.of[COLUMN_COUNT] = value.of[COLUMN_COUNT] ?: number;
			if (values == reader->types.weight_index)
				value.of[COLUMN_WEIGHT] = number;
			if (values == reader->types.allocated_index)
				value.of[COLUMN_ALLOCATED] = number;
		}
	}
	require(reader, values == reader->types.all.count,
		"a sample has the wrong number of values");
	check_value(reader, &value);
	if (reader->rc < 0 || (reader->types.has_waits || is_heap ? profile_value_is_empty(value) :
								    !value.of[COLUMN_COUNT]))
		return;

	key.stack = take_path(reader);
	key.task = profile_add_task(reader->profile, task);

	int rc = (is_heap ? pprof_heap_moments_read : pprof_moments_read)(moments, reader->profile,
									  key, value);
	reader->lacks_moments |= rc == 0;
	require_memory(reader, rc > 0 || (rc == 0 && profile_count(reader->profile, key, value)));
	require_at_most(reader, reader->profile->keys.count, MAX_FRAMES, "samples");
}

static void read_comments(struct reader *reader, struct cursor packed)
{
	struct profile *profile = reader->profile;

	for (uint64_t index; next_packed(reader, &packed, &index);) {
		uint32_t comment = take_string(reader, index);
		const char *runs =
			after_prefix(profile_string(profile, comment), PPROF_RUNS_COMMENT);

		if (says(reader, comment, PPROF_WHOLE_RUN_COMMENT))
			profile->is_whole_run = true;
		else if (runs)
			profile->merged_runs = (uint16_t)strtoul(runs, NULL, 10);
		else if (comment && profile->comments.count < MAX_COMMENTS)
			require_memory(reader, vector_push(&profile->comments, comment));
	}
}

static void read_timeline(struct reader *reader)
{
	struct cursor message = reader->message;

	for (struct wire_field field; next_field(reader, &message, &field);)
		if (field.number == PPROF_TIMELINE && !reader->profile->tick_ms)
			require_memory(reader,
				       pprof_timeline_read(field.bytes, reader->profile) >= 0);
}

static bool clear_tick(void *context __attribute__((unused)), struct profile_key *key)
{
	key->tick = 0;
	return true;
}

static void take_times(struct reader *reader, uint64_t time_ns, uint64_t duration_ns)
{
	struct profile_span span = { .start_ms = time_ns <= INT64_MAX ?
							 (int64_t)(time_ns / NS_PER_MS) :
							 0 };

	span.end_ms = span.start_ms;
	if (duration_ns <= INT64_MAX)
		span.end_ms += (int64_t)((duration_ns + NS_PER_MS / 2) / NS_PER_MS);
	reader->profile->origin_ms = span.start_ms;
	if (span.end_ms)
		require_memory(reader, profile_add_span(reader->profile, span));
}

int pprof_read(const uint8_t *bytes, size_t size, struct profile *out, struct error *err)
{
	SCOPED(reader)
	struct reader reader = { .message = cursor_over(bytes, size),
				 .profile = out,
				 .err = err,
				 .mapping_ids.key_size = sizeof(uint64_t),
				 .function_ids.key_size = sizeof(uint64_t),
				 .location_ids.key_size = sizeof(uint64_t) };
	struct numbers fields = read_numbers(&reader, reader.message);

	read_each(&reader, PPROF_STRING, read_string);
	require(&reader, reader.strings.count && reader.strings.items[0].size == 0,
		"its strings do not begin with an empty one");
	read_each(&reader, PPROF_SAMPLE_TYPE, read_type);
	if (!require(&reader, reader.types.all.count, "it has no sample type") || reader.rc < 0)
		return reader.rc;

	sample_types_choose(&reader.types, take_string(&reader, fields.of[PPROF_DEFAULT_TYPE]),
			    out);
	reader.period = fields.of[PPROF_PERIOD];
	read_each(&reader, PPROF_PERIOD_TYPE, read_period_type);
	read_timeline(&reader);
	if (!out->tick_ms)
		take_times(&reader, fields.of[PPROF_TIME], fields.of[PPROF_DURATION]);
	read_each(&reader, PPROF_COMMENT, read_comments);
	read_each(&reader, PPROF_MAPPING, read_mapping);
	read_each(&reader, PPROF_FUNCTION, read_function);
	read_each(&reader, PPROF_LOCATION, read_location);
	read_each(&reader, PPROF_SAMPLE, read_sample);
	if (out->tick_ms && reader.lacks_moments) {
		out->tick_ms = 0;
		require_memory(&reader, profile_rekey(out, clear_tick, NULL));
	}
	return reader.rc;
}
