/*
 * Usage: make_day STORE MINUTES STACKS_PERCENT. Writes the history of 64 busy CPUs at 19 Hz,
 * through the daemon's own merger, encoder, writer, compaction and rollups, and prints its first
 * and last second.
 *
 * Twenty services share the CPUs evenly. Each has a fixed set of stacks, of which the Nth is
 * sampled in proportion to 1/N. A stack is an earlier one with its last few calls replaced.
 */
#include <err.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "output/history/store_writer.h"
#include "tests/unit/support/random.h"
#include "tests/unit/support/roll_up.h"

enum {
	RATE_HZ = 19,
	SAMPLES_PER_SECOND = 64 * RATE_HZ,
	FIRST_SECOND = 1700000400,
	SERVICES = 20,
	PROCESSES = 4,
	THREADS = 8,
	TYPICAL_DEPTH = 30,
	MAX_REPLACED_CALLS = 6,
	STACKS_PER_FUNCTION = 10,
	/*
	 * The last segment stays open, in the daemon's small blocks. Compaction hides the others'.
	 */
	OPEN_SECONDS = 9 * 60,
	OPEN_BLOCK_SECONDS = 4,
	CLOSED_BLOCK_SECONDS = 60,
};

struct service {
	uint32_t tasks[PROCESSES * THREADS];
	uint32_t first_location;
	uint32_t functions;
	VECTOR(uint32_t) stacks;
};

struct host {
	struct profile profile;
	struct service services[SERVICES];
	uint64_t random;
};

static uint32_t popular_below(struct host *host, size_t limit)
{
	return (uint32_t)pow((double)limit + 1,
			     (double)random_below(&host->random, 1 << 30) / (1 << 30)) -
	       1;
}

static __attribute__((format(printf, 2, 3))) uint32_t add_text(struct host *host,
							       const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	return profile_add_string(&host->profile, text);
}

static const char *any_word(struct host *host)
{
	static const char *const words[] = {
		"Request", "Buffer", "Index",	"Session", "Table",  "Stream",	"Cache",  "Query",
		"Parser",  "Socket", "Handler", "Writer",  "Reader", "Planner", "Filter", "Queue",
		"Encode",  "Lookup", "Update",	"Flush",   "Merge",  "Resolve", "Commit", "Scan",
	};

	return words[random_below(&host->random, ARRAY_LEN(words))];
}

static void add_functions(struct host *host, struct service *service, unsigned number)
{
	struct profile_location location = {
		.binary = add_text(host, "/opt/service%u/bin/server", number),
		.build_id = add_text(host, "%040u", number),
	};

	service->first_location = host->profile.locations.count + 1;
	for (uint32_t i = 0; i < service->functions; i++) {
		uint32_t name = add_text(host, "service%u::%s%s::%s%s%u", number, any_word(host),
					 any_word(host), any_word(host), any_word(host), i % 100);

		location.frame =
			profile_add_frame(&host->profile, (struct profile_frame){ .name = name });
		profile_add_location(&host->profile, location);
	}
}

static uint32_t add_calls(struct host *host, const struct service *service, uint32_t stack,
			  unsigned calls)
{
	while (calls-- > 0)
		stack = profile_add_stack(&host->profile, stack,
					  service->first_location +
						  popular_below(host, service->functions));
	return stack;
}

static void add_stacks(struct host *host, struct service *service, size_t count)
{
	for (uint32_t stack = add_calls(host, service, 0, TYPICAL_DEPTH);
	     service->stacks.count < count;) {
		if (!stack || !vector_push(&service->stacks, stack))
			errx(1, "out of memory");
		stack = service->stacks.items[popular_below(host, service->stacks.count)];
		for (unsigned cut = 1 + random_below(&host->random, MAX_REPLACED_CALLS);
		     stack && cut > 0; cut--)
			stack = profile_stack(&host->profile, stack)->caller;
		stack = add_calls(host, service, stack,
				  1 + random_below(&host->random, MAX_REPLACED_CALLS));
	}
}

