/*
 * Linked in place of the two calls that a sanitizer cannot live with: it reserves terabytes, and it
 * opens files for its reports. The other suites test the filter and the limit.
 */
#include <seccomp.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/host/proc_files.h"

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): tools give these names.
 */
int __wrap_seccomp_load(scmp_filter_ctx filter);
int __wrap_setrlimit(int resource, const struct rlimit *limit);
int __real_setrlimit(int resource, const struct rlimit *limit);
int __lsan_is_turned_off(void);

int __wrap_seccomp_load(scmp_filter_ctx filter)
{
	(void)filter;
	return 0;
}

int __wrap_setrlimit(int resource, const struct rlimit *limit)
{
	return resource == RLIMIT_DATA ? 0 : __real_setrlimit(resource, limit);
}

/* The search for leaks traces the process, which fails if a test has strace on it already. */
int __lsan_is_turned_off(void)
{
	char text[1024];

	return !strstr(proc_thread_text(getpid(), "status", text, sizeof(text)), "TracerPid:\t0\n");
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
