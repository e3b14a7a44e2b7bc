#include "daemon/sandbox/opener.h"

#include <elf.h>
#include <errno.h>

#include "base/cursor.h"
#include "base/exit_status.h"
#include "daemon/capture/bpf/sleepers.h"
#include "daemon/capture/bpf/timer.h"
#include "daemon/capture/perf/perf_events.h"
#include "daemon/host/cgroup_tree.h"
#include "daemon/host/node_names.h"
#include "daemon/host/proc_access.h"
#include "daemon/host/proc_maps.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/child.h"
#include "daemon/sandbox/requests.h"

#define JITDUMP_MAGIC 0x4a695444

struct opener {
	const struct worker_plan *plan;
	const struct sampler *sampler;
	const struct set_aside *set_aside;
	uint32_t only_pid; /* The target, if there is no plan. */
	struct proc_access proc;
	struct perf_events perf; /* It has no setup with BPF. */
};

static bool may_be_target(const struct opener *opener, const struct task_ref *task)
{
	if (!opener->plan)
		return opener->only_pid && task->ids.pid == opener->only_pid;

	const struct target *target = opener->plan->target;
	if (opener->perf.setup && target->kind == TARGET_PIDS)
		return descendants_has_ancestor_of(opener->perf.descendants, task->ids.pid);
	return target_membership(target, opener->sampler, task->ids.pid) != MEMBER_NO;
}

/* The worker chooses the path, so it must not get /etc/shadow or a core dump by naming one. */
static bool holds_code(int fd)
{
	uint8_t start[EI_NIDENT + sizeof(Elf64_Half)];
	ssize_t size = pread(fd, start, sizeof(start), 0);
	struct cursor cur = cursor_over(start, size > 0 ? size : 0);

	if (!cursor_accept(&cur, ELFMAG))
		return cursor_le32(&cur) == JITDUMP_MAGIC;
	cursor_seek(&cur, EI_NIDENT);
	uint16_t type = cursor_le16(&cur);
	return type != ET_CORE && type != ET_CORE << 8;
}

static int open_file(struct opener *opener, struct request *request)
{
	struct file_request *file = &request->file;
	bool is_of_process =
		file->kind == FILE_MAPS || file->kind == FILE_STATUS || file->kind == FILE_PERF_MAP;
	bool has_fixed_path =
		is_of_process || file->kind == FILE_KALLSYMS || file->kind == FILE_UEVENT_COUNT;
	struct stat status;

	file->path = request->path;
	if (file->route >= ROUTE_COUNT || (is_of_process && !may_be_target(opener, &file->task)) ||
	    (file->kind == FILE_DEBUG_DOWNLOAD &&
	     file->path[strspn(file->path, "0123456789abcdef")]))
		return -EPERM;
	if (set_aside_has(opener->set_aside, request_key(request)))
		return -EACCES;

	SCOPED(fd) int fd = target_open(&opener->proc.access, file);
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) != 0 || set_aside_has(opener->set_aside, file_key(&status)))
		return -EACCES;
	return has_fixed_path || holds_code(fd) ? fd_move(&fd) : -ENOEXEC;
}

static bool is_code_of(struct opener *opener, const struct task_ref *task, uint64_t runtime_addr)
{
	struct file_request request = { .kind = FILE_MAPS, .task = *task };
	SCOPED(stream) FILE *maps = target_open_stream(&opener->proc.access, &request);
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0) {
		struct mapping_report mapping;

		if (proc_maps_parse_line(line, &mapping) && runtime_addr < mapping.end)
			return runtime_addr >= mapping.start && mapping.is_executable;
	}
	return false;
}

static int read_code(struct opener *opener, const struct request *request, struct reply *reply)
{
	const struct target_access *access = &opener->proc.access;
	const struct task_ref *task = &request->memory.task;
	uint64_t runtime_addr = request->memory.runtime_addr;
	uint32_t size = request->memory.size;

	if (size > sizeof(reply->memory) || !may_be_target(opener, task) ||
	    !is_code_of(opener, task, runtime_addr))
		return -EPERM;
	return access->read_memory(access->context, task, runtime_addr, reply->memory, size) ? 0 :
											       -EIO;
}

static int name_kernel_code(struct opener *opener, const struct request *request,
			    struct reply *reply)
{
	const struct target_access *access = &opener->proc.access;
	uint32_t count = request->kernel.count;

	if (count > KERNEL_NAME_BATCH)
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		reply->kernel[i].address = request->kernel.addresses[i];
	return access->name_kernel_code(access->context, reply->kernel, count) ? 0 : -EIO;
}

static int describe_task(const struct opener *opener, const struct sample_task *task,
			 struct task_facts *out)
{
	if (!may_be_target(opener, &(struct task_ref){ .ids = *task }))
		return -EPERM;

	const struct perf_setup *setup = opener->perf.setup;
	bool is_there = task_facts_read(task->pid, task->tid, setup->arguments,
					setup->reads_cgroups ? &setup->cgroup_mount : NULL, out);
	return is_there ? 0 : -ESRCH;
}

