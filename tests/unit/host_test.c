#include <errno.h>
#include <string.h>

#include "base/error.h"
#include "daemon/host/host.h"
#include "tests/unit/support/unit.h"

#define PLAIN "#1 SMP PREEMPT_DYNAMIC"
#define DEBIAN(version) PLAIN " Debian " version " (2023-05-08)"
#define LOCKS_UP ", reading a stack from BPF can lock up the host"
#define UNSAFE(version) "on Linux " version LOCKS_UP

static const struct kernel_case {
	const char *name;
	const char *release;
	const char *version;
	const char *refusal;
} kernels[] = {
	{ "an older major version", "4.19.0-27-amd64", DEBIAN("4.19.316-1"), NULL },
	{ "RHEL 8", "4.18.0-553.66.1.el8_10.x86_64", PLAIN, NULL },
	{ "Ubuntu 22.04", "5.15.0-91-generic", "#101-Ubuntu SMP", NULL },
	{ "RHEL 9.2", "5.14.0-284.30.1.el9_2.x86_64", PLAIN, NULL },
	{ "RHEL 9.2 for real time", "5.14.0-284.11.1.rt14.296.el9_2.x86_64", PLAIN, NULL },
	{ "CentOS Stream 9 before the fault", "5.14.0-292.el9.x86_64", PLAIN, NULL },
	{ "its first with the fault", "5.14.0-293.el9.x86_64", PLAIN, LOCKS_UP },
	{ "RHEL 9.3 as released", "5.14.0-362.8.1.el9_3.aarch64", PLAIN, LOCKS_UP },
	{ "RHEL 9.3 before its fix", "5.14.0-362.18.1.el9_3.x86_64", PLAIN, LOCKS_UP },
	{ "RHEL 9.3 with its fix", "5.14.0-362.24.1.el9_3.x86_64", PLAIN, NULL },
	{ "a later build is not an update", "5.14.0-398.el9.x86_64", PLAIN, LOCKS_UP },
	{ "CentOS Stream 9 with the fix", "5.14.0-399.el9.x86_64", PLAIN, NULL },
	{ "RHEL 9.6", "5.14.0-570.32.1.el9_6.x86_64", PLAIN, NULL },
	{ "another kernel on RHEL 9", "6.2.9-1.el9.elrepo.x86_64", PLAIN, UNSAFE("6.2.9") },
	{ "the last before the fault", "5.18.19", PLAIN, NULL },
	{ "the first with the fault", "5.19.0", PLAIN, UNSAFE("5.19.0") },
	{ "6.0 was never fixed", "6.0.19", PLAIN, UNSAFE("6.0.19") },
	{ "6.1 before its fix", "6.1.35", PLAIN, UNSAFE("6.1.35") },
	{ "6.1 with its fix", "6.1.36", PLAIN, NULL },
	{ "6.1 with three digits", "6.1.102-111.182.amzn2023.x86_64", PLAIN, NULL },
	{ "6.2 was never fixed", "6.2.0-39-generic", "#40-Ubuntu SMP", UNSAFE("6.2.0") },
	{ "6.3 before its fix", "6.3.9-arch1-1", PLAIN, UNSAFE("6.3.9") },
	{ "6.3 with its fix", "6.3.10", PLAIN, NULL },
	{ "the fix", "6.4.0", PLAIN, NULL },
	{ "minor versions are numbers", "6.12.22+deb12-amd64", DEBIAN("6.12.22-1~deb12u1"), NULL },
	{ "a later major version", "7.1.0", PLAIN, NULL },
	{ "Debian 12 as released", "6.1.0-9-amd64", DEBIAN("6.1.27-1"), UNSAFE("6.1.27") },
	{ "Debian 12 updated", "6.1.0-10-amd64", DEBIAN("6.1.37-1"), NULL },
	{ "Debian's ABI is no patch level", "6.1.0-40-amd64", PLAIN, UNSAFE("6.1.0") },
	{ "a Debian version of something else", "6.1.0", DEBIAN("12.2.0-14"), UNSAFE("6.1.0") },
	{ "the release's patch level wins", "6.1.25", DEBIAN("6.1.99-1"), UNSAFE("6.1.25") },
	{ "a Debian version with no number", "6.1.0", "#1 Debian ", UNSAFE("6.1.0") },
	{ "no patch level, unsafe", "6.2-rc1", PLAIN, UNSAFE("6.2.0") },
	{ "no patch level, safe", "6.12-amd64", PLAIN, NULL },
};

static void check_kernel(void **state)
{
	const struct kernel_case *want = *state;
	struct error err;
	int rc = host_check_kernel(want->release, want->version, &err);

	assert_int_equal(rc, want->refusal ? -ENOTSUP : 0);
	if (!want->refusal)
		return;
	assert_non_null(strstr(err.text, want->refusal));
	assert_non_null(strstr(err.text, "; boot "));
	assert_null(strchr(err.text, '\n'));
}

static const struct backport_case {
	const char *name;
	const char *release;
	bool is_known;
} backports[] = {
	{ "no backport", "5.15.0-91-generic", true },
	{ "RHEL 9", "5.14.0-162.6.1.el9_1.x86_64", true },
	{ "SLES 15 SP5", "5.14.21-150500.55.65-default", false },
	{ "another vendor's 5.10", "5.10.134-16.al8.x86_64", false },
};

static void check_backport(void **state)
{
	const struct backport_case *want = *state;

	assert_int_equal(host_check_backport(want->release, NULL), want->is_known ? 0 : -ENOTSUP);
}

int main(void)
{
	return RUN_TABLE(kernels, check_kernel) + RUN_TABLE(backports, check_backport);
}
