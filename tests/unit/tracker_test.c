#include <errno.h>

#include "base/clock.h"
#include "daemon/pipeline/mapping_budget.h"
#include "tests/unit/support/unit.h"

enum {
	LIMIT = 65536,
	PARENT = 1,
	TEXT = 0x400000,
};

struct world {
	struct tracker tracker;
	struct target_access access;
	int failing_reads;
	const struct side_band_record *records;
	size_t record_count;
};

static int open_maps(void *context, const struct file_request *request)
{
	static const char maps[] = "400000-401000 r-xp 00000000 08:01 7 /bin/app\n";
	struct world *world = context;
	int ends[2];

	if (request->kind != FILE_MAPS || world->failing_reads-- > 0)
		return -ENOENT;
	assert_int_equal(pipe(ends), 0);
	assert_int_equal(write(ends[1], maps, strlen(maps)), strlen(maps));
	close(ends[1]);
	return ends[0];
}

static void drain(void *context, struct side_band_queue *queue)
{
	struct world *world = context;

	for (; world->record_count; world->record_count--)
		side_band_queue_add(queue, world->records++);
}

static enum membership everyone(void *context, uint32_t pid)
{
	return MEMBER_YES;
}

static void ignore_end(void *context, struct process *process)
{
}

static int set_up(void **state)
{
	struct world *world = *state = test_calloc(1, sizeof(*world));

	world->access = (struct target_access){ .open = open_maps, .context = world };
	world->tracker = (struct tracker){ .source = { drain, everyone, world },
					   .listener.program_ended = ignore_end,
					   .access = &world->access };
	return 0;
}

static int tear_down(void **state)
{
	tracker_deinit(&((struct world *)*state)->tracker);
	test_free(*state);
	return 0;
}

static void deliver(struct world *world, enum side_band_kind kind, uint32_t pid)
{
	struct side_band_record record = { .kind = kind,
					   .time_ns = clock_ns(CLOCK_MONOTONIC),
					   .pid = pid,
					   .tid = pid,
					   .parent_pid = PARENT,
					   .mapping.path = "" };

	world->records = &record;
	world->record_count = 1;
	tracker_advance(&world->tracker, record.time_ns);
	world->records = NULL;
}

static void assert_sampled_with_mappings(struct world *world, uint32_t pid)
{
	struct process *process = tracker_sampled(
		&world->tracker, &(struct sample_task){ .pid = pid, .tid = pid }, 0, true);

	assert_non_null(process);
	assert_non_null(address_space_find(&process->space, TEXT));
}

static void a_full_table_forgets_the_exited_first(void **state)
{
	struct world *world = *state;

	deliver(world, SIDE_BAND_FORK, PARENT + 1);
	world->failing_reads = INT32_MAX;
	for (uint32_t pid = PARENT + 2; pid < LIMIT + 100; pid++) {
		deliver(world, SIDE_BAND_FORK, pid);
		deliver(world, SIDE_BAND_EXIT, pid);
	}
	deliver(world, SIDE_BAND_FORK, 2 * LIMIT);

	assert_sampled_with_mappings(world, PARENT + 1);
	assert_sampled_with_mappings(world, 2 * LIMIT);
}

static void a_table_full_of_live_processes_takes_one_more(void **state)
{
	struct world *world = *state;

	for (uint32_t pid = PARENT + 1; pid < LIMIT + 100; pid++) {
		deliver(world, SIDE_BAND_FORK, pid);
		assert_in_range(world->tracker.processes.count, 2, LIMIT);
	}
	for (uint32_t pid = PARENT; pid < LIMIT + 200; pid += 97)
		assert_sampled_with_mappings(world, pid);
}

static void maps_are_read_again_if_their_thread_exits(void **state)
{
	struct world *world = *state;

	world->failing_reads = 2;
	assert_sampled_with_mappings(world, PARENT);
}

static void mappings_past_the_limit_go_from_the_idle_first(void **state)
{
	struct world *world = *state;
	struct tracker *tracker = &world->tracker;
	struct sample_task busy = { .pid = PARENT, .tid = PARENT };

	tracker->max_mappings = 1000;
	for (uint32_t pid = PARENT + 1; pid < 5000; pid++) {
		uint64_t time_ns = pid * NS_PER_SECOND;

		tracker_sampled(tracker, &busy, time_ns, true);
		tracker_sampled(tracker, &(struct sample_task){ .pid = pid, .tid = pid }, time_ns,
				true);
		assert_in_range(mapping_budget_used(tracker), 2, tracker->max_mappings);
	}
	assert_true(tracker->dropped_mappings >= 3900);

	/*
	 * Now that none can be read again, the busy one has its own, and the rest know their lack.
	 */
	world->failing_reads = INT32_MAX;
	assert_sampled_with_mappings(world, PARENT);
	for (uint32_t pid = PARENT + 2; pid < 5000; pid++) {
		const struct process *process = tracker_sampled(
			tracker, &(struct sample_task){ .pid = pid, .tid = pid }, 0, true);

		assert_true(process->space.count || process->space.dropped);
	}
}

#define IN_NEW_WORLD(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_NEW_WORLD(a_full_table_forgets_the_exited_first),
		IN_NEW_WORLD(a_table_full_of_live_processes_takes_one_more),
		IN_NEW_WORLD(maps_are_read_again_if_their_thread_exits),
		IN_NEW_WORLD(mappings_past_the_limit_go_from_the_idle_first),
	};
	return RUN_TESTS(tests);
}
