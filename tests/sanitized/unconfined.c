/*
 * Linked in place of the two calls that a sanitizer cannot live with: it reserves terabytes, and it
 * opens files for its reports. The other suites test the filter and the limit.
 */
#include <seccomp.h>
#include <sys/resource.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): ld gives these names. */
int __wrap_seccomp_load(scmp_filter_ctx filter);
int __wrap_setrlimit(int resource, const struct rlimit *limit);
int __real_setrlimit(int resource, const struct rlimit *limit);

int __wrap_seccomp_load(scmp_filter_ctx filter)
{
	(void)filter;
	return 0;
}

int __wrap_setrlimit(int resource, const struct rlimit *limit)
{
	return resource == RLIMIT_DATA ? 0 : __real_setrlimit(resource, limit);
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
