/* Rollups follow their segments: none changes an answer, and each is mended or removed. */
#include <fcntl.h>
#include <sys/stat.h>

#include "base/whole_io.h"
#include "output/history/rollup/origin.h"
#include "output/history/rollup/reader.h"
#include "tests/unit/support/random_history.h"
#include "tests/unit/support/roll_up.h"
#include "tests/unit/support/unit.h"

struct scene {
	struct random_history history;
	struct rollup_keeper keeper;
	struct store *store;
	/* The stacks of the hour from midnight, and a segment that lies within it. */
	struct store_rollup rollup;
	struct store_segment segment;
	char rollup_name[SEGMENT_NAME_SIZE], segment_name[SEGMENT_NAME_SIZE];
};

static const struct question everything = { { MIDNIGHT_MS - HOUR_MS, MIDNIGHT_MS + 4 * HOUR_MS,
					      .stacks = true, .lines = true, .waits = true },
					    .pids = UINT32_MAX,
					    .keeps_threads = true };

static unsigned do_round(struct scene *scene, int64_t now_ms)
{
	unsigned written = roll_up_with(&scene->keeper, scene->history.end_ms, now_ms, 0);

	assert_int_equal(store_list(scene->store), 0);
	return written;
}

static void scene_init(struct scene *scene)
{
	*scene = (struct scene){ .keeper.writer = &scene->history.writer,
				 .store = &scene->history.writer.store,
				 .rollup = { MIDNIGHT_MS, MIDNIGHT_MS + HOUR_MS, HOUR_MS,
					     .has_stacks = true } };
	random_history_init(&scene->history, 7, MIDNIGHT_MS - 3 * HOUR_MS / 2, 4 * HOUR_MS, false);
	assert_true(do_round(scene, 0) > 0);
	assert_non_null(store_find_rollup(scene->store, &scene->rollup));
	scene->segment = *store_next_source(scene->store, &scene->rollup,
					    store_next_source(scene->store, &scene->rollup, NULL));
	assert_true(scene->segment.end_ms < scene->rollup.end_ms);
	store_rollup_name(&scene->rollup, scene->rollup_name);
	store_segment_name(&scene->segment, scene->segment_name);
}

static void scene_release(struct scene *scene)
{
	rollup_keeper_release(&scene->keeper);
	random_history_release(&scene->history);
}

static bool is_usable(const struct scene *scene)
{
	const struct store_rollup *rollup = store_find_rollup(scene->store, &scene->rollup);
	SCOPED(rollup_reader) struct rollup_reader reader;

	rollup_reader_init(&reader);
	return rollup && rollup_reader_load(&reader, scene->store, rollup);
}

/* A kernel may keep times in ticks of some milliseconds. This waits until the ctime has moved. */
static void flip_bits(const struct scene *scene, const char *name, off_t offset, uint8_t bits)
{
	SCOPED(fd) int fd = openat(scene->store->fd, name, O_RDWR);
	struct stat before, after;
	uint8_t byte;

	assert_int_equal(fstat(fd, &before), 0);
	assert_int_equal(pread_whole(fd, &byte, 1, offset), 0);
	byte ^= bits;
	do {
		assert_int_equal(pwrite(fd, &byte, 1, offset), 1);
		assert_int_equal(fstat(fd, &after), 0);
	} while (memcmp(&before.st_ctim, &after.st_ctim, sizeof(after.st_ctim)) == 0);
}

static void remove_rollup(struct scene *scene)
{
	assert_int_equal(unlinkat(scene->store->fd, scene->rollup_name, 0), 0);
}

static void damage_rollup(struct scene *scene)
{
	flip_bits(scene, scene->rollup_name, ROLLUP_HEADER_BYTES + 40, 1);
}

static void change_version(struct scene *scene)
{
	flip_bits(scene, scene->rollup_name, 8, 2);
}

static void cut_rollup(struct scene *scene)
{
	SCOPED(fd) int fd = openat(scene->store->fd, scene->rollup_name, O_RDWR);

	assert_int_equal(ftruncate(fd, 20), 0);
}

