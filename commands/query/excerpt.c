#include "commands/query/excerpt.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/query/coverage.h"
#include "commands/query/heap.h"
#include "commands/query/timeline.h"
#include "commands/shared/verdicts.h"
#include "output/history/planner.h"
#include "output/history/store_writer.h"
#include "output/profile_order.h"
#include "output/stand_ins.h"

#define OUT_OF_MEMORY "out of memory; narrow the range, or add a filter"

enum {
	/* A running daemon may not have stored the last few seconds yet. That is no gap. */
	UNSTORED_SECONDS = 10,
	MAX_LOGGED_SEGMENTS = 5,
	/* A wait is stored when it ends, so this much more is read for those that cover a range. */
	WAIT_HORIZON_SECONDS = 3600,
	TIMELINE_ROWS = 60,
	HEAT_MAP_CELLS = 1000,
	MAX_HEAT_MAP_KEYS = 1500000, /* A key takes about 100 bytes on its way to the page. */
	/* A page of more history than this has steps of whole hours, which rollups can fill. */
	MAX_FINE_STEPS_BYTES = 256 << 20,
};

int history_reader_open(struct history_reader *reader, struct error *err)
{
	int rc = store_init(&reader->store, reader->path, err);
	SCOPED(fd)
	int status_fd = rc < 0 ? -1 : store_open_status(&reader->store, &reader->has_writer);

	return rc;
}

void history_reader_deinit(struct history_reader *reader)
{
	filter_deinit(&reader->filter);
	store_deinit(&reader->store);
}

static void on_segment(void *context, const struct store_segment *segment, int rc,
		       const struct segment_report *report)
{
	struct history_reader *reader = context;
	bool is_being_written = segment->is_open && reader->has_writer;
	unsigned damaged = report->damaged_blocks + (report->ends_early && !is_being_written);
	bool is_short = rc == 0 && !damaged && segment_has_lost_blocks(segment, report);
	bool is_copy = rc == -EEXIST;
	char name[SEGMENT_NAME_SIZE];

	reader->missed_segments |= rc < 0 && !is_copy;
	if ((rc == 0 && !damaged && !is_short && !report->later_blocks &&
	     !report->repeated_blocks) ||
	    reader->flawed_segments++ >= MAX_LOGGED_SEGMENTS)
		return;

	store_segment_name(segment, name);
	if (is_copy || report->repeated_blocks)
		log_line(
			"warning: %s/%s repeats samples that the store already has; they count once",
			reader->path, name);
	if (is_short)
		log_line("warning: %s/%s has been emptied or cut short", reader->path, name);
	if (rc < 0 && !is_copy)
		log_line("cannot read %s/%s: %s%s", reader->path, name, strerror(-rc),
			 rc == -EACCES ? "; use sudo, or join the group cairn" : "");
	if (damaged)
		log_line("warning: %s/%s: skipped %u torn or corrupt block%s", reader->path, name,
			 damaged, plural(damaged));
	if (report->later_blocks)
		log_line("warning: %s/%s is from a later release; upgrade cairn to read it",
			 reader->path, name);
}

static struct time_range range_of(struct store_extent extent)
{
	return (struct time_range){ extent.start_ms / MS_PER_SECOND,
				    (extent.end_ms + MS_PER_SECOND - 1) / MS_PER_SECOND };
}

static void log_holdings(const struct history_reader *reader)
{
	struct store_extent extent = store_extent(&reader->store);
	char when[WHEN_TEXT_SIZE];

	if (extent.start_ms != extent.end_ms)
		log_line("the store holds %s", time_range_format(range_of(extent), when));
	else if (reader->has_writer)
		log_line("the store is empty so far; the daemon adds to it every few seconds");
	else
		log_line("the store is empty; start the service (systemctl start cairn)");
}

static void log_gaps(const struct excerpt *excerpt, const struct history_reader *reader)
{
	const struct profile *profile = &excerpt->profile;
	int64_t stored_ms = profile->spans.count ?
				    profile->spans.items[profile->spans.count - 1].end_ms :
				    store_extent(&reader->store).end_ms;
	time_t stored = stored_ms / MS_PER_SECOND;
	struct time_range range = excerpt->range;

	if (range.until > reader->now)
		range.until = reader->now;
	if (reader->has_writer && stored < range.until && reader->now - stored <= UNSTORED_SECONDS)
		range.until = stored;
	coverage_log_gaps(profile, range);
	coverage_log_seams(profile);
}

static void log_account(struct excerpt *excerpt, const struct history_reader *reader)
{
	struct profile *profile = &excerpt->profile;
	uint64_t lost = coverage_sort(profile), verdicts[PROFILE_VERDICT_COUNT];
	uint64_t samples = profile_total(profile).of[COLUMN_COUNT];
	char when[WHEN_TEXT_SIZE], shares[VERDICTS_TEXT_SIZE];

	log_line("%s: %" PRIu64 " sample%s", time_range_format(excerpt->range, when), samples,
		 plural(samples));
	if (profile_weigh_verdicts(profile, verdicts))
		log_line("stacks: %s", verdicts_format(verdicts, shares));
	if (lost)
		log_line("%" PRIu64
			 " samples of all processes were lost in that time; see cairn status",
			 lost);
	log_gaps(excerpt, reader);
	if (!profile->spans.count)
		log_line("no part of that time is stored, so what ran in it is unknown");
	if (!samples && !filter_log_mismatch(&reader->filter))
		log_holdings(reader);
	if (reader->mode != MODE_CPU && profile->spans.count)
		log_line(
			"%s",
			profile_has_waits(profile) ?
				"counts are microseconds, and each wait is placed to within half a second; one that has not ended, or ended more than an hour after the range, is missing" :
				"no waits are stored for that; the daemon records them with waits = yes in cairn.conf");
	else if (excerpt->period_ns)
		log_line("the rate changed in that time, so counts are scaled to %" PRIu64
			 " Hz throughout",
			 (NS_PER_SECOND + excerpt->period_ns / 2) / excerpt->period_ns);
}

