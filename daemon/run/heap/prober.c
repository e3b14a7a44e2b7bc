#include "daemon/run/heap/prober.h"

#include <errno.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/array.h"
#include "daemon/host/host.h"
#include "daemon/run/heap/holder.h"
#include "daemon/run/heap/slowdown.h"
#include "daemon/sandbox/channel.h"

enum {
	REVIEW_INTERVAL_MS = 1000,
	MAX_NEWCOMERS = 256,
	REMOVAL_PATIENCE_MS = 60000,
};

/* exec and dlopen map libraries within moments. A scan comes after this, and at each double. */
#define FIRST_RESCAN_NS (NS_PER_MS / 4)

/* A process that is about to map libraries, and is not held meanwhile. */
struct newcomer {
	uint32_t pid;
	uint64_t since_ns;
	uint64_t next_scan_ns;
};

struct prober {
	struct prober_start start;
	struct probed_processes processes;
	struct holder holder;
	struct slowdown_meter meter;
	struct notice_reader *notices;
	VECTOR(struct newcomer) newcomers;
	VECTOR(struct heap_owner) ended;
	uint64_t next_reading_ns;
	uint64_t next_review_ns;
};

/* A process that was there before its probes may have allocated in between. */
static void scan_late(struct prober *prober, uint32_t pid, uint64_t since_ns)
{
	volatile struct heap_figures *figures = prober->start.figures;

	if (!probed_processes_scan(&prober->processes, pid))
		return;

	uint64_t delay_ns = clock_ns(CLOCK_MONOTONIC) - since_ns;
	figures->late++;
	if (delay_ns > figures->longest_delay_ns)
		figures->longest_delay_ns = delay_ns;
}

static void expect_libraries(struct prober *prober, const struct heap_notice *notice)
{
	struct newcomer newcomer = { notice->pid, notice->time_ns,
				     notice->time_ns + FIRST_RESCAN_NS };

	for (size_t i = 0; i < prober->newcomers.count; i++)
		if (prober->newcomers.items[i].pid == notice->pid) {
			prober->newcomers.items[i] = newcomer;
			return;
		}
	if (prober->newcomers.count < MAX_NEWCOMERS)
		(void)vector_push(&prober->newcomers, newcomer);
}

static void on_notice(void *context, const struct heap_notice *notice)
{
	struct prober *prober = context;

	if (notice->event == HEAP_LOADS) {
		expect_libraries(prober, notice);
		return;
	}
	if (notice->event == HEAP_LEADER_LEFT) {
		probed_processes_lose_leader(&prober->processes, notice->pid);
		return;
	}
	if (notice->event != HEAP_FORKED)
		(void)vector_push(&prober->ended, notice->ended);
	if (notice->event == HEAP_EXITED)
		probed_processes_drop(&prober->processes, notice->pid, notice->cpu_ns);
	if (notice->event == HEAP_EXITED || holder_holds(&prober->holder, notice->pid))
		return;
	if (notice->event == HEAP_EXECUTED) {
		probed_processes_renew(&prober->processes, notice->pid, notice->has_new_leader);
		expect_libraries(prober, notice);
	}
	scan_late(prober, notice->pid, notice->time_ns);
}

/* Returns when the next is due. */
static uint64_t rescan_newcomers(struct prober *prober)
{
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC), due_ns = UINT64_MAX;

	for (size_t i = prober->newcomers.count; i-- > 0;) {
		struct newcomer *newcomer = &prober->newcomers.items[i];
		uint64_t age_ns = now_ns - newcomer->since_ns;

		if (age_ns > REVIEW_INTERVAL_MS * NS_PER_MS ||
		    !probed_processes_has(&prober->processes, newcomer->pid)) {
			*newcomer = prober->newcomers.items[--prober->newcomers.count];
			continue;
		}
		if (newcomer->next_scan_ns <= now_ns) {
			scan_late(prober, newcomer->pid, newcomer->since_ns);
			newcomer->next_scan_ns = now_ns + age_ns;
		}
		if (newcomer->next_scan_ns < due_ns)
			due_ns = newcomer->next_scan_ns;
	}
	return due_ns;
}

static bool is_target(void *sampler, uint32_t pid)
{
	return sampler_check_target(sampler, pid, pid) != MEMBER_NO;
}

/* Finds what no notice tells of, such as a move into a cgroup. */
static void review(struct prober *prober)
{
	struct sampler *sampler = prober->start.sampler;
	SCOPED(pid_list) struct pid_list members = { 0 };
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	probed_processes_review(&prober->processes, is_target, sampler);
	target_list_living(prober->start.target, sampler, &members);
	for (size_t i = 0; i < members.pids.count; i++) {
		uint32_t pid = members.pids.items[i];

		if (probed_processes_has(&prober->processes, pid) ||
		    pid == prober->start.command_pid)
			continue;
		if (!prober->next_review_ns)
			probed_processes_scan(&prober->processes, pid);
		else if (!holder_holds(&prober->holder, pid))
			scan_late(prober, pid,
				  prober->next_review_ns - REVIEW_INTERVAL_MS * NS_PER_MS);
	}
	heap_probes_forget(&sampler->heap, prober->ended.items, prober->ended.count);
	prober->ended.count = 0;

	/* With very many processes, it takes no more than a twentieth of the time. */
	uint64_t end_ns = clock_ns(CLOCK_MONOTONIC);
	prober->next_review_ns = end_ns + REVIEW_INTERVAL_MS * NS_PER_MS +
				 (prober->next_review_ns ? 20 * (end_ns - start_ns) : 0);
}

