#include "output/history/rollup/keeper.h"

#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/scoped.h"
#include "output/history/rollup/origin.h"

#define WRITING_FILE "rolling-up"
#define NEVER_MS INT64_MAX

enum {
	/* A disk can lose bits and leave the ctime as it was. */
	RECHECK_MS = DAY_SECONDS * MS_PER_SECOND,
	RETRY_MS = 10 * 60 * MS_PER_SECOND,
	RETRY_PAUSE_PER_JOB_MS = 100, /* So a job that keeps failing has 1% of the time at most. */
	CRAMPED_MS = 60 * 60 * MS_PER_SECOND,
	MAX_ROWS_IN_MEMORY = 256 << 10,
};

void rollup_keeper_release(struct rollup_keeper *keeper)
{
	vector_deinit(&keeper->schedule.wanted);
	hash_map_deinit(&keeper->due_ms);
	hash_map_deinit(&keeper->earlier_due_ms);
}

/* A hash of all that could change a job's outcome: the segments, the file and the size limit. */
static uint64_t state_of(const struct store_writer *writer, const struct wanted_rollup *wanted)
{
	const struct store_rollup *rollup = &wanted->rollup;
	const struct store_rollup *file = store_find_rollup(&writer->store, rollup);
	const uint64_t facts[] = { rollup->start_ms,
				   rollup->end_ms,
				   rollup->step_ms,
				   rollup_worth_bytes(writer, wanted),
				   file ? file->file.bytes : 0,
				   file ? file->file.changed_ns : 0 };
	uint64_t hash = rollup_stamp(&writer->store, rollup);

	for (size_t i = 0; i < ARRAY_LEN(facts); i++)
		hash = hash_u64(hash ^ facts[i]);
	return hash;
}

/* If memory runs out, the only harm is a job too many. */
static void put_off(struct rollup_keeper *keeper, uint64_t state, int64_t due_ms)
{
	hash_map_put(&keeper->due_ms, (struct hash_slot){ state, .number = due_ms });
}

/* Where a shorter rollup was refused, a longer one would be too, after more work. */
static bool has_all_parts(const struct rollup_keeper *keeper, const struct store_rollup *rollup)
{
	for (size_t i = 0; i < keeper->next; i++) {
		const struct store_rollup *part = &keeper->schedule.wanted.items[i].rollup;

		if (part->has_stacks == rollup->has_stacks && rollup_lies_within(part, rollup) &&
		    !store_find_rollup(&keeper->writer->store, part))
			return false;
	}
	return true;
}

/* Whether a job is worth starting. A rollup that exists gets one anyway, to check it for damage. */
static bool may_fit(const struct rollup_keeper *keeper, const struct wanted_rollup *wanted)
{
	return !keeper->job_room.shortage ||
	       store_find_rollup(&keeper->writer->store, &wanted->rollup) ||
	       (keeper->job_room.bytes &&
		keeper->job_start_ms >= keeper->cramped_until_ms[wanted->level]);
}

static void remove_unwanted(struct rollup_keeper *keeper)
{
	const struct store *store = &keeper->writer->store;
	SCOPED(heap) bool *is_wanted = calloc(store->rollups.count + 1, sizeof(*is_wanted));

	for (size_t i = 0; is_wanted && i < keeper->schedule.wanted.count; i++) {
		const struct store_rollup *file =
			store_find_rollup(store, &keeper->schedule.wanted.items[i].rollup);

		if (file)
			is_wanted[file - store->rollups.items] = true;
	}
	for (size_t i = 0; is_wanted && i < store->rollups.count; i++)
		if (!is_wanted[i])
			store_writer_remove_rollup(keeper->writer, &store->rollups.items[i]);
}

void rollup_keeper_begin_round(struct rollup_keeper *keeper, int64_t horizon_ms)
{
	struct store *store = &keeper->writer->store;

	/* Only what this round meets again is kept, which bounds the map. */
	hash_map_deinit(&keeper->earlier_due_ms);
	keeper->earlier_due_ms = keeper->due_ms;
	keeper->due_ms = (struct hash_map){ 0 };
	keeper->next = 0;
	keeper->horizon_ms = horizon_ms;
	if (keeper->writer->retention.max_bytes > keeper->max_bytes)
		memset(keeper->cramped_until_ms, 0, sizeof(keeper->cramped_until_ms));
	keeper->max_bytes = keeper->writer->retention.max_bytes;
	unlinkat(store->fd, WRITING_FILE, 0);
	keeper->is_in_round = store_list(store) == 0 &&
			      rollup_schedule_fill(&keeper->schedule, store, horizon_ms);
}

