#include "output/merge.h"

#include "base/scoped.h"
#include "output/folded.h"
#include "output/history/block.h"
#include "tests/unit/support/random.h"
#include "tests/unit/support/unit.h"

enum {
	SECONDS = 64,
	STACKS = 3,
	TICK_MS = 1000,
	THREADS = 3,
	REPEATS = 20,
};

static const struct limit_case {
	const char *name;
	uint32_t max_keys;
	uint32_t tick_ms;
} limits[] = {
	{ "no limit", 0, 1000 },
	{ "a limit that is just met", SECONDS *STACKS, 1000 },
	{ "room for ten ticks", 10 * STACKS, 8000 },
	{ "more stacks than the limit", STACKS - 1, 64000 },
};

/* Each stack has one sample more than the second's number. */
static void merge_second(struct merger *merger, uint32_t second)
{
	static const char *const names[STACKS] = { "a", "b", "c" };
	struct profile block;

	profile_init(&block);
	block.origin_ms = (int64_t)second * TICK_MS;
	block.tick_ms = TICK_MS;
	for (size_t i = 0; i < STACKS; i++) {
		struct profile_frame frame = { .name = profile_add_string(&block, names[i]) };
		struct profile_location place = { .frame = profile_add_frame(&block, frame) };
		struct profile_key key = {
			.task = profile_add_task(&block, (struct profile_task){ .pid = 1 }),
			.stack = profile_add_stack(&block, 0, profile_add_location(&block, place))
		};

		assert_true(profile_count(
			&block, key, (struct profile_value){ .of[COLUMN_COUNT] = second + 1 }));
	}
	assert_true(merger_add(merger, &block, NULL, 0));
	profile_deinit(&block);
}

static void check_limit(void **state)
{
	const struct limit_case *want = *state;
	struct profile profile;
	struct merger merger;

	profile_init(&profile);
	profile.tick_ms = TICK_MS;
	merger_init(&merger, &profile,
		    (struct selection){ .until_ms = (int64_t)SECONDS * TICK_MS,
					.stacks = true,
					.max_keys = want->max_keys });
	for (uint32_t second = 0; second < SECONDS; second++)
		merge_second(&merger, second);

	uint64_t width = want->tick_ms / TICK_MS;
	assert_int_equal(profile.tick_ms, want->tick_ms);
	assert_int_equal(profile.keys.count, SECONDS / width * STACKS);
	for (uint32_t id = 1; id <= profile.keys.count; id++) {
		uint64_t first = profile_key(&profile, id)->tick * width + 1;

		assert_int_equal(profile.values.items[id - 1].of[COLUMN_COUNT],
				 width * first + width * (width - 1) / 2);
	}
	merger_deinit(&merger);
	profile_deinit(&profile);
}

/* Random stacks of a few functions, of which "inner" may be inlined into "outer". */
static void fill_block(struct profile *block, bool has_inlined_calls)
{
	static const char *const names[] = { "a", "b", "outer", "inner" };
	uint64_t seed = 1;
	uint32_t frame = 0;

	profile_init(block);
	block->tick_ms = TICK_MS;
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		struct profile_frame added = { .name = profile_add_string(block, names[i]) };

		added.outer = has_inlined_calls && i == ARRAY_LEN(names) - 1 ? frame : 0;
		frame = profile_add_frame(block, added);
		profile_add_location(block, (struct profile_location){ .frame = frame });
	}
	for (int i = 0; i < 2000; i++) {
		struct profile_task task = { .pid = random_below(&seed, 3) };
		struct profile_key key = { .tick = random_below(&seed, SECONDS),
					   .task = profile_add_task(block, task) };

		for (uint64_t depth = random_below(&seed, 7); depth > 0; depth--)
			key.stack = profile_add_stack(block, key.stack,
						      1 + random_below(&seed, ARRAY_LEN(names)));
		assert_true(
			profile_count(block, key, (struct profile_value){ .of[COLUMN_COUNT] = 1 }));
	}
}

static char *folded_text(const struct profile *profile)
{
	struct view view = { .grouping = GROUP_BY_PID };
	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	assert_int_equal(
		folded_write(&(struct report){ .profile = profile, .view = &view }, stream), 0);
	fclose(stream);
	return text;
}

static const struct thread_case {
	const char *name;
	uint32_t tick_ms;
	uint32_t max_keys;
	bool has_inlined_calls;
} thread_cases[] = {
	{ "threads that add samples in turn", .tick_ms = TICK_MS },
	{ "threads that add batches", .tick_ms = 0 },
	{ "threads that add inlined calls", 0, .has_inlined_calls = true },
	{ "threads that widen the ticks", TICK_MS, .max_keys = 1200 },
};

