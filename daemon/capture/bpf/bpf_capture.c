/* Capture with the programs of bpf/, which run on a timer of each CPU and fill BPF rings. */
#include <bpf/bpf.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/error.h"
#include "base/scoped.h"
#include "daemon/capture/bpf/cgroup_filter.h"
#include "daemon/capture/bpf/heap_programs.h"
#include "daemon/capture/bpf/interrupt_hooks.h"
#include "daemon/capture/bpf/kernel_btf.h"
#include "daemon/capture/bpf/kernel_lookup.h"
#include "daemon/capture/bpf/programs.h"
#include "daemon/capture/bpf/recipes.h"
#include "daemon/capture/bpf/sample_ring.h"
#include "daemon/capture/bpf/sleepers.h"
#include "daemon/capture/feed.h"
#include "daemon/capture/held_timers.h"
#include "daemon/host/host.h"

enum {
	MAX_WAITING_THREADS = 65536
};

struct bpf_sampler {
	struct sampler base;
	struct sampler_bpf *programs;
	struct ring_set rings;
	struct interrupt_hooks interrupts;
	struct sleeper_copies sleeper_copies; /* Only the opener has any. */
	struct kernel_lookup kernel; /* In the opener. */
	struct sample_ring *reader; /* In the worker. */
};

static struct bpf_sampler *bpf_of(const struct sampler *sampler)
{
	return (struct bpf_sampler *)sampler;
}

bool sampler_has_switch_in_tracepoint(void)
{
	return kernel_btf_has_name("btf_trace_sched_exit_tp");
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
	bpf_program__set_autoload(programs->progs.check_run_delay,
				  waits && !options->wakers &&
					  kernel_btf_has_name("sched_delayed"));
	bpf_map__set_max_entries(programs->maps.wakings, options->wakers ? MAX_WAITING_THREADS : 1);
	bpf_program__set_autoload(programs->progs.note_waking, options->wakers);
	interrupt_hooks_choose(programs, options->wakers);
}

static void configure(struct bpf_sampler *sampler)
{
	const struct sampler_options *options = &sampler->base.options;
	struct sampler_bpf *programs = sampler->programs;
	int drafts = libbpf_num_possible_cpus() * (options->heap_period ? HEAP_DRAFTS_PER_CPU : 1);
	long kernel_frames = host_sysctl("perf_event_max_stack", SAMPLE_MAX_KERNEL_FRAMES);
	/*
	 * Where a sample weighs all that its thread ran since the last one, a skipped tick loses no
	 * time.
	 */
	bool counts_skipped_ticks =
		!options->event.kind && !options->skips_cpu && !options->weighs_by_run_time;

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
		.weighs_by_run_time = options->weighs_by_run_time,
		.counts_skipped_ticks = counts_skipped_ticks,
		.reads_runtimes = options->runtimes,
		.finds_wakers = options->wakers,
		.wait_period_ns = options->wait_period_ns,
		.min_wait_ns = options->min_wait_ns,
		.cgroup_hierarchy = sampler->base.cgroup_mount.hierarchy,
		.cgroup_root_id = sampler->base.cgroup_mount.root_id,
	};
	bpf_map__set_max_entries(programs->maps.first_ring, sampler->rings.ring_bytes);
	bpf_map__set_max_entries(programs->maps.drafts, drafts);
	bpf_map__set_max_entries(programs->maps.runtime_walks, options->runtimes ? drafts : 1);
	bpf_program__set_autoload(programs->progs.take_sample, !options->skips_cpu);
	bpf_program__set_autoload(programs->progs.take_no_sample, options->skips_cpu);
	bpf_program__set_autoload(programs->progs.follow_fork, options->target_kind == TARGET_PIDS);
	bpf_program__set_autoload(programs->progs.count_skipped_tick, counts_skipped_ticks);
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

