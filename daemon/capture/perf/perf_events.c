#include "daemon/capture/perf/perf_events.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/scoped.h"
#include "daemon/capture/perf/thread_search.h"
#include "daemon/capture/perf_ring.h"
#include "daemon/host/cgroup_tree.h"
#include "daemon/host/host.h"

enum {
	WAKEUPS_PER_RING = 16 /* Or fewer, if the worker can map only a smaller ring. */
};

static struct perf_cpu *find_cpu(const struct perf_events *events, int cpu)
{
	for (size_t i = 0; i < events->cpus.count; i++)
		if (events->cpus.items[i].cpu == cpu)
			return &events->cpus.items[i];
	return NULL;
}

static int duplicate(int fd)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	return copy < 0 ? -errno : copy;
}

static void close_unwanted(struct perf_events *events)
{
	size_t kept = 0;

	for (size_t i = 0; i < events->writers.count; i++) {
		if (events->writers.items[i].is_wanted)
			events->writers.items[kept++] = events->writers.items[i];
		else
			close(events->writers.items[i].fd);
	}
	events->writers.count = kept;
}

/* For a whole CPU it is a clock that takes no samples, which tells whether the CPU has left. */
static int open_side_band(const struct perf_events *events, int cpu)
{
	struct perf_event_attr attributes = event_dummy_attributes();

	if (perf_setup_follows_threads(events->setup, events->sampler->target_kind))
		return host_cpu_is_online(cpu) ?
			       perf_ring_open(cpu, events->setup->side_band_bytes / 4) :
			       -ENODEV;
	attributes.config = PERF_COUNT_SW_CPU_CLOCK;
	side_band_setup_apply(events->sampler->side_band, events->setup->side_band_bytes,
			      &attributes);
	return event_open(&attributes, -1, cpu, 0);
}

int perf_events_open_side_band(struct perf_events *events, int cpu)
{
	host_raise_limit(RLIMIT_NOFILE);

	SCOPED(fd) int fd = cpu < 0 ? -EINVAL : open_side_band(events, cpu);
	if (fd < 0)
		return fd;
	if (!find_cpu(events, cpu) &&
	    !vector_push(&events->cpus, (struct perf_cpu){ cpu, -1, -1, false }))
		return -ENOMEM;

	struct perf_cpu *entry = find_cpu(events, cpu);
	fd_release(&entry->side_band_fd);
	entry->side_band_fd = fd_move(&fd);
	entry->is_attached = false;
	for (size_t i = 0; i < events->writers.count; i++)
		events->writers.items[i].is_wanted = events->writers.items[i].cpu != cpu;
	close_unwanted(events);
	return duplicate(entry->side_band_fd);
}

int perf_events_open_ring(struct perf_events *events, int cpu)
{
	struct perf_cpu *entry = find_cpu(events, cpu);

	if (!entry)
		return -ENODEV;
	if (entry->ring_fd < 0) {
		entry->ring_fd = perf_ring_open(cpu, events->setup->ring_bytes / WAKEUPS_PER_RING);
		/* The first to map a ring is charged for it, which only the opener can afford. */
		if (entry->ring_fd >= 0 && host_is_capable(CAP_IPC_LOCK))
			perf_ring_map(entry->ring_fd, events->setup->ring_bytes);
	}
	return entry->ring_fd < 0 ? entry->ring_fd : duplicate(entry->ring_fd);
}

/* `subject` is a thread, a cgroup's directory, or -1. */
static int add_writer(struct perf_events *events, const struct perf_cpu *cpu, int subject,
		      struct perf_writer writer)
{
	struct perf_event_attr attributes = event_dummy_attributes();

	if (writer.takes_samples)
		attributes = perf_setup_attributes(events->setup, events->sampler->rate_hz);
	else
		side_band_setup_apply(events->sampler->side_band, events->setup->side_band_bytes,
				      &attributes);
	attributes.inherit = subject >= 0 && !writer.cgroup_id;
	if (!vector_reserve(&events->writers, events->writers.count + 1))
		return -ENOMEM;

