#include "output/pprof/write.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "base/sort.h"
#include "output/pprof/gzip.h"
#include "output/pprof/location_table.h"
#include "output/pprof/schema.h"
#include "output/pprof/timeline.h"

enum {
	FLUSHED_BYTES = 256 << 10,
	MANY_KEYS = 200000, /* From here on, zlib's usual level is a wait of seconds. */
	KEYS_AHEAD = 16,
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

struct encoder {
	const struct profile *profile;
	const struct view *view;
	struct byte_buffer *out; /* It is marked as failed when memory runs out. */
	struct gzip_stream *gzip; /* If there is one, `out` is emptied into it from time to time. */
	bool keeps_times;
	bool counts_waits;
	bool counts_cpu_samples; /* Beside the waits. */

	struct pprof_strings strings;
	struct pprof_locations locations;

	/* Each key is ranked by its stack. Those that one sample sums are neighbours. */
	VECTOR(struct ranked_id) keys;
	struct profile_value total;
	VECTOR(struct task_memo) tasks;
	struct byte_buffer task_labels;
	struct intern_table lines; /* Tasks, as folded text tells them apart. */
	VECTOR(struct line_sum) line_sums;

	struct byte_buffer stack_field; /* Of the last sample. */
	struct byte_buffer row, part, moments;
};

static void encoder_release(struct encoder *encoder)
{
	pprof_strings_release(&encoder->strings);
	pprof_locations_release(&encoder->locations);
	vector_deinit(&encoder->keys);
	vector_deinit(&encoder->tasks);
	byte_buffer_release(&encoder->task_labels);
	intern_deinit(&encoder->lines);
	vector_deinit(&encoder->line_sums);
	byte_buffer_release(&encoder->row);
	byte_buffer_release(&encoder->part);
	byte_buffer_release(&encoder->moments);
	byte_buffer_release(&encoder->stack_field);
}

static uint32_t text_id(struct encoder *encoder, const char *text)
{
	return pprof_text_id(&encoder->strings, text);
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
				  pprof_string_id(&encoder->strings, task.labels[i]));
	put_label(encoder, PPROF_PID_KEY, PPROF_LABEL_NUMBER, task.pid);

	view_trim_task(&(struct view){ .grouping = view->grouping, .threads = view->threads },
		       &task);
	*memo = (struct task_memo){ true,
				    intern_with_row(&encoder->lines, &encoder->line_sums, &task,
						    &encoder->out->failed),
				    encoder->task_labels.bytes.count, encoder->row.bytes.count };
	put_bytes(&encoder->task_labels, encoder->row.bytes.items, encoder->row.bytes.count);
	encoder->out->failed |= encoder->task_labels.failed;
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

	if (encoder->out->failed)
		return;
	put_bytes(&encoder->row, encoder->stack_field.bytes.items,
		  encoder->stack_field.bytes.count);
	put_varint(&encoder->part, count_of(encoder, task, key->stack, value));
	for (enum profile_column column = 0; column < PROFILE_COLUMNS; column++)
		if (is_further_value(encoder->profile, column))
			put_varint(&encoder->part, value.of[column]);
	if (profile_is_heap(encoder->profile))
		put_varint(&encoder->part, value.of[COLUMN_COUNT]);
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
		wire_put_nested(&encoder->row,
				profile_is_heap(encoder->profile) ? PPROF_SAMPLE_HEAP_MOMENTS :
								    PPROF_SAMPLE_MOMENTS,
				&encoder->moments);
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
	if (encoder->keeps_times && profile_is_heap(profile))
		pprof_heap_moment_put(&encoder->moments, profile_key(profile, id)->tick, value);
	else if (encoder->keeps_times)
		pprof_moment_put(&encoder->moments, profile_key(profile, id)->tick,
				 view_count(view, view_amount(view, value)) ?: 1);
	return value;
}

static void put_samples(struct encoder *encoder)
{
	for (size_t next = 0; next < encoder->keys.count && !encoder->out->failed;) {
		struct profile_key key = sample_key_at(encoder, next), later = key;
		struct profile_value sum = { 0 };

		if (!next || key.stack != encoder->keys.items[next - 1].rank) {
			encoder->stack_field.bytes.count = 0;
			pprof_locations_put_stack(&encoder->locations, key.stack,
						  &encoder->stack_field);
		}
		while (memcmp(&key, &later, sizeof(key)) == 0) {
			profile_value_add(&sum, take_key_at(encoder, next));
			if (++next == encoder->keys.count)
				break;
			later = sample_key_at(encoder, next);
		}
		encoder->out->failed |= encoder->stack_field.failed;
		put_sample(encoder, &key, sum);
		if (encoder->gzip && encoder->out->bytes.count >= FLUSHED_BYTES)
			gzip_stream_take(encoder->gzip, encoder->out);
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
	if (!total.of[COLUMN_COUNT])
		return 0;
	return total.of[profile_is_heap(profile) ? COLUMN_ALLOCATED : COLUMN_WEIGHT] /
	       total.of[COLUMN_COUNT];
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
	if (profile_is_heap(profile)) {
		put_type(encoder, PPROF_SAMPLE_TYPE, "samples", "count");
		wire_put_number(encoder->out, PPROF_DEFAULT_TYPE, text_id(encoder, weight->name));
	}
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

		encoder->out->failed |= !line;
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

/* With `gzip`, the message has a timeline, and all but its end only passes through `out`. */
static int encode(const struct report *report, uint32_t skipped_keys, uint32_t key_count,
		  struct byte_buffer *out, struct gzip_stream *gzip)
{
	const struct profile *profile = report->profile;
	SCOPED(encoder)
	struct encoder encoder = { .profile = profile,
				   .view = report->view,
				   .out = out,
				   .gzip = gzip,
				   .keeps_times = gzip && profile->tick_ms && profile->spans.count,
				   .counts_waits = profile->measure.shown == COLUMN_WEIGHT &&
						   profile_weighs_time(profile),
				   .lines.key_size = sizeof(struct profile_task) };

	pprof_strings_init(&encoder.strings, profile, out);
	pprof_locations_init(&encoder.locations, &encoder.strings, report->view->no_kernel);
	if (out->failed || !sort_keys(&encoder, skipped_keys, key_count) ||
	    !vector_zero(&encoder.tasks, (size_t)profile->tasks.count + 1))
		return -ENOMEM;
	put_types(&encoder);
	put_times(&encoder);
	put_comments(&encoder, report->title);
	put_comments(&encoder, report->summary);
	put_runs(&encoder);
	put_samples(&encoder);
	pprof_locations_put_mappings(&encoder.locations);
	return out->failed ? -ENOMEM : 0;
}

int pprof_encode(const struct report *report, uint32_t skipped_keys, uint32_t key_count,
		 struct byte_buffer *out)
{
	return encode(report, skipped_keys, key_count, out, NULL);
}

int pprof_compress(const struct byte_buffer *message, struct byte_buffer *out)
{
	return gzip_whole(message, out) ? 0 : -ENOMEM;
}

int pprof_write(const struct report *report, FILE *stream)
{
	uint32_t key_count = report->profile->keys.count;
	SCOPED(byte_buffer) struct byte_buffer part = { 0 };
	SCOPED(gzip_stream) struct gzip_stream gzip = { 0 };
	bool ok = gzip_stream_init(&gzip, stream,
				   key_count < MANY_KEYS ? Z_DEFAULT_COMPRESSION : Z_BEST_SPEED) &&
		  encode(report, 0, key_count, &part, &gzip) == 0 &&
		  gzip_stream_finish(&gzip, &part);

	return ok ? 0 : -ENOMEM;
}
