#include "daemon/capture/held_timers.h"

#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/scoped.h"
#include "daemon/host/host.h"

/* Closing would not stop it, as a worker that has finished still has it open. */
static void stop_timer(int *fd)
{
	if (*fd >= 0)
		ioctl(*fd, PERF_EVENT_IOC_DISABLE, 0);
	fd_release(fd);
}

bool held_timers_renew(struct sampler *sampler, bool starts)
{
	if (!sampler->operations->open_timer)
		return false;

	host_raise_limit(RLIMIT_NOFILE);
	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++) {
		if ((size_t)cpu == sampler->held_timers.count &&
		    !vector_push(&sampler->held_timers, -1))
			return false;

		int *fd = &sampler->held_timers.items[cpu];
		uint64_t clock_count;
		if (sampler->held_rate_hz == sampler->rate_hz &&
		    event_is_running(*fd, &clock_count))
			continue;

		/* If this fails, the worker tries for itself, and tells why it cannot. */
		int renewed = sampler->operations->open_timer(sampler, cpu);
		stop_timer(fd);
		*fd = renewed < 0 ? -1 : renewed;
		if (starts && *fd >= 0)
			ioctl(*fd, PERF_EVENT_IOC_ENABLE, 0);
	}
	sampler->held_rate_hz = sampler->rate_hz;
	return true;
}

void held_timers_close(struct sampler *sampler)
{
	for (size_t cpu = 0; cpu < sampler->held_timers.count; cpu++)
		stop_timer(&sampler->held_timers.items[cpu]);
	vector_deinit(&sampler->held_timers);
}

int held_timers_take(struct sampler *sampler, int cpu)
{
	return (size_t)cpu < sampler->held_timers.count ?
		       fd_move(&sampler->held_timers.items[cpu]) :
		       -1;
}
