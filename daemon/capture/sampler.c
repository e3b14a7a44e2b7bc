#include "daemon/capture/sampler.h"

#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"
#include "daemon/capture/held_timers.h"
#include "daemon/host/proc_files.h"

enum {
	MAX_GENERATIONS = 64
};

DEFINE_SCOPED(sampler, struct sampler, sampler_free)

static int new_with(const struct capture_operations *operations,
		    const struct sampler_options *options, struct sampler **out, struct error *err)
{
	SCOPED(sampler) struct sampler *sampler = calloc(1, operations->sampler_size);
	if (!sampler)
		return error_no_memory(err);

	*sampler = (struct sampler){ .operations = operations,
				     .options = *options,
				     .target_kind = options->target_kind,
				     .forks_fd = -1,
				     .opener_fds = { -1, -1, -1, -1 } };
	cgroup_mount_find(&sampler->cgroup_mount);

	int rc = operations->init(sampler, err);
	if (rc < 0)
		return rc;

	sampler->side_band = side_band_setup_find();
	*out = MOVE(sampler);
	return 0;
}

int sampler_new(const struct sampler_options *options, struct sampler **out, struct error *err)
{
	struct error refusal = { "leave out --capture perf" };

	if (!getenv("CAIRN_BPF_LOG"))
		libbpf_set_print(NULL);

	int rc = event_check(&options->event, err);
	if (rc < 0 || options->capture == CAPTURE_BPF)
		return rc < 0 ? rc : new_with(&bpf_capture, options, out, err);
	if (options->capture == CAPTURE_AUTO && new_with(&bpf_capture, options, out, &refusal) == 0)
		return 0;
	if (options->wait_period_ns || options->heap_period)
		return error_set(err, -ENOTSUP, "%s can be recorded only with BPF: %s",
				 options->heap_period ? "the heap" : "waits", refusal.text);

	rc = new_with(&perf_capture, options, out, err);
	if (rc == 0 && options->capture == CAPTURE_AUTO)
		log_line("sampling through perf (at most 64 KiB of a stack, no red zone%s): %s",
			 (*out)->misses_kernel ? ", no time in the kernel" : "", refusal.text);
	return rc;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	held_timers_close(sampler);
	sampler->operations->deinit(sampler);
	free(sampler);
}

void sampler_replace(struct sampler **sampler, struct sampler *next)
{
	/* BPF may be adding to them too. */
	__atomic_add_fetch(&next->losses->all, (*sampler)->losses->all, __ATOMIC_RELAXED);
	__atomic_add_fetch(&next->losses->skipped, (*sampler)->losses->skipped, __ATOMIC_RELAXED);
	sampler_free(*sampler);
	*sampler = next;
}

int sampler_aim(struct sampler *sampler, unsigned rate_hz, const struct cgroup_rules *cgroups,
		struct error *err)
{
	sampler->rate_hz = rate_hz;
	if (sampler->options.target_kind != TARGET_CGROUPS)
		return 0;
	sampler->cgroups = cgroups;
	sampler->target_kind = cgroups->list.count ? TARGET_CGROUPS : TARGET_ALL;
	return sampler->operations->set_cgroups(sampler, err);
}

int sampler_follow_forks(struct sampler *sampler, struct error *err)
{
	if (sampler->target_kind != TARGET_PIDS || !sampler->operations->follow_forks)
		return 0;
	return sampler->operations->follow_forks(sampler, err);
}

static bool is_in_target_cgroup(const struct sampler *sampler, uint32_t tid)
{
	char path[SAMPLE_MAX_CGROUP_BYTES];

	cgroup_mount_path_of(&sampler->cgroup_mount, tid, path);
	return path[0] && cgroup_rules_apply(sampler->cgroups, path).is_included;
}

/* A process's threads may be in different cgroups. */
static enum membership check_cgroup(const struct sampler *sampler, uint32_t pid, uint32_t tid)
{
	uint32_t live = proc_live_thread(pid, tid);

	if (is_in_target_cgroup(sampler, live) ||
	    (is_in_target_cgroup(sampler, tid) && proc_read_status(tid).pid == pid))
		return MEMBER_YES;
	/* A thread that is exiting leaves its cgroup, so that it is outside proves nothing. */
	return proc_live_thread(pid, tid) ? MEMBER_NO : MEMBER_MAYBE;
}

enum membership sampler_check_target(const struct sampler *sampler, uint32_t pid, uint32_t tid)
{
	if (sampler->target_kind == TARGET_ALL)
		return MEMBER_YES;
	if (sampler->target_kind == TARGET_CGROUPS)
		return check_cgroup(sampler, pid, tid);
	/* The supervisor may not have read of a fork yet, so a marked ancestor counts too. */
	for (int i = 0; pid && i < MAX_GENERATIONS; i++, pid = proc_read_status(pid).parent)
		if (pid < MAX_PID_COUNT && sampler->operations->is_marked(sampler, pid))
			return MEMBER_YES;
	return MEMBER_NO;
}