static int answer_for_perf(struct opener *opener, int channel, const struct request *request)
{
	size_t size = offsetof(struct reply, task);
	struct reply reply = { 0 };
	SCOPED(fd) int fd = -1;

	switch (request->kind) {
	case REQUEST_RING:
		fd = perf_events_open_ring(&opener->perf, request->cpu);
		reply.rc = fd < 0 ? fd : 0;
		break;
	case REQUEST_ATTACH:
		/* Left until the first sample, this would take longer than a ring takes to fill. */
		if (opener->perf.setup->sees_kernel && opener->perf.setup->kernel_stacks)
			kallsyms_prepare(&opener->proc.kallsyms);
		reply.rc = perf_events_attach(&opener->perf);
		break;
	case REQUEST_STOP:
		reply.totals = perf_events_stop(&opener->perf);
		size += sizeof(reply.totals);
		break;
	case REQUEST_TASK:
		reply.rc = describe_task(opener, &request->task, &reply.task);
		size += sizeof(reply.task);
		break;
	case REQUEST_CGROUP:
		cgroup_tree_find_path(request->cgroup_id, reply.cgroup);
		size += sizeof(reply.cgroup);
		break;
	default:
		return -EINVAL;
	}
	return channel_send(channel, &reply, size, fd);
}

static int open_timer(struct opener *opener, int cpu)
{
	if (opener->perf.setup)
		return perf_events_open_side_band(&opener->perf, cpu);
	return timer_open(&opener->plan->event, opener->plan->rate_hz,
			  sampler_side_band(opener->sampler), cpu,
			  sampler_program_fd(opener->sampler));
}

static int answer(struct opener *opener, int channel, struct request *request)
{
	size_t size = sizeof(int);
	struct reply reply = { 0 };
	SCOPED(fd) int fd = -1;

	if (!opener->plan && request->kind != REQUEST_FILE && request->kind != REQUEST_MEMORY)
		return -EPERM;
	switch (request->kind) {
	case REQUEST_FILE:
		fd = open_file(opener, request);
		reply.rc = fd < 0 ? fd : 0;
		break;
	case REQUEST_TIMER:
		fd = open_timer(opener, request->cpu);
		reply.rc = fd < 0 ? fd : 0;
		break;
	case REQUEST_SLEEPERS:
		fd = opener->plan->collects_sleepers ?
			     sleepers_collect(opener->sampler, request->end_ns) :
			     -EPERM;
		reply.rc = fd < 0 ? fd : 0;
		break;
	case REQUEST_MEMORY:
		reply.rc = read_code(opener, request, &reply);
		size = offsetof(struct reply, memory) + sizeof(reply.memory);
		break;
	case REQUEST_NODE_NAMES:
		node_names_find(&request->ids, &reply.names);
		size = offsetof(struct reply, names) + sizeof(reply.names);
		break;
	case REQUEST_KERNEL_NAMES:
		reply.rc = name_kernel_code(opener, request, &reply);
		if (reply.rc == 0)
			size = offsetof(struct reply, kernel) +
			       request->kernel.count * sizeof(*reply.kernel);
		break;
	default:
		return opener->perf.setup ? answer_for_perf(opener, channel, request) : -EINVAL;
	}
	return channel_send(channel, &reply, size, fd);
}

static void serve(struct opener *opener, int channel)
{
	for (;;) {
		struct request request;
		SCOPED(fd) int unwanted = -1;
		size_t size = channel_receive(channel, &request, sizeof(request), &unwanted);

		if (size <= offsetof(struct request, path) || ((char *)&request)[size - 1] ||
		    answer(opener, channel, &request) < 0)
			return;
	}
}

void opener_serve(int channel, const struct worker_plan *plan, const struct sampler *sampler,
		  const struct set_aside *set_aside)
{
	struct opener opener = { .plan = plan, .sampler = sampler, .set_aside = set_aside };

	proc_access_init(&opener.proc, plan->downloader);
	opener.perf = (struct perf_events){ .setup = sampler_perf_setup(sampler),
					    .side_band = sampler_side_band(sampler),
					    .rate_hz = plan->rate_hz,
					    .target_kind = plan->target->kind,
					    .descendants = sampler_descendants(sampler),
					    .cgroups = plan->target->cgroups };
	opener.proc.lacks_bpf = opener.perf.setup;
	serve(&opener, channel);
}

static void serve_process(int channel, uint32_t pid)
{
	static const struct set_aside none;
	struct opener opener = { .set_aside = &none, .only_pid = pid };

	proc_access_init(&opener.proc, NULL);
	serve(&opener, channel);
}

int opener_start_for_process(uint32_t pid, pid_t *opener)
{
	int ends[2];
	int rc = channel_open(ends);
	if (rc < 0)
		return rc;

	SCOPED(fd) int worker_end = ends[0];
	SCOPED(fd) int own_end = ends[1];
	*opener = child_fork("cairn-opener", &own_end, 1);
	if (*opener == 0) {
		serve_process(own_end, pid);
		_exit(EXIT_DONE);
	}
	return *opener < 0 ? -errno : fd_move(&worker_end);
}
