#include "commands/check/host_report.h"

#include <linux/capability.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "commands/shared/listing.h"
#include "daemon/capture/sampler.h"
#include "daemon/host/host.h"

#define KPROBE_EVENTS "/sys/bus/event_source/devices/kprobe"

enum {
	USUAL_RATE_HZ = 99,
	MAX_PARANOIA_FOR_USERS = 2,
	ABSENT = -1000,
};

static const char *const sysctls[] = { "perf_event_paranoid",  "perf_event_max_sample_rate",
				       "perf_event_max_stack", "perf_event_mlock_kb",
				       "kptr_restrict",	       "yama/ptrace_scope" };

static const struct {
	int number;
	const char *name;
} capabilities[] = {
	{ CAP_BPF, "CAP_BPF" },
	{ CAP_PERFMON, "CAP_PERFMON" },
	{ CAP_SYS_ADMIN, "CAP_SYS_ADMIN" },
	{ CAP_SYS_PTRACE, "CAP_SYS_PTRACE" },
	{ CAP_DAC_READ_SEARCH, "CAP_DAC_READ_SEARCH" },
	{ CAP_SYSLOG, "CAP_SYSLOG" },
};

/* Root in a container may lack a capability, and sudo would change nothing. */
static const char *how_to_gain_it(void)
{
	return geteuid() == 0 ? "give cairn's container or service those rights" : "use sudo";
}

/* With no feed, a sampler sees nothing. `misses_kernel` may be NULL. */
static int try_sampler(struct sampler_options options, bool *misses_kernel, struct error *err)
{
	struct sampler *sampler = NULL;
	int rc = host_check(USUAL_RATE_HZ, err);

	options.peak_rate_hz = USUAL_RATE_HZ;
	options.kernel_stacks = options.stack_bytes = true;
	if (rc == 0)
		rc = sampler_new(&options, &sampler, err);
	if (rc == 0 && misses_kernel)
		*misses_kernel = sampler->misses_kernel;
	sampler_free(sampler);
	return rc;
}

static int try_bpf(struct error *err)
{
	return try_sampler((struct sampler_options){ CAPTURE_BPF, .target_kind = TARGET_PIDS },
			   NULL, err);
}

static int try_waits(struct error *err)
{
	if (host_check_bpf(NULL) == 0)
		return try_sampler(
			(struct sampler_options){ CAPTURE_BPF, .target_kind = TARGET_PIDS,
						  .wait_period_ns = NS_PER_SECOND / USUAL_RATE_HZ },
			NULL, err);
	if (sampler_has_switch_in_tracepoint() || access(KPROBE_EVENTS, F_OK) == 0)
		return error_set(err, -EPERM, "they need BPF; the kernel has the hook for them");
	return error_set(
		err, -ENOTSUP,
		"they need BPF, and a kernel with the tracepoint sched_exit_tp or CONFIG_KPROBES");
}

static int try_perf_on(enum target_kind kind, bool *misses_kernel, struct error *err)
{
	return try_sampler((struct sampler_options){ CAPTURE_PERF, .target_kind = kind },
			   misses_kernel, err);
}

static int try_perf(struct error *err)
{
	return try_perf_on(TARGET_PIDS, NULL, err);
}

static int try_perf_in_kernel(struct error *err)
{
	bool misses_kernel = false;
	int rc = try_perf_on(TARGET_PIDS, &misses_kernel, err);

	if (!misses_kernel)
		return rc;
	return error_set(err, -EPERM, "use sudo, or run sudo sysctl kernel.perf_event_paranoid=1");
}

static int try_perf_on_host(struct error *err)
{
	return try_perf_on(TARGET_ALL, NULL, err);
}

static int try_perf_for_users(struct error *err)
{
	long paranoia = host_sysctl("perf_event_paranoid", ABSENT);

	if (paranoia <= MAX_PARANOIA_FOR_USERS)
		return try_perf(err);
	return error_set(
		err, -EPERM,
		"kernel.perf_event_paranoid is %ld; run sudo sysctl kernel.perf_event_paranoid=%d",
		paranoia, MAX_PARANOIA_FOR_USERS);
}

static int try_hardware_events(struct error *err)
{
	struct sampled_event event = { 0 };
	int rc = try_perf(err);

	if (rc == 0)
		rc = event_find("cycles", &event.kind, err);
	return rc < 0 ? rc : event_check(&event, err);
}

static int try_kernel_names(struct error *err)
{
	long restriction = host_sysctl("kptr_restrict", 0);

	if (restriction == 0 && host_sysctl("perf_event_paranoid", 2) <= 1)
		return 0;
	if (restriction >= 2)
		return error_set(err, -EPERM,
				 "the kernel hides them; run sudo sysctl kernel.kptr_restrict=1");
	if (!host_is_capable(CAP_SYSLOG))
		return error_set(err, -EPERM, "they need CAP_SYSLOG; %s", how_to_gain_it());
	return 0;
}

