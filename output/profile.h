/*
 * The profile model, which every writer starts from.
 *
 * Everything in it is a number counting from 1, and 0 means none, or that there was no room.
 * Stacks share their roots: each is one location on top of a shorter stack.
 */
#pragma once

#include <stdbool.h>

#include "base/intern.h"

/* The history stores these numbers, and those of the verdicts. */
enum frame_kind {
	FRAME_NATIVE,
	FRAME_INLINED,
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_MARK, /* Not code: the reason why a stack is incomplete, for one. */
	/*
	 * A function of a language, read from its runtime. Where the language's names are not
	 * unique, the name ends in the base name of the file, as in "Report.build (app.py)". Java's
	 * do not: "shop.Cart.total".
	 */
	FRAME_LANGUAGE,
	/* Like FRAME_LANGUAGE, but the line is an estimate, and is shown as in "Cart.java:~12". */
	FRAME_ESTIMATE,
	FRAME_KIND_COUNT,
};

static inline bool frame_is_language(enum frame_kind kind)
{
	return kind == FRAME_LANGUAGE || kind == FRAME_ESTIMATE;
}

#define INCOMPLETE_PREFIX "[incomplete: "
/*
 * The mark between a method that is certain and the calls inlined into it, where the runtime can
 * only estimate those. The stack is still complete.
 */
#define ESTIMATED_MARK "[estimated]"
#define PROFILE_MAX_TOTAL (UINT64_C(1) << 53) /* What a page's script can count to. */

/* How folded text marks a frame's kind, after its name. */
static inline const char *frame_suffix(enum frame_kind kind)
{
	static const char *const suffixes[] = {
		[FRAME_NATIVE] = "",	   [FRAME_INLINED] = "_[i]", [FRAME_KERNEL] = "_[k]",
		[FRAME_JIT] = "_[j]",	   [FRAME_MARK] = "",	     [FRAME_LANGUAGE] = "_[j]",
		[FRAME_ESTIMATE] = "_[j]",
	};

	return suffixes[kind];
}

enum profile_verdict {
	PROFILE_EXACT,
	PROFILE_FRAME_POINTER,
	PROFILE_INCOMPLETE,
	PROFILE_VERDICT_COUNT,
};

/* A wait's stack also ends in a mark. The history stores these numbers. */
enum profile_state {
	PROFILE_RUNNING,
	PROFILE_BLOCKED,
	PROFILE_QUEUED,
	PROFILE_PARKED, /* Blocked, in a thread that never woke before the recording ended. */
	PROFILE_STATE_COUNT,
};

/* As pprof's labels and JSON have them. */
static const char *const profile_state_names[PROFILE_STATE_COUNT] = {
	[PROFILE_RUNNING] = "running",
	[PROFILE_BLOCKED] = "blocked",
	[PROFILE_QUEUED] = "waiting_for_cpu",
	[PROFILE_PARKED] = "never_woke",
};

#define BLOCKED_MARK "[blocked]"
#define QUEUED_MARK "[waiting for cpu]"
/* This mark may follow BLOCKED_MARK. It names what ended the wait, and that one's stack follows. */
#define WAKER_PREFIX "[woken by "
#define ALLOCATED_MARK "[allocated]" /* Each stack of a heap ends in it. */

/* One box of a flame graph. */
struct profile_frame {
	uint32_t name;
	uint32_t file;
	uint32_t line;
	uint32_t kind;
	uint32_t outer; /* The frame that it is inlined into. */
	uint32_t start_line; /* Where its function is defined. */
};

/* A place where a thread was. What it is called may be settled after it has been counted. */
struct profile_location {
	uint64_t address; /* As its binary has it. */
	uint32_t binary; /* The path. */
	uint32_t frame; /* The innermost. */
	uint32_t build_id; /* In hexadecimal. */
	/*
	 * Advice on how to give this place a name. For the mark of an incomplete stack, advice on
	 * how to complete it.
	 */
	uint32_t remedy;
};

struct profile_stack {
	uint32_t caller;
	uint32_t location;
};

/* The strings that say who was sampled. The history stores them in this order. */
enum task_label {
	LABEL_PROCESS,
	LABEL_THREAD,
	LABEL_COMMAND,
	LABEL_CGROUP,
	LABEL_UNIT,
	LABEL_CONTAINER,
	LABEL_POD,
	LABEL_CONTAINER_NAME,
	LABEL_POD_NAME, /* NAMESPACE/NAME */
	LABEL_COUNT,
};