struct adder {
	struct merger merger;
	struct profile block;
};

static void *add_repeatedly(void *context)
{
	struct adder *adder = context;

	for (int i = 0; i < REPEATS; i++)
		if (!merger_add(&adder->merger, &adder->block, NULL, 0))
			abort();
	return NULL;
}

static void check_threads(void **state)
{
	const struct thread_case *want = *state;
	struct selection selection = { .until_ms = (int64_t)SECONDS * TICK_MS,
				       .stacks = true,
				       .max_keys = want->max_keys };
	pthread_t threads[THREADS];
	struct profile profile;
	struct adder adder;

	fill_block(&adder.block, want->has_inlined_calls);
	profile_init(&profile);
	profile.tick_ms = want->tick_ms;
	merger_init(&adder.merger, &profile, selection);
	for (size_t i = 0; i < THREADS; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, add_repeatedly, &adder), 0);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);

	for (size_t i = 0; i < adder.block.values.count; i++)
		adder.block.values.items[i].of[COLUMN_COUNT] *= (uint64_t)THREADS * REPEATS;
	SCOPED(heap) char *expected = folded_text(&adder.block);
	SCOPED(heap) char *merged = folded_text(&profile);
	assert_string_equal(merged, expected);
	assert_int_equal(profile.tick_ms > want->tick_ms, want->max_keys != 0);
	merger_deinit(&adder.merger);
	profile_deinit(&adder.block);
	profile_deinit(&profile);
}

static const struct script_case {
	const char *name;
	bool lines;
	uint32_t tick_ms;
	size_t locations;
} script_cases[] = {
	{ "a script's frames, in turn", true, TICK_MS, 4 },
	{ "a script's frames, in batches", true, 0, 4 },
	{ "a script's frames without lines", false, TICK_MS, 3 },
};

/* Three functions of one name, at one address. The first is sampled at two lines. */
static void fill_with_lambdas(struct profile *profile)
{
	static const struct {
		const char *file;
		uint32_t start_line, line;
	} places[] = {
		{ "/a/x.py", 1, 1 }, { "/a/x.py", 1, 2 }, { "/a/x.py", 5, 5 }, { "/b/x.py", 1, 1 }
	};

	profile_init(profile);
	profile->tick_ms = TICK_MS;
	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		struct profile_frame frame = { .name = profile_add_string(profile,
									  "<lambda> (x.py)"),
					       .file = profile_add_string(profile, places[i].file),
					       .line = places[i].line,
					       .kind = FRAME_LANGUAGE,
					       .start_line = places[i].start_line };
		struct profile_location place = { .frame = profile_add_frame(profile, frame) };
		struct profile_key key = {
			.task = profile_add_task(profile, (struct profile_task){ .pid = 1 }),
			.stack = profile_add_stack(profile, 0, profile_add_location(profile, place))
		};

		assert_true(profile_count(profile, key,
					  (struct profile_value){ .of[COLUMN_COUNT] = 1 }));
	}
}

/* These are the steps from the worker to the history, and of compaction. */
static void check_script(void **state)
{
	const struct script_case *want = *state;
	struct selection selection = SELECT_ALL;
	struct profile sampled, merged, read;
	struct block_codec codec = { 0 };
	struct block_header header;
	struct merger merger;

	fill_with_lambdas(&sampled);
	profile_init(&merged);
	profile_init(&read);
	merged.tick_ms = want->tick_ms;
	selection.lines = want->lines;
	merger_init(&merger, &merged, selection);
	assert_true(merger_add(&merger, &sampled, NULL, 0) &&
		    merger_add(&merger, &sampled, NULL, 0));
	assert_int_equal(block_encode(&codec, &merged, 1), 0);
	assert_true(block_header_parse(codec.block.items, &header));
	assert_int_equal(header.version, 5);
	assert_int_equal(
		block_decode(&codec, &header, codec.block.items + BLOCK_HEADER_BYTES, &read), 0);

	assert_int_equal(read.locations.count, want->locations);
	const struct profile_frame *last = profile_frame(&read, want->locations);
	assert_int_equal(last->kind, FRAME_LANGUAGE);
	assert_string_equal(profile_string(&read, last->file), "/b/x.py");
	assert_int_equal(last->start_line, 1);
	assert_int_equal(last->line, want->lines ? 1 : 0);

	merger_deinit(&merger);
	block_codec_deinit(&codec);
	profile_deinit(&sampled);
	profile_deinit(&merged);
	profile_deinit(&read);
}

int main(void)
{
	return RUN_TABLE(limits, check_limit) + RUN_TABLE(thread_cases, check_threads) +
	       RUN_TABLE(script_cases, check_script);
}