static bool open_job(struct rollup_keeper *keeper, const struct wanted_rollup *wanted,
		     struct rollup_job *job)
{
	*job = (struct rollup_job){ wanted->rollup,
				    .limits = { keeper->job_room.bytes, MAX_ROWS_IN_MEMORY } };
	keeper->job_stamp = rollup_stamp(&keeper->writer->store, &wanted->rollup);

	int fd = store_writer_create(keeper->writer, WRITING_FILE);
	if (fd >= 0 && rollup_job_open(job, &keeper->writer->store, fd) == 0)
		return true;
	rollup_job_release(job);
	unlinkat(keeper->writer->store.fd, WRITING_FILE, 0);
	return false;
}

bool rollup_keeper_next_job(struct rollup_keeper *keeper, int64_t now_ms, struct rollup_job *job)
{
	const struct store *store = &keeper->writer->store;

	if (!keeper->is_in_round)
		return false;
	keeper->job_start_ms = now_ms;
	for (; keeper->next < keeper->schedule.wanted.count; keeper->next++) {
		const struct wanted_rollup *wanted = &keeper->schedule.wanted.items[keeper->next];
		uint64_t state = state_of(keeper->writer, wanted);
		int64_t due_ms = (int64_t)hash_map_get(&keeper->earlier_due_ms, state).number;

		if (due_ms > now_ms) {
			put_off(keeper, state, due_ms);
			continue;
		}
		/* Retention may have removed its first segments since the round began. */
		if (wanted->rollup.start_ms < store_first_closed_ms(store) ||
		    !has_all_parts(keeper, &wanted->rollup)) {
			store_writer_remove_rollup(keeper->writer, &wanted->rollup);
			continue;
		}
		keeper->job_room = rollup_room(keeper->writer, wanted, keeper->horizon_ms);
		if (!may_fit(keeper, wanted))
			keeper->has_met[keeper->job_room.shortage] = true;
		else if (open_job(keeper, wanted, job))
			return true;
		else
			put_off(keeper, state, now_ms + RETRY_MS);
	}
	remove_unwanted(keeper);
	keeper->is_in_round = false;
	return false;
}

static int64_t next_due_ms(const struct rollup_keeper *keeper, int64_t now_ms,
			   enum rollup_outcome outcome)
{
	if (outcome == ROLLUP_FAILED)
		return now_ms + RETRY_MS + RETRY_PAUSE_PER_JOB_MS * (now_ms - keeper->job_start_ms);
	return outcome == ROLLUP_WAS_SOUND || outcome == ROLLUP_WRITTEN ? now_ms + RECHECK_MS :
									  NEVER_MS;
}

void rollup_keeper_end_job(struct rollup_keeper *keeper, int64_t now_ms,
			   enum rollup_outcome outcome)
{
	const struct wanted_rollup *wanted = &keeper->schedule.wanted.items[keeper->next++];
	struct store *store = &keeper->writer->store;
	char name[SEGMENT_NAME_SIZE];

	/* A segment that has gone meanwhile must not live on in a rollup. */
	if (store_list(store) < 0 || rollup_stamp(store, &wanted->rollup) != keeper->job_stamp)
		outcome = ROLLUP_FAILED;
	/* It is not synced: after a crash its checksum is wrong, and it is made again. */
	store_rollup_name(&wanted->rollup, name);
	if (outcome == ROLLUP_WRITTEN && renameat(store->fd, WRITING_FILE, store->fd, name) != 0)
		outcome = ROLLUP_FAILED;
	unlinkat(store->fd, WRITING_FILE, 0);
	if (outcome == ROLLUP_HAS_FLAWS || outcome == ROLLUP_TOO_LARGE)
		unlinkat(store->fd, name, 0);
	if (outcome == ROLLUP_TOO_LARGE && keeper->job_room.shortage) {
		keeper->has_met[keeper->job_room.shortage] = true;
		keeper->cramped_until_ms[wanted->level] = now_ms + CRAMPED_MS;
		store_list(store);
	} else if (outcome == ROLLUP_WAS_SOUND || store_list(store) == 0)
		put_off(keeper, state_of(keeper->writer, wanted),
			next_due_ms(keeper, now_ms, outcome));
}
