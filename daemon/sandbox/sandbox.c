#include "daemon/sandbox/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/perf_event.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/capability.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scoped.h"
#include "base/text.h"
#include "daemon/host/user.h"

DEFINE_SCOPED(filter, void, seccomp_release)

static int drop_privileges(struct error *err)
{
	struct user nobody = USER_NOBODY;
	cap_t none = cap_init();

	/* Each of these takes a capability. A service has none of them, and is not root. */
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		cap_drop_bound(capability);
	if (geteuid() == 0 && setgroups(0, NULL) == 0 &&
	    setresgid(nobody.gid, nobody.gid, nobody.gid) == 0)
		(void)!setresuid(nobody.uid, nobody.uid, nobody.uid);

	int rc = cap_set_proc(none) == 0 ? 0 : error_from_errno(err, "dropping capabilities");
	cap_free(none);
	/* A change of user clears the first. The second keeps stack bytes out of core dumps. */
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_DUMPABLE, 0);
	return rc;
}

static int allow_calls(scmp_filter_ctx filter)
{
	static const int always[] = {
		SCMP_SYS(read),		SCMP_SYS(pread64),	  SCMP_SYS(write),
		SCMP_SYS(lseek),	SCMP_SYS(fstat),	  SCMP_SYS(close),
		SCMP_SYS(recvmsg),	SCMP_SYS(sendmsg),	  SCMP_SYS(memfd_create),
		SCMP_SYS(ppoll),	SCMP_SYS(epoll_ctl),	  SCMP_SYS(brk),
		SCMP_SYS(munmap),	SCMP_SYS(mremap),	  SCMP_SYS(madvise),
		SCMP_SYS(sysinfo),	SCMP_SYS(getrandom),	  SCMP_SYS(clock_gettime),
		SCMP_SYS(timer_create), SCMP_SYS(timer_settime),  SCMP_SYS(timer_delete),
		SCMP_SYS(rt_sigaction), SCMP_SYS(rt_sigprocmask), SCMP_SYS(rt_sigreturn),
		SCMP_SYS(getpid),	SCMP_SYS(gettid),	  SCMP_SYS(restart_syscall),
		SCMP_SYS(exit_group),
	};
	const struct {
		int call;
		struct scmp_arg_cmp condition;
	} sometimes[] = {
		{ SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
		{ SCMP_SYS(newfstatat),
		  SCMP_A3(SCMP_CMP_EQ, AT_EMPTY_PATH, 0) }, /* glibc's fstat. */
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFL, 0) },
		{ SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0) },
		{ SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, PERF_EVENT_IOC_ENABLE, 0) },
		{ SCMP_SYS(ioctl), SCMP_A1(SCMP_CMP_EQ, PERF_EVENT_IOC_DISABLE, 0) },
		{ SCMP_SYS(tgkill), SCMP_A0(SCMP_CMP_EQ, getpid(), 0) }, /* abort. */
	};
	int rc = 0;

	for (size_t i = 0; rc == 0 && i < ARRAY_LEN(always); i++)
		rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, always[i], 0);
	for (size_t i = 0; rc == 0 && i < ARRAY_LEN(sometimes); i++)
		rc = seccomp_rule_add(filter, SCMP_ACT_ALLOW, sometimes[i].call, 1,
				      sometimes[i].condition);
	return rc;
}

int sandbox_enter(uint64_t max_memory_bytes, struct error *err)
{
	char text[8];

	/* The first text that is not ASCII makes iconv read its settings. */
	text_copy_inert(text, sizeof(text), "µ");
	if (max_memory_bytes)
		setrlimit(RLIMIT_DATA, &(struct rlimit){ max_memory_bytes, max_memory_bytes });

	int rc = drop_privileges(err);
	if (rc < 0)
		return rc;

	/* A refusal, not death: a library's harmless probe must not cost samples. */
	SCOPED(filter) void *filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	rc = filter ? allow_calls(filter) : -ENOMEM;
	if (rc == 0)
		rc = seccomp_load(filter);
	if (rc < 0)
		return error_set(
			err, rc,
			"cannot confine the worker: %s; the kernel needs CONFIG_SECCOMP_FILTER",
			strerror(-rc));
	return 0;
}
