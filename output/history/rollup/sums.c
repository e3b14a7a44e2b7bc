#include "output/history/rollup/sums.h"

#include "base/scoped.h"
#include "base/sort.h"
#include "output/history/rollup/file.h"
#include "output/history/rollup/rows.h"

enum {
	BUCKET_STACKS = 8192,
	ASIDE_ZSTD_LEVEL = 1,
	ROWS_AT_ONCE = 256,
	MAX_PART_BYTES = 1 << 20,
};

/* A query learns that the rate changed from the weights of rows, so two rates never share one. */
struct sum_key {
	struct profile_key key;
	uint64_t period_ns;
};

struct ranking {
	VECTOR(struct keyed_id) rows;
};

void row_sums_init(struct row_sums *sums, const struct profile *dictionary, uint32_t max_rows)
{
	*sums = (struct row_sums){ dictionary, max_rows, .keys.key_size = sizeof(struct sum_key) };
}

void row_sums_release(struct row_sums *sums)
{
	intern_deinit(&sums->keys);
	vector_deinit(&sums->values);
	for (size_t i = 0; i < sums->buckets.count; i++)
		byte_buffer_release(&sums->buckets.items[i]);
	vector_deinit(&sums->buckets);
	block_codec_deinit(&sums->codec);
}

static bool add_to_table(struct row_sums *sums, struct merged_row row)
{
	struct sum_key key = { .key = row.key };

	if (row.key.state == PROFILE_RUNNING)
		key.period_ns = row.value.of[COLUMN_WEIGHT] / row.value.of[COLUMN_COUNT];

	uint32_t id = intern_add(&sums->keys, &key);
	if (id > sums->values.count)
		return vector_push(&sums->values, row.value);
	if (id)
		profile_value_add(&sums->values.items[id - 1], row.value);
	/* Only forged counts wrap around, and a row needs one. */
	return id && sums->values.items[id - 1].of[COLUMN_COUNT];
}

static struct merged_row row_at(const struct row_sums *sums, uint32_t id)
{
	const struct sum_key *key = intern_key(&sums->keys, id);

	return (struct merged_row){ key->key, sums->values.items[id - 1] };
}

/* A rollup has either no stacks or just one step, so one number serves for both. */
static bool rank_rows(const struct row_sums *sums, struct ranking *out)
{
	if (!vector_reserve(&out->rows, sums->keys.count))
		return false;
	for (uint32_t id = 1; id <= sums->keys.count; id++) {
		struct profile_key key = row_at(sums, id).key;

		out->rows.items[out->rows.count++] =
			(struct keyed_id){ (uint64_t)(key.stack + key.tick) << 32 | key.task, id };
	}
	return sort_by_key(out->rows.items, out->rows.count, sizeof(*out->rows.items));
}

static struct byte_buffer *bucket_at(struct row_sums *sums, size_t index)
{
	while (sums->buckets.count <= index)
		if (!vector_push(&sums->buckets, (struct byte_buffer){ 0 }))
			return NULL;
	return &sums->buckets.items[index];
}

/* Encodes rows of one bucket, as many as suit a part. Returns how many. */
static size_t put_rows(struct row_sums *sums, const struct keyed_id *rows, size_t count)
{
	struct byte_buffer *plain = &sums->codec.plain;
	size_t bucket = row_at(sums, rows[0].id).key.stack / BUCKET_STACKS, done = 0;
	struct row_coder coder = { 0 };

	for (plain->bytes.count = 0; done < count && plain->bytes.count < MAX_PART_BYTES; done++) {
		struct merged_row row = row_at(sums, rows[done].id);

		if (row.key.stack / BUCKET_STACKS != bucket)
			break;
		rollup_row_put(&coder, row, plain);
	}
	return done;
}

static void put_tasks(const struct row_sums *sums, const struct keyed_id *rows, size_t count,
		      struct byte_buffer *out)
{
	size_t code_count = 2 * ((size_t)sums->dictionary->tasks.count + 1);
	SCOPED(heap) bool *has_code = calloc(code_count, sizeof(*has_code));