	writer.cpu = cpu->cpu;
	writer.is_wanted = true;
	writer.fd = perf_ring_open_writer(writer.takes_samples ? cpu->ring_fd : cpu->side_band_fd,
					  &attributes, subject, cpu->cpu,
					  writer.cgroup_id ? PERF_FLAG_PID_CGROUP : 0);
	if (writer.fd < 0)
		return writer.fd == -ENODEV ? 0 : writer.fd;
	events->writers.items[events->writers.count++] = writer;
	return 0;
}

static int add_to_new_cpus(struct perf_events *events, int subject, bool takes_samples)
{
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < events->cpus.count; i++)
		if (!events->cpus.items[i].is_attached && events->cpus.items[i].ring_fd >= 0)
			rc = add_writer(events, &events->cpus.items[i], subject,
					(struct perf_writer){ .takes_samples = takes_samples });
	return rc;
}

static int attach_thread(void *events, uint32_t tid)
{
	int rc = add_to_new_cpus(events, (int)tid, false);

	return rc < 0 ? rc : add_to_new_cpus(events, (int)tid, true);
}

static int attach_threads(struct perf_events *events)
{
	enum target_kind kind = events->sampler->target_kind;
	struct thread_search wanted = {
		.descendants = kind == TARGET_PIDS ? events->descendants : NULL,
		.cgroups = kind == TARGET_CGROUPS ? events->sampler->cgroups : NULL,
	};

	return thread_search_run(wanted, attach_thread, events);
}

static int attach_cgroup(void *context, const char *directory, uint64_t id)
{
	struct perf_events *events = context;
	bool is_known = false;

	for (size_t i = 0; i < events->writers.count; i++)
		if (events->writers.items[i].cgroup_id == id)
			is_known = events->writers.items[i].is_wanted = true;

	SCOPED(fd) int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int rc = 0;
	for (size_t i = 0; fd >= 0 && rc == 0 && i < events->cpus.count; i++) {
		const struct perf_cpu *cpu = &events->cpus.items[i];

		if (cpu->ring_fd >= 0 && (!is_known || !cpu->is_attached))
			rc = add_writer(
				events, cpu, fd,
				(struct perf_writer){ .cgroup_id = id, .takes_samples = true });
	}
	/* It has just been removed, unless perf knows no cgroup of this hierarchy. */
	if (rc == -ENOENT)
		return access(directory, F_OK) == 0 ? -EBADF : 0;
	return rc;
}

static int attach_cgroups(struct perf_events *events)
{
	for (size_t i = 0; i < events->writers.count; i++)
		events->writers.items[i].is_wanted = false;

	int rc = cgroup_tree_visit_included(events->sampler->cgroups, attach_cgroup, events);
	if (rc == 0)
		close_unwanted(events);
	return rc;
}

int perf_events_attach(struct perf_events *events)
{
	bool has_new_cpu = false;
	int rc = 0;

	for (size_t i = 0; i < events->cpus.count; i++)
		has_new_cpu |= !events->cpus.items[i].is_attached;
	if (perf_setup_follows_threads(events->setup, events->sampler->target_kind))
		rc = has_new_cpu ? attach_threads(events) : 0;
	else if (events->sampler->target_kind == TARGET_CGROUPS)
		rc = attach_cgroups(events);
	else
		rc = add_to_new_cpus(events, -1, true);
	for (size_t i = 0; i < events->cpus.count; i++)
		events->cpus.items[i].is_attached = true;
	return rc;
}

struct event_totals perf_events_stop(struct perf_events *events)
{
	struct event_totals totals = { 0 };

	for (size_t i = 0; i < events->writers.count; i++) {
		const struct perf_writer *writer = &events->writers.items[i];
		struct event_totals values = { 0 };

		ioctl(writer->fd, PERF_EVENT_IOC_DISABLE, 0);
		if (writer->takes_samples && read(writer->fd, &values, sizeof(values)) > 0) {
			totals.count += values.count;
			totals.lost += values.lost;
		}
	}
	return totals;
}
