#include "commands/push/follower.h"

#include <errno.h>
#include <fcntl.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/push/window.h"
#include "commands/shared/when.h"
#include "output/history/store_copies.h"

enum {
	WINDOW_MS = 15 * MS_PER_SECOND,
	MAX_AHEAD_MS = 9 * 60 * MS_PER_SECOND, /* The server takes ten minutes. */
};

struct follower {
	struct sender *sender;
	struct store store;
	/* What has been passed over as too old, and not yet reported. */
	int64_t old_since_ms;
	int64_t old_until_ms;
};

static void log_unsent(int64_t since_ms, int64_t until_ms, const char *why)
{
	struct time_range range = { since_ms / MS_PER_SECOND,
				    (until_ms + MS_PER_SECOND - 1) / MS_PER_SECOND };
	char when[WHEN_TEXT_SIZE];

	log_line("warning: %s is not sent: %s", time_range_format(range, when), why);
}

static void report_old(struct follower *follower)
{
	if (follower->old_until_ms)
		log_unsent(follower->old_since_ms, follower->old_until_ms,
			   "it is too old for the server (see --max-age)");
	follower->old_until_ms = 0;
}

static void note_old(struct follower *follower, int64_t since_ms, int64_t until_ms)
{
	if (!follower->old_until_ms || since_ms < follower->old_since_ms)
		follower->old_since_ms = since_ms;
	if (until_ms > follower->old_until_ms)
		follower->old_until_ms = until_ms;
}

/* A listing that borrows one of the store's segments. */
static struct store only(const struct store *store, size_t index)
{
	return (struct store){ .fd = store->fd,
			       .segments = { &store->segments.items[index], 1, 1 } };
}

static int64_t window_start(int64_t time_ms)
{
	return time_ms - time_ms % WINDOW_MS;
}

static void advance(struct position *position, int64_t next_ms)
{
	position->next_ms = next_ms;
	position->rows = position->parts = 0;
}

static int cannot_read(const struct follower *follower, const struct store *segment, int rc,
		       struct error *err)
{
	char name[SEGMENT_NAME_SIZE];

	store_segment_name(segment->segments.items, name);
	return error_set(err, rc, "cannot read %s/%s: %s%s", follower->sender->options->store_path,
			 name, strerror(-rc), rc == -EACCES ? "; join the group cairn" : "");
}

static void warn_of_flaws(struct sender *sender, const struct store_segment *segment,
			  const struct segment_report *report)
{
	bool is_damaged = report->damaged_blocks || (report->ends_early && !segment->is_open);
	char name[SEGMENT_NAME_SIZE];

	if ((!is_damaged && !report->later_blocks) || sender->flawed_segment == segment->number)
		return;
	sender->flawed_segment = segment->number;
	store_segment_name(segment, name);
	log_line("warning: %s/%s has blocks that are %s; they are not sent",
		 sender->options->store_path, name,
		 is_damaged ? "torn or corrupt" : "from a later release");
}

static int send_window(struct follower *follower, const struct store *segment, int64_t since_ms,
		       int64_t until_ms, struct error *err)
{
	SCOPED(window) struct window window;
	int rc = window_read(&window, segment, since_ms, until_ms);

	if (rc < 0)
		return cannot_read(follower, segment, rc, err);
	warn_of_flaws(follower->sender, segment->segments.items, &window.report);
	return sender_send(follower->sender, &window.profile, err);
}

/* Of a segment that may yet grow, only the windows that can gain no more samples are sent. */
static int send_segment(struct follower *follower, const struct store *segment, bool is_finished,
			struct error *err)
{
	struct sender *sender = follower->sender;
	struct position *position = &sender->position;
	struct store_extent extent = store_extent(segment);
	int64_t end_ms =
		is_finished ? extent.end_ms : window_start(extent.end_ms - SEGMENT_MAX_OVERLAP_MS);

	if (extent.start_ms == extent.end_ms)
		return 0;
	if (position->segment != segment->segments.items->number)
		*position = (struct position){ .segment = segment->segments.items->number,
					       .segment_start_ms = extent.start_ms };
	if (position->next_ms < window_start(extent.start_ms))
		advance(position, window_start(extent.start_ms));

