#include "daemon/service/own_cost.h"

#include <string.h>
#include <sys/resource.h>

#include "daemon/host/proc_files.h"

static int64_t timeval_ms(struct timeval time)
{
	return time.tv_sec * MS_PER_SECOND + time.tv_usec / 1000;
}

static int64_t cpu_ms_of(pid_t pid)
{
	clockid_t clock;
	struct timespec used;

	return pid && clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0 ?
		       (int64_t)(timespec_ns(used) / NS_PER_MS) :
		       0;
}

int64_t own_cpu_ms(const struct supervisor *supervisor)
{
	struct rusage ended;

	getrusage(RUSAGE_CHILDREN, &ended);
	return clock_ms(CLOCK_PROCESS_CPUTIME_ID) + timeval_ms(ended.ru_utime) +
	       timeval_ms(ended.ru_stime) + cpu_ms_of(supervisor->worker.pid) +
	       cpu_ms_of(supervisor->opener.pid);
}

static int64_t memory_bytes_of(pid_t pid)
{
	char text[512];
	const char *line =
		strstr(proc_thread_text(pid, "smaps_rollup", text, sizeof(text)), "\nPss:");

	return line ? strtoll(line + strlen("\nPss:"), NULL, 10) * 1024 : 0;
}

int64_t own_memory_bytes(const struct supervisor *supervisor)
{
	return memory_bytes_of(getpid()) + memory_bytes_of(supervisor->worker.pid) +
	       memory_bytes_of(supervisor->opener.pid);
}