	out->failed |= !has_code;
	for (size_t i = 0; has_code && i < count; i++) {
		struct profile_key key = row_at(sums, rows[i].id).key;

		has_code[2 * (size_t)key.task + (key.state != PROFILE_RUNNING)] = true;
	}
	for (size_t code = 0, last = 0; has_code && code < code_count; code++) {
		if (!has_code[code])
			continue;
		put_varint(out, code - last);
		last = code;
	}
}

static void clear_table(struct row_sums *sums)
{
	intern_clear(&sums->keys);
	sums->values.count = 0;
}

/* Empties the table into `out`, or if that is NULL, into the buckets. */
static bool write_table(struct row_sums *sums, int zstd_level, struct byte_buffer *out)
{
	SCOPED(vector) struct ranking ranking = { 0 };
	bool ok = rank_rows(sums, &ranking);

	for (size_t first = 0, count; ok && first < ranking.rows.count; first += count) {
		const struct keyed_id *rows = &ranking.rows.items[first];
		struct byte_buffer *parts =
			out ?: bucket_at(sums, row_at(sums, rows[0].id).key.stack / BUCKET_STACKS);
		SCOPED(byte_buffer) struct byte_buffer tasks = { 0 };

		count = put_rows(sums, rows, ranking.rows.count - first);
		/* A reader takes all steps of a rollup with stacks, but may skip some of totals. */
		if (out && sums->dictionary->stacks.count)
			put_tasks(sums, rows, count, &tasks);
		if (parts)
			rollup_part_put(&sums->codec, ROLLUP_SUMS, &tasks, zstd_level, parts);
		ok = parts && !parts->failed;
	}
	clear_table(sums);
	return ok;
}

bool row_sums_add(struct row_sums *sums, struct merged_row row)
{
	return add_to_table(sums, row) &&
	       (sums->keys.count < sums->max_rows || write_table(sums, ASIDE_ZSTD_LEVEL, NULL));
}

static bool add_part_to_table(struct row_sums *sums, struct cursor *parts)
{
	struct row_reader reader = { .dictionary = sums->dictionary };
	struct packed_part part;
	bool ok = rollup_part_next(parts, &part) &&
		  rollup_part_unpack(&part, &sums->codec, &reader.bytes) == 0;

	while (ok && cursor_remaining(&reader.bytes)) {
		struct profile_key keys[ROWS_AT_ONCE];
		struct profile_value values[ROWS_AT_ONCE];
		size_t count = rollup_rows_get(&reader, ROWS_AT_ONCE, keys, values);

		for (size_t i = 0; ok && i < count; i++)
			ok = add_to_table(sums, (struct merged_row){ keys[i], values[i] });
	}
	return ok && !reader.bytes.failed;
}

/* Fills the table with the final sums of one turn. There is a turn for each bucket, or else one. */
static bool fill_table(struct row_sums *sums, size_t turn)
{
	if (!sums->buckets.count)
		return true;
	if (turn == 0 && !write_table(sums, ASIDE_ZSTD_LEVEL, NULL))
		return false;

	struct byte_buffer *bucket = &sums->buckets.items[turn];
	struct cursor parts = cursor_over(bucket->bytes.items, bucket->bytes.count);
	bool ok = true;

	while (ok && cursor_remaining(&parts))
		ok = add_part_to_table(sums, &parts);
	byte_buffer_release(bucket);
	return ok;
}

bool row_sums_move(struct row_sums *sums, const struct tree_place *places, struct row_sums *to)
{
	bool ok = true;

	for (size_t turn = 0; ok && (turn == 0 || turn < sums->buckets.count); turn++) {
		ok = fill_table(sums, turn);
		for (uint32_t id = 1; ok && id <= sums->keys.count; id++) {
			struct merged_row row = row_at(sums, id);

			row.key.stack = places[row.key.stack].position;
			ok = row_sums_add(to, row);
		}
		clear_table(sums);
	}
	return ok;
}

bool row_sums_write(struct row_sums *sums, int zstd_level, struct byte_buffer *out)
{
	bool ok = true;

	for (size_t turn = 0; ok && (turn == 0 || turn < sums->buckets.count); turn++)
		ok = fill_table(sums, turn) && write_table(sums, zstd_level, out);
	return ok;
}
