#include "output/pprof/write.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "base/sort.h"
#include "output/pprof/gzip.h"
#include "output/pprof/schema.h"
#include "output/pprof/timeline.h"
#include "output/stack_walk.h"

enum {
	TEXT_SIZE = 2048,
	FLUSHED_BYTES = 256 << 10,
	MANY_KEYS = 200000, /* From here on, zlib's usual level is a wait of seconds. */
	KEYS_AHEAD = 16,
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

/* What is worked out once for each of the profile's tasks. */
struct task_memo {
	bool is_known;
	uint32_t line; /* Tasks that share a line of folded text have the same. */
	/* Where its labels are in `task_labels`. */
	size_t labels_start;
	size_t labels_size;
};

/* What one line of folded text has added up so far. */
struct line_sum {
	uint32_t stack;
	uint64_t amount;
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
	/* If there is a stream, `out` is emptied into it from time to time. */
	FILE *stream;
	struct gzip_writer gzip;
	struct byte_buffer packed;
	bool keeps_times;
	bool counts_waits;
	bool counts_cpu_samples; /* Beside the waits. */
	bool failed;

	uint32_t string_count;
	VECTOR(uint32_t) string_ids; /* By the profile's string. */
	struct intern_table own_texts; /* Those that the profile does not have. */
	VECTOR(uint32_t) own_text_ids;
	struct intern_table functions;
	struct intern_table mapping_keys;
	VECTOR(struct mapping) mappings;
	struct intern_table places;
	VECTOR(bool) place_is_written;

	/* Each key is ranked by its stack. Those that one sample sums are neighbours. */
	VECTOR(struct ranked_id) keys;
	struct profile_value total;
	VECTOR(struct task_memo) tasks;
	struct byte_buffer task_labels;
	struct intern_table lines; /* Tasks, as folded text tells them apart. */
	VECTOR(struct line_sum) line_sums;

