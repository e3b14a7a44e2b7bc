/*
 * Usage: replay PID... Samples these stopped processes, keeps the records in memory, and feeds the
 * worker's pipeline with copies of them, as if each of 128 CPUs ran processes of its own.
 */
#include <err.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <linux/perf_event.h>

#include "base/error.h"
#include "daemon/capture/feed.h"
#include "daemon/host/proc_access.h"
#include "daemon/pipeline/pipeline.h"
#include "daemon/run/block_sender.h"
#include "tests/unit/support/random.h"

enum {
	CPUS = 128,
	MAX_PROGRAMS = 8,
	CAPTURE_HZ = 4999,
	START_UP_SAMPLES = 200, /* Left out: the shell, and the loader. */
	KEPT_SAMPLES = 2000,
	MAX_CAPTURE_SECONDS = 60,
	PROCESS_SECONDS = 10, /* Then another takes its place, and must be read afresh. */
	BLOCK_SECONDS = 4,
};

struct program {
	struct sample_task task;
	unsigned seen;
	struct sample *records[KEPT_SAMPLES];
	size_t sizes[KEPT_SAMPLES];
};

struct replay {
	struct program programs[MAX_PROGRAMS];
	unsigned count;
	unsigned captured;
	struct sampler *sampler;
	struct proc_access proc;
};

static void keep_record(void *context, const void *record, size_t size)
{
	struct replay *replay = context;
	const struct sample *sample = record;

	for (unsigned i = 0; i < replay->count; i++) {
		struct program *program = &replay->programs[i];
		unsigned index = program->seen - START_UP_SAMPLES;

		if (program->task.pid != sample->task.pid || sample->flags & SAMPLE_BYTES_DROPPED)
			continue;
		program->seen++;
		if (index >= KEPT_SAMPLES)
			continue;
		program->task = sample->task;
		program->sizes[index] = size;
		program->records[index] = malloc(size);
		if (!program->records[index])
			errx(1, "out of memory");
		memcpy(program->records[index], record, size);
		if (index == KEPT_SAMPLES - 1) {
			kill((pid_t)program->task.pid, SIGSTOP);
			replay->captured++;
		}
	}
}

static int serve_directly(void *context, struct capture_request request, union capture_reply *reply)
{
	struct sampler *sampler = context;

	return sampler->operations->serve(sampler, &request, reply);
}

static void capture(struct replay *replay)
{
	struct sampler_options options = { .capture = CAPTURE_BPF,
					   .target_kind = TARGET_PIDS,
					   .peak_rate_hz = CAPTURE_HZ,
					   .kernel_stacks = true,
					   .stack_bytes = true,
					   .cgroups = true };
	struct feed feed;
	struct error error;

	if (sampler_new(&options, &replay->sampler, &error) < 0)
		errx(1, "%s", error.text);

	struct sampler *sampler = replay->sampler;
	struct capture_link link = { serve_directly, sampler };
	for (unsigned i = 0; i < replay->count; i++)
		sampler->operations->mark(sampler, replay->programs[i].task.pid, NULL);
	if (sampler_aim(sampler, CAPTURE_HZ, NULL, &error) < 0 ||
	    feed_init(&feed, sampler, &link, &error) < 0 || feed_start(&feed, NULL, 0, &error) < 0)
		errx(1, "%s", error.text);
	for (unsigned i = 0; i < replay->count; i++)
		kill((pid_t)replay->programs[i].task.pid, SIGCONT);
	for (time_t start = time(NULL); replay->captured < replay->count; usleep(2000)) {
		if (time(NULL) - start > MAX_CAPTURE_SECONDS)
			errx(1, "a program ended, or went idle, before it gave enough samples");
		feed_read(&feed, keep_record, replay);
	}
}

/* A copy's PID is beyond any real one, and leads back to its program. */
static int open_for_copy(void *context, const struct file_request *request)
{
	struct replay *replay = context;
	struct file_request real = *request;

	if (real.task.ids.pid >= MAX_PID_COUNT)
		real.task.ids = replay->programs[real.task.ids.pid % MAX_PROGRAMS].task;
	return target_open(&replay->proc.access, &real);
}

static bool read_for_copy(void *context, const struct task_ref *task, uint64_t runtime_addr,
			  void *out, size_t size)
{
	struct replay *replay = context;
	struct task_ref real = { .ids = replay->programs[task->ids.pid % MAX_PROGRAMS].task };

	return replay->proc.access.read_memory(replay->proc.access.context, &real, runtime_addr,
					       out, size);
}

static bool name_kernel_code(void *context, struct kernel_name *names, size_t count)
{
	struct sampler *sampler = ((struct replay *)context)->sampler;

	return sampler->operations->name_kernel_code(sampler, names, count);
}

