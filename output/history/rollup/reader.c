#include "output/history/rollup/reader.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "output/history/payload.h"
#include "output/history/rollup/origin.h"
#include "output/merge/batches.h"

enum {
	ROWS_AT_ONCE = 4096 /* They stay in the CPU's cache until the merger has them. */
};

void rollup_reader_init(struct rollup_reader *reader)
{
	*reader = (struct rollup_reader){ 0 };
	profile_init(&reader->dictionary);
}

void rollup_reader_release(struct rollup_reader *reader)
{
	byte_buffer_release(&reader->parts);
	block_codec_deinit(&reader->codec);
	profile_deinit(&reader->dictionary);
}

bool rollup_reader_load(struct rollup_reader *reader, const struct store *store,
			const struct store_rollup *rollup)
{
	SCOPED(fd) int fd = store_open_rollup(store, rollup);
	struct rollup_origin origin;

	return fd >= 0 && rollup_file_read_origin(fd, rollup, &origin) == 0 &&
	       rollup_is_current(store, rollup, origin) &&
	       rollup_file_read_parts(fd, rollup, &reader->parts) == 0;
}

/* Gives the dictionary the next rows as its samples. Those outside the hole are left empty. */
static int take_rows(struct profile *profile, struct row_reader *rows, struct hole hole)
{
	intern_clear(&profile->keys);

	struct profile_key *keys = intern_extend(&profile->keys, ROWS_AT_ONCE);
	if (!keys || !vector_reserve(&profile->values, ROWS_AT_ONCE))
		return -ENOMEM;

	size_t count = rollup_rows_get(rows, ROWS_AT_ONCE, keys, profile->values.items);
	intern_truncate(&profile->keys, count);
	profile->values.count = count;
	for (size_t i = 0; i < count; i++)
		if (!hole_has_time(hole, profile_time_of(profile, keys[i].tick)))
			profile->values.items[i] = (struct profile_value){ 0 };
	return rows->bytes.failed ? -EBADMSG : 0;
}

/* Asks of each task what its rows would, so that a filter knows as much as after a scan. */
static bool leaves_out_all(struct merge *merge, struct cursor tasks)
{
	bool takes_any = !cursor_remaining(&tasks);

	for (uint64_t code = 0; cursor_remaining(&tasks) && !takes_any;) {
		code += cursor_uleb(&tasks);
		takes_any = code / 2 == 0 || code / 2 > merge->from->tasks.count ||
			    merge_takes_task(merge, code / 2, code % 2);
	}
	return !takes_any;
}

static int merge_part(struct rollup_reader *reader, const struct packed_part *part,
		      struct hole hole, struct merge *merge)
{
	struct profile *profile = &reader->dictionary;
	struct row_reader rows = { .dictionary = profile };
	bool is_summed = part->kind == ROLLUP_SUMS;
	int rc = rollup_part_unpack(part, &reader->codec, &rows.bytes);

	while (rc == 0 && !merge->failed && cursor_remaining(&rows.bytes)) {
		rc = take_rows(profile, &rows, hole);
		if (rc == 0 && !is_summed &&
		    !selection_spread_waits(&merge->merger->selection, profile))
			rc = -ENOMEM;
		if (rc == 0)
			merge_in_batches(merge, is_summed ? SUMS_BY_STACK : SAMPLES_BY_TIME);
	}
	return rc;
}

static int read_dictionary(struct rollup_reader *reader, struct cursor *parts)
{
	struct packed_part part;
	struct cursor plain;

	if (!rollup_part_next(parts, &part) || part.kind != ROLLUP_DICTIONARY)
		return -EBADMSG;

	int rc = rollup_part_unpack(&part, &reader->codec, &plain);
	if (rc == 0)
		rc = payload_read(plain.data, plain.size, PAYLOAD_NEWEST, &reader->dictionary);
	/* The other parts are far smaller. */
	byte_buffer_release(&reader->codec.plain);
	return rc;
}

int rollup_reader_merge(struct rollup_reader *reader, const struct store_rollup *rollup,
			struct hole hole, struct merger *merger)
{
	struct cursor parts = cursor_over(reader->parts.bytes.items, reader->parts.bytes.count);
	struct profile *dictionary = &reader->dictionary;
	struct packed_part part;
	struct merge merge;
	int rc = read_dictionary(reader, &parts);
	if (rc < 0)
		return rc;

	hole_keep_spans(hole, &merger->selection, dictionary);
	merge_begin(&merge, merger, dictionary);
	while (rc == 0 && !merge.failed && cursor_remaining(&parts)) {
		if (!rollup_part_next(&parts, &part) || part.kind == ROLLUP_DICTIONARY) {
			rc = -EBADMSG;
		} else if (!leaves_out_all(&merge, part.tasks)) {
			bool has_steps = part.kind == ROLLUP_SUMS;

			dictionary->origin_ms = has_steps ? rollup->start_ms : 0;
			dictionary->tick_ms = has_steps ? rollup->step_ms : MS_PER_SECOND;
			rc = merge_part(reader, &part, hole, &merge);
		}
	}
	return merge_end(&merge) ? rc : -ENOMEM;
}