	struct stack_walk walk;
	VECTOR(struct path) paths;
	VECTOR(uint32_t) sample_places; /* Those of one sample, the leaf first. */
	struct byte_buffer stack_field; /* The same, as a sample has them. */
	struct byte_buffer row, part, moments;
};

static void encoder_release(struct encoder *encoder)
{
	gzip_writer_release(&encoder->gzip);
	byte_buffer_release(&encoder->packed);
	vector_deinit(&encoder->string_ids);
	intern_deinit(&encoder->own_texts);
	vector_deinit(&encoder->own_text_ids);
	intern_deinit(&encoder->functions);
	intern_deinit(&encoder->mapping_keys);
	vector_deinit(&encoder->mappings);
	intern_deinit(&encoder->places);
	vector_deinit(&encoder->place_is_written);
	vector_deinit(&encoder->keys);
	vector_deinit(&encoder->tasks);
	byte_buffer_release(&encoder->task_labels);
	intern_deinit(&encoder->lines);
	vector_deinit(&encoder->line_sums);
	stack_walk_release(&encoder->walk);
	vector_deinit(&encoder->paths);
	vector_deinit(&encoder->sample_places);
	byte_buffer_release(&encoder->row);
	byte_buffer_release(&encoder->part);
	byte_buffer_release(&encoder->moments);
	byte_buffer_release(&encoder->stack_field);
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

/* Writes the text if `id` is still 0. */
static uint32_t put_once(struct encoder *encoder, uint32_t *id, const char *text)
{
	if (!*id) {
		*id = ++encoder->string_count;
		wire_put_bytes(encoder->out, PPROF_STRING, text, strlen(text));
	}
	return *id;
}

static uint32_t string_id(struct encoder *encoder, uint32_t string)
{
	return string ? put_once(encoder, &encoder->string_ids.items[string],
				 profile_string(encoder->profile, string)) :
			0;
}

static uint32_t text_id(struct encoder *encoder, const char *text)
{
	uint32_t string = intern_find(&encoder->profile->strings, text);
	if (string)
		return string_id(encoder, string);

	uint32_t own = add_row(encoder, &encoder->own_texts, &encoder->own_text_ids, text);
	return own ? put_once(encoder, &encoder->own_text_ids.items[own - 1], text) : 0;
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

/* Whether the innermost location of the stack is left out. */
static bool is_hidden(const struct encoder *encoder, uint32_t stack)
{
	const struct profile *profile = encoder->profile;

	if (!encoder->view->no_kernel)
		return false;

	uint32_t frame = profile_location(profile, profile_stack(profile, stack)->location)->frame;
	return profile_frame(profile, frame)->kind == FRAME_KERNEL;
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

static void make_stack_field(struct encoder *encoder, uint32_t stack)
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
	encoder->stack_field.bytes.count = 0;
	wire_put_nested(&encoder->stack_field, PPROF_SAMPLE_LOCATION, &encoder->part);
}

static void put_label(struct encoder *encoder, const char *key, unsigned field, uint64_t value)
{
	if (!value)
		return;
	wire_put_number(&encoder->part, PPROF_LABEL_KEY, text_id(encoder, key));
	wire_put_number(&encoder->part, field, value);
	wire_put_nested(&encoder->row, PPROF_SAMPLE_LABEL, &encoder->part);
}

/* Call it between rows. */
static const struct task_memo *memo_of_task(struct encoder *encoder, uint32_t id)
{
	const struct view *view = encoder->view;
	struct task_memo *memo = &encoder->tasks.items[id];
	if (memo->is_known)
		return memo;

	/* Arguments can hold secrets, so they are there only for one who asked to see them. */
	struct profile_task task = *profile_task(encoder->profile, id);
	for (size_t i = 0; i < LABEL_COUNT; i++)
		if (i != LABEL_COMMAND || view->grouping == GROUP_BY_COMMAND)
			put_label(encoder, pprof_label_keys[i], PPROF_LABEL_TEXT,
				  string_id(encoder, task.labels[i]));
	put_label(encoder, PPROF_PID_KEY, PPROF_LABEL_NUMBER, task.pid);

	view_trim_task(&(struct view){ .grouping = view->grouping, .threads = view->threads },
		       &task);
	*memo = (struct task_memo){ true,
				    add_row(encoder, &encoder->lines, &encoder->line_sums, &task),
				    encoder->task_labels.bytes.count, encoder->row.bytes.count };
	put_bytes(&encoder->task_labels, encoder->row.bytes.items, encoder->row.bytes.count);
	encoder->failed |= encoder->task_labels.failed;
	encoder->row.bytes.count = 0;
	return memo;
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

/* Folded text rounds once for each line, so the samples that share one carry the remainder on. */
static uint64_t count_of(struct encoder *encoder, const struct task_memo *task, uint32_t stack,
			 struct profile_value value)
{
	const struct view *view = encoder->view;
	if (!view->weight_per_count)
		return value.of[COLUMN_COUNT];

	struct line_sum *sum = &encoder->line_sums.items[task->line - 1];
	if (sum->stack != stack)
		*sum = (struct line_sum){ .stack = stack };

	uint64_t before = view_count(view, sum->amount);
	sum->amount += view_amount(view, value);
	return view_count(view, sum->amount) - before;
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

static void put_sample(struct encoder *encoder, const struct profile_key *key,
		       struct profile_value value)
{
	const struct task_memo *task = memo_of_task(encoder, key->task);
	bool is_wait = key->state != PROFILE_RUNNING;

	if (encoder->failed)
		return;
	put_bytes(&encoder->row, encoder->stack_field.bytes.items,
		  encoder->stack_field.bytes.count);
	put_varint(&encoder->part, count_of(encoder, task, key->stack, value));
	for (enum profile_column column = 0; column < PROFILE_COLUMNS; column++)
		if (is_further_value(encoder->profile, column))
			put_varint(&encoder->part, value.of[column]);
	if (encoder->counts_waits)
		put_varint(&encoder->part, is_wait ? value.of[COLUMN_COUNT] : 0);
	if (encoder->counts_cpu_samples)
		put_varint(&encoder->part, is_wait ? 0 : value.of[COLUMN_COUNT]);
	wire_put_nested(&encoder->row, PPROF_SAMPLE_VALUE, &encoder->part);

	if (task->labels_size)
		put_bytes(&encoder->row, encoder->task_labels.bytes.items + task->labels_start,
			  task->labels_size);
	if (key->verdict != PROFILE_EXACT)
		put_label(encoder, PPROF_VERDICT_KEY, PPROF_LABEL_TEXT,
			  text_id(encoder, pprof_verdicts[key->verdict]));
	if (encoder->counts_waits)
		put_wait_labels(encoder, key->state, value.of[COLUMN_LONGEST_WAIT]);
	if (encoder->keeps_times)
		wire_put_nested(&encoder->row, PPROF_SAMPLE_MOMENTS, &encoder->moments);
	wire_put_nested(encoder->out, PPROF_SAMPLE, &encoder->row);
}

/* The key at this place in the order, without its tick and its hidden frames. */
static struct profile_key sample_key_at(const struct encoder *encoder, size_t index)
{
	struct profile_key key = *profile_key(encoder->profile, encoder->keys.items[index].id);

	key.tick = 0;
	key.stack = encoder->keys.items[index].rank;
	return key;
}

static struct profile_value take_key_at(struct encoder *encoder, size_t index)
{
	const struct profile *profile = encoder->profile;
	const struct view *view = encoder->view;
	uint32_t id = encoder->keys.items[index].id;
	struct profile_value value = profile->values.items[id - 1];

	if (index + KEYS_AHEAD < encoder->keys.count) {
		uint32_t later = encoder->keys.items[index + KEYS_AHEAD].id;

		__builtin_prefetch(profile_key(profile, later));
		__builtin_prefetch(&profile->values.items[later - 1]);
	}
	if (encoder->keeps_times)
		pprof_moment_put(&encoder->moments, profile_key(profile, id)->tick,
				 view_count(view, view_amount(view, value)) ?: 1);
	return value;
}

static void flush(struct encoder *encoder, bool is_last)
{
	struct byte_buffer *packed = &encoder->packed;

	if (!encoder->stream || (!is_last && encoder->out->bytes.count < FLUSHED_BYTES))
		return;
	encoder->failed =
		encoder->failed || !gzip_writer_add(&encoder->gzip, encoder->out, is_last, packed);
	if (!encoder->failed)
		fwrite(packed->bytes.items, 1, packed->bytes.count, encoder->stream);
	encoder->out->bytes.count = packed->bytes.count = 0;
}

static void put_samples(struct encoder *encoder)
{
	for (size_t next = 0; next < encoder->keys.count && !encoder->failed;) {
		struct profile_key key = sample_key_at(encoder, next), later = key;
		struct profile_value sum = { 0 };

		if (!next || key.stack != encoder->keys.items[next - 1].rank)
			make_stack_field(encoder, key.stack);
		while (memcmp(&key, &later, sizeof(key)) == 0) {
			profile_value_add(&sum, take_key_at(encoder, next));
			if (++next == encoder->keys.count)
				break;
			later = sample_key_at(encoder, next);
		}
		encoder->failed |= encoder->stack_field.failed;
		put_sample(encoder, &key, sum);
		flush(encoder, false);
	}
}

/*
 * Sorts by stack, task, verdict and state. Samples that share a stack then share the work of
 * spelling it, and compress well.
 */
static bool sort_keys(struct encoder *encoder, uint32_t skipped_keys, uint32_t key_count)
{
	const struct profile *profile = encoder->profile;
	size_t count = 0;

	if (!vector_reserve(&encoder->keys, key_count))
		return false;

	struct ranked_id *keys = encoder->keys.items;
	for (uint32_t id = skipped_keys + 1; id <= skipped_keys + key_count; id++) {
		const struct profile_key *key = profile_key(profile, id);

		if (profile_value_is_empty(profile->values.items[id - 1]))
			continue;
		profile_value_add(&encoder->total, profile->values.items[id - 1]);
		encoder->counts_cpu_samples |=
			encoder->counts_waits && key->state == PROFILE_RUNNING;
		keys[count++] = (struct ranked_id){ id, (key->task * PROFILE_VERDICT_COUNT +
							 key->verdict) * PROFILE_STATE_COUNT +
								key->state };
	}
	encoder->keys.count = count;
	if (!sort_by_rank(keys, count))
		return false;
	for (size_t i = 0; i < count; i++) {
		uint32_t stack = profile_key(profile, keys[i].id)->stack;

		while (stack && is_hidden(encoder, stack))
			stack = profile_stack(profile, stack)->caller;
		keys[i].rank = stack;
	}
	return sort_by_rank(keys, count);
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
	struct profile_value total = encoder->total;

	if (!profile->measure.columns[COLUMN_WEIGHT].unit[0] || !counts_samples)
		return profile->period;
	if (is_further_value(profile, COLUMN_WEIGHT) && encoder->view->weight_per_count)
		return encoder->view->weight_per_count;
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

/* With a stream, the message goes there in gzip, has a timeline, and only passes through `out`. */
static int encode(const struct report *report, uint32_t skipped_keys, uint32_t key_count,
		  struct byte_buffer *out, FILE *stream)
{
	const struct profile *profile = report->profile;
	SCOPED(encoder)
	struct encoder encoder = {
		.profile = profile,
		.view = report->view,
		.out = out,
		.stream = stream,
		.keeps_times = stream && profile->tick_ms && profile->spans.count,
		.counts_waits =
			profile->measure.shown == COLUMN_WEIGHT && profile_weighs_time(profile),
		.walk = { profile, report->view->no_kernel, add_path, .context = &encoder },
		.functions.key_size = sizeof(struct function_key),
		.mapping_keys.key_size = sizeof(struct mapping_key),
		.places.key_size = sizeof(struct place),
		.lines.key_size = sizeof(struct profile_task)
	};
	int level = key_count < MANY_KEYS ? Z_DEFAULT_COMPRESSION : Z_BEST_SPEED;

	if (!sort_keys(&encoder, skipped_keys, key_count) ||
	    !vector_zero(&encoder.string_ids, (size_t)profile->strings.count + 1) ||
	    !vector_zero(&encoder.tasks, (size_t)profile->tasks.count + 1) ||
	    (stream && !gzip_writer_init(&encoder.gzip, level)))
		return -ENOMEM;
	wire_put_bytes(out, PPROF_STRING, "", 0);
	put_types(&encoder);
	put_times(&encoder);
	put_comments(&encoder, report->title);
	put_comments(&encoder, report->summary);
	put_runs(&encoder);
	put_samples(&encoder);
	put_mappings(&encoder);
	flush(&encoder, true);
	return encoder.failed || out->failed ? -ENOMEM : 0;
}

int pprof_encode(const struct report *report, uint32_t skipped_keys, uint32_t key_count,
		 struct byte_buffer *out)
{
	return encode(report, skipped_keys, key_count, out, NULL);
}

int pprof_compress(const struct byte_buffer *message, struct byte_buffer *out)
{
	SCOPED(gzip_writer) struct gzip_writer gzip = { 0 };
	bool ok = gzip_writer_init(&gzip, Z_DEFAULT_COMPRESSION) &&
		  gzip_writer_add(&gzip, message, true, out);

	return ok ? 0 : -ENOMEM;
}

int pprof_write(const struct report *report, FILE *stream)
{
	SCOPED(byte_buffer) struct byte_buffer part = { 0 };

	return encode(report, 0, report->profile->keys.count, &part, stream);
}
