#include "output/pprof/write.h"

#include <errno.h>
#include <limits.h>
#include <zlib.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "output/pprof/schema.h"
#include "output/pprof/timeline.h"
#include "output/stack_walk.h"

enum {
	TEXT_SIZE = 2048,
	GZIP_WINDOW_BITS = MAX_WBITS + 16,
	ZLIB_MEMORY_LEVEL = 8,
};

/* The strings in these keys are the profile's. */
struct mapping_key {
	uint32_t binary;
	uint32_t build_id;
	uint32_t kind;
};

struct function_key {
	uint32_t name;
	uint32_t file;
	uint32_t start_line;
};

/* What one line of folded text adds up. */
struct line_key {
	struct profile_task task;
	uint32_t stack;
};

/* One of pprof's locations: a location of the profile, inlined into another place or none. */
struct place {
	uint32_t outer;
	uint32_t location;
};

/* A stack as pprof has it: a place on top of a shorter path. */
struct path {
	uint32_t caller;
	uint32_t place;
};

struct mapping {
	uint32_t locations;
	bool has_lines;
};

/* Each table's numbers are the IDs in the message, and a row is written when it is first used. */
struct encoder {
	const struct profile *profile;
	const struct view *view;
	struct byte_buffer *out;
	bool keeps_times;
	bool counts_waits;
	bool counts_cpu_samples; /* Beside the waits. */
	bool failed;

	struct intern_table strings;
	struct intern_table functions;
	struct intern_table mapping_keys;
	VECTOR(struct mapping) mappings;
	struct intern_table places;
	VECTOR(bool) place_is_written;

	struct intern_table samples; /* Keys without their ticks. */
	VECTOR(struct profile_value) values;
	/* The profile's keys that each sample sums, as a list from the last one back. */
	VECTOR(uint32_t) last_keys; /* By sample. */
	VECTOR(uint32_t) earlier_keys; /* By key. */
	struct intern_table lines;
	VECTOR(uint64_t) line_amounts;

	struct stack_walk walk;
	VECTOR(struct path) paths;
	VECTOR(uint32_t) sample_places; /* Those of one sample, the leaf first. */
	struct byte_buffer row, part;
};

static void encoder_release(struct encoder *encoder)
{
	intern_deinit(&encoder->strings);
	intern_deinit(&encoder->functions);
	intern_deinit(&encoder->mapping_keys);
	vector_deinit(&encoder->mappings);
	intern_deinit(&encoder->places);
	vector_deinit(&encoder->place_is_written);
	intern_deinit(&encoder->samples);
	vector_deinit(&encoder->values);
	vector_deinit(&encoder->last_keys);
	vector_deinit(&encoder->earlier_keys);
	intern_deinit(&encoder->lines);
	vector_deinit(&encoder->line_amounts);
	stack_walk_release(&encoder->walk);
	vector_deinit(&encoder->paths);
	vector_deinit(&encoder->sample_places);
	byte_buffer_release(&encoder->row);
	byte_buffer_release(&encoder->part);
}

/* Numbers a key, and keeps a vector that has an item for each key in step. Yields 0 on failure. */
#define add_row(encoder, table, rows, key)                                                    \
	({                                                                                    \
		uint32_t id_ = intern_add(table, key);                                        \
		if (id_ > (rows)->count && !vector_push(rows, (typeof(*(rows)->items)){ 0 })) \
			id_ = 0;                                                              \
		(encoder)->failed |= !id_;                                                    \
		id_;                                                                          \
	})

static uint32_t text_id(struct encoder *encoder, const char *text)
{
	uint32_t known = encoder->strings.count;
	uint32_t id = intern_or_fail(&encoder->strings, text, &encoder->failed);

	if (id > known)
		wire_put_bytes(encoder->out, PPROF_STRING, text, strlen(text));
	return id;
}

static uint32_t string_id(struct encoder *encoder, uint32_t string)
{
	return string ? text_id(encoder, profile_string(encoder->profile, string)) : 0;
}

