#include "daemon/host/host.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/cursor.h"
#include "base/error.h"
#include "base/scoped.h"

#define FIRST_PID_NAMESPACE 0xeffffffcU

struct kernel_version {
	unsigned major;
	unsigned minor;
	unsigned patch;
};

static struct kernel_version parse_version(const char *text)
{
	struct cursor cur = cursor_over(text, strlen(text));
	struct kernel_version version = { .major = cursor_digits(&cur, 10) };

	cursor_expect(&cur, ".");
	version.minor = cursor_digits(&cur, 10);
	cursor_expect(&cur, ".");
	version.patch = cursor_digits(&cur, 10);
	return version;
}

static bool is_before(struct kernel_version version, unsigned major, unsigned minor)
{
	return version.major < major || (version.major == major && version.minor < minor);
}

/* Commit d319f344561d, "mm: Fix copy_from_user_nofault()", is in 6.4, 6.3.10 and 6.1.36. */
static bool may_lock_up(struct kernel_version version)
{
	if (is_before(version, 5, 19) || !is_before(version, 6, 4))
		return false;
	return !(version.minor == 1 && version.patch >= 36) &&
	       !(version.minor == 3 && version.patch >= 10);
}

#define RHEL_9_VERSION "5.14.0-"

static bool is_rhel_9(const char *release)
{
	return strncmp(release, RHEL_9_VERSION, strlen(RHEL_9_VERSION)) == 0 &&
	       strstr(release, ".el9");
}

/*
 * RHEL 9 took the fault in build 293, and the fix in build 399. The one release between them
 * is 9.3, build 362, whose updates have the fix from 362.24.
 */
static bool rhel_9_may_lock_up(const char *release)
{
	struct kernel_version numbers = parse_version(release + strlen(RHEL_9_VERSION));
	unsigned build = numbers.major, update = numbers.minor;

	return build >= 293 && build < 399 && !(build == 362 && update >= 24);
}

int host_check_kernel(const char *release, const char *version, struct error *err)
{
	struct kernel_version kernel = parse_version(release);

	/* Debian's release always has patch level 0; the real one is in the version. */
	const char *debian = strstr(version, "Debian ");
	if (debian && kernel.patch == 0) {
		struct kernel_version packaged = parse_version(debian + strlen("Debian "));

		if (packaged.major == kernel.major && packaged.minor == kernel.minor)
			kernel = packaged;
	}

	if (is_rhel_9(release) && rhel_9_may_lock_up(release))
		return error_set(
			err, -ENOTSUP,
			"on Linux %s, reading a stack from BPF can lock up the host; boot 5.14.0-362.24.1, or a kernel of release 9.4 or later",
			release);
	if (may_lock_up(kernel))
		return error_set(
			err, -ENOTSUP,
			"on Linux %u.%u.%u, reading a stack from BPF can lock up the host (fixed by commit d319f344561d); boot 6.1.36, 6.3.10, 6.4 or later",
			kernel.major, kernel.minor, kernel.patch);
	return 0;
}

int host_check_backport(const char *release, struct error *err)
{
	if (!is_before(parse_version(release), 5, 15) || is_rhel_9(release))
		return 0;
	return error_set(
		err, -ENOTSUP,
		"Linux %s has BPF from later versions, and may have their fault that locks up the host; boot a kernel that is known to be safe, such as 6.4 or later",
		release);
}

long host_sysctl(const char *name, long fallback)
{
	char path[128], text[32];

	snprintf(path, sizeof(path), "/proc/sys/kernel/%s", name);
	SCOPED(stream) FILE *file = fopen(path, "re");
	return file && fgets(text, sizeof(text), file) ? strtol(text, NULL, 10) : fallback;
}

uint32_t host_namespace(const char *name)
{
	char path[64];
	struct stat status;

	snprintf(path, sizeof(path), "/proc/self/ns/%s", name);
	return stat(path, &status) == 0 ? status.st_ino : 0;
}

bool host_is_capable(int capability)
{
	cap_t held = cap_get_proc();
	cap_flag_value_t value = CAP_CLEAR;

	cap_get_flag(held, capability, CAP_EFFECTIVE, &value);
	cap_free(held);
	return value == CAP_SET;
}

static bool proc_is_ours(void)
{
	char text[16] = "";

	return readlink("/proc/self", text, sizeof(text) - 1) > 0 &&
	       strtol(text, NULL, 10) == getpid();
}

int host_check_rate(unsigned rate_hz, struct error *err)
{
	long max_rate_hz = host_sysctl("perf_event_max_sample_rate", -1);
	if (max_rate_hz < 0)
		return error_set(
			err, -ENOTSUP,
			"this kernel has no perf events; boot one built with CONFIG_PERF_EVENTS");
	if (rate_hz > max_rate_hz)
		return error_set(
			err, -ERANGE,
			"%u Hz is above the kernel's limit of %ld; choose a lower rate, or raise the sysctl kernel.perf_event_max_sample_rate",
			rate_hz, max_rate_hz);
	return 0;
}

int host_check(unsigned rate_hz, struct error *err)
{
	if (!proc_is_ours())
		return error_set(
			err, -ENOENT,
			"/proc does not show this PID namespace; mount it afresh (mount -t proc proc /proc)");

	return host_check_rate(rate_hz, err);
}

int host_check_bpf(struct error *err)
{
	struct utsname names;
	uname(&names);
	int rc = host_check_kernel(names.release, names.version, err);
	if (rc < 0)
		return rc;
	if (!host_is_capable(CAP_SYS_ADMIN) &&
	    !(host_is_capable(CAP_BPF) && host_is_capable(CAP_PERFMON)))
		return error_set(
			err, -EPERM, "no permission to load BPF; %s",
			geteuid() == 0 ?
				"give cairn's container or service CAP_BPF and CAP_PERFMON" :
				"run cairn as root, with sudo");
	if (access(KERNEL_BTF, R_OK) != 0)
		return error_set(
			err, -ENOENT,
			"the kernel's BTF is missing (" KERNEL_BTF
			"); mount /sys, or boot a kernel built with CONFIG_DEBUG_INFO_BTF");
	return 0;
}

bool host_sees_all_processes(void)
{
	return host_namespace("pid") == FIRST_PID_NAMESPACE;
}

bool host_cpu_is_online(int cpu)
{
	char path[64];

	/* A CPU that cannot be taken offline has no such file. */
	int length = snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", cpu);
	SCOPED(stream) FILE *file = fopen(path, "re");
	path[length - strlen("online")] = '\0';
	return file ? getc(file) == '1' : access(path, F_OK) == 0;
}

uint64_t host_raise_limit(int resource)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (setrlimit(resource, &limit) != 0 && getrlimit(resource, &limit) == 0)
		setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	return limit.rlim_max;
}
