#include "daemon/capture/sampler.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "daemon/capture/bpf/kernel_btf.h"
#include "daemon/host/cgroup_mount.h"
#include "daemon/host/host.h"
#include "sampler.skel.h"

enum {
	MAX_WAITING_THREADS = 65536
};

struct sampler {
	struct sampler_bpf *programs;
	struct ring_set rings;
	struct side_band_setup side_band;
	struct sampler_state *state; /* Shared with the children. */

	/* Without the programs. */
	struct perf_setup perf;
	struct descendants *descendants;
};

DEFINE_SCOPED(sampler, struct sampler, sampler_free)

static void quieten_libbpf(void)
{
	if (!getenv("CAIRN_BPF_LOG"))
		libbpf_set_print(NULL);
}

bool sampler_has_switch_in_tracepoint(void)
{
	quieten_libbpf();

	struct btf *types = btf__load_vmlinux_btf();
	bool is_there = types && btf__find_by_name(types, "btf_trace_sched_exit_tp") > 0;

	btf__free(types);
	return is_there;
}

static void configure_waits(struct sampler_bpf *programs, const struct sampler_options *options)
{
	bool waits = options->wait_period_ns,
	     has_tracepoint = waits && sampler_has_switch_in_tracepoint();

	bpf_map__set_max_entries(programs->maps.threads, waits ? MAX_WAITING_THREADS : 1);
	bpf_program__set_autoload(programs->progs.switch_out, waits);
	bpf_program__set_autoload(programs->progs.switch_in_at_tracepoint, has_tracepoint);
	bpf_program__set_autoload(programs->progs.switch_in_at_function, waits && !has_tracepoint);
	bpf_program__set_autoload(programs->progs.send_remainder, options->weighs_by_run_time);
	bpf_program__set_autoload(programs->progs.report_thread, waits);
}

static void configure(struct sampler *sampler, const struct sampler_options *options)
{
	struct sampler_bpf *programs = sampler->programs;
	long kernel_frames = host_sysctl("perf_event_max_stack", SAMPLE_MAX_KERNEL_FRAMES);
	struct cgroup_mount cgroups;

	cgroup_mount_find(&cgroups);
	if (kernel_frames > SAMPLE_MAX_KERNEL_FRAMES)
		kernel_frames = SAMPLE_MAX_KERNEL_FRAMES;
	programs->rodata->settings = (struct sampler_settings){
		.target_kind = options->target_kind,
		.pid_namespace = host_namespace("pid"),
		.ring_count = sampler->rings.count,
		.ring_bytes = sampler->rings.ring_bytes,
		.max_kernel_frames = options->kernel_stacks ? kernel_frames : 0,
		.copy_stack = options->stack_bytes,
		.copy_arguments = options->arguments,
		.copy_cgroup = options->cgroups,
		.samples_cpu = !options->skips_cpu,
		.weighs_by_run_time = options->weighs_by_run_time,
		.wait_period_ns = options->wait_period_ns,
		.min_wait_ns = options->min_wait_ns,
		.cgroup_hierarchy = cgroups.hierarchy,
		.cgroup_root_id = cgroups.root_id,
	};
	bpf_map__set_max_entries(programs->maps.first_ring, sampler->rings.ring_bytes);
	bpf_map__set_max_entries(programs->maps.drafts, libbpf_num_possible_cpus());
	bpf_program__set_autoload(programs->progs.follow_fork, options->target_kind == TARGET_PIDS);
	programs->data->state.lost = options->lost_before;
	configure_waits(programs, options);
}

static int explain_failed_load(int rc, struct error *err)
{
	/* It is the newest thing that the programs need. */
	if (libbpf_probe_bpf_helper(BPF_PROG_TYPE_PERF_EVENT, BPF_FUNC_task_pt_regs, NULL) == 0 &&
	    libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) == 1)
		return error_set(
			err, -ENOTSUP,
			"this kernel's BPF cannot read a task's registers (bpf_task_pt_regs); boot Linux 5.15, RHEL 9.1 or later");
	if (rc == -EPERM)
		return error_set(
			err, rc,
			"the kernel refused to load BPF; run cairn as root on the host or in a privileged container, without kernel lockdown");
	return error_set(err, rc, "loading BPF: %s; set CAIRN_BPF_LOG=1 to see the kernel's reason",
			 strerror(-rc));
}

static int load(struct sampler *sampler, int types_fd, struct error *err)
{
	struct sampler_bpf *programs = sampler->programs;
	int rc = kernel_btf_extract(bpf_object__btf(programs->obj), types_fd);
	struct utsname names;

	if (rc == 0)
		rc = sampler_bpf__load(programs);
	if (rc == 0)
		rc = ring_set_open(&sampler->rings, bpf_map__fd(programs->maps.first_ring),
				   bpf_map__fd(programs->maps.rings));
	if (rc < 0)
		return explain_failed_load(rc, err);
	uname(&names);
	return host_check_backport(names.release, err);
}