static void rename_totals(struct scene *scene)
{
	struct store_rollup totals = { MIDNIGHT_MS, MIDNIGHT_MS + HOUR_MS, .step_ms = 60000 };
	char name[SEGMENT_NAME_SIZE];

	store_rollup_name(&totals, name);
	assert_int_equal(renameat(scene->store->fd, name, scene->store->fd, scene->rollup_name), 0);
}

static void touch_segment(struct scene *scene)
{
	flip_bits(scene, scene->segment_name, 0, 0);
}

static void damage_segment(struct scene *scene)
{
	flip_bits(scene, scene->segment_name, BLOCK_HEADER_BYTES + 10, 1);
}

static void remove_segment(struct scene *scene)
{
	assert_int_equal(unlinkat(scene->store->fd, scene->segment_name, 0), 0);
}

static void repeat_segment(struct scene *scene)
{
	struct store_segment copy = scene->segment;
	char name[SEGMENT_NAME_SIZE];

	copy.number += 1000;
	store_segment_name(&copy, name);
	assert_int_equal(linkat(scene->store->fd, scene->segment_name, scene->store->fd, name, 0),
			 0);
}

static const struct mishap_case {
	const char *name;
	void (*cause)(struct scene *scene);
	bool stays_usable;
	unsigned flawed_segments; /* A query warns of these, so no rollup may stand for them. */
} mishaps[] = {
	{ "a rollup that is missing", .cause = remove_rollup },
	{ "a rollup that is damaged", .cause = damage_rollup },
	{ "a rollup that is cut short", .cause = cut_rollup },
	{ "a rollup of another release", .cause = change_version },
	{ "a rollup under another's name", .cause = rename_totals },
	{ "a segment with a new ctime, as in a copy", touch_segment, .stays_usable = true },
	{ "a segment that is missing", .cause = remove_segment },
	{ "a segment that is damaged", damage_segment, .flawed_segments = 1 },
	{ "a segment that is there twice", repeat_segment, .flawed_segments = 1 },
};

static void check_mishap(void **state)
{
	const struct mishap_case *want = *state;
	SCOPED(scene) struct scene scene;

	scene_init(&scene);
	assert_int_equal(do_round(&scene, 1), 0);
	want->cause(&scene);
	assert_int_equal(store_list(scene.store), 0);
	assert_int_equal(is_usable(&scene), want->stays_usable);
	assert_int_equal(assert_planned_as_scanned(scene.store, &everything).flawed_segments,
			 want->flawed_segments);

	assert_int_equal(do_round(&scene, 2) > 0, !want->flawed_segments);
	assert_int_equal(is_usable(&scene), !want->flawed_segments);
	assert_int_equal(!store_find_rollup(scene.store, &scene.rollup), want->flawed_segments);
	assert_int_equal(assert_planned_as_scanned(scene.store, &everything).flawed_segments,
			 want->flawed_segments);

	/* Nothing is left to do, and what was refused is not tried again. */
	struct rollup_job job;
	rollup_keeper_begin_round(&scene.keeper, scene.history.end_ms);
	assert_false(rollup_keeper_next_job(&scene.keeper, 3, &job));
}

static void nonsense_under_a_right_checksum_changes_no_answer(void **state)
{
	SCOPED(scene) struct scene scene;
	SCOPED(rollup_reader) struct rollup_reader reader;

	scene_init(&scene);
	rollup_reader_init(&reader);
	assert_true(rollup_reader_load(&reader, scene.store,
				       store_find_rollup(scene.store, &scene.rollup)));
	put_varint(&reader.parts, ROLLUP_PART_COUNT);

	SCOPED(fd) int fd = store_writer_create(&scene.history.writer, scene.rollup_name);
	struct rollup_origin origin = { .stamp = rollup_stamp(scene.store, &scene.rollup) };
	assert_int_equal(rollup_file_write(fd, &scene.rollup, origin, &reader.parts), 0);
	assert_int_equal(store_list(scene.store), 0);
	assert_true(is_usable(&scene));
	assert_true(assert_planned_as_scanned(scene.store, &everything).samples > 0);
}

