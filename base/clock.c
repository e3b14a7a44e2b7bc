#include "base/clock.h"

#include <fcntl.h>
#include <sched.h>

#include "base/prefix.h"
#include "base/scoped.h"

static struct clock_offsets own_offsets;

/* A line of timens_offsets has the clock's name, then seconds, then nanoseconds. */
static int64_t parse_offset(const char *text)
{
	char *rest;
	uint64_t seconds = strtoll(text, &rest, 10);

	return (int64_t)(seconds * NS_PER_SECOND + strtoull(rest, NULL, 10));
}

static struct clock_offsets read_offsets(const char *path)
{
	SCOPED(stream) FILE *file = fopen(path, "re");
	struct clock_offsets offsets = { 0 };

	for (char line[128]; file && fgets(line, sizeof(line), file);) {
		const char *value;

		if ((value = after_prefix(line, "monotonic")))
			offsets.monotonic_ns = parse_offset(value);
		else if ((value = after_prefix(line, "boottime")))
			offsets.boottime_ns = parse_offset(value);
	}
	return offsets;
}

struct clock_offsets clock_offsets_of(uint32_t tid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/timens_offsets", tid);
	return read_offsets(path);
}

void clock_init(void)
{
	struct clock_offsets offsets = read_offsets("/proc/self/timens_offsets");

	if (!offsets.monotonic_ns && !offsets.boottime_ns)
		return;

	/*
	 * The file describes the namespace that children get. On older kernels, `unshare --time`
	 * without --fork leaves the program itself outside that one, so it joins them.
	 */
	SCOPED(fd) int fd = open("/proc/self/ns/time_for_children", O_RDONLY | O_CLOEXEC);
	setns(fd, 0);
	own_offsets = offsets;
}

struct clock_offsets clock_own_offsets(void)
{
	return own_offsets;
}

uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	if (clock == CLOCK_MONOTONIC)
		return timespec_ns(now) - own_offsets.monotonic_ns;
	if (clock == CLOCK_BOOTTIME)
		return timespec_ns(now) - own_offsets.boottime_ns;
	return timespec_ns(now);
}
