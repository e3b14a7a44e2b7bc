#include "daemon/capture/event.h"

#include <string.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/scoped.h"

/*
 * Software events come in bursts, which the kernel's search for a period follows too late. Their
 * periods are prime, so as not to keep step with a loop.
 */
static const struct event_kind kinds[] = {
	{ "page-faults", "page_faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 101 },
	{ "major-faults", "major_faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1 },
	{ "context-switches", "context_switches", PERF_TYPE_SOFTWARE,
	  PERF_COUNT_SW_CONTEXT_SWITCHES, 11 },
	{ "cycles", "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0 },
	{ "instructions", "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0 },
	{ "cache-misses", "cache_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 0 },
	{ "branch-misses", "branch_misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 0 },
};

int event_find(const char *name, const struct event_kind **out, struct error *err)
{
	char known[256] = "cpu-clock";

	*out = NULL;
	if (strcasecmp(name, known) == 0)
		return 0;
	for (size_t i = 0; i < ARRAY_LEN(kinds); i++) {
		size_t used = strlen(known);

		if (strcasecmp(name, kinds[i].name) == 0) {
			*out = &kinds[i];
			return 0;
		}
		snprintf(known + used, sizeof(known) - used, "%s%s",
			 i + 1 < ARRAY_LEN(kinds) ? ", " : " or ", kinds[i].name);
	}
	return error_set(err, -EINVAL, "-e takes %s, not '%s'", known, name);
}

int event_check(const struct sampled_event *event, struct error *err)
{
	if (!event->kind)
		return 0;

	struct perf_event_attr attributes = event_attributes(event, 1);
	attributes.exclude_kernel = 1;
	SCOPED(fd) int fd = event_open(&attributes, 0, -1, 0);
	if (fd != -ENOENT && fd != -EOPNOTSUPP && fd != -ENODEV)
		return 0;
	return error_set(
		err, -ENOTSUP,
		"this machine has no hardware counter that can sample %s, as is usual in a virtual machine; give it a PMU, or leave out -e to sample CPU time",
		event->kind->name);
}

bool event_is_only_in_kernel(const struct sampled_event *event)
{
	return event->kind && event->kind->type == PERF_TYPE_SOFTWARE &&
	       event->kind->config == PERF_COUNT_SW_CONTEXT_SWITCHES;
}

static struct perf_event_attr attributes_of(uint32_t type, uint32_t config)
{
	return (struct perf_event_attr){ .type = type,
					 .size = sizeof(struct perf_event_attr),
					 .config = config,
					 .disabled = 1,
					 .use_clockid = 1,
					 .clockid = CLOCK_MONOTONIC };
}

struct perf_event_attr event_attributes(const struct sampled_event *event, unsigned rate_hz)
{
	struct perf_event_attr attributes =
		attributes_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);

	if (!event->kind) {
		attributes.sample_period = NS_PER_SECOND / rate_hz;
		attributes.exclude_idle = 1;
		return attributes;
	}
	attributes = attributes_of(event->kind->type, event->kind->config);
	attributes.freq = !event->period;
	attributes.sample_period = event->period ? event->period : rate_hz;
	return attributes;
}

struct perf_event_attr event_dummy_attributes(void)
{
	struct perf_event_attr attributes = attributes_of(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);

	attributes.exclude_kernel = 1;
	return attributes;
}

int event_open(const struct perf_event_attr *attributes, int pid, int cpu, unsigned long flags)
{
	int fd = (int)syscall(SYS_perf_event_open, attributes, pid, cpu, -1,
			      flags | PERF_FLAG_FD_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static bool read_clock(int fd, uint64_t *out)
{
	uint64_t words[2];
	ssize_t size = read(fd, words, sizeof(words));

	if (size < (ssize_t)sizeof(*out))
		return false;
	*out = words[size / sizeof(*out) - 1];
	return true;
}

bool event_is_running(int fd, uint64_t *clock_count)
{
	uint64_t later;

	return read_clock(fd, clock_count) && read_clock(fd, &later) && later != *clock_count;
}
