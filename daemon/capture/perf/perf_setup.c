#include "daemon/capture/perf/perf_setup.h"

#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/scoped.h"
#include "daemon/capture/perf/perf_registers.h"
#include "daemon/host/host.h"

enum {
	/* A record's size has 16 bits. Even a small stack takes this much of the ring. */
	STACK_BYTES = 65528,
	MIN_RING_BYTES = 256 << 10,
	AMPLE_RING_BYTES = 1 << 20,
	MAX_RING_BYTES = 32 << 20,
	MAX_TOTAL_BYTES = 1 << 30,
	SMALL_SIDE_BAND_BYTES = 64 << 10,
	RECORD_BYTES_WITHOUT_STACK = 2048,
	RING_FILLS_PER_SECOND = 4,
	READ_FORMAT_LOST = 1 << 4, /* PERF_FORMAT_LOST, which headers before Linux 6.0 lack. */
};

/* defer_callchain and defer_output, in the word of flags that follows read_format. */
static void ask_for_deferral(struct perf_event_attr *attributes)
{
	char *word = (char *)attributes + offsetof(struct perf_event_attr, read_format) + 8;
	uint64_t flags;

	memcpy(&flags, word, sizeof(flags));
	flags |= UINT64_C(3) << 38;
	memcpy(word, &flags, sizeof(flags));
}

bool perf_setup_follows_threads(const struct perf_setup *setup, enum target_kind kind)
{
	if (kind == TARGET_CGROUPS)
		return setup->follows_cgroup_members;
	/* An event for a whole CPU would also copy stacks from outside cairn's PID namespace. */
	return kind == TARGET_PIDS || !host_sees_all_processes();
}

struct perf_event_attr perf_setup_attributes(const struct perf_setup *setup, unsigned rate_hz)
{
	struct perf_event_attr attributes = event_attributes(&setup->event, rate_hz);

	/* Asked for its fixed period, a software event would ignore it and sample every time. */
	attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID |
				 (attributes.freq ? PERF_SAMPLE_PERIOD : 0) |
				 (setup->reads_count ? PERF_SAMPLE_READ : 0) |
				 PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
				 PERF_SAMPLE_STACK_USER |
				 (setup->has_cgroup_ids ? PERF_SAMPLE_CGROUP : 0);
	attributes.sample_regs_user = perf_register_mask;
	/* One word tells whether the registers still have a stack. */
	attributes.sample_stack_user = setup->copies_stack ? STACK_BYTES : sizeof(uint64_t);
	attributes.sample_max_stack = setup->max_frames;
	attributes.exclude_kernel = !setup->sees_kernel;
	attributes.exclude_callchain_kernel = !setup->sees_kernel || !setup->kernel_stacks;
	attributes.comm = attributes.comm_exec = attributes.task = attributes.sample_id_all = 1;
	attributes.read_format = setup->counts_lost ? READ_FORMAT_LOST : 0;
	if (setup->defers)
		ask_for_deferral(&attributes);
	return attributes;
}

static int try_setup(const struct perf_setup *setup)
{
	struct perf_event_attr attributes = perf_setup_attributes(setup, 1);

	attributes.inherit = 1;
	SCOPED(fd) int fd = event_open(&attributes, 0, -1, 0);

	return fd < 0 ? fd : 0;
}

static void keep_if_accepted(struct perf_setup *setup, bool *feature, bool is_wanted)
{
	*feature = is_wanted;
	*feature = is_wanted && try_setup(setup) == 0;
}

static int explain_refusal(int rc, struct error *err)
{
	long level = host_sysctl("perf_event_paranoid", 0);

	if (rc == -EACCES && level > 2)
		return error_set(
			err, rc,
			"kernel.perf_event_paranoid is %ld, which lets only root sample; run cairn with sudo, or let users sample their own processes with: sudo sysctl kernel.perf_event_paranoid=2",
			level);
	if (rc == -EACCES || rc == -EPERM || rc == -ENOSYS)
		return error_set(
			err, rc,
			"no permission to open perf events; run cairn with sudo or, in a container, add the capability PERFMON and allow perf_event_open");
	return error_set(err, rc, "opening a perf event: %s", strerror(-rc));
}

/* For each CPU. */
static uint64_t lockable_bytes(unsigned cpus)
{
	uint64_t limit =
		host_is_capable(CAP_IPC_LOCK) ? UINT64_MAX : host_raise_limit(RLIMIT_MEMLOCK);

	return (limit < MAX_TOTAL_BYTES ? limit : MAX_TOTAL_BYTES) / cpus +
	       host_sysctl("perf_event_mlock_kb", 0) * 1024;
}