/* A function has no system name: pprof would take that for a mangled one, and shorten it. */
static uint32_t function_id(struct encoder *encoder, const struct profile_frame *frame)
{
	uint32_t known = encoder->functions.count;
	struct function_key key = { frame->name, frame->file, frame->start_line };
	uint32_t id = intern_or_fail(&encoder->functions, &key, &encoder->failed);

	if (id > known) {
		wire_put_number(&encoder->part, PPROF_ID, id);
		wire_put_number(&encoder->part, PPROF_FUNCTION_NAME,
				string_id(encoder, frame->name));
		wire_put_number(&encoder->part, PPROF_FUNCTION_FILE,
				string_id(encoder, frame->file));
		wire_put_number(&encoder->part, PPROF_FUNCTION_START_LINE, frame->start_line);
		wire_put_nested(encoder->out, PPROF_FUNCTION, &encoder->part);
	}
	return id;
}

static void put_location(struct encoder *encoder, uint32_t id)
{
	const struct profile *profile = encoder->profile;
	const struct profile_location *location;
	enum frame_kind kind = FRAME_NATIVE;
	uint32_t at = id;
	bool has_lines = false;

	/* The lines run outwards, so this ends with the outermost location and frame's kind. */
	do {
		const struct place *place = intern_key(&encoder->places, at);

		location = profile_location(profile, place->location);
		at = place->outer;
		for (uint32_t frame_id = location->frame; frame_id;) {
			const struct profile_frame *frame = profile_frame(profile, frame_id);
			uint32_t function = function_id(encoder, frame);

			wire_put_number(&encoder->part, PPROF_LINE_FUNCTION, function);
			wire_put_number(&encoder->part, PPROF_LINE_NUMBER, frame->line);
			wire_put_nested(&encoder->row, PPROF_LOCATION_LINE, &encoder->part);
			has_lines |= frame->line != 0;
			kind = frame->kind;
			frame_id = frame->outer;
		}
	} while (at);

	struct mapping_key key = { location->binary, location->build_id, kind };
	uint32_t mapping = add_row(encoder, &encoder->mapping_keys, &encoder->mappings, &key);
	if (!mapping)
		return;
	encoder->mappings.items[mapping - 1].locations++;
	encoder->mappings.items[mapping - 1].has_lines |= has_lines;

	wire_put_number(&encoder->row, PPROF_ID, id);
	wire_put_number(&encoder->row, PPROF_LOCATION_MAPPING, mapping);
	/* Only a native frame's address is in a file. */
	if (key.kind == FRAME_NATIVE)
		wire_put_number(&encoder->row, PPROF_LOCATION_ADDRESS, location->address);
	wire_put_nested(encoder->out, PPROF_LOCATION, &encoder->row);
}

static bool is_hidden(const struct encoder *encoder, uint32_t location)
{
	const struct profile *profile = encoder->profile;

	return encoder->view->no_kernel &&
	       profile_frame(profile, profile_location(profile, location)->frame)->kind ==
		       FRAME_KERNEL;
}

/* The history has each inlined call as a location of its own; pprof has it in its caller's. */
static uint32_t add_path(void *context, uint32_t caller, const struct profile_stack *stack,
			 uint32_t frame_id)
{
	struct encoder *encoder = context;
	const struct profile_frame *frame = profile_frame(encoder->profile, frame_id);
	struct place place = { .location = stack->location };

	/* The outermost frame has added the whole location. */
	if (frame->outer)
		return caller;
	if (caller && frame->kind == FRAME_INLINED) {
		place.outer = encoder->paths.items[caller - 1].place;
		caller = encoder->paths.items[caller - 1].caller;
	}

	struct path path = { caller, add_row(encoder, &encoder->places, &encoder->place_is_written,
					     &place) };
	encoder->failed |= !vector_push(&encoder->paths, path);
	return encoder->paths.count;
}