static void drain_nothing(void *context, struct side_band_queue *queue)
{
	(void)context;
	(void)queue;
}

static enum membership all_are_members(void *context, uint32_t pid)
{
	(void)context;
	(void)pid;
	return MEMBER_YES;
}

static void add_sample(const struct replay *replay, struct pipeline *pipeline, unsigned cpu,
		       uint64_t time_ns, uint64_t *random)
{
	const struct program *program = &replay->programs[cpu % replay->count];
	size_t index = random_below(random, KEPT_SAMPLES);
	struct sample *sample = program->records[index];

	sample->time_ns = time_ns;
	sample->task.pid = sample->task.tid =
		MAX_PID_COUNT + cpu * MAX_PROGRAMS + cpu % replay->count;
	sample->task.start_ns = 1 + (time_ns / NS_PER_SECOND + cpu) / PROCESS_SECONDS;
	pipeline_add_sample(pipeline, sample, program->sizes[index]);
}

static void end_block(struct pipeline *pipeline, struct block_sender *sender)
{
	pipeline_settle(pipeline, true);

	SCOPED(fd)
	int fd = block_sender_make(sender, pipeline_profile(pipeline), (struct profile_span){ 0 },
				   false);
	if (fd < 0)
		errx(1, "cannot make a block");
	pipeline_forget_samples(pipeline);
}

static long peak_kib(void)
{
	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	return usage.ru_maxrss;
}

static void run(struct replay *replay, unsigned rate_hz, unsigned seconds)
{
	struct activity activity = { 0 };
	struct target_access access = { open_for_copy, read_for_copy, name_kernel_code,
					.context = replay, .activity = &activity };
	struct pipeline_options options = { .tick_ms = MS_PER_SECOND,
					    .max_memory_bytes = 256 << 20,
					    .naming.max_descriptors = 512 };
	struct pipeline *pipeline =
		pipeline_new(&options, &access,
			     (struct side_band_source){ drain_nothing, all_are_members, NULL });
	/* In the past, or the tracker would look for side-band records before every sample. */
	uint64_t time_ns = NS_PER_SECOND, random = 1;
	long idle_kib = peak_kib();
	struct block_sender sender;

	if (!pipeline || clock_ns(CLOCK_MONOTONIC) < (seconds + 1) * NS_PER_SECOND)
		errx(1, "out of memory, or the machine has not been up for %u s", seconds);
	block_sender_init(&sender, false);
	for (unsigned second = 1; second <= seconds; second++) {
		for (unsigned i = 0; i < CPUS * rate_hz; i++)
			add_sample(replay, pipeline, i % CPUS,
				   time_ns + i * NS_PER_SECOND / CPUS / rate_hz, &random);
		time_ns += NS_PER_SECOND;
		pipeline_advance(pipeline, time_ns);
		if (second % BLOCK_SECONDS == 0)
			end_block(pipeline, &sender);
	}

	const struct sample_counts *counts = &pipeline_tally(pipeline)->counts;
	double cpu_seconds = (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID) / NS_PER_SECOND;
	double samples = (double)counts->samples;
	if (counts->verdicts[VERDICT_INCOMPLETE] > counts->samples / 20)
		errx(1, "too few stacks are whole for the cost to count; has a program ended?");
	printf("| Replay of %d CPUs at %u Hz for %u s | under one core | %.1f%% of a core, so %.0f samples a second; %ld MiB; %.1f%% whole |\n",
	       CPUS, rate_hz, seconds, 100 * cpu_seconds / seconds, samples / cpu_seconds,
	       (peak_kib() - idle_kib) >> 10,
	       100 - 100 * (double)counts->verdicts[VERDICT_INCOMPLETE] / samples);
	if (cpu_seconds >= seconds)
		errx(1, "one worker does not keep up");
}

/* A pipeline lasts as long as its process does. */
static void run_in_child(struct replay *replay, unsigned rate_hz, unsigned seconds)
{
	pid_t pid = fork();
	int status;

	if (pid == 0) {
		run(replay, rate_hz, seconds);
		exit(0);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0 || status != 0)
		errx(1, "the replay failed");
}

int main(int argc, char **argv)
{
	static struct replay replay;

	if (argc < 2 || argc > MAX_PROGRAMS + 1)
		errx(2, "usage: replay PID...");
	for (int i = 1; i < argc; i++)
		replay.programs[replay.count++].task.pid = strtoul(argv[i], NULL, 10);
	capture(&replay);
	proc_access_init(&replay.proc, NULL);
	run_in_child(&replay, 19, 20);
	run_in_child(&replay, 19, 200);
	run_in_child(&replay, 99, 40);
	return 0;
}
