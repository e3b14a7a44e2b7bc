#include "output/history/rollup/reader.h"

#include <errno.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "output/history/payload.h"
#include "output/history/rollup/origin.h"

enum {
	ROWS_AT_ONCE = 2048 /* They stay in the CPU's cache until the merger has them. */
};

struct reading {
	struct rollup_reader *reader;
	const struct store_rollup *rollup;
	struct hole hole;
	const struct selection *selection;
	struct cursor parts;
	enum rollup_part kind;
	struct row_reader rows;
	int rc;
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

static int open_next_part(struct reading *reading)
{
	struct rollup_reader *reader = reading->reader;
	int kind = rollup_part_get(&reader->codec, &reading->parts);

	if (kind < 0 || kind == ROLLUP_DICTIONARY)
		return kind < 0 ? kind : -EBADMSG;
	reading->kind = kind;
	reading->rows = (struct row_reader){ cursor_over(reader->codec.plain.bytes.items,
							 reader->codec.plain.bytes.count),
					     .dictionary = &reader->dictionary };
	reader->dictionary.tick_ms = kind == ROLLUP_SUMS ? reading->rollup->step_ms : MS_PER_SECOND;
	return 0;
}

/* Gives the dictionary the next rows as its samples. Those outside the hole are left empty. */
static int take_rows(struct reading *reading)
{
	struct profile *profile = &reading->reader->dictionary;

	intern_clear(&profile->keys);

	struct profile_key *keys = intern_extend(&profile->keys, ROWS_AT_ONCE);
	if (!keys || !vector_reserve(&profile->values, ROWS_AT_ONCE))
		return -ENOMEM;

	size_t count = rollup_rows_get(&reading->rows, ROWS_AT_ONCE, keys, profile->values.items);
	intern_truncate(&profile->keys, count);
	profile->values.count = count;
	for (size_t i = 0; i < count; i++)
		if (!hole_has_time(reading->hole, profile_time_of(profile, keys[i].tick)))
			profile->values.items[i] = (struct profile_value){ 0 };
	if (reading->kind == ROLLUP_LONG_WAITS &&
	    !selection_spread_waits(reading->selection, profile))
		return -ENOMEM;
	return reading->rows.bytes.failed ? -EBADMSG : 0;
}

static bool read_rows(void *context, bool *is_summed)
{
	struct reading *reading = context;

	if (!cursor_remaining(&reading->rows.bytes)) {
		if (!cursor_remaining(&reading->parts))
			return false;
		reading->rc = open_next_part(reading);
	}
	if (reading->rc == 0)
		reading->rc = take_rows(reading);
	*is_summed = reading->kind == ROLLUP_SUMS;
	return reading->rc == 0;
}

int rollup_reader_merge(struct rollup_reader *reader, const struct store_rollup *rollup,
			struct hole hole, struct merger *merger)
{
	struct reading reading = { reader, rollup, hole, &merger->selection,
				   .parts = cursor_over(reader->parts.bytes.items,
							reader->parts.bytes.count) };
	const struct byte_buffer *plain = &reader->codec.plain;
	int rc = rollup_part_get(&reader->codec, &reading.parts);

	if (rc != ROLLUP_DICTIONARY)
		return rc < 0 ? rc : -EBADMSG;
	rc = payload_read(plain->bytes.items, plain->bytes.count, PAYLOAD_NEWEST,
			  &reader->dictionary);
	if (rc < 0)
		return rc;

	reader->dictionary.origin_ms = rollup->start_ms;
	hole_keep_spans(hole, &merger->selection, &reader->dictionary);
	return merger_add_parts(merger, &reader->dictionary, read_rows, &reading) ? reading.rc :
										    -ENOMEM;
}