static void put_stack(struct encoder *encoder, uint32_t stack)
{
	encoder->sample_places.count = 0;
	for (uint32_t at = stack_walk(&encoder->walk, 0, stack); at;
	     at = encoder->paths.items[at - 1].caller)
		encoder->failed |=
			!vector_push(&encoder->sample_places, encoder->paths.items[at - 1].place);
	encoder->failed |= encoder->walk.failed;

	for (size_t i = encoder->sample_places.count; i-- > 0 && !encoder->failed;) {
		uint32_t id = encoder->sample_places.items[i];

		if (!encoder->place_is_written.items[id - 1])
			put_location(encoder, id);
		encoder->place_is_written.items[id - 1] = true;
	}
	for (size_t i = 0; i < encoder->sample_places.count; i++)
		put_varint(&encoder->part, encoder->sample_places.items[i]);
	wire_put_nested(&encoder->row, PPROF_SAMPLE_LOCATION, &encoder->part);
}

static void put_label(struct encoder *encoder, const char *key, unsigned field, uint64_t value)
{
	if (!value)
		return;
	wire_put_number(&encoder->part, PPROF_LABEL_KEY, text_id(encoder, key));
	wire_put_number(&encoder->part, field, value);
	wire_put_nested(&encoder->row, PPROF_SAMPLE_LABEL, &encoder->part);
}

static void put_labels(struct encoder *encoder, const struct profile_key *key)
{
	const struct profile_task *task = profile_task(encoder->profile, key->task);

	/* Arguments can hold secrets, so they are there only for one who asked to see them. */
	for (size_t i = 0; i < LABEL_COUNT; i++)
		if (i != LABEL_COMMAND || encoder->view->grouping == GROUP_BY_COMMAND)
			put_label(encoder, pprof_label_keys[i], PPROF_LABEL_TEXT,
				  string_id(encoder, task->labels[i]));
	put_label(encoder, PPROF_PID_KEY, PPROF_LABEL_NUMBER, task->pid);
	if (key->verdict != PROFILE_EXACT)
		put_label(encoder, PPROF_VERDICT_KEY, PPROF_LABEL_TEXT,
			  text_id(encoder, pprof_verdicts[key->verdict]));
}

/* pprof sums every value, so the longest wait is a label. */
static void put_wait_labels(struct encoder *encoder, enum profile_state state, uint64_t longest_ns)
{
	put_label(encoder, PPROF_STATE_KEY, PPROF_LABEL_TEXT,
		  text_id(encoder, profile_state_names[state]));
	if (longest_ns)
		wire_put_number(&encoder->part, PPROF_LABEL_UNIT, text_id(encoder, "nanoseconds"));
	put_label(encoder, PPROF_LONGEST_WAIT_KEY, PPROF_LABEL_NUMBER, longest_ns);
}

static void put_moments(struct encoder *encoder, uint32_t sample)
{
	const struct profile *profile = encoder->profile;
	const struct view *view = encoder->view;

	for (uint32_t id = encoder->last_keys.items[sample - 1]; id;
	     id = encoder->earlier_keys.items[id])
		pprof_moment_put(
			&encoder->part, profile_key(profile, id)->tick,
			view_count(view, view_amount(view, profile->values.items[id - 1])) ?: 1);
	wire_put_nested(&encoder->row, PPROF_SAMPLE_MOMENTS, &encoder->part);
}

/* Folded text rounds once for each line, so the samples that share one carry the remainder on. */
static uint64_t count_of(struct encoder *encoder, const struct profile_key *key,
			 struct profile_value value)
{
	const struct view *view = encoder->view;
	if (!view->weight_per_count)
		return value.of[COLUMN_COUNT];

	struct line_key line = { *profile_task(encoder->profile, key->task), key->stack };
	view_trim_task(&(struct view){ .grouping = view->grouping, .threads = view->threads },
		       &line.task);
	uint32_t id = add_row(encoder, &encoder->lines, &encoder->line_amounts, &line);
	if (!id)
		return 0;

	uint64_t *amount = &encoder->line_amounts.items[id - 1], before = view_count(view, *amount);
	*amount += view_amount(view, value);
	return view_count(view, *amount) - before;
}

