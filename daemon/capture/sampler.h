/*
 * A source of samples: BPF programs (bpf/), or perf alone (perf/). The rest of cairn reaches both
 * through one table of operations.
 *
 * The supervisor makes the sampler, so it outlasts a worker. The opener and the worker are forks,
 * and each goes on with its own copy.
 */
#pragma once

#include "bpf/kernel_names.h"
#include "bpf/runtime.h"
#include "daemon/capture/capture_request.h"
#include "daemon/capture/event.h"
#include "daemon/capture/heap_probes.h"
#include "daemon/capture/side_band_setup.h"
#include "daemon/host/cgroup_mount.h"
#include "daemon/host/cgroup_rules.h"
#include "daemon/host/target_access.h"

struct feed;

enum capture {
	CAPTURE_AUTO,
	CAPTURE_BPF,
	CAPTURE_PERF,
};

struct sampler_options {
	enum capture capture;
	struct sampled_event event;
	enum target_kind target_kind;
	bool skips_cpu;
	bool weighs_by_run_time;
	uint64_t wait_period_ns; /* Shorter waits are sampled. Zero for no waits. */
	uint64_t min_wait_ns;
	bool wakers;
	bool collects_sleepers; /* Waits that still go on at the stop are wanted too. */
	uint64_t heap_period; /* In bytes. Zero for no probes on allocators. */
	bool keeps_heap_period; /* Otherwise it grows where samples would come too fast. */
	unsigned peak_rate_hz; /* Decides the size of the rings. */
	bool kernel_stacks;
	bool stack_bytes;
	bool arguments;
	bool cgroups;
	bool runtimes; /* The frames of interpreters, if the capture can read them. */
	/* If perf cannot bind events to a cgroup, the processes in it at the start will do. */
	bool accepts_first_members;
};

/* Only daemon/capture/ writes these. Each capture has its own state after them. */
struct sampler {
	const struct capture_operations *operations;
	struct sampler_options options;
	struct side_band_setup side_band;
	struct cgroup_mount cgroup_mount;
	bool misses_kernel; /* This user may not sample it. */
	bool is_short_of_memory; /* The limit on locked memory kept the rings small. */
	volatile struct capture_losses *losses; /* All three processes share it. */
	/* The worker writes it. NULL unless the frames of runtimes are read. */
	volatile struct function_wishes *function_wishes;
	struct heap_probes heap;

	/* As of the last sampler_aim. */
	unsigned rate_hz;
	enum target_kind target_kind;
	const struct cgroup_rules *cgroups;
	unsigned held_rate_hz; /* That of `held_timers`. */

	/* The descriptors of each process; -1 for none. */
	int forks_fd; /* The supervisor follows forks when it is readable. */
	int opener_fds[4];
	int wakeup_fds[MAX_RINGS]; /* The worker reads when one is readable. */
	size_t wakeup_count;
	VECTOR(int) held_timers; /* For each CPU, the one that the next worker takes; or -1. */
};

/* A capture may leave `follow_forks`, `open_timer`, `add_runtime` or `stop_feed` NULL. */
struct capture_operations {
	const char *name;
	size_t sampler_size;
	bool reports_only_targets; /* Given PIDs, its side band tells of no other process. */

	/* In the supervisor. `deinit` follows `init` even if that fails. */
	int (*init)(struct sampler *sampler, struct error *err);
	void (*deinit)(struct sampler *sampler);
	int (*set_cgroups)(struct sampler *sampler, struct error *err);
	/* A mark makes a PID a target, until the PID is used again. It is set even on failure. */
	int (*mark)(struct sampler *sampler, uint32_t pid, struct error *err);
	bool (*is_marked)(const struct sampler *sampler, uint32_t pid);
	int (*follow_forks)(struct sampler *sampler, struct error *err);
	/* Only if the samples of a timer wait for any worker. Returns a descriptor or -errno. */
	int (*open_timer)(const struct sampler *sampler, int cpu);

	/* In the opener. The request is untrusted. Returns a descriptor, 0 or -errno. */
	int (*serve)(struct sampler *sampler, const struct capture_request *request,
		     union capture_reply *reply);
	/* Fills in the texts of up to KERNEL_NAME_BATCH addresses. */
	bool (*name_kernel_code)(struct sampler *sampler, struct kernel_name *names, size_t count);
	/* From now on, samples of the process and its program have the runtime's frames. */
	int (*add_runtime)(struct sampler *sampler, const struct sample_task *task,
			   const struct loaded_runtime *runtime);

	/* In the worker, by way of feed.h. Only the first runs outside the sandbox. */
	int (*open_feed)(struct feed *feed, struct error *err);
	int (*start_feed)(struct feed *feed, const uint32_t *pids, size_t count, struct error *err);
	uint64_t (*read_feed)(struct feed *feed, sample_handler *handler, void *context);
	void (*stop_feed)(struct feed *feed);
};

extern const struct capture_operations bpf_capture, perf_capture;

/* Nothing is sampled until a feed starts. It logs a line if it has to do without BPF. */
int sampler_new(const struct sampler_options *options, struct sampler **out, struct error *err);
void sampler_free(struct sampler *sampler);
/* Frees the old one, and adds its losses to those of the next, which takes its place. */
void sampler_replace(struct sampler **sampler, struct sampler *next);

/*
 * Says what the next worker samples. Call it only while no worker reads this sampler. It borrows
 * the rules.
 */
int sampler_aim(struct sampler *sampler, unsigned rate_hz, const struct cgroup_rules *cgroups,
		struct error *err);

/* Call it once the targets are marked, and then as `forks_fd` asks. Marks pass to new children. */
int sampler_follow_forks(struct sampler *sampler, struct error *err);

/*
 * Asks /proc whether the process is a target now. `tid` may name the thread that was sampled. The
 * answer is MEMBER_MAYBE if the process is gone and its cgroup would have decided.
 */
enum membership sampler_check_target(const struct sampler *sampler, uint32_t pid, uint32_t tid);

static inline bool sampler_reads_runtimes(const struct sampler *sampler)
{
	return sampler->function_wishes;
}

/* Without it, waits need kprobes. */
bool sampler_has_switch_in_tracepoint(void);