/* Ten small servers, eight large ones, and two with the variety of a big Java application. */
static void add_service(struct host *host, unsigned number, unsigned stacks_percent)
{
	struct service *service = &host->services[number];
	size_t stacks = (size_t)(number < 10 ? 20 : number < 18 ? 200 : 2000) * stacks_percent;

	service->functions = 500 + stacks / STACKS_PER_FUNCTION;
	add_functions(host, service, number);
	add_stacks(host, service, stacks);
	for (unsigned i = 0; i < ARRAY_LEN(service->tasks); i++) {
		struct profile_task task = { .pid = 1000 + number * PROCESSES + i / THREADS };

		task.labels[LABEL_PROCESS] = add_text(host, "service%u", number);
		task.labels[LABEL_THREAD] = add_text(host, "worker-%u", i % THREADS);
		task.labels[LABEL_CGROUP] =
			add_text(host, "/system.slice/service%u.service", number);
		task.labels[LABEL_UNIT] = add_text(host, "service%u.service", number);
		service->tasks[i] = profile_add_task(&host->profile, task);
	}
}

static void take_samples(struct host *host, uint32_t first_second, unsigned seconds)
{
	struct profile *profile = &host->profile;

	intern_clear(&profile->keys);
	profile->values.count = profile->spans.count = 0;
	profile_add_span(profile, (struct profile_span){
					  (int64_t)first_second * MS_PER_SECOND,
					  (int64_t)(first_second + seconds) * MS_PER_SECOND, 0 });
	for (unsigned i = 0; i < seconds * SAMPLES_PER_SECOND; i++) {
		const struct service *service =
			&host->services[random_below(&host->random, SERVICES)];
		struct profile_key key = {
			.tick = first_second + i / SAMPLES_PER_SECOND,
			.task = service->tasks[random_below(&host->random,
							    ARRAY_LEN(service->tasks))],
			.stack = service->stacks.items[popular_below(host, service->stacks.count)],
		};

		if (!profile_count(profile, key,
				   (struct profile_value){ { 1, NS_PER_SECOND / RATE_HZ, 0 } }))
			errx(1, "out of memory");
	}
}

static void write_history(struct host *host, struct store_writer *writer, uint32_t end)
{
	struct block_codec codec = { 0 };
	struct profile block;
	struct merger merger;

	profile_init(&block);
	block.tick_ms = MS_PER_SECOND;
	merger_init(&merger, &block, SELECT_ALL);
	for (uint32_t second = FIRST_SECOND, length; second < end; second += length) {
		length = end - second > OPEN_SECONDS ? CLOSED_BLOCK_SECONDS : OPEN_BLOCK_SECONDS;
		if (store_writer_segment_is_full(writer) || end - second == OPEN_SECONDS)
			store_writer_close_segments(writer);
		take_samples(host, second, length);
		merger_clear(&merger);
		if (!merger_add(&merger, &host->profile, NULL, 0) ||
		    block_encode(&codec, &block, 1) < 0 ||
		    store_writer_append(writer, codec.block.items, codec.block.count) < 0)
			errx(1, "cannot write a block");
	}
	merger_deinit(&merger);
	profile_deinit(&block);
	block_codec_deinit(&codec);
}

int main(int argc, char **argv)
{
	static struct host host;
	struct store_writer writer;
	struct error error;

	if (argc != 4)
		errx(2, "usage: make_day STORE MINUTES STACKS_PERCENT");
	if (store_writer_init(&writer, argv[1], -1, &error) < 0)
		errx(1, "%s", error.text);
	writer.retention = (struct retention){ INT64_MAX, UINT64_MAX };
	writer.compact = segment_compact;

	uint32_t end = FIRST_SECOND + 60 * strtoul(argv[2], NULL, 10);
	profile_init(&host.profile);
	host.profile.tick_ms = MS_PER_SECOND;
	for (unsigned number = 0; number < SERVICES; number++)
		add_service(&host, number, strtoul(argv[3], NULL, 10));
	write_history(&host, &writer, end);
	roll_up(&writer, writer.segment.start_ms);
	printf("%u %u\n", FIRST_SECOND, end);
	return 0;
}