static int attach(struct sampler_bpf *programs, struct error *err)
{
	/* GCC gives it the suffix in most builds. */
	static const char *const switch_functions[] = { "finish_task_switch.isra.0",
							"finish_task_switch" };
	struct bpf_program *at_function = programs->progs.switch_in_at_function;
	struct bpf_link **link = &programs->links.switch_in_at_function;

	for (size_t i = 0; bpf_program__autoload(at_function) && !*link; i++) {
		if (i == ARRAY_LEN(switch_functions))
			return error_set(
				err, -ENOTSUP,
				"this kernel has no hook for the end of a wait; it needs CONFIG_KPROBES, or the tracepoint sched_exit_tp");
		*link = bpf_program__attach_kprobe(at_function, false, switch_functions[i]);
	}

	int rc = sampler_bpf__attach(programs);
	return rc < 0 ? error_set(err, rc, "attaching BPF to the scheduler: %s", strerror(-rc)) : 0;
}

static int new_with_bpf(const struct sampler_options *options, struct sampler **out,
			struct error *err)
{
	SCOPED(sampler) struct sampler *sampler = calloc(1, sizeof(*sampler));
	if (!sampler)
		return error_no_memory(err);

	int rc = host_check_bpf(err);
	if (rc < 0)
		return rc;

	SCOPED(fd) int types_fd = memfd_create("cairn-types", MFD_CLOEXEC);
	if (types_fd < 0)
		return error_from_errno(err, "memfd_create");

	char types_path[32];
	snprintf(types_path, sizeof(types_path), "/proc/self/fd/%d", types_fd);
	sampler->programs = sampler_bpf__open_opts(&(struct bpf_object_open_opts){
		.sz = sizeof(struct bpf_object_open_opts), .btf_custom_path = types_path });
	if (!sampler->programs)
		return error_from_errno(err, "opening the BPF programs");

	sampler->rings = ring_set_plan(options->rate_hz, sysconf(_SC_NPROCESSORS_ONLN));
	configure(sampler, options);
	sampler->state = &sampler->programs->data->state;
	rc = load(sampler, types_fd, err);
	if (rc == 0)
		rc = attach(sampler->programs, err);
	if (rc < 0)
		return rc;

	*out = MOVE(sampler);
	return 0;
}

static int new_with_perf(const struct sampler_options *options, struct sampler **out,
			 struct error *err)
{
	SCOPED(sampler) struct sampler *sampler = calloc(1, sizeof(*sampler));
	if (!sampler)
		return error_no_memory(err);

	int rc = perf_setup_init(&sampler->perf, options, err);
	if (rc == 0 && options->target_kind != TARGET_PIDS)
		rc = perf_setup_check_target(-1, err);
	if (rc == 0)
		rc = descendants_new(&sampler->descendants, err);
	if (rc < 0)
		return rc;

	void *state = mmap(NULL, sizeof(*sampler->state), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (state == MAP_FAILED)
		return error_no_memory(err);
	sampler->state = state;
	sampler->state->lost = options->lost_before;
	*out = MOVE(sampler);
	return 0;
}

static int choose_capture(const struct sampler_options *options, struct sampler **out,
			  struct error *err)
{
	struct error refusal = { "leave out --capture perf" };
	int rc = event_check(&options->event, err);

	if (rc < 0 || options->capture == CAPTURE_BPF)
		return rc < 0 ? rc : new_with_bpf(options, out, err);
	if (options->capture == CAPTURE_AUTO && new_with_bpf(options, out, &refusal) == 0)
		return 0;
	if (options->wait_period_ns)
		return error_set(err, -ENOTSUP, "waits can be recorded only with BPF: %s",
				 refusal.text);