static void rollups_count_towards_the_limit_on_size(void **state)
{
	SCOPED(scene) struct scene scene;
	uint64_t segment_bytes = 0;

	scene_init(&scene);
	for (size_t i = 0; i < scene.store->segments.count; i++)
		segment_bytes += scene.store->segments.items[i].file.disk_bytes;

	/* The segments alone would fit, with the eighth that is kept for the open one. */
	uint64_t max_bytes = segment_bytes * 8 / 7 + 8;
	assert_true(store_extent(scene.store).disk_bytes > max_bytes);
	scene.history.writer.retention.max_bytes = max_bytes;
	store_writer_expire(&scene.history.writer, 0);
	assert_int_equal(store_list(scene.store), 0);
	assert_true(store_extent(scene.store).disk_bytes <= max_bytes);
	assert_true(scene.store->rollups.count > 0);
}

static void expired_samples_stay_in_no_rollup(void **state)
{
	SCOPED(scene) struct scene scene;

	scene_init(&scene);
	scene.history.writer.retention.max_age_ms = 0;
	store_writer_expire(&scene.history.writer, scene.segment.end_ms + 1);
	assert_int_equal(store_list(scene.store), 0);
	for (int round = 0; round < 2; round++) {
		assert_true(scene.store->rollups.count > 0);
		assert_true(scene.store->rollups.items[0].start_ms >= scene.segment.end_ms - 1000);
		assert_planned_as_scanned(scene.store, &everything);
		do_round(&scene, 1);
	}
}

static void a_rollup_over_its_limit_is_not_written(void **state)
{
	SCOPED(scene) struct scene scene;

	scene_init(&scene);

	uint64_t bytes = store_find_rollup(scene.store, &scene.rollup)->file.bytes;
	remove_rollup(&scene);
	scene.history.writer.retention.max_bytes = 8 * (bytes - 1);
	do_round(&scene, 1);
	assert_null(store_find_rollup(scene.store, &scene.rollup));
	scene.history.writer.retention.max_bytes = 8 * bytes;
	do_round(&scene, 2);
	assert_true(is_usable(&scene));
}

static void the_past_is_not_pushed_out_by_its_own_rollups(void **state)
{
	SCOPED(random_history) struct random_history history;
	struct store_writer *writer = &history.writer;

	random_history_init(&history, 7, MIDNIGHT_MS, 26 * HOUR_MS, false);

	int64_t horizon_ms = history.end_ms + 3 * HOUR_MS;
	size_t segments = writer->store.segments.count, last_count = 0;
	uint64_t segment_bytes = store_disk_bytes(&writer->store);
	roll_up(writer, horizon_ms);

	size_t all_count = writer->store.rollups.count;
	uint64_t rollup_bytes = store_disk_bytes(&writer->store) - segment_bytes;
	/* From no room for rollups, by way of room for the short ones, to room for all. */
	for (unsigned eighths = 0; eighths <= 8; eighths++) {
		for (size_t i = 0; i < writer->store.rollups.count; i++)
			store_writer_remove_rollup(writer, &writer->store.rollups.items[i]);
		writer->retention.max_bytes =
			(segment_bytes + rollup_bytes * eighths / 8) * 8 / 7 + 8;
		roll_up(writer, horizon_ms);
		store_writer_expire(writer, 0);
		assert_int_equal(store_list(&writer->store), 0);
		assert_int_equal(writer->store.segments.count, segments);
		assert_true(!eighths || writer->store.rollups.count > last_count);
		last_count = writer->store.rollups.count;
	}
	assert_int_equal(last_count, all_count);
}

/* Makes each take this much disk, so that removing one leaves room in which a rollup would fit. */
static void enlarge_segments(struct store *store, off_t disk_bytes)
{
	for (size_t i = 0; i < store->segments.count; i++) {
		char name[SEGMENT_NAME_SIZE];

		store_segment_name(&store->segments.items[i], name);
		SCOPED(fd) int fd = openat(store->fd, name, O_RDWR);
		assert_int_equal(fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, disk_bytes), 0);
	}
	assert_int_equal(store_list(store), 0);
}

