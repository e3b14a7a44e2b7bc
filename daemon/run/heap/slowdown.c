#include "daemon/run/heap/slowdown.h"

#include <errno.h>
#include <math.h>

#include "base/array.h"
#include "daemon/host/proc_maps.h"

enum {
	BATCHES = 8,
	CALLS_IN_BATCH = 32,
};

/* A target that is mostly idle is not slowed in any way that matters. */
#define MIN_SHARE_OF_CPU 0.1

/* Two functions: the kernel emulates the first instruction of one, and steps over the other's. */
__asm__(".pushsection .text\n"
	".balign 16\n"
#ifdef __aarch64__
	"emulated_function: b 1f\n 1: ret\n"
	"stepped_function: mov x9, #0\n ret\n"
#else
	"emulated_function: jmp 1f\n 1: ret\n"
	"stepped_function: xor %eax, %eax\n ret\n"
#endif
	".popsection");
__attribute__((visibility("hidden"))) void emulated_function(void), stepped_function(void);

/* The probes stay until the process ends. */
static int probe_own_functions(struct probed_processes *processes)
{
	/* A whole call that gives an empty block, so that the program does its usual work. */
	const struct heap_value zero = { HEAP_CONSTANT, 0 }, sp = { .offset = 1 };
	const struct heap_site site = { .operation = HEAP_ALLOCATE,
					.entry_sp = sp,
					.arguments = { zero, sp, zero, zero },
					.exits = { { HEAP_RETURNS, sp, sp } } };
	struct task_ref self = { .ids = { .pid = getpid(), .tid = getpid() } };
	SCOPED(heap) char *line = NULL;
	struct mapping_report mapping;

	if (!proc_maps_find(&processes->proc.access, &self, (uintptr_t)emulated_function, &line,
			    &mapping))
		return -ENOENT;

	SCOPED(fd) int fd = proc_maps_open_file(&processes->proc.access, &self, &mapping);
	uint64_t bias = mapping.start - mapping.file_offset;
	uint64_t offsets[] = { (uintptr_t)emulated_function - bias,
			       (uintptr_t)stepped_function - bias };
	struct probe_set set = { processes->plans.site_count, ARRAY_LEN(offsets), offsets };
	struct probe_links links = { 0 };
	int rc = fd;

	for (size_t i = 0; rc >= 0 && i < set.count; i++)
		rc = file_plans_add_site(&processes->plans, &site);
	if (rc >= 0)
		rc = heap_probes_attach(processes->plans.probes, getpid(), fd, set, &links);
	vector_deinit(&links.fds);
	return rc;
}

/* The quickest batch is the one that nothing interrupted. */
static double time_trap(bool is_stepped)
{
	double least_ns = INFINITY;

	for (int batch = 0; batch < BATCHES; batch++) {
		uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

		for (int i = 0; i < CALLS_IN_BATCH; i++)
			if (is_stepped)
				stepped_function();
			else
				emulated_function();
		least_ns = fmin(least_ns, (double)(clock_ns(CLOCK_MONOTONIC) - start_ns));
	}
	return least_ns / CALLS_IN_BATCH;
}

int slowdown_meter_init(struct slowdown_meter *meter, struct probed_processes *processes)
{
	volatile struct heap_state *state = processes->plans.probes->state;
	int rc = probe_own_functions(processes);

	state->is_on = true;
	*meter = (struct slowdown_meter){ processes,
					  .trap_ns = { time_trap(false), time_trap(true) } };
	state->is_on = false;
	meter->own_work = heap_probes_work(processes->plans.probes);
	return rc;
}

static uint64_t overhead_ns(const struct slowdown_meter *meter)
{
	struct heap_work work = heap_probes_work(meter->processes->plans.probes);
	double sum_ns = (double)work.recording_ns;

	for (size_t i = 0; i < 2; i++)
		if (work.traps[i] > meter->own_work.traps[i])
			sum_ns += (double)(work.traps[i] - meter->own_work.traps[i]) *
				  meter->trap_ns[i];
	return (uint64_t)sum_ns;
}

bool slowdown_meter_read(struct slowdown_meter *meter, double limit)
{
	volatile struct heap_figures *figures = meter->processes->figures;
	struct slowdown_reading now = { clock_ns(CLOCK_MONOTONIC),
					probed_processes_cpu_ns(meter->processes),
					overhead_ns(meter) };

	meter->readings[meter->count++ % SLOWDOWN_READINGS] = now;

	bool is_window_full = meter->count >= SLOWDOWN_READINGS;
	struct slowdown_reading then =
		meter->readings[is_window_full ? meter->count % SLOWDOWN_READINGS : 0];
	uint64_t recent_ns = now.overhead_ns - then.overhead_ns;
	double slowdown = slowdown_of(now.cpu_ns - then.cpu_ns, recent_ns);

	figures->cpu_ns = now.cpu_ns;
	figures->overhead_ns = now.overhead_ns;
	figures->recent_slowdown = slowdown;
	return is_window_full && slowdown > limit &&
	       (double)recent_ns > MIN_SHARE_OF_CPU * (double)(now.time_ns - then.time_ns);
}
