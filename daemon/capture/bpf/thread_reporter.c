#include "daemon/capture/thread_reporter.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "base/scoped.h"
#include "daemon/capture/bpf/programs.h"
#include "daemon/host/host.h"

struct thread_reporter {
	struct sampler_bpf *programs;
	bool must_search;
};

DEFINE_SCOPED(thread_reporter, struct thread_reporter, thread_reporter_free)
DEFINE_SCOPED(bpf_link, struct bpf_link, bpf_link__destroy)

/* Verifying the programs that sample, and making their rings, would take most of the time. */
static void keep_only_iterator(struct sampler_bpf *programs)
{
	struct bpf_program *program;
	struct bpf_map *map;

	bpf_object__for_each_program(program, programs->obj)
		bpf_program__set_autoload(program, program == programs->progs.report_thread);
	bpf_object__for_each_map(map, programs->obj) bpf_map__set_autocreate(
		map, bpf_map__is_internal(map) || map == programs->maps.thread_reports ||
			     map == programs->maps.threads);
	bpf_map__set_max_entries(programs->maps.threads, 1);
}

struct thread_reporter *thread_reporter_new(uint32_t pid)
{
	SCOPED(thread_reporter) struct thread_reporter *reporter = calloc(1, sizeof(*reporter));
	SCOPED(fd) int types_fd = -1;

	if (!reporter || host_check_bpf(NULL) < 0)
		return NULL;
	if (!getenv("CAIRN_BPF_LOG"))
		libbpf_set_print(NULL);

	struct sampler_bpf *programs = reporter->programs = programs_open(&types_fd);
	if (!programs)
		return NULL;
	programs->rodata->settings = (struct sampler_settings){
		.target_kind = TARGET_PIDS,
		.pid_namespace = host_namespace("pid"),
	};
	keep_only_iterator(programs);
	if (programs_load(programs, types_fd) < 0)
		return NULL;
	programs->bss->target_pids[pid_word_index(pid)] = (uint64_t)MARKED_BY_CAIRN
							  << pid_marks_shift(pid);
	return MOVE(reporter);
}

void thread_reporter_free(struct thread_reporter *reporter)
{
	if (reporter)
		sampler_bpf__destroy(reporter->programs);
	free(reporter);
}

bool thread_reporter_read(struct thread_reporter *reporter, uint32_t tid, struct thread_report *out)
{
	/* Kernels before 6.1 ignore this choice, and report each thread of the process in turn. */
	union bpf_iter_link_info choice;

	memset(&choice, 0, sizeof(choice));
	choice.task.tid = tid;

	LIBBPF_OPTS(bpf_iter_attach_opts, options, .link_info = &choice,
		    .link_info_len = sizeof(choice));
	SCOPED(bpf_link)
	struct bpf_link *link =
		bpf_program__attach_iter(reporter->programs->progs.report_thread, &options);
	SCOPED(fd) int reports = link ? bpf_iter_create(bpf_link__fd(link)) : -1;

	for (;;) {
		ssize_t size = read(reports, out, sizeof(*out));

		if (size != sizeof(*out) && (size >= 0 || errno != EAGAIN))
			return false;
		if (size > 0 && out->sample.task.tid == tid)
			return true;
		reporter->must_search = true;
	}
}

bool thread_reporter_must_search(const struct thread_reporter *reporter)
{
	return reporter->must_search;
}