	rc = new_with_perf(options, out, err);
	if (rc == 0 && options->capture == CAPTURE_AUTO)
		log_line("sampling through perf (at most 64 KiB of a stack, no red zone%s): %s",
			 (*out)->perf.sees_kernel ? "" : ", no time in the kernel", refusal.text);
	return rc;
}

int sampler_new(const struct sampler_options *options, struct sampler **out, struct error *err)
{
	quieten_libbpf();

	int rc = choose_capture(options, out, err);
	if (rc < 0)
		return rc;
	(*out)->side_band = side_band_setup_find();
	if ((*out)->perf.follows_cgroup_members)
		log_line(
			"with version 1 cgroups, perf samples the processes that are in the target now and their children; it misses any that join later, as after a restart");
	return 0;
}

void sampler_free(struct sampler *sampler)
{
	if (!sampler)
		return;
	ring_set_close(&sampler->rings);
	if (!sampler->programs && sampler->state)
		munmap(sampler->state, sizeof(*sampler->state));
	descendants_free(sampler->descendants);
	sampler_bpf__destroy(sampler->programs);
	free(sampler);
}

const struct perf_setup *sampler_perf_setup(const struct sampler *sampler)
{
	return sampler->programs ? NULL : &sampler->perf;
}

struct descendants *sampler_descendants(const struct sampler *sampler)
{
	return sampler->descendants;
}

struct side_band_setup sampler_side_band(const struct sampler *sampler)
{
	return sampler->side_band;
}

int sampler_program_fd(const struct sampler *sampler)
{
	return sampler->programs ? bpf_program__fd(sampler->programs->progs.take_sample) : -1;
}

const struct ring_set *sampler_rings(const struct sampler *sampler)
{
	return &sampler->rings;
}

static _Atomic uint64_t *word_of_pid(const struct sampler *sampler, uint32_t pid)
{
	return (_Atomic uint64_t *)&sampler->programs->bss->target_pids[pid_word_index(pid)];
}

void sampler_mark(struct sampler *sampler, uint32_t pid)
{
	if (sampler->descendants)
		descendants_add(sampler->descendants, pid);
	else
		atomic_fetch_or(word_of_pid(sampler, pid),
				(uint64_t)MARKED_BY_CAIRN << pid_marks_shift(pid));
}

bool sampler_is_marked(const struct sampler *sampler, uint32_t pid)
{
	if (sampler->descendants)
		return descendants_has(sampler->descendants, pid);
	return atomic_load(word_of_pid(sampler, pid)) >> pid_marks_shift(pid) & PID_MARKS;
}

static int set_rule(int map_fd, const char *path, bool is_included)
{
	struct cgroup_rule_key key = { .bits = 8 * strlen(path) };

	memcpy(key.path, path, strlen(path));
	return bpf_map_update_elem(map_fd, &key, &(uint8_t){ is_included }, BPF_ANY);
}

int sampler_set_cgroups(struct sampler *sampler, const struct cgroup_rules *rules,
			struct error *err)
{
	if (!sampler->programs)
		return 0;

	int fd = bpf_map__fd(sampler->programs->maps.cgroup_rules);
	struct cgroup_rule_key key;
	int rc = 0;

	while (rc == 0 && bpf_map_get_next_key(fd, NULL, &key) == 0)
		rc = bpf_map_delete_elem(fd, &key);
	/* Otherwise a rule for "/" would also cover the cgroups outside the mount. */
	if (rc == 0 && !cgroup_rules_include_the_rest(rules))
		rc = set_rule(fd, OUTSIDE_CGROUP_PATH, false);
	/* Exclusions go in first, so that a failure halfway samples too little and not too much. */
	for (int included = false; included <= true; included++)
		for (size_t i = 0; rc == 0 && i < rules->list.count; i++)
			if (rules->list.items[i].is_included == included)
				rc = set_rule(fd, rules->list.items[i].path, included);
	if (rc == 0 && cgroup_rules_include_the_rest(rules))
		rc = set_rule(fd, "", true);
	return rc < 0 ? error_from_errno(err, "giving the cgroups to BPF") : 0;
}

int sampler_give_up_control(struct sampler *sampler, struct error *err)
{
	if (sampler->descendants ?
		    descendants_protect(sampler->descendants) :
		    mprotect(sampler->programs->bss, sizeof(*sampler->programs->bss), PROT_READ))
		return error_from_errno(err, "protecting the filter");
	return 0;
}

void sampler_allow_wakeup(struct sampler *sampler)
{
	atomic_store((_Atomic uint64_t *)&sampler->state->reader_woken, false);
}

uint64_t sampler_lost(const struct sampler *sampler)
{
	return atomic_load((_Atomic uint64_t *)&sampler->state->lost);
}

void sampler_add_lost(struct sampler *sampler, uint64_t count)
{
	atomic_fetch_add((_Atomic uint64_t *)&sampler->state->lost, count);
}

void sampler_start_waits(struct sampler *sampler, uint64_t time_ns)
{
	if (!sampler->state->waits_since_ns)
		sampler->state->waits_since_ns = time_ns;
}

int sampler_threads_fd(const struct sampler *sampler)
{
	const struct bpf_link *link =
		sampler->programs ? sampler->programs->links.report_thread : NULL;

	return link ? bpf_link__fd(link) : -1;
}

const struct sampler_settings *sampler_settings(const struct sampler *sampler)
{
	static const struct sampler_settings none;

	return sampler->programs ? &sampler->programs->rodata->settings : &none;
}