/* A sample's first value is the count that reports show. Returns whether the column follows it. */
static bool is_further_value(const struct profile *profile, enum profile_column column)
{
	/* Counts that are not samples are the weights already. */
	if (column == COLUMN_WEIGHT && strcmp(profile_count_unit(profile), "samples") != 0)
		return false;
	return column != COLUMN_COUNT && column_is_summed(column) &&
	       profile->measure.columns[column].unit[0];
}

static void put_sample(struct encoder *encoder, uint32_t id)
{
	const struct profile_key *key = intern_key(&encoder->samples, id);
	struct profile_value value = encoder->values.items[id - 1];
	bool is_wait = key->state != PROFILE_RUNNING;

	put_stack(encoder, key->stack);
	put_varint(&encoder->part, count_of(encoder, key, value));
	for (enum profile_column column = 0; column < PROFILE_COLUMNS; column++)
		if (is_further_value(encoder->profile, column))
			put_varint(&encoder->part, value.of[column]);
	if (encoder->counts_waits)
		put_varint(&encoder->part, is_wait ? value.of[COLUMN_COUNT] : 0);
	if (encoder->counts_cpu_samples)
		put_varint(&encoder->part, is_wait ? 0 : value.of[COLUMN_COUNT]);
	wire_put_nested(&encoder->row, PPROF_SAMPLE_VALUE, &encoder->part);

	put_labels(encoder, key);
	if (encoder->counts_waits)
		put_wait_labels(encoder, key->state, value.of[COLUMN_LONGEST_WAIT]);
	if (encoder->keeps_times)
		put_moments(encoder, id);
	wire_put_nested(encoder->out, PPROF_SAMPLE, &encoder->row);
}

static void add_key(struct encoder *encoder, uint32_t key_id)
{
	const struct profile *profile = encoder->profile;
	struct profile_key key = *profile_key(profile, key_id);
	struct profile_value value = profile->values.items[key_id - 1];

	if (profile_value_is_empty(value))
		return;
	encoder->counts_cpu_samples |= encoder->counts_waits && key.state == PROFILE_RUNNING;
	key.tick = 0;
	while (key.stack && is_hidden(encoder, profile_stack(profile, key.stack)->location))
		key.stack = profile_stack(profile, key.stack)->caller;

	uint32_t id = add_row(encoder, &encoder->samples, &encoder->values, &key);
	if (!id)
		return;
	profile_value_add(&encoder->values.items[id - 1], value);
	if (encoder->keeps_times) {
		encoder->earlier_keys.items[key_id] = encoder->last_keys.items[id - 1];
		encoder->last_keys.items[id - 1] = key_id;
	}
}

/* To pprof, a mapping of the whole address space means that addresses are as the file has them. */
static void put_mapping(struct encoder *encoder, uint32_t id)
{
	const struct mapping_key *key = intern_key(&encoder->mapping_keys, id);
	bool has_lines = encoder->mappings.items[id - 1].has_lines;
	struct byte_buffer *row = &encoder->row;
	char file[TEXT_SIZE];

	snprintf(file, sizeof(file), "%s%s", pprof_kind_prefixes[key->kind],
		 key->kind == FRAME_KERNEL ? "" : profile_string(encoder->profile, key->binary));
	wire_put_number(row, PPROF_ID, id);
	wire_put_number(row, PPROF_MAPPING_LIMIT, UINT64_MAX);
	wire_put_number(row, PPROF_MAPPING_FILE, file[0] ? text_id(encoder, file) : 0);
	wire_put_number(row, PPROF_MAPPING_BUILD_ID, string_id(encoder, key->build_id));
	wire_put_number(row, PPROF_MAPPING_HAS_FUNCTIONS, true);
	wire_put_number(row, PPROF_MAPPING_HAS_FILES, has_lines);
	wire_put_number(row, PPROF_MAPPING_HAS_LINES, has_lines);
	wire_put_number(row, PPROF_MAPPING_HAS_INLINES, has_lines);
	wire_put_nested(encoder->out, PPROF_MAPPING, row);
}