static int try_other_users(struct error *err)
{
	if (host_is_capable(CAP_SYS_PTRACE) &&
	    (host_is_capable(CAP_DAC_READ_SEARCH) || host_is_capable(CAP_DAC_OVERRIDE)))
		return 0;
	return error_set(err, -EPERM, "their files need CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH; %s",
			 how_to_gain_it());
}

static int try_ptrace(struct error *err)
{
	long scope = host_sysctl("yama/ptrace_scope", 0);

	if (scope >= 3)
		return error_set(
			err, -EPERM,
			"kernel.yama.ptrace_scope is 3, which lasts until a reboot; boot with a lower one");
	if (scope > 0 && !host_is_capable(CAP_SYS_PTRACE))
		return error_set(err, -EPERM,
				 "kernel.yama.ptrace_scope is %ld; use sudo, or set it to 0",
				 scope);
	return 0;
}

static const struct {
	const char *key;
	const char *title;
	int (*attempt)(struct error *err);
	bool records;
} features[] = {
	{ "bpf", "record and daemon, with BPF", try_bpf, true },
	{ "waits", "Waits: --mode off-cpu and wall", try_waits, false },
	{ "perf", "record --capture perf: 64 KiB of stack", try_perf, true },
	{ "perf_in_kernel", "  with time in the kernel", try_perf_in_kernel, false },
	{ "perf_on_host", "  of cgroups and the whole host", try_perf_on_host, false },
	{ "perf_for_users", "  by any user, of their own processes", try_perf_for_users, false },
	{ "hardware_events", "Hardware events, as -e cycles", try_hardware_events, false },
	{ "kernel_names", "Names of kernel frames", try_kernel_names, false },
	{ "other_users", "Other users' processes", try_other_users, false },
	{ "stack", "stack -p", try_ptrace, false },
};

static json_t *gather_facts(void)
{
	json_t *held = json_array(), *settings = json_object();
	struct utsname names;

	uname(&names);
	for (size_t i = 0; i < ARRAY_LEN(capabilities); i++)
		if (host_is_capable(capabilities[i].number))
			json_array_append_new(held, json_string(capabilities[i].name));
	for (size_t i = 0; i < ARRAY_LEN(sysctls); i++) {
		long value = host_sysctl(sysctls[i], ABSENT);
		char name[64];

		snprintf(name, sizeof(name), "kernel.%s", sysctls[i]);
		if (strchr(name, '/'))
			*strchr(name, '/') = '.';
		if (value != ABSENT)
			json_object_set_new(settings, name, json_integer(value));
	}
	return json_pack("{s:o, s:o, s:b, s:o, s:o}", "kernel", listing_json_text(names.release),
			 "machine", listing_json_text(names.machine), "btf",
			 access(KERNEL_BTF, R_OK) == 0, "capabilities", held, "sysctls", settings);
}

static void print_facts(json_t *facts)
{
	json_t *held = json_object_get(facts, "capabilities"), *value;
	const char *name;

	listing_line("%-14sLinux %s on %s", "Kernel",
		     json_string_value(json_object_get(facts, "kernel")),
		     json_string_value(json_object_get(facts, "machine")));
	printf("%-14s%s\n", "BTF",
	       json_is_true(json_object_get(facts, "btf")) ? KERNEL_BTF : "none");
	printf("%-13s", "Capabilities");
	for (size_t i = 0; i < json_array_size(held); i++)
		printf(" %s", json_string_value(json_array_get(held, i)));
	puts(json_array_size(held) ? "" : " none that cairn uses");

	const char *title = "Sysctls";
	json_object_foreach(json_object_get(facts, "sysctls"), name, value)
	{
		printf("%-14s%s = %lld\n", title, name, json_integer_value(value));
		title = "";
	}
	putchar('\n');
}

bool host_report(bool is_json)
{
	json_auto_t *facts = gather_facts();
	json_t *results = json_object();
	bool can_record = false;

	json_object_set_new(facts, "features", results);
	if (!is_json)
		print_facts(facts);
	for (size_t i = 0; i < ARRAY_LEN(features); i++) {
		struct error err;
		bool works = features[i].attempt(&err) == 0;

		can_record |= works && features[i].records;
		if (is_json)
			json_object_set_new(results, features[i].key,
					    json_pack("{s:b, s:o}", "works", works, "remedy",
						      listing_json_text(works ? NULL : err.text)));
		else
			listing_line("%-40s%s%s", features[i].title,
				     works ? "yes" : "no: ", works ? "" : err.text);
	}
	if (is_json)
		listing_print_json(MOVE(facts), JSON_INDENT(2));
	return can_record;
}
