#include "daemon/sandbox/opener.h"

#include "base/array.h"
#include "base/exit_status.h"
#include "base/scoped.h"
#include "daemon/host/node_names.h"
#include "daemon/host/proc_access.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/proc_maps.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/requests.h"

struct opener {
	const struct policy *policy;
	struct proc_access proc;
	/* Targets whose perf maps were asked for while they lived. A slot keeps only the latest. */
	struct proc_status map_owners[256];
};

static bool is_same_file(int fd, const struct stat *other)
{
	struct stat status;

	return fd >= 0 && fstat(fd, &status) == 0 && file_key(&status) == file_key(other);
}

/* A perf map is named by a PID that the worker gives, and that may be another process's. */
static bool may_own_perf_map(struct opener *opener, const struct sample_task *task,
			     const struct stat *map)
{
	struct proc_status *known = &opener->map_owners[task->pid % ARRAY_LEN(opener->map_owners)];
	struct proc_status now = proc_read_status(task->pid);

	if (now.pid)
		*known = now;
	if (known->pid == task->pid)
		return known->inner_pid == task->inner_pid;

	/* The process was gone before it could be asked. At least, the map must not be in use. */
	struct file_request namesake = { .kind = FILE_PERF_MAP,
					 .task.ids =
						 proc_identify(task->inner_pid, task->inner_pid) };
	if (policy_check_target(opener->policy, &namesake.task.ids) != MEMBER_NO)
		return true;

	SCOPED(fd) int fd = target_open(&opener->proc.access, &namesake);
	return !is_same_file(fd, map);
}

static int open_file(struct opener *opener, struct request *request)
{
	const struct policy *policy = opener->policy;
	struct file_request *file = &request->file;
	enum membership membership = policy_check_target(policy, &file->task.ids);
	struct stat status;

	file->path = request->path;
	if (!policy_allows_request(policy, file, membership))
		return -EPERM;
	if (set_aside_has(policy->set_aside, request_key(request)))
		return -EACCES;
	/* That closes the routes through the process, and leaves those by path. */
	if (membership == MEMBER_NO)
		file->task.ids.pid = file->task.ids.tid = 0;

	SCOPED(fd) int fd = target_open(&opener->proc.access, file);
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) != 0 || set_aside_has(policy->set_aside, file_key(&status)))
		return -EACCES;
	if (file->kind == FILE_PERF_MAP && !may_own_perf_map(opener, &file->task.ids, &status))
		return -EPERM;
	return policy_allows_contents(policy, file->kind, fd) ? fd_move(&fd) : -ENOEXEC;
}

/* Whether all the bytes lie in one executable mapping. */
static bool is_code_of(struct opener *opener, const struct task_ref *task, uint64_t runtime_addr,
		       uint32_t size)
{
	struct file_request request = { .kind = FILE_MAPS, .task = *task };
	SCOPED(stream) FILE *maps = target_open_stream(&opener->proc.access, &request);
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0) {
		struct mapping_report mapping;

		if (proc_maps_parse_line(line, &mapping) && runtime_addr < mapping.end)
			return mapping.is_executable && runtime_addr >= mapping.start &&
			       size <= mapping.end - runtime_addr;
	}
	return false;
}

static int read_code(struct opener *opener, const struct request *request, struct reply *reply)
{
	const struct target_access *access = &opener->proc.access;
	const struct task_ref *task = &request->memory.task;
	uint64_t runtime_addr = request->memory.runtime_addr;
	uint32_t size = request->memory.size;

	if (size > sizeof(reply->memory) ||
	    policy_check_target(opener->policy, &task->ids) != MEMBER_YES ||
	    !is_code_of(opener, task, runtime_addr, size))
		return -EPERM;
	return access->read_memory(access->context, task, runtime_addr, reply->memory, size) ? 0 :
											       -EIO;
}

static int name_kernel_code(struct sampler *sampler, const struct request *request,
			    struct reply *reply)
{
	uint32_t count = request->kernel.count;

	if (!sampler || !sampler->options.kernel_stacks || count > KERNEL_NAME_BATCH)
		return -EPERM;
	for (size_t i = 0; i < count; i++)
		reply->kernel[i].address = request->kernel.addresses[i];
	return sampler->operations->name_kernel_code(sampler, reply->kernel, count) ? 0 : -EIO;
}

/* Returns a descriptor, 0 or -errno. `*size` is that of the part of the reply that is in use. */
static int answer(struct opener *opener, struct request *request, struct reply *reply, size_t *size)
{
	struct sampler *sampler = opener->policy->sampler;
	int rc;

	switch (request->kind) {
	case REQUEST_FILE:
		return open_file(opener, request);
	case REQUEST_MEMORY:
		*size = sizeof(reply->memory);
		return read_code(opener, request, reply);
	case REQUEST_KERNEL_NAMES:
		rc = name_kernel_code(sampler, request, reply);
		*size = rc == 0 ? request->kernel.count * sizeof(*reply->kernel) : 0;
		return rc;
	case REQUEST_NODE_NAMES:
		if (!sampler || !sampler->options.cgroups)
			return -EPERM;
		*size = sizeof(reply->names);
		node_names_find(&request->ids, &reply->names);
		return 0;
	case REQUEST_CAPTURE:
		*size = sizeof(reply->capture);
		return sampler ? sampler->operations->serve(sampler, &request->capture,
							    &reply->capture) :
				 -EPERM;
	}
	return -EINVAL;
}

void opener_serve(const struct policy *policy, int channel)
{
	struct opener opener = { .policy = policy };

	proc_access_init(&opener.proc, policy->downloader);
	opener.proc.may_lend_root = policy_may_lend_root;
	opener.proc.context = policy;
	for (;;) {
		struct request request;
		struct reply reply;
		SCOPED(fd) int unwanted = -1;
		size_t size = channel_receive(channel, &request, sizeof(request), &unwanted),
		       used = 0;

		if (size <= offsetof(struct request, path) || ((char *)&request)[size - 1])
			return;
		/* Bytes that an answer leaves alone must not show the worker this stack. */
		memset(&reply, 0, sizeof(reply));
		reply.rc = answer(&opener, &request, &reply, &used);

		SCOPED(fd) int fd = reply.rc > 0 ? reply.rc : -1;
		if (channel_send(channel, &reply, offsetof(struct reply, memory) + used, fd) < 0)
			return;
	}
}

static int run(void *policy, struct child_links *links)
{
	opener_serve(policy, links->channel);
	return EXIT_DONE;
}

int opener_start(struct child *opener, const struct policy *policy, struct error *err)
{
	struct child_job job = { .name = "cairn-opener", .run = run, .context = (void *)policy };

	if (policy->sampler) {
		job.kept_fds = policy->sampler->opener_fds;
		job.kept_count = ARRAY_LEN(policy->sampler->opener_fds);
	}
	return child_start_privileged(opener, &job, err);
}
