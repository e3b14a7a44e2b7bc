#include "tests/unit/support/random_history.h"

#include <fcntl.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "base/whole_io.h"
#include "output/stand_ins.h"
#include "tests/unit/support/random.h"
#include "tests/unit/support/unit.h"

enum {
	PROCESSES = 5,
	THREADS = 3,
	FUNCTIONS = 6,
	MAX_DEPTH = 5,
	MAX_ROWS = 24,
	MAX_BLOCK_MS = 20 * 60 * MS_PER_SECOND,
	MAX_BLOCKS_IN_SEGMENT = 4,
};

static uint64_t below(struct random_history *history, uint64_t limit)
{
	return random_below(&history->random, limit);
}

static uint32_t add_name(struct profile *block, const char *prefix, uint64_t number)
{
	char text[32];

	snprintf(text, sizeof(text), "%s%u", prefix, (unsigned)number);
	return profile_add_string(block, text);
}

static uint32_t add_stack(struct random_history *history, struct profile *block)
{
	uint32_t stack = 0;

	for (uint64_t depth = below(history, MAX_DEPTH); depth > 0; depth--) {
		uint64_t function = below(history, FUNCTIONS);
		struct profile_frame frame = { add_name(block, "f", function),
					       add_name(block, "file", function % 2),
					       below(history, 2),
					       .kind = function ? FRAME_NATIVE : FRAME_LANGUAGE };
		struct profile_location location = { .frame = profile_add_frame(block, frame) };

		stack = profile_add_stack(block, stack, profile_add_location(block, location));
	}
	return stack;
}

static struct profile_value some_waits(struct random_history *history)
{
	static const uint64_t limits_ms[] = { 400, 1500, 90000, 2 * HOUR_MS };
	uint64_t longest_ns = (1 + below(history, limits_ms[below(history, 4)])) * NS_PER_MS +
			      below(history, 2) * below(history, NS_PER_MS);
	uint64_t others = below(history, 3);

	return (struct profile_value){
		{ 1 + others, longest_ns + others * (longest_ns / (1 + below(history, 4))),
		  longest_ns }
	};
}

static void add_row(struct random_history *history, struct profile *block, int64_t time_ms,
		    uint64_t period_ns)
{
	/* The last process only waits, so that a filter on CPU samples never sees it. */
	uint64_t process = below(history, PROCESSES), count = 1 + below(history, 3);
	struct profile_task task = { process,
				     { [LABEL_PROCESS] = add_name(block, "p", process % 3),
				       [LABEL_THREAD] =
					       add_name(block, "t", below(history, THREADS)) } };
	bool is_wait = process == PROCESSES - 1 || below(history, 3) == 0;
	struct profile_key key = { time_ms / MS_PER_SECOND, profile_add_task(block, task),
				   add_stack(history, block),
				   below(history, 8) ? PROFILE_EXACT : PROFILE_INCOMPLETE,
				   .state = is_wait ? PROFILE_BLOCKED : PROFILE_RUNNING };

	assert_true(profile_count(block, key,
				  is_wait ?
					  some_waits(history) :
					  (struct profile_value){ { count, count * period_ns } }));
}

/* Many samples lie at the very ends of minutes, and of blocks, which share a second. */
static int64_t time_within(struct random_history *history, struct profile_span span)
{
	int64_t time_ms = span.start_ms + below(history, span.end_ms - span.start_ms);
	int64_t choices[] = { time_ms, time_ms - time_ms % 60000, time_ms - time_ms % 60000 - 1,
			      span.start_ms, span.end_ms - 1 };

	time_ms = choices[below(history, ARRAY_LEN(choices))];
	return time_ms < span.start_ms ? span.start_ms : time_ms;
}