static void plan_rings(struct perf_setup *setup, unsigned rate_hz)
{
	uint64_t lockable = lockable_bytes(sysconf(_SC_NPROCESSORS_ONLN));
	uint64_t wanted = (uint64_t)rate_hz / RING_FILLS_PER_SECOND *
			  (setup->copies_stack ? STACK_BYTES : RECORD_BYTES_WITHOUT_STACK);

	setup->side_band_bytes = lockable > 2 * (uint64_t)AMPLE_RING_BYTES ? SIDE_BAND_RING_BYTES :
									     SMALL_SIDE_BAND_BYTES;
	uint64_t others = setup->side_band_bytes + FORK_RING_BYTES + 3 * getpagesize();
	uint64_t size = MIN_RING_BYTES;
	while ((size < wanted || size < AMPLE_RING_BYTES) && size < MAX_RING_BYTES &&
	       2 * size + others <= lockable)
		size *= 2;
	setup->ring_bytes = size;
	setup->is_short_of_memory = size < wanted && size < MAX_RING_BYTES;
}

/*
 * The IDs in perf's records are those of the hierarchy that has its controller. They lead to paths
 * only if that is mounted.
 */
static void plan_cgroups(struct perf_setup *setup, const struct sampler_options *options)
{
	struct cgroup_mount mount;
	bool is_known = cgroup_mount_find(&mount) && cgroup_mount_is_known_to_perf(&mount);

	setup->follows_cgroup_members = options->target_kind == TARGET_CGROUPS && !is_known &&
					options->accepts_first_members;
	keep_if_accepted(setup, &setup->has_cgroup_ids, options->cgroups && is_known);
	setup->reads_cgroups =
		setup->follows_cgroup_members || (options->cgroups && !setup->has_cgroup_ids);
}

int perf_setup_init(struct perf_setup *setup, const struct sampler_options *options,
		    struct error *err)
{
	long max_frames = host_sysctl("perf_event_max_stack", SAMPLE_MAX_KERNEL_FRAMES);

	*setup = (struct perf_setup){
		.event = options->event,
		.copies_stack = options->stack_bytes,
		.kernel_stacks = options->kernel_stacks,
		.max_frames =
			max_frames < SAMPLE_MAX_CHAIN_LINKS ? max_frames : SAMPLE_MAX_CHAIN_LINKS,
	};
	int rc = try_setup(setup);
	if (rc < 0)
		return explain_refusal(rc, err);

	keep_if_accepted(setup, &setup->sees_kernel, true);
	keep_if_accepted(setup, &setup->counts_lost, true);
	plan_cgroups(setup, options);
	keep_if_accepted(setup, &setup->reads_count,
			 perf_setup_follows_threads(setup, options->target_kind));
	keep_if_accepted(setup, &setup->defers, !options->stack_bytes);
	if (!setup->sees_kernel && event_is_only_in_kernel(&setup->event))
		return error_set(
			err, -EACCES,
			"%s happen in the kernel, which this user may not sample; run cairn with sudo, or set the sysctl kernel.perf_event_paranoid to 1",
			setup->event.kind->name);
	plan_rings(setup, options->peak_rate_hz);
	return 0;
}

int perf_setup_check_target(int pid, struct error *err)
{
	struct perf_event_attr attributes = event_dummy_attributes();
	SCOPED(fd) int fd = event_open(&attributes, pid, pid < 0 ? sched_getcpu() : -1, 0);

	if (fd != -EACCES && fd != -EPERM)
		return 0;
	if (pid < 0)
		return error_set(
			err, fd,
			"no permission to sample a cgroup or the whole host; run cairn as root, with sudo, or record a process or command of your own");
	return error_set(
		err, fd,
		"no permission to sample process %d, which is another user's or has privileges; run cairn as root, with sudo",
		pid);
}

int perf_setup_explain(int rc, struct error *err)
{
	const char *remedy = "";

	if (rc == -EMFILE)
		remedy = "; each thread or cgroup takes two for each CPU, so raise ulimit -Hn";
	if (rc == -EPERM)
		remedy =
			"; its rings are locked memory, so raise ulimit -Hl, or end other profilers";
	if (rc == -EBADF)
		return error_set(
			err, rc,
			"perf cannot tell cgroups apart while its controller is mounted as version 1; name no cgroups, or boot with systemd.unified_cgroup_hierarchy=1");
	return error_set(err, rc, "sampling through perf: %s%s", strerror(-rc), remedy);
}