	while (position->next_ms < end_ms) {
		int64_t now_ms = clock_ms(CLOCK_REALTIME);
		int64_t since_ms = position->next_ms, until_ms = since_ms + WINDOW_MS;
		int64_t first_ms = since_ms > extent.start_ms ? since_ms : extent.start_ms;
		int rc = -ETIME;

		if (since_ms > now_ms + MAX_AHEAD_MS) {
			log_unsent(first_ms, end_ms, "it is ahead of the clock");
			advance(position, window_start(end_ms + WINDOW_MS - 1));
			break;
		}
		if (!sender_is_too_old(sender, since_ms))
			rc = send_window(follower, segment, since_ms, until_ms, err);
		if (rc == -ETIME) {
			/* A clock that was set late leaves decades in one segment. */
			int64_t oldest_ms = now_ms - sender->options->max_age_ms;
			int64_t leap_ms = window_start(oldest_ms < end_ms ? oldest_ms : end_ms);

			until_ms = leap_ms > until_ms ? leap_ms : until_ms;
			note_old(follower, first_ms, until_ms < end_ms ? until_ms : end_ms);
		} else if (rc < 0) {
			return rc;
		} else {
			report_old(follower);
		}
		advance(position, until_ms);
	}
	return 0;
}

/* Returns the index of the first segment that is not done. */
static size_t find_position(const struct store *store, struct position *position)
{
	size_t index = 0;

	while (index < store->segments.count &&
	       store->segments.items[index].number < position->segment)
		index++;
	if (!position->segment || !store->segments.count)
		return 0;

	if (index < store->segments.count) {
		struct store segment = only(store, index);
		struct store_extent extent = store_extent(&segment);

		if (extent.start_ms == extent.end_ms)
			return index;
		if (segment.segments.items->number > position->segment) {
			if (extent.start_ms > position->next_ms)
				log_unsent(position->next_ms, extent.start_ms,
					   "the store no longer holds it");
			return index;
		}
		/* A closed segment's start is rounded down to the second. */
		if (llabs(extent.start_ms - position->segment_start_ms) <=
		    SEGMENT_MAX_OVERLAP_MS + MS_PER_SECOND)
			return index;
	}
	log_line("the store has been replaced, so it is sent from its beginning");
	*position = (struct position){ 0 };
	return 0;
}

/* If all that the segment holds was sent with an earlier one, moves the position to its end. */
static void pass_over_copy(struct follower *follower, size_t index)
{
	const struct store_segment *segment = &follower->store.segments.items[index];
	struct position *position = &follower->sender->position;
	SCOPED(copy_finder) struct copy_finder copies = { 0 };

	if (position->segment == segment->number || !copy_finder_init(&copies, &follower->store))
		return;

	const struct store_segment *original = copy_finder_original(&copies, index);
	struct store_extent extent = copies.extents.items[index];
	if (!original || original > segment)
		return;
	log_unsent(extent.start_ms, extent.end_ms, "this segment is a copy of one that was");
	*position = (struct position){ .segment = segment->number,
				       .segment_start_ms = extent.start_ms,
				       .next_ms = window_start(extent.end_ms + WINDOW_MS - 1) };
}

static int send_store(struct follower *follower, struct error *err)
{
	const struct store *store = &follower->store;
	size_t count = store->segments.count;
	int rc = 0;

	for (size_t i = find_position(store, &follower->sender->position); rc == 0 && i < count;
	     i++) {
		struct store segment = only(store, i);
		char name[SEGMENT_NAME_SIZE];

		/* An open segment that cannot be read would pass for an empty one. */
		store_segment_name(segment.segments.items, name);
		if (faccessat(store->fd, name, R_OK, AT_EACCESS) != 0 && errno != ENOENT)
			return cannot_read(follower, &segment, -errno, err);
		pass_over_copy(follower, i);
		rc = send_segment(follower, &segment,
				  !segment.segments.items->is_open || i + 1 < count, err);
	}
	return rc;
}

int follower_catch_up(struct sender *sender, struct error *err)
{
	struct follower follower = { .sender = sender };
	const struct position before = sender->position;
	int rc = store_init(&follower.store, sender->options->store_path, err);

	if (rc == 0)
		rc = send_store(&follower, err);
	store_deinit(&follower.store);
	report_old(&follower);

	/* Each upload saved the position. This saves what was skipped, to warn of it only once. */
	if (memcmp(&before, &sender->position, sizeof(before)) != 0) {
		int saved =
			position_save(sender->position_fd, &sender->position, rc == 0 ? err : NULL);

		rc = rc == 0 ? saved : rc;
	}
	return rc;
}