static void write_block(struct random_history *history, int fd, struct profile_span span)
{
	uint64_t period_ns = NS_PER_SECOND / (below(history, 40) ? 19 : 99);
	struct block_codec codec = { 0 };
	struct profile block;

	profile_init(&block);
	block.tick_ms = MS_PER_SECOND;
	span.lost = below(history, 4) ? 0 : 1 + below(history, 9);
	assert_true(profile_add_span(&block, span));
	for (uint64_t rows = below(history, MAX_ROWS); rows > 0; rows--)
		add_row(history, &block, time_within(history, span), period_ns);
	assert_int_equal(block_encode(&codec, &block, 1), 0);
	assert_int_equal(write_whole(fd, codec.block.items, codec.block.count), 0);
	block_codec_deinit(&codec);
	profile_deinit(&block);
}

/* Returns where it ends. */
static int64_t write_open_segment(struct random_history *history, uint64_t number, int64_t time_ms)
{
	char name[SEGMENT_NAME_SIZE];

	store_segment_name(&(struct store_segment){ number, .is_open = true }, name);

	SCOPED(fd) int fd = store_writer_create(&history->writer, name);
	for (uint64_t blocks = 1 + below(history, MAX_BLOCKS_IN_SEGMENT); blocks > 0; blocks--) {
		int64_t end_ms = time_ms + MS_PER_SECOND + below(history, MAX_BLOCK_MS);

		write_block(history, fd, (struct profile_span){ time_ms, .end_ms = end_ms });
		time_ms = end_ms;
	}
	return time_ms;
}

void random_history_init(struct random_history *history, uint64_t seed, int64_t start_ms,
			 int64_t length_ms, bool is_restless)
{
	uint64_t number = 1;

	*history = (struct random_history){ "/tmp/cairn-test-XXXXXX", .random = seed,
					    .start_ms = start_ms, .end_ms = start_ms };
	assert_non_null(mkdtemp(history->path));
	assert_int_equal(store_writer_init(&history->writer, history->path, -1, NULL), 0);
	history->writer.retention = (struct retention){ INT64_MAX / 2, UINT64_MAX };
	while (history->end_ms < start_ms + length_ms) {
		if (is_restless && number > 4 && below(history, 8) == 0)
			history->end_ms += (int64_t)below(history, 3 * HOUR_MS) - HOUR_MS / 2;
		history->end_ms = write_open_segment(history, number++, history->end_ms);
	}
	store_writer_close_segments(&history->writer);
	/* A block begins at the start of its first sample's second. */
	history->end_ms += MS_PER_SECOND - history->end_ms % MS_PER_SECOND;
	write_open_segment(history, number, history->end_ms);
	assert_int_equal(store_list(&history->writer.store), 0);
}

void random_history_release(struct random_history *history)
{
	SCOPED(directory) DIR *directory = opendir(history->path);

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		unlinkat(history->writer.store.fd, entry->d_name, 0);
	store_writer_deinit(&history->writer);
	rmdir(history->path);
}

struct asking {
	const struct question *question;
	struct answer answer;
};

static bool choose(void *context, const struct profile *from, struct profile_task *task)
{
	struct asking *asking = context;
	unsigned thread = profile_string(from, task->labels[LABEL_THREAD])[1] - '0';
	bool is_wanted = asking->question->pids >> task->pid & 1;

	asking->answer.asked_tasks |= UINT64_C(1) << (task->pid * THREADS + thread);
	task->pid = 0;
	if (!asking->question->keeps_threads)
		task->labels[LABEL_THREAD] = 0;
	return is_wanted;
}

static void on_segment(void *context, const struct store_segment *segment, int rc,
		       const struct segment_report *report)
{
	struct asking *asking = context;

	asking->answer.flawed_segments +=
		rc < 0 || !segment_is_whole(report) || segment_has_lost_blocks(segment, report);
}

static uint64_t hash_text(uint64_t hash, const struct profile *profile, uint32_t string)
{
	const char *text = profile_string(profile, string);

	return XXH3_64bits_withSeed(text, strlen(text), hash);
}