/* pprof takes the first for the program. Of several, that is the one with the most locations. */
static void put_mappings(struct encoder *encoder)
{
	uint32_t program = 0, most = 0;

	for (uint32_t id = 1; id <= encoder->mappings.count; id++) {
		const struct mapping_key *key = intern_key(&encoder->mapping_keys, id);
		const char *path = profile_string(encoder->profile, key->binary);
		uint32_t locations = encoder->mappings.items[id - 1].locations;

		if (key->kind == FRAME_NATIVE && path[0] == '/' && !strstr(basename(path), ".so") &&
		    locations > most) {
			program = id;
			most = locations;
		}
	}
	if (program)
		put_mapping(encoder, program);
	for (uint32_t id = 1; id <= encoder->mappings.count; id++)
		if (id != program)
			put_mapping(encoder, id);
}

static void put_type(struct encoder *encoder, unsigned field, const char *name, const char *unit)
{
	wire_put_number(&encoder->row, PPROF_TYPE_NAME, text_id(encoder, name));
	wire_put_number(&encoder->row, PPROF_TYPE_UNIT, text_id(encoder, unit));
	wire_put_nested(encoder->out, field, &encoder->row);
}

/* The weight of one sample, from which a reader can tell the noise; 0 if there is no such. */
static uint64_t period_of(const struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	bool counts_samples = strcmp(profile->measure.columns[COLUMN_COUNT].name, "samples") == 0;
	struct profile_value total = { 0 };

	if (!profile->measure.columns[COLUMN_WEIGHT].unit[0] || !counts_samples)
		return profile->period;
	if (is_further_value(profile, COLUMN_WEIGHT) && encoder->view->weight_per_count)
		return encoder->view->weight_per_count;
	for (size_t i = 0; i < encoder->values.count; i++)
		profile_value_add(&total, encoder->values.items[i]);
	return total.of[COLUMN_COUNT] ? total.of[COLUMN_WEIGHT] / total.of[COLUMN_COUNT] : 0;
}

static void put_types(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;
	const struct column_type *columns = profile->measure.columns,
				 *weight = &columns[COLUMN_WEIGHT];
	uint64_t period = period_of(encoder);

	if (weight->unit[0] && !is_further_value(profile, COLUMN_WEIGHT))
		put_type(encoder, PPROF_SAMPLE_TYPE, weight->name,
			 profile_weighs_time(profile) ? profile_count_unit(profile) : weight->unit);
	else
		put_type(encoder, PPROF_SAMPLE_TYPE, "samples", "count");
	for (enum profile_column column = 0; column < PROFILE_COLUMNS; column++)
		if (is_further_value(profile, column))
			put_type(encoder, PPROF_SAMPLE_TYPE, columns[column].name,
				 columns[column].unit);
	if (encoder->counts_waits) {
		put_type(encoder, PPROF_SAMPLE_TYPE, PPROF_WAITS_TYPE, "count");
		if (encoder->counts_cpu_samples)
			put_type(encoder, PPROF_SAMPLE_TYPE, PPROF_CPU_SAMPLES_TYPE, "count");
		wire_put_number(encoder->out, PPROF_DEFAULT_TYPE, text_id(encoder, weight->name));
	} else if (period || is_further_value(profile, COLUMN_WEIGHT)) {
		put_type(encoder, PPROF_PERIOD_TYPE, weight->name, weight->unit);
		wire_put_number(encoder->out, PPROF_PERIOD, period);
	}
}

static void put_times(struct encoder *encoder)
{
	const struct profile *profile = encoder->profile;

	wire_put_number(encoder->out, PPROF_TIME, profile_start_ms(profile) * NS_PER_MS);
	wire_put_number(encoder->out, PPROF_DURATION, profile_duration_ms(profile) * NS_PER_MS);
	if (encoder->keeps_times)
		pprof_timeline_put(profile, &encoder->row, encoder->out);
}