/* What is not wanted, or not known, is 0. */
struct profile_task {
	uint32_t pid;
	uint32_t labels[LABEL_COUNT];
};

/* What sets samples apart. */
struct profile_key {
	uint32_t tick;
	uint32_t task;
	uint32_t stack;
	uint16_t verdict;
	uint8_t state;
	bool is_baseline; /* In a comparison, whether the samples are the older profile's. */
};

/* A time in which sampling was on. */
struct profile_span {
	int64_t start_ms;
	int64_t end_ms;
	uint64_t lost;
};

/* The values that a profile has for each key. Its measure gives each column a name and a unit. */
enum profile_column {
	COLUMN_COUNT, /* How many there were. A wait that covers many ticks counts in the last. */
	COLUMN_WEIGHT, /* How much they stand for in all, such as CPU time or page faults. */
	COLUMN_LONGEST_WAIT,
	/*
	 * Of a heap, in bytes. Its weight is what is still live at the end, in the tick in which it
	 * was allocated. These two are in the ticks in which they happened.
	 */
	COLUMN_ALLOCATED,
	COLUMN_FREED,
	PROFILE_COLUMNS,
};

struct profile_value {
	uint64_t of[PROFILE_COLUMNS];
};

static inline bool profile_value_is_empty(struct profile_value value)
{
	return !value.of[COLUMN_COUNT] && !value.of[COLUMN_WEIGHT] && !value.of[COLUMN_FREED];
}

/* When two rows become one, a column is either summed or keeps its maximum. */
static inline bool column_is_summed(enum profile_column column)
{
	return column != COLUMN_LONGEST_WAIT;
}

static inline void profile_value_add(struct profile_value *sum, struct profile_value value)
{
#pragma GCC unroll 8
	for (enum profile_column column = 0; column < PROFILE_COLUMNS; column++)
		if (column_is_summed(column))
			sum->of[column] += value.of[column];
		else if (value.of[column] > sum->of[column])
			sum->of[column] = value.of[column];
}

/* The words are pprof's, and hold only letters, digits and '_'. */
struct column_type {
	char name[32]; /* Such as "samples" or "cpu". */
	char unit[32]; /* Such as "count" or "nanoseconds"; "" if the profile lacks the column. */
};

struct profile_measure {
	struct column_type columns[PROFILE_COLUMNS];
	enum profile_column shown; /* The column whose unit a report's counts have. */
};

/* The measure of samples that each have a weight of the given type. */
struct profile_measure measure_of_samples(const char *name, const char *unit,
					  enum profile_column shown);

#define MEASURE_CPU measure_of_samples("cpu", "nanoseconds", COLUMN_COUNT)
#define MEASURE_OFF_CPU measure_of_samples("off_cpu", "nanoseconds", COLUMN_WEIGHT)
#define MEASURE_WALL measure_of_samples("wall", "nanoseconds", COLUMN_WEIGHT)
#define MEASURE_ALLOCATED measure_of_samples("alloc_space", "bytes", COLUMN_WEIGHT)

struct profile_measure measure_of_heap(void);

/* Times are milliseconds since 1970. */
struct profile {
	struct profile_measure measure; /* MEASURE_CPU at first. */
	bool is_whole_run; /* Of a command, so that its length is a result and not a choice. */
	uint32_t merged_runs; /* How many recordings it is the sum of; 0 stands for 1. */
	uint64_t period; /* The weight of one sample, as a file told it; or 0. */
	int64_t origin_ms; /* Where tick 0 begins. */
	uint32_t tick_ms; /* Zero if samples keep no time. */
	VECTOR(struct profile_span) spans;
	VECTOR(uint32_t) comments; /* Strings: what the file that it was read from says of it. */

	struct intern_table strings;
	struct intern_table frames;
	VECTOR(struct profile_location) locations;
	struct intern_table stacks;
	struct intern_table tasks;
	struct intern_table keys;
	VECTOR(struct profile_value) values; /* One for each key. */
};

void profile_init(struct profile *profile);
void profile_deinit(struct profile *profile);

