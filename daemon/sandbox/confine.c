#include "daemon/sandbox/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/perf_event.h>
#include <sched.h>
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

	/* These steps fail where cairn lacks the capabilities for them, as the service does. */
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		cap_drop_bound(capability);
	if (geteuid() == 0 && setgroups(0, NULL) == 0 &&
	    setresgid(nobody.gid, nobody.gid, nobody.gid) == 0)
		(void)!setresuid(nobody.uid, nobody.uid, nobody.uid);

	int rc = cap_set_proc(none) == 0 ? 0 : error_from_errno(err, "dropping capabilities");
	cap_free(none);
	prctl(PR_SET_PDEATHSIG, SIGKILL); /* A change of user has cleared it. */
	prctl(PR_SET_DUMPABLE, 0); /* A core dump would hold bytes of the targets' stacks. */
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
		SCMP_SYS(exit_group),	SCMP_SYS(futex),	  SCMP_SYS(dup),
	};
	const struct {
		int call;
		struct scmp_arg_cmp condition;
	} sometimes[] = {
		{ SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0) },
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

/* The worker must not have these: with mprotect it could change the set of targets. */
static int allow_threads(scmp_filter_ctx filter)
{
	/* A filter cannot read the flags of clone3. Told that it is missing, glibc calls clone. */
	int rc = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);

	rc = rc	   ?:
		     seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1,
				      SCMP_A0(SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD));
	rc = rc	   ?:
		     seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mprotect), 1,
				      SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0));
	rc = rc ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(rseq), 0);
	return rc ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(exit), 0);
}

int confine_this_process(uint64_t max_memory_bytes, bool allows_threads, struct error *err)
{
	struct rlimit given;
	char text[8];

	/* iconv reads its settings at the first text that is not ASCII, so that must come now. */
	text_copy_inert(text, sizeof(text), "µ");
	if (max_memory_bytes && getrlimit(RLIMIT_DATA, &given) == 0 &&
	    max_memory_bytes < given.rlim_cur)
		setrlimit(RLIMIT_DATA, &(struct rlimit){ max_memory_bytes, max_memory_bytes });

	int rc = drop_privileges(err);
	if (rc < 0)
		return rc;

	/* Any other call fails, and does not kill: a library's harmless probe must not cost
	 * samples. */
	SCOPED(filter) void *filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	rc = filter ? allow_calls(filter) : -ENOMEM;
	if (rc == 0 && allows_threads)
		rc = allow_threads(filter);
	if (rc == 0)
		rc = seccomp_load(filter);
	if (rc < 0)
		return error_set(
			err, rc,
			"cannot confine the worker: %s; the kernel needs CONFIG_SECCOMP_FILTER",
			strerror(-rc));
	return 0;
}
