#include "daemon/service/history.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/scoped.h"
#include "daemon/host/user.h"
#include "daemon/sandbox/child.h"

enum {
	MAX_COMPACTION_SECONDS = 15,
	MAX_COMPACTION_BYTES = 128 << 20,
	CLOCK_MENDING_MS = 3600 * MS_PER_SECOND,
	CLOCK_STEP_MS = 60 * MS_PER_SECOND,
};

static int compact(void *context, struct child_links *links)
{
	const int *fds = context;

	(void)links;
	return segment_compact(fds[0], fds[1]);
}

/* A worker wrote the segment, so only a confined process may decode it. */
static int compact_in_sandbox(int fd, int output_fd)
{
	int fds[] = { fd, output_fd };
	struct child_job job = { .name = "cairn-compact",
				 .kept_fds = fds,
				 .kept_count = ARRAY_LEN(fds),
				 .run = compact,
				 .context = fds,
				 .max_memory_bytes = MAX_COMPACTION_BYTES,
				 .min_patience_seconds = MAX_COMPACTION_SECONDS,
				 .shares_no_memory = true };
	SCOPED(child) struct child child = { 0 };

	return child_start_confined(&child, &job, NULL) == 0 && child_finish(&child, NULL) == 0 ?
		       0 :
		       -EIO;
}

static int64_t boot_time_ms(void)
{
	return clock_ms(CLOCK_REALTIME) - clock_ms(CLOCK_BOOTTIME);
}

int history_init(struct history *history, const char *path, struct error *err)
{
	*history = (struct history){ .stored_ms = clock_ms(CLOCK_REALTIME),
				     .has_crash_leftovers = true,
				     .boot_time_ms = boot_time_ms() };
	int rc = store_writer_init(&history->writer, path, user_service_group(), err);
	rollups_init(&history->rollups, &history->writer);
	history->writer.compact = compact_in_sandbox;
	return rc;
}

void history_deinit(struct history *history)
{
	rollups_deinit(&history->rollups);
	store_writer_deinit(&history->writer);
}

void history_set_retention(struct history *history, struct retention retention)
{
	history->writer.retention = retention;
	history->needs_upkeep = true;
}

bool history_add_block(void *context, const uint8_t *block, size_t size)
{
	struct history *history = context;
	int number = -store_writer_append(&history->writer, block, size);

	if (number && !history->write_errno)
		log_line("cannot write the history: %s; samples are lost until that is mended",
			 strerror(number));
	else if (!number && history->write_errno)
		log_line("the history is being written again");
	history->write_errno = number;
	if (!number)
		history->stored_ms = clock_ms(CLOCK_REALTIME);
	/* What has expired may be all that is in the way. */
	history->needs_upkeep |= number != 0;
	return !number;
}

/* After the clock jumps ahead, all that was written before looks older than it is. */
static bool ages_are_sure(struct history *history)
{
	int64_t step_ms = boot_time_ms() - history->boot_time_ms;

	history->boot_time_ms += step_ms;
	if (step_ms > CLOCK_STEP_MS)
		history->ages_unsure_until_ms =
			clock_ms(CLOCK_BOOTTIME) + history->writer.retention.max_age_ms;
	return clock_ms(CLOCK_BOOTTIME) >= history->ages_unsure_until_ms;
}

/* Either the host was off for longer than history is kept, or its clock is wrong for now. */
static void doubt_ages_after_long_gap(struct history *history)
{
	const struct store *store = &history->writer.store;
	int64_t max_age_ms = history->writer.retention.max_age_ms;
	int64_t doubt_ms = max_age_ms < CLOCK_MENDING_MS ? max_age_ms : CLOCK_MENDING_MS;
	int64_t now_ms = clock_ms(CLOCK_REALTIME), later_ms = now_ms;

	for (size_t i = store->segments.count; i-- > 0 && now_ms - later_ms < doubt_ms;) {
		if (later_ms - store->segments.items[i].end_ms > max_age_ms) {
			history->ages_unsure_until_ms = clock_ms(CLOCK_BOOTTIME) + doubt_ms;
			log_line(
				"the clock is more than max_age past the older history, which is kept for a while in case the clock is wrong");
			return;
		}
		later_ms = store->segments.items[i].start_ms;
	}
}

void history_close(struct history *history)
{
	store_writer_close_segments(&history->writer);
	history->has_crash_leftovers = false;
	history->needs_upkeep = true;
}

void history_upkeep(struct history *history)
{
	bool is_first = history->has_crash_leftovers;

	if (is_first || history->write_errno == EFBIG ||
	    store_writer_segment_is_full(&history->writer))
		history_close(history);
	if (is_first && store_list(&history->writer.store) == 0)
		doubt_ages_after_long_gap(history);
	history->needs_upkeep |= rollups_tend(&history->rollups);
	if (history->needs_upkeep)
		store_writer_expire(&history->writer,
				    ages_are_sure(history) ? clock_ms(CLOCK_REALTIME) : 0);
	history->needs_upkeep = false;
}
