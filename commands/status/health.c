#include "commands/status/health.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "commands/shared/verdicts.h"
#include "commands/status/recent.h"

enum {
	STALLED_AFTER_MS = 30 * MS_PER_SECOND,
	RECENT_MS = 60 * MS_PER_SECOND,
	/*
	 * Any BPF program on the host makes the kernel skip a few ticks. On an idle host those few
	 * are a large share, so it takes both a share and a number.
	 */
	MAX_LOST_PERCENT = 5,
	MAX_LOST_SAMPLES = 20,
};

const char *health_name(enum health health)
{
	static const char *const names[HEALTH_COUNT] = {
		[HEALTH_OK] = "ok",	      [HEALTH_PAUSED] = "paused",
		[HEALTH_STALLED] = "stalled", [HEALTH_STOPPED] = "stopped",
		[HEALTH_LOSING] = "losing",   [HEALTH_UNREADABLE] = "unreadable",
	};

	return names[health];
}

enum health health_of_daemon(bool is_running, const struct daemon_state *state, int64_t now_ms)
{
	if (!is_running)
		return HEALTH_STOPPED;
	if (state->values[STATE_WRITE_ERRNO])
		return HEALTH_PAUSED;
	/* A time far ahead is from before the clock was set back. A working daemon renews it. */
	return imaxabs(now_ms - state->values[STATE_STORED_MS]) > STALLED_AFTER_MS ?
		       HEALTH_STALLED :
		       HEALTH_OK;
}

struct health_verdict health_explain(enum health health, const struct daemon_state *state)
{
	struct health_verdict verdict = { .health = health };

	if (health == HEALTH_PAUSED)
		snprintf(verdict.reason, sizeof(verdict.reason),
			 "%s; writing resumes by itself once that is mended",
			 strerror((int)state->values[STATE_WRITE_ERRNO]));
	else if (health != HEALTH_OK)
		snprintf(verdict.reason, sizeof(verdict.reason), "%s",
			 health == HEALTH_STALLED ?
				 "nothing has been stored lately; see journalctl -u cairn" :
				 "no daemon writes here; systemctl start cairn starts one");
	return verdict;
}

int health_check_history(const struct store *store, const struct daemon_state *state,
			 int64_t now_ms, struct health_verdict *out, struct error *err)
{
	/* An earlier daemon's losses are not this one's. A probe may have restarted it for them. */
	int64_t started_ms = state->values[STATE_STARTED_MS];
	bool is_new = started_ms > now_ms - RECENT_MS && started_ms <= now_ms;
	int64_t since_ms = is_new ? started_ms : now_ms - RECENT_MS;
	struct recent_history recent;

	/* Blocks from before the clock was set back lie ahead, and are not recent. */
	int rc = recent_history_read(store, since_ms, now_ms + STALLED_AFTER_MS, &recent, err);
	if (rc < 0)
		return error_wrap(err, rc, "cannot check the newest history");

	double percent = honest_percent(recent.lost, recent.lost + recent.samples);
	*out = (struct health_verdict){ .health = HEALTH_OK };
	if (!is_new && recent.covered_ms <= 0) {
		out->health = HEALTH_UNREADABLE;
		snprintf(
			out->reason, sizeof(out->reason),
			"the daemon is writing, but nothing of the last minute can be read back; check the disk, and that this cairn is no older than the daemon");
	} else if (recent.lost > MAX_LOST_SAMPLES && percent > MAX_LOST_PERCENT) {
		out->health = HEALTH_LOSING;
		snprintf(
			out->reason, sizeof(out->reason),
			"%" PRIu64
			" samples of the last minute were lost, which is %.1f%%; cairn status gives the causes since the start, and journalctl -u cairn more",
			recent.lost, percent);
	}
	return 0;
}