/* It goes by the segments alone, so the steps are the same with rollups and without. */
static void choose_steps(struct excerpt *excerpt, const struct store *store, bool is_timeline)
{
	struct profile *profile = &excerpt->profile;
	int64_t since_ms = excerpt->held.since * MS_PER_SECOND;
	int64_t until_ms = excerpt->held.until * MS_PER_SECOND;

	timeline_prepare(profile, excerpt->held, is_timeline ? TIMELINE_ROWS : HEAT_MAP_CELLS);
	excerpt->finest_tick_ms = profile->tick_ms;
	if (is_timeline || store_bytes_between(store, since_ms, until_ms) <= MAX_FINE_STEPS_BYTES)
		return;
	excerpt->has_hourly_steps = profile->tick_ms < HOUR_MS;
	if (excerpt->has_hourly_steps)
		profile->tick_ms = excerpt->finest_tick_ms = HOUR_MS;
	profile->origin_ms = since_ms - since_ms % HOUR_MS;
}

static struct selection selection_for(const struct excerpt *excerpt, struct history_reader *reader,
				      enum excerpt_kind kind)
{
	struct selection selection = { .since_ms = excerpt->range.since * MS_PER_SECOND,
				       .until_ms = excerpt->range.until * MS_PER_SECOND,
				       .stacks = kind != EXCERPT_TIMELINE,
				       .lines = kind < EXCERPT_TIMELINE,
				       .waits = reader->mode != MODE_CPU,
				       .only_waits = reader->mode == MODE_OFF_CPU,
				       .choose = filter_choose,
				       .context = &reader->filter };

	if (kind != EXCERPT_STACKS)
		selection.until_ms = excerpt->held.until * MS_PER_SECOND;
	if (kind == EXCERPT_TIMED_STACKS) {
		selection.max_keys = MAX_HEAT_MAP_KEYS;
		selection.may_join_threads =
			!reader->filter.view->threads && !reader->narrowing->thread;
	}
	if (selection.waits) {
		selection.spreads_waits = true;
		selection.wait_horizon_ms = (int64_t)WAIT_HORIZON_SECONDS * MS_PER_SECOND;
		selection.wait_grid =
			(struct time_grid){ excerpt->profile.origin_ms, excerpt->profile.tick_ms };
	}
	return selection;
}

static int merge_range(struct excerpt *excerpt, struct history_reader *reader,
		       enum excerpt_kind kind, struct error *err)
{
	SCOPED(stand_ins) struct stand_ins stand_ins = { .narrowing = reader->narrowing };
	struct selection selection = selection_for(excerpt, reader, kind);
	struct merger merger;

	if (kind == EXCERPT_TIMELINE_WITH_STACKS)
		selection.stand_ins = &stand_ins;
	reader->filter.took_any = false;
	merger_init(&merger, &excerpt->profile, selection);

	int rc = planner_read(&reader->store, &merger,
			      (struct scan){ STORE_ANY_ORDER, on_segment, .context = reader });
	/* At the highest rate a sample is one count, so rounding loses no stack. */
	if (kind < EXCERPT_TIMELINE && merger.shortest_period_ns < merger.longest_period_ns)
		excerpt->period_ns = merger.shortest_period_ns;
	if (reader->mode != MODE_CPU)
		excerpt->period_ns = NS_PER_US;
	excerpt->has_joined_threads = merger_has_joined_threads(&merger);
	merger_deinit(&merger);
	if (stand_ins.failure.text[0])
		return error_set(err, -E2BIG, "%s", stand_ins.failure.text);
	return rc < 0 ? error_set(err, rc, OUT_OF_MEMORY) : 0;
}

static void log_lost_detail(const struct excerpt *excerpt)
{
	if (excerpt->profile.tick_ms > excerpt->finest_tick_ms)
		log_line("with so many distinct stacks, the timeline has steps of %" PRIu64
			 " s; for finer ones narrow the range, or add a filter",
			 (uint64_t)excerpt->profile.tick_ms / MS_PER_SECOND);
	else if (excerpt->has_hourly_steps)
		log_line(
			"with so much history, the timeline has steps of 3600 s; for finer ones narrow the range");
	if (excerpt->has_joined_threads)
		log_line(
			"with so many distinct stacks, a process's threads are added up; to keep them apart add --threads, which takes more time and memory");
}

int excerpt_read(struct excerpt *excerpt, struct history_reader *reader, enum excerpt_kind kind,
		 struct error *err)
{
	struct time_range range = excerpt->range, held = range_of(store_extent(&reader->store));

	excerpt->held = (struct time_range){ held.since > range.since ? held.since : range.since,
					     held.until < range.until ? held.until : range.until };
	profile_init(&excerpt->profile);
	excerpt->profile.measure = mode_measure(reader->mode);
	if (kind != EXCERPT_STACKS)
		choose_steps(excerpt, &reader->store, kind >= EXCERPT_TIMELINE);

	int rc = merge_range(excerpt, reader, kind, err);
	heap_trim_if_large(profile_memory(&excerpt->profile));
	if (rc < 0)
		return rc;
	if (!profile_put_in_order(&excerpt->profile))
		return error_set(err, -ENOMEM, OUT_OF_MEMORY);
	if (reader->flawed_segments > MAX_LOGGED_SEGMENTS)
		log_line("warning: %u more segments are like those",
			 reader->flawed_segments - MAX_LOGGED_SEGMENTS);
	log_account(excerpt, reader);
	log_lost_detail(excerpt);
	return 0;
}