static uint64_t hash_row(const struct profile *profile, uint32_t id)
{
	const struct profile_key *key = profile_key(profile, id);
	const uint32_t *labels = profile_task(profile, key->task)->labels;
	uint64_t hash =
		XXH3_64bits_withSeed(&profile->values.items[id - 1], sizeof(struct profile_value),
				     (uint64_t)key->tick << 8 | key->verdict << 4 | key->state);

	hash = hash_text(hash_text(hash, profile, labels[LABEL_PROCESS]), profile,
			 labels[LABEL_THREAD]);
	for (uint32_t at = key->stack; at; at = profile_stack(profile, at)->caller) {
		const struct profile_frame *frame = profile_frame(
			profile,
			profile_location(profile, profile_stack(profile, at)->location)->frame);

		hash = hash_text(hash + 8 * frame->line + frame->kind, profile, frame->name);
		hash = hash_text(hash, profile, frame->file);
	}
	return hash;
}

static bool drop_stack(void *context, struct profile_key *key)
{
	key->stack = 0;
	return true;
}

static void digest(const struct profile *profile, struct answer *answer)
{
	answer->tick_ms = profile->tick_ms;
	answer->samples = profile_total(profile).of[COLUMN_COUNT];
	for (uint32_t id = 1; id <= profile->keys.count; id++)
		answer->rows_hash += hash_row(profile, id);
	/* Where two spans touch, their terms cancel, so it is no matter whether they were joined.
	 */
	for (size_t i = 0; i < profile->spans.count; i++) {
		const struct profile_span *span = &profile->spans.items[i];

		answer->spans_hash += hash_u64(span->end_ms) - hash_u64(span->start_ms) +
				      span->lost * hash_u64(span->start_ms ^ span->end_ms << 20);
		answer->lost += span->lost;
	}
}

struct answer answer_question(const struct store *store, store_reader *read,
			      const struct question *question)
{
	SCOPED(stand_ins) struct stand_ins stand_ins = { .narrowing = question->narrowing };
	struct selection selection = question->selection;
	struct asking asking = { .question = question };
	struct profile profile;
	struct merger merger;

	selection.choose = choose;
	selection.context = &asking;
	selection.stand_ins = question->uses_stand_ins ? &stand_ins : NULL;
	profile_init(&profile);
	profile.origin_ms = question->origin_ms;
	profile.tick_ms = question->tick_ms;
	merger_init(&merger, &profile, selection);
	assert_int_equal(read(store, &merger,
			      (struct scan){ STORE_ANY_ORDER, on_segment, .context = &asking }),
			 0);
	if (question->narrowing) {
		assert_int_equal(profile_narrow(&profile, question->narrowing, NULL), 0);
		assert_true(profile_rekey(&profile, drop_stack, NULL));
	}
	digest(&profile, &asking.answer);
	asking.answer.shortest_period_ns = merger.shortest_period_ns;
	asking.answer.longest_period_ns = merger.longest_period_ns;
	asking.answer.has_joined_threads = merger_has_joined_threads(&merger);
	merger_deinit(&merger);
	profile_deinit(&profile);
	return asking.answer;
}

struct answer assert_planned_as_scanned(const struct store *store, const struct question *question)
{
	const struct selection *selection = &question->selection;
	struct question plain = *question;

	plain.uses_stand_ins = false;

	struct answer planned = answer_question(store, planner_read, question);
	struct answer scanned = answer_question(store, store_scan, &plain);
	if (memcmp(&planned, &scanned, sizeof(planned)) != 0)
		print_error("from %ld to %ld, tick %u, stacks %d, waits %d, at most %u keys\n",
			    selection->since_ms, selection->until_ms, question->tick_ms,
			    selection->stacks, selection->waits, selection->max_keys);
	assert_int_equal(planned.samples, scanned.samples);
	assert_int_equal(planned.rows_hash, scanned.rows_hash);
	assert_memory_equal(&planned, &scanned, sizeof(planned));
	return planned;
}
