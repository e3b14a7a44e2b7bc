#include "output/history/rollup/builder.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "output/history/payload.h"
#include "output/history/planner.h"
#include "output/history/rollup/origin.h"
#include "output/history/rollup/rows.h"
#include "output/history/rollup/sums.h"
#include "output/profile_order.h"

enum {
	ZSTD_LEVEL = 7,
	MAX_PART_WAITS = 64 << 10,
};

struct builder {
	const struct store_rollup *rollup;
	struct profile dictionary;
	struct row_sums sums;
	VECTOR(struct merged_row) long_waits;
	struct block_codec codec;
	struct byte_buffer parts;
	int refusal;
};

static void builder_release(struct builder *builder)
{
	profile_deinit(&builder->dictionary);
	row_sums_release(&builder->sums);
	block_codec_deinit(&builder->codec);
	vector_deinit(&builder->long_waits);
	byte_buffer_release(&builder->parts);
}

/*
 * A query spreads a long wait over the time that it covers, and how depends on its range. So one
 * that began before its step is kept as it is, and is spread when the rollup is read.
 */
static bool take_row(void *context, const struct profile *from, struct merged_row row,
		     bool is_summed)
{
	struct builder *builder = context;
	int64_t offset_ms = profile_time_of(from, row.key.tick) - builder->rollup->start_ms;
	int64_t step_ms = builder->rollup->step_ms;

	if (!is_summed && row.value.of[COLUMN_LONGEST_WAIT]) {
		/* The format allows other ticks than the daemon's, but a rollup does not. */
		if (from->origin_ms || from->tick_ms != MS_PER_SECOND) {
			builder->refusal = -EBADMSG;
			return false;
		}
		if (waits_reach_before(row.value, from->tick_ms, offset_ms % step_ms))
			return vector_push(&builder->long_waits, row);
	}
	row.key.tick = offset_ms / step_ms;
	return row_sums_add(&builder->sums, row);
}

static void on_segment(void *context, const struct store_segment *segment, int rc,
		       const struct segment_report *report)
{
	struct builder *builder = context;

	if (rc < 0 && rc != -EEXIST)
		builder->refusal = rc;
	else if (rc < 0 || !segment_is_whole(report) || report->repeated_blocks ||
		 segment_has_lost_blocks(segment, report) || report->start_ms < segment->start_ms ||
		 report->end_ms > segment->end_ms)
		builder->refusal = -EBADMSG;
}

static int gather(struct builder *builder, const struct store *store)
{
	const struct store_rollup *rollup = builder->rollup;
	struct selection selection = {
		rollup->start_ms, rollup->end_ms, .stacks = rollup->has_stacks,
		.lines = true,	  .waits = true,  .sink = &(struct row_sink){ take_row, builder }
	};
	struct merger merger;

	/* The planner then takes no rollup whose steps are longer than this one's. */
	builder->dictionary.origin_ms = rollup->start_ms;
	builder->dictionary.tick_ms = rollup->step_ms;
	merger_init(&merger, &builder->dictionary, selection);

	int rc = planner_read(store, &merger,
			      (struct scan){ STORE_OLDEST_FIRST, on_segment, .context = builder });
	merger_deinit(&merger);
	builder->dictionary.tick_ms = 0; /* A payload cannot have so long a tick. */
	return builder->refusal ?: rc;
}

/*
 * In depth-first order a reader goes through its tables from end to end, and a program's stacks lie
 * together, so that a filter skips most parts.
 */
static bool order_stacks(struct builder *builder)
{
	SCOPED(heap) struct tree_place *places = tree_places(&builder->dictionary.stacks);
	SCOPED(row_sums) struct row_sums unordered = builder->sums;

	row_sums_init(&builder->sums, unordered.dictionary, unordered.max_rows);
	if (!places || !profile_move_stacks(&builder->dictionary, places))
		return false;
	for (size_t i = 0; i < builder->long_waits.count; i++) {
		struct profile_key *key = &builder->long_waits.items[i].key;

		key->stack = places[key->stack].position;
	}
	return row_sums_move(&unordered, places, &builder->sums);
}

static void put_long_waits(struct builder *builder)
{
	for (size_t i = 0, count = builder->long_waits.count; i < count;) {
		struct row_coder coder = { 0 };

		for (size_t end = i + MAX_PART_WAITS; i < end && i < count; i++)
			rollup_row_put(&coder, builder->long_waits.items[i], &builder->codec.plain);
		rollup_part_put(&builder->codec, ROLLUP_LONG_WAITS, NULL, ZSTD_LEVEL,
				&builder->parts);
	}
}

static bool write_parts(struct builder *builder)
{
	struct byte_buffer *parts = &builder->parts;

	if (builder->rollup->has_stacks && !order_stacks(builder))
		return false;
	payload_write(&builder->dictionary, &builder->codec.plain);
	rollup_part_put(&builder->codec, ROLLUP_DICTIONARY, NULL, ZSTD_LEVEL, parts);
	put_long_waits(builder);
	block_codec_deinit(&builder->codec);
	return !parts->failed && row_sums_write(&builder->sums, ZSTD_LEVEL, parts);
}

int rollup_build(const struct store *store, const struct store_rollup *rollup,
		 struct rollup_limits limits, int output_fd)
{
	SCOPED(builder) struct builder builder = { .rollup = rollup };
	struct rollup_origin origin = { .stamp = rollup_stamp(store, rollup) };

	profile_init(&builder.dictionary);
	row_sums_init(&builder.sums, &builder.dictionary, limits.max_rows);

	int rc = rollup_hash_contents(store, rollup, &origin.contents);
	if (rc == 0)
		rc = gather(&builder, store);
	if (rc < 0)
		return rc;
	if (!write_parts(&builder))
		return -ENOMEM;
	if (ROLLUP_HEADER_BYTES + builder.parts.bytes.count > limits.max_bytes)
		return -EFBIG;
	return rollup_file_write(output_fd, rollup, origin, &builder.parts);
}