/* Keeps the text in a form that is safe to show: valid UTF-8, on one line, of bounded length. */
uint32_t profile_add_string(struct profile *profile, const char *text);
uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame);
uint32_t profile_add_location(struct profile *profile, struct profile_location location);
uint32_t profile_add_stack(struct profile *profile, uint32_t caller, uint32_t location);
uint32_t profile_add_task(struct profile *profile, struct profile_task task);
bool profile_count(struct profile *profile, struct profile_key key, struct profile_value value);
/* Joins it to the last span if they touch, and neither has losses. */
bool profile_add_span(struct profile *profile, struct profile_span span);
/*
 * Offers each key to `edit`, which may change it, and returns false to drop it. Samples that then
 * share a key are summed. Returns false when memory runs out.
 */
bool profile_rekey(struct profile *profile, bool (*edit)(void *context, struct profile_key *key),
		   void *context);

/* Both keep the memory. The first leaves the strings, frames and locations. */
void profile_clear_samples(struct profile *profile);
void profile_clear(struct profile *profile);

size_t profile_memory(const struct profile *profile);
struct profile_value profile_total(const struct profile *profile);
/* Adds up the shown column for each verdict, so a long wait weighs its time. Returns the sum. */
uint64_t profile_weigh_verdicts(const struct profile *profile, uint64_t out[PROFILE_VERDICT_COUNT]);
bool profile_has_waits(const struct profile *profile);
/* Folded text tells its waits only by their marks. A filter may have left none of those. */
bool profile_has_wait_marks(const struct profile *profile);
/* Makes all that was allocated the weight, in place of what is live. */
void profile_weigh_allocated(struct profile *profile);
bool profile_weighs_time(const struct profile *profile);
/* What a reader is told that the counts are, such as "samples" or "microseconds". */
const char *profile_count_unit(const struct profile *profile);
/* How much of the weight makes one of those counts; 0 if they are those of COLUMN_COUNT. */
uint64_t profile_weight_per_count(const struct profile *profile);
/* Whether the two can be compared or added up. Folded text does not say what it measures. */
bool profile_measures_agree(const struct profile *a, const struct profile *b);
/* When sampling began; 0 if that is unknown. */
int64_t profile_start_ms(const struct profile *profile);
/* The time for which sampling was on; 0 if that is unknown. */
int64_t profile_duration_ms(const struct profile *profile);

/* Whether it has the columns of a heap. Folded text has only the mark. */
static inline bool profile_is_heap(const struct profile *profile)
{
	return profile->measure.columns[COLUMN_ALLOCATED].unit[0];
}

static inline uint32_t profile_runs(const struct profile *profile)
{
	return profile->merged_runs ?: 1;
}

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
	return intern_string(&profile->strings, id);
}

static inline const struct profile_frame *profile_frame(const struct profile *profile, uint32_t id)
{
	return intern_key(&profile->frames, id);
}

static inline struct profile_location *profile_location(const struct profile *profile, uint32_t id)
{
	return &profile->locations.items[id - 1];
}

/* The frame of the function itself, into which the location's other frames are inlined. */
static inline uint32_t profile_outermost_frame(const struct profile *profile, uint32_t location)
{
	uint32_t id = profile_location(profile, location)->frame;

	while (profile_frame(profile, id)->outer)
		id = profile_frame(profile, id)->outer;
	return id;
}

static inline const struct profile_stack *profile_stack(const struct profile *profile, uint32_t id)
{
	return intern_key(&profile->stacks, id);
}

static inline const struct profile_key *profile_key(const struct profile *profile, uint32_t id)
{
	return intern_key(&profile->keys, id);
}

static inline const struct profile_task *profile_task(const struct profile *profile, uint32_t id)
{
	return intern_key(&profile->tasks, id);
}

static inline uint32_t tick_of(int64_t origin_ms, uint32_t tick_ms, int64_t time_ms)
{
	return tick_ms && time_ms > origin_ms ? (time_ms - origin_ms) / tick_ms : 0;
}

static inline uint32_t profile_tick_of(const struct profile *profile, int64_t time_ms)
{
	return tick_of(profile->origin_ms, profile->tick_ms, time_ms);
}

static inline int64_t profile_time_of(const struct profile *profile, uint32_t tick)
{
	return profile->origin_ms + (int64_t)tick * profile->tick_ms;
}
