#include "output/history/rollup/builder.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "output/history/payload.h"
#include "output/history/planner.h"
#include "output/history/rollup/origin.h"
#include "output/history/rollup/rows.h"
#include "output/history/rollup/sums.h"

enum {
	ZSTD_LEVEL = 7,
	MAX_WAITS_PART_BYTES = 1 << 20,
};

struct builder {
	const struct store_rollup *rollup;
	struct profile dictionary;
	struct row_sums sums;
	struct block_codec codec; /* It holds the long waits that are not in a part yet. */
	struct row_coder wait_coder;
	struct byte_buffer wait_parts;
	struct byte_buffer parts;
	int refusal;
};

static void builder_release(struct builder *builder)
{
	profile_deinit(&builder->dictionary);
	row_sums_release(&builder->sums);
	block_codec_deinit(&builder->codec);
	byte_buffer_release(&builder->wait_parts);
	byte_buffer_release(&builder->parts);
}

static bool end_part_of_waits(struct builder *builder)
{
	if (builder->codec.plain.bytes.count)
		rollup_part_put(&builder->codec, ROLLUP_LONG_WAITS, ZSTD_LEVEL,
				&builder->wait_parts);
	builder->wait_coder = (struct row_coder){ 0 };
	return !builder->wait_parts.failed && !builder->codec.plain.failed;
}

/*
 * A query spreads a long wait over the time that it covers, and how depends on its range. So one
 * that began before its step is kept as it is, and is spread when the rollup is read.
 */
static bool take_row(void *context, struct merged_row row, int64_t time_ms, uint32_t tick_ms)
{
	struct builder *builder = context;
	int64_t into_step_ms = time_ms - profile_time_of(&builder->dictionary, row.key.tick);

	/* The format allows other ticks than the daemon's, but a wait's end would then be moved. */
	if (tick_ms && row.value.of[COLUMN_LONGEST_WAIT] &&
	    (tick_ms != MS_PER_SECOND || time_ms % MS_PER_SECOND)) {
		builder->refusal = -EBADMSG;
		return false;
	}
	if (!waits_reach_before(row.value, tick_ms, into_step_ms))
		return row_sums_add(&builder->sums, row);

	row.key.tick = (time_ms - builder->rollup->start_ms) / MS_PER_SECOND;
	rollup_row_put(&builder->wait_coder, row, &builder->codec.plain);
	return builder->codec.plain.bytes.count < MAX_WAITS_PART_BYTES ||
	       end_part_of_waits(builder);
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
	struct selection selection = { rollup->start_ms,
				       rollup->end_ms,
				       .stacks = rollup->has_stacks,
				       .lines = true,
				       .waits = true,
				       .sink = &(struct row_sink){ take_row, builder } };
	struct merger merger;

	builder->dictionary.origin_ms = rollup->start_ms;
	builder->dictionary.tick_ms = rollup->step_ms;
	merger_init(&merger, &builder->dictionary, selection);

	int rc = planner_read(store, &merger,
			      (struct scan){ STORE_OLDEST_FIRST, on_segment, .context = builder });
	merger_deinit(&merger);
	return builder->refusal ?: rc;
}

static bool write_parts(struct builder *builder)
{
	struct byte_buffer *parts = &builder->parts;

	if (!end_part_of_waits(builder))
		return false;
	/* The header has the step, which may be longer than a block's tick can be. */
	builder->dictionary.tick_ms = 0;
	payload_write(&builder->dictionary, &builder->codec.plain);
	rollup_part_put(&builder->codec, ROLLUP_DICTIONARY, ZSTD_LEVEL, parts);
	block_codec_deinit(&builder->codec);
	put_bytes(parts, builder->wait_parts.bytes.items, builder->wait_parts.bytes.count);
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