static int load(struct bpf_sampler *sampler, int types_fd, struct error *err)
{
	struct sampler_bpf *programs = sampler->programs;
	int rc = programs_load(programs, types_fd);
	struct utsname names;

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

static int timer_program_fd(const struct bpf_sampler *sampler)
{
	const struct sampler_bpf *programs = sampler->programs;

	return bpf_program__fd(sampler->base.options.skips_cpu ? programs->progs.take_no_sample :
								 programs->progs.take_sample);
}

static void list_descriptors(struct bpf_sampler *sampler)
{
	const struct bpf_link *threads = sampler->programs->links.report_thread;
	struct sampler *base = &sampler->base;

	base->opener_fds[0] = timer_program_fd(sampler);
	base->opener_fds[1] = threads ? bpf_link__fd(threads) : -1;
	base->opener_fds[2] = bpf_map__fd(sampler->programs->maps.runtime_families);
	base->opener_fds[3] = bpf_map__fd(sampler->programs->maps.runtime_programs);
	base->wakeup_count = sampler->rings.count;
	memcpy(base->wakeup_fds, sampler->rings.fds, sizeof(base->wakeup_fds));
}

static int init(struct sampler *base, struct error *err)
{
	struct bpf_sampler *sampler = bpf_of(base);
	int rc = host_check_bpf(err);
	if (rc < 0)
		return rc;

	SCOPED(fd) int types_fd = -1;
	sampler->programs = programs_open(&types_fd);
	if (!sampler->programs)
		return error_from_errno(err, "opening the BPF programs");

	sampler->rings = ring_set_plan(base->options.peak_rate_hz, sysconf(_SC_NPROCESSORS_ONLN));
	configure(sampler);
	base->losses = &sampler->programs->data->state.losses;
	if (base->options.runtimes)
		base->function_wishes = &sampler->programs->data->state.function_wishes;
	rc = heap_programs_choose(base, sampler->programs, err);
	if (rc == 0)
		rc = load(sampler, types_fd, err);
	if (rc == 0 && base->options.heap_period)
		rc = heap_programs_share(base, sampler->programs, err);
	if (rc == 0 && base->options.wakers)
		rc = interrupt_hooks_attach(&sampler->interrupts, sampler->programs, err);
	if (rc == 0)
		rc = attach(sampler->programs, err);
	if (rc == 0)
		list_descriptors(sampler);
	return rc;
}

static void deinit(struct sampler *sampler)
{
	ring_set_close(&bpf_of(sampler)->rings);
	heap_programs_deinit(sampler);
	interrupt_hooks_deinit(&bpf_of(sampler)->interrupts);
	sampler_bpf__destroy(bpf_of(sampler)->programs);
}

static _Atomic uint64_t *word_of_pid(const struct sampler *sampler, uint32_t pid)
{
	return (_Atomic uint64_t *)&bpf_of(sampler)
		->programs->bss->target_pids[pid_word_index(pid)];
}

static int mark(struct sampler *sampler, uint32_t pid, struct error *err)
{
	(void)err;
	*word_of_pid(sampler, pid) |= (uint64_t)MARKED_BY_CAIRN << pid_marks_shift(pid);
	return 0;
}

static bool is_marked(const struct sampler *sampler, uint32_t pid)
{
	return *word_of_pid(sampler, pid) >> pid_marks_shift(pid) & PID_MARKS;
}

static int set_cgroups(struct sampler *sampler, struct error *err)
{
	return cgroup_filter_set(bpf_map__fd(bpf_of(sampler)->programs->maps.cgroup_rules),
				 sampler->cgroups, err);
}

/* The event is both the timer that runs the program, and the side band. The worker enables it. */
static int open_timer(const struct sampler *sampler, int cpu)
{
	int program_fd = timer_program_fd(bpf_of(sampler));
	struct perf_event_attr attributes =
		event_attributes(&sampler->options.event, sampler->rate_hz);

	side_band_setup_apply(sampler->side_band, SIDE_BAND_RING_BYTES, &attributes);
	/* The last word that is read must be a clock, which tells whether the event lives. */
	if (sampler->options.event.kind)
		attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;

	SCOPED(fd) int fd = event_open(&attributes, -1, cpu, 0);
	if (fd >= 0 && ioctl(fd, PERF_EVENT_IOC_SET_BPF, program_fd) != 0)
		return -errno;
	return fd_move(&fd);
}

static int serve(struct sampler *sampler, const struct capture_request *request,
		 union capture_reply *reply)
{
	const struct sampler_bpf *programs = bpf_of(sampler)->programs;

	(void)reply;
	if (request->kind == CAPTURE_OPEN_CPU)
		return open_timer(sampler, request->cpu);
	if (request->kind == CAPTURE_COLLECT_SLEEPERS && sampler->options.collects_sleepers)
		return sleepers_collect(programs, &bpf_of(sampler)->sleeper_copies,
					request->end_ns);
	return -EPERM;
}

static bool name_kernel_code(struct sampler *sampler, struct kernel_name *names, size_t count)
{
	return kernel_lookup_run(&bpf_of(sampler)->kernel, names, count);
}

static int add_runtime(struct sampler *sampler, const struct sample_task *task,
		       const struct loaded_runtime *runtime)
{
	return recipes_add(bpf_of(sampler)->programs, task, runtime);
}

static int open_cpu(void *context, int cpu)
{
	struct feed *feed = context;
	int fd = held_timers_take(feed->sampler, cpu);

	return fd >= 0 ? fd :
			 feed_ask(feed, (struct capture_request){ CAPTURE_OPEN_CPU, .cpu = cpu });
}

static int open_feed(struct feed *feed, struct error *err)
{
	struct bpf_sampler *sampler = bpf_of(feed->sampler);
	struct timer_source source = { .open = open_cpu,
				       .context = feed,
				       .ring_bytes = SIDE_BAND_RING_BYTES,
				       .has_build_ids = feed->sampler->side_band.build_ids };

	if (mprotect(sampler->programs->bss, sizeof(*sampler->programs->bss), PROT_READ) != 0)
		return error_from_errno(err, "protecting the filter");

	int rc = sample_ring_new(&sampler->rings, &sampler->reader, err);
	return rc < 0 ? rc : cpu_events_new(source, &feed->events, err);
}

static int start_feed(struct feed *feed, const uint32_t *pids, size_t count, struct error *err)
{
	struct sampler_state *state = &bpf_of(feed->sampler)->programs->data->state;

	/* Each record tells who was sampled. */
	(void)pids;
	(void)count;
	/* Waits count from the first worker's start. */
	if (!state->waits_since_ns)
		state->waits_since_ns = feed->started_ns;
	return cpu_events_start(feed->events, err);
}

static uint64_t read_feed(struct feed *feed, sample_handler *handler, void *context)
{
	struct bpf_sampler *sampler = bpf_of(feed->sampler);
	uint64_t read_until_ns = sample_ring_read(sampler->reader, handler, context);

	/*
	 * The programs wake the worker only once until this is cleared. If it were cleared first, a
	 * sample during the read would use up that wake-up.
	 */
	atomic_store((_Atomic uint64_t *)&sampler->programs->data->state.reader_woken, false);
	return read_until_ns;
}

const struct capture_operations bpf_capture = {
	.name = "bpf",
	.sampler_size = sizeof(struct bpf_sampler),
	.init = init,
	.deinit = deinit,
	.set_cgroups = set_cgroups,
	.mark = mark,
	.is_marked = is_marked,
	.open_timer = open_timer,
	.serve = serve,
	.name_kernel_code = name_kernel_code,
	.add_runtime = add_runtime,
	.open_feed = open_feed,
	.start_feed = start_feed,
	.read_feed = read_feed,
};