static void what_an_expired_segment_leaves_is_kept_for_the_next(void **state)
{
	SCOPED(random_history) struct random_history history;
	struct store_writer *writer = &history.writer;

	random_history_init(&history, 7, MIDNIGHT_MS, 6 * HOUR_MS, false);
	enlarge_segments(&writer->store, 32 << 10);
	/* Lowering the limit makes retention remove segments, as new history would. */
	writer->retention.max_bytes = store_disk_bytes(&writer->store) * 8 / 7;
	for (size_t half = writer->store.segments.count / 2; writer->store.segments.count > half;) {
		writer->retention.max_bytes -= 12 << 10;
		store_writer_expire(writer, 0);
		assert_int_equal(roll_up(writer, history.end_ms + 3 * HOUR_MS), 0);
	}
}

static void a_higher_limit_is_used_at_once(void **state)
{
	SCOPED(random_history) struct random_history history;
	struct store_writer *writer = &history.writer;
	SCOPED(rollup_keeper) struct rollup_keeper keeper = { .writer = writer };
	SCOPED(rollup_job) struct rollup_job job = { 0 };

	random_history_init(&history, 7, MIDNIGHT_MS, 6 * HOUR_MS, false);
	enlarge_segments(&writer->store, 128 << 10);
	writer->retention.max_bytes = (store_disk_bytes(&writer->store) + (64 << 10)) * 8 / 7;

	int64_t horizon_ms = history.end_ms + 3 * HOUR_MS;
	rollup_keeper_begin_round(&keeper, horizon_ms);
	assert_true(rollup_keeper_next_job(&keeper, 0, &job));
	rollup_keeper_end_job(&keeper, 0, ROLLUP_TOO_LARGE);
	roll_up_with(&keeper, horizon_ms, 1, 0);
	assert_null(store_find_rollup(&writer->store, &job.rollup));

	writer->retention.max_bytes += 64 << 10;
	roll_up_with(&keeper, horizon_ms, 2, 0);
	assert_int_equal(keeper.job_room.shortage, SHORTAGE_OF_MAX_SIZE);
	assert_non_null(store_find_rollup(&writer->store, &job.rollup));
}

static void a_full_store_mends_its_rollups_and_gets_those_of_its_last_hours(void **state)
{
	SCOPED(scene) struct scene scene;
	struct store_rollup last_hour = { MIDNIGHT_MS + HOUR_MS, MIDNIGHT_MS + 2 * HOUR_MS, HOUR_MS,
					  .has_stacks = true };
	struct store_writer *writer = &scene.history.writer;
	int64_t later_ms = MIDNIGHT_MS + 3 * HOUR_MS;

	scene_init(&scene);
	roll_up(writer, later_ms);
	store_writer_remove_rollup(writer, &last_hour);
	assert_int_equal(store_list(scene.store), 0);
	writer->retention.max_bytes = store_disk_bytes(scene.store) * 8 / 7;
	damage_rollup(&scene);
	assert_int_equal(roll_up(writer, later_ms), 2);
	assert_true(is_usable(&scene));
	assert_non_null(store_find_rollup(scene.store, &last_hour));

	/* Now it is over its limit, so an older one that goes missing leaves no room. */
	remove_rollup(&scene);
	writer->retention.max_bytes = writer->retention.max_bytes * 3 / 4;
	assert_int_equal(roll_up(writer, later_ms), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nonsense_under_a_right_checksum_changes_no_answer),
		cmocka_unit_test(rollups_count_towards_the_limit_on_size),
		cmocka_unit_test(the_past_is_not_pushed_out_by_its_own_rollups),
		cmocka_unit_test(what_an_expired_segment_leaves_is_kept_for_the_next),
		cmocka_unit_test(a_higher_limit_is_used_at_once),
		cmocka_unit_test(a_full_store_mends_its_rollups_and_gets_those_of_its_last_hours),
		cmocka_unit_test(expired_samples_stay_in_no_rollup),
		cmocka_unit_test(a_rollup_over_its_limit_is_not_written),
	};

	return RUN_TABLE(mishaps, check_mishap) + RUN_TESTS(tests);
}
