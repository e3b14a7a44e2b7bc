#include "commands/push/sender.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/shared/when.h"
#include "output/pprof/write.h"

enum {
	MAX_PART_ROWS = 16000,
	/* Uncompressed. Each is half of what a tenant gets by default, for other hosts' sake. */
	MAX_PART_BYTES = 1 << 20,
	BYTES_PER_SECOND = 2 << 20,
	/* A server that finds this too large is not satisfied by halving. */
	MIN_PART_BYTES = 4 << 10,
	/* A part that meets the rate limit this often may exceed the burst, if it is this large. */
	MAX_RATE_REFUSALS = 3,
	SMALLEST_BURST_BYTES = 128 << 10,

	/* These divide a second among neighbouring segments; see stamp_ms. */
	STAMP_SLOTS = 50,
	STAMP_SLOT_MS = MS_PER_SECOND / STAMP_SLOTS,

	FIRST_BACKOFF_MS = 250,
	MAX_BACKOFF_MS = 60 * MS_PER_SECOND,
	MAX_FAILURES_ONCE = 5,
	LOGGED_FAILURE_INTERVAL = 20,
};

struct part {
	uint32_t rows;
	uint64_t samples;
	size_t plain_bytes;
	struct byte_buffer body;
};

static void part_release(struct part *part)
{
	byte_buffer_release(&part->body);
}

static sigset_t stop_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	return signals;
}

void sender_defer_signals(void)
{
	sigset_t signals = stop_signals();

	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);
}

int sender_pause(int64_t duration_ms)
{
	sigset_t signals = stop_signals();
	struct timespec timeout = { duration_ms / MS_PER_SECOND,
				    duration_ms % MS_PER_SECOND * (long)NS_PER_MS };

	return sigtimedwait(&signals, NULL, &timeout) > 0 ? -EINTR : 0;
}

bool sender_is_too_old(const struct sender *sender, int64_t start_ms)
{
	return start_ms < clock_ms(CLOCK_REALTIME) - sender->options->max_age_ms;
}

/* The random half keeps a fleet from coming back all at once. */
static int back_off(unsigned failures)
{
	uint32_t limit_ms = FIRST_BACKOFF_MS, chance = 0;

	while (--failures > 0 && limit_ms < MAX_BACKOFF_MS)
		limit_ms *= 2;
	if (limit_ms > MAX_BACKOFF_MS)
		limit_ms = MAX_BACKOFF_MS;
	(void)!getrandom(&chance, sizeof(chance), GRND_NONBLOCK);
	return sender_pause(limit_ms / 2 + chance % (limit_ms / 2));
}

/* Takes as many rows as fit, and at least one. */
static int make_part(const struct profile *profile, uint32_t skipped, size_t max_bytes,
		     struct part *part)
{
	const struct report report = { .profile = profile, .view = &(struct view){ 0 } };
	SCOPED(byte_buffer) struct byte_buffer message = { 0 };
	uint64_t rows = profile->keys.count - skipped;

	if (rows > MAX_PART_ROWS)
		rows = MAX_PART_ROWS;
	for (;;) {
		if (pprof_encode(&report, skipped, rows, &message) < 0)
			return -ENOMEM;
		if (message.bytes.count <= max_bytes || rows == 1)
			break;
		/* Fewer rows share less, so aim a little low. */
		rows = rows * max_bytes * 7 / 8 / message.bytes.count;
		rows += !rows;
		message.bytes.count = 0;
	}
	part->rows = rows;
	part->plain_bytes = message.bytes.count;
	for (uint32_t i = 0; i < part->rows; i++)
		part->samples += profile->values.items[skipped + i].of[COLUMN_COUNT];
	return pprof_compress(&message, &part->body);
}

/* Returns REPLY_ACCEPTED, REPLY_INVALID or REPLY_TOO_LARGE; or fails as sender_send does. */
static int deliver(struct sender *sender, const struct part *part, struct profile_span time,
		   struct error *err)
{
	for (unsigned rate_refusals = 0;;) {
		enum reply reply = server_upload(&sender->server, &part->body, time, err);

		if (reply == REPLY_MISCONFIGURED)
			return -EPROTO;
		if (reply == REPLY_ACCEPTED && sender->failures)
			log_line("the server takes profiles again");
		if (reply == REPLY_RATE_LIMITED && ++rate_refusals == MAX_RATE_REFUSALS &&
		    part->rows > 1 && part->plain_bytes > SMALLEST_BURST_BYTES)
			reply = REPLY_TOO_LARGE;
		if (reply != REPLY_LATER && reply != REPLY_RATE_LIMITED) {
			sender->failures = 0;
			return reply;
		}
		if (++sender->failures == MAX_FAILURES_ONCE && sender->options->once)
			return error_wrap(err, -EAGAIN, "giving up after %d tries",
					  MAX_FAILURES_ONCE);
		if (sender->failures % LOGGED_FAILURE_INTERVAL == 1)
			log_line("%s; trying again", err->text);

		int rc = back_off(sender->failures);
		if (rc < 0)
			return rc;
		if (sender_is_too_old(sender, time.start_ms))
			return -ETIME;
	}
}

static void give_up(struct sender *sender, const struct part *part, struct profile_span time,
		    const struct error *cause)
{
	struct time_range range = { time.start_ms / MS_PER_SECOND, time.end_ms / MS_PER_SECOND };
	char when[WHEN_TEXT_SIZE];

	sender->rejected_samples += part->samples;
	log_line("warning: dropped %" PRIu64 " samples of %s: %s", part->samples,
		 time_range_format(range, when), cause->text);
}

/*
 * Pyroscope keeps one profile of a series for each millisecond. So a retry must have the time of
 * the first try, even after a restart, and any other upload must have another: the next part, or
 * the same window of a segment that overlaps this one, as after the clock was set back.
 */
static int64_t stamp_ms(int64_t start_ms, const struct position *position)
{
	int64_t slot = (int64_t)((position->segment - 1) % STAMP_SLOTS);

	return start_ms - start_ms % MS_PER_SECOND + slot * STAMP_SLOT_MS + position->parts;
}

int sender_send(struct sender *sender, struct profile *profile, struct error *err)
{
	struct position *position = &sender->position;
	struct profile_span *time = &profile->spans.items[0];
	const struct profile_span whole = *time;
	size_t max_bytes = MAX_PART_BYTES;

	while (position->rows < profile->keys.count) {
		SCOPED(part) struct part part = { 0 };

		time->start_ms = stamp_ms(whole.start_ms, position);
		time->end_ms = time->start_ms + (whole.end_ms - whole.start_ms);
		if (make_part(profile, position->rows, max_bytes, &part) < 0)
			return error_no_memory(err);

		int reply = deliver(sender, &part, *time, err);
		if (reply < 0)
			return reply;
		if (reply == REPLY_TOO_LARGE && part.rows > 1 &&
		    part.plain_bytes > MIN_PART_BYTES) {
			max_bytes = part.plain_bytes / 2;
			continue;
		}
		if (reply == REPLY_ACCEPTED) {
			sender->uploads++;
			sender->sent_samples += part.samples;
		} else {
			give_up(sender, &part, whole, err);
		}

		position->rows += part.rows;
		position->parts++;
		int rc = position_save(sender->position_fd, position, err);
		if (rc == 0)
			rc = sender_pause(
				(int64_t)(part.plain_bytes * MS_PER_SECOND / BYTES_PER_SECOND));
		if (rc < 0)
			return rc;
	}
	return 0;
}