static int begin(struct prober *prober, struct error *err)
{
	const struct prober_start *start = &prober->start;
	int rc = probed_processes_init(&prober->processes, &start->sampler->heap, start->figures);

	host_raise_limit(RLIMIT_NOFILE);
	prober->holder = (struct holder){ &prober->processes, .signal_fd = -1 };
	prober->notices = notice_reader_new(&start->sampler->heap, on_notice, prober);
	if (rc == 0)
		rc = prober->notices ? slowdown_meter_init(&prober->meter, &prober->processes) :
				       -errno;
	if (rc < 0)
		return error_set(err, rc, "cannot set a uprobe: %s; run cairn as root",
				 strerror(-rc));
	if (start->command_pid)
		holder_start(&prober->holder, start->command_pid);
	review(prober);
	start->sampler->heap.state->is_on = true;
	return 0;
}

/* Returns false if it is told to stop. */
static bool wait_until(const struct prober *prober, int channel, uint64_t due_ns)
{
	struct pollfd waits[] = { { channel, POLLIN, 0 },
				  { prober->start.sampler->heap.fds[HEAP_NOTICES_FD], POLLIN, 0 },
				  { prober->holder.signal_fd, POLLIN, 0 } };
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC),
		 left_ns = due_ns > now_ns ? due_ns - now_ns : 0;

	ppoll(waits, ARRAY_LEN(waits), &(struct timespec){ .tv_nsec = (long)left_ns }, NULL);
	return !waits[0].revents;
}

static void follow(struct prober *prober, struct child_links *links)
{
	for (uint64_t due_ns = 0; wait_until(prober, links->channel, due_ns);) {
		activity_rest(links->activity);
		notice_reader_read(prober->notices);
		if (clock_ns(CLOCK_MONOTONIC) >= prober->next_review_ns)
			review(prober);
		if (clock_ns(CLOCK_MONOTONIC) >= prober->next_reading_ns) {
			prober->next_reading_ns =
				clock_ns(CLOCK_MONOTONIC) + SLOWDOWN_INTERVAL_MS * NS_PER_MS;
			if (slowdown_meter_read(&prober->meter, prober->start.max_slowdown)) {
				prober->start.figures->is_too_slow = true;
				return;
			}
		}
		due_ns = rescan_newcomers(prober);
		if (prober->next_reading_ns < due_ns)
			due_ns = prober->next_reading_ns;
		/* Last, as starting a planner discards the signal that tells of a stop. */
		if (holder_serve(&prober->holder))
			due_ns = 0;
	}
	notice_reader_read(prober->notices);
	slowdown_meter_read(&prober->meter, prober->start.max_slowdown);
}

/* The channel closes either way, but a living supervisor turns the probes off first. */
static bool has_supervisor_died(const struct prober *prober)
{
	return prober->start.sampler->heap.state->is_on && !prober->start.figures->is_too_slow;
}

static int run(void *context, struct child_links *links)
{
	struct prober *prober = context;

	int rc = begin(prober, &links->err);
	if (rc < 0)
		return rc;
	channel_send(links->channel, "", 1, -1);
	follow(prober, links);
	/* SIGKILL is then on its way, and must not come during a close; see link_closer.h. */
	if (has_supervisor_died(prober))
		link_closer_finish(&prober->processes.closer);
	prober->start.sampler->heap.state->is_on = false;
	probed_processes_drop_all(&prober->processes);
	channel_send(links->channel, "", 1, -1);
	/* The end of this thread releases a command at once, however long the closing takes. */
	link_closer_finish(&prober->processes.closer);
}

int prober_start(struct child *child, const struct prober_start *start, struct error *err)
{
	struct prober prober = { .start = *start };
	struct child_job job = { .name = "cairn-prober",
				 .kept_fds = start->sampler->heap.fds,
				 .kept_count = HEAP_DESCRIPTORS,
				 .run = run,
				 .context = &prober,
				 .min_patience_seconds = PATIENCE_DWARF };
	int rc = child_start_privileged(child, &job, err);

	if (rc < 0 || child_receive(child, &(char){ 0 }, 1))
		return rc;
	return child_failure(child, err) ?:
					   error_set(
						   err, -ECHILD,
						   "setting the probes hung or failed; a target's file may be on a server that does not answer");
}

bool prober_stop(struct child *child, const struct sampler *sampler)
{
	sampler->heap.state->is_on = false;
	shutdown(child->channel, SHUT_WR);
	child->min_patience_seconds = 0;
	if (child_receive(child, &(char){ 0 }, 1))
		return true;
	child_end(child, 0);
	return false;
}

void prober_release(struct child *child)
{
	child_end(child, REMOVAL_PATIENCE_MS);
	child_release(child);
}