static void put_comments(struct encoder *encoder, const char *lines)
{
	while (lines && *lines) {
		size_t length = strcspn(lines, "\n");
		SCOPED(heap) char *line = strndup(lines, length);

		encoder->failed |= !line;
		if (line && length)
			wire_put_number(encoder->out, PPROF_COMMENT, text_id(encoder, line));
		lines += length + (lines[length] == '\n');
	}
}

static void put_runs(struct encoder *encoder)
{
	char runs[sizeof(PPROF_RUNS_COMMENT) + sizeof("4294967295")];

	snprintf(runs, sizeof(runs), PPROF_RUNS_COMMENT "%u", profile_runs(encoder->profile));
	put_comments(encoder, encoder->profile->is_whole_run ? PPROF_WHOLE_RUN_COMMENT : NULL);
	put_comments(encoder, profile_runs(encoder->profile) > 1 ? runs : NULL);
}

static int encode(const struct report *report, uint32_t skipped_keys, uint32_t key_count,
		  bool keeps_times, struct byte_buffer *out)
{
	const struct profile *profile = report->profile;
	SCOPED(encoder)
	struct encoder encoder = { .profile = profile,
				   .view = report->view,
				   .out = out,
				   .keeps_times = keeps_times,
				   .counts_waits = profile->measure.shown == COLUMN_WEIGHT &&
						   profile_weighs_time(profile),
				   .walk = { profile, report->view->no_kernel, add_path,
					     .context = &encoder },
				   .functions.key_size = sizeof(struct function_key),
				   .mapping_keys.key_size = sizeof(struct mapping_key),
				   .places.key_size = sizeof(struct place),
				   .samples.key_size = sizeof(struct profile_key),
				   .lines.key_size = sizeof(struct line_key) };

	if (keeps_times && (!vector_zero(&encoder.last_keys, (size_t)profile->keys.count + 1) ||
			    !vector_zero(&encoder.earlier_keys, (size_t)profile->keys.count + 1)))
		return -ENOMEM;
	wire_put_bytes(out, PPROF_STRING, "", 0);
	for (uint32_t id = skipped_keys + 1; id <= skipped_keys + key_count; id++)
		add_key(&encoder, id);
	put_types(&encoder);
	put_times(&encoder);
	put_comments(&encoder, report->title);
	put_comments(&encoder, report->summary);
	put_runs(&encoder);
	for (uint32_t id = 1; id <= encoder.values.count && !encoder.failed; id++)
		put_sample(&encoder, id);
	put_mappings(&encoder);
	return encoder.failed || out->failed ? -ENOMEM : 0;
}

int pprof_encode(const struct report *report, uint32_t skipped_keys, uint32_t key_count,
		 struct byte_buffer *out)
{
	return encode(report, skipped_keys, key_count, false, out);
}

int pprof_compress(const struct byte_buffer *message, struct byte_buffer *out)
{
	z_stream stream = { .next_in = message->bytes.items, .avail_in = message->bytes.count };

	/* No reader of Protocol Buffers takes more. */
	if (message->bytes.count > INT_MAX ||
	    deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
			 ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		return -ENOMEM;

	stream.avail_out = deflateBound(&stream, stream.avail_in);
	bool ok = vector_reserve(&out->bytes, stream.avail_out);
	stream.next_out = out->bytes.items;
	ok = ok && deflate(&stream, Z_FINISH) == Z_STREAM_END;
	out->bytes.count = stream.total_out;
	deflateEnd(&stream);
	return ok ? 0 : -ENOMEM;
}

int pprof_write(const struct report *report, FILE *stream)
{
	SCOPED(byte_buffer) struct byte_buffer message = { 0 };
	SCOPED(byte_buffer) struct byte_buffer packed = { 0 };
	const struct profile *profile = report->profile;
	int rc = encode(report, 0, profile->keys.count, profile->tick_ms && profile->spans.count,
			&message);

	if (rc == 0)
		rc = pprof_compress(&message, &packed);
	if (rc == 0)
		fwrite(packed.bytes.items, 1, packed.bytes.count, stream);
	return rc;
}
