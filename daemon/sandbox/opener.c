#include "daemon/sandbox/opener.h"

#include "base/array.h"
#include "base/exit_status.h"
#include "base/scoped.h"
#include "daemon/host/node_names.h"
#include "daemon/host/proc_access.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/proc_maps.h"
#include "daemon/host/runtime_copy.h"
#include "daemon/host/thread_copy.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/flag_reader.h"
#include "daemon/sandbox/requests.h"
#include "daemon/sandbox/runtime_reader.h"

struct opener {
	const struct policy *policy;
	struct proc_access proc;
	struct runtime_gate gate;
	struct runtime_reader reader;
	/* Targets whose perf maps were asked for while they lived. A slot keeps only the latest. */
	struct proc_status map_owners[256];
};

/* Whether a live process that is no target would find this file as its perf map. */
static bool is_map_of_outsider(struct opener *opener, uint32_t inner_pid, const struct stat *map)
{
	SCOPED(directory) DIR *processes = opendir("/proc");

	for (uint32_t pid; (pid = proc_next_id(processes));) {
		if (proc_read_status(pid).inner_pid != inner_pid)
			continue;

		struct file_request its = { .kind = FILE_PERF_MAP,
					    .task.ids = proc_identify(pid, pid) };
		struct stat status;
		its.task.ids.uid =
			map->st_uid; /* It may have changed its user since it wrote the map. */
		SCOPED(fd) int fd = target_open(&opener->proc.access, &its);
		if (fd >= 0 && fstat(fd, &status) == 0 && file_key(&status) == file_key(map) &&
		    policy_check_target(opener->policy, &its.task.ids) == MEMBER_NO)
			return true;
	}
	return false;
}

/* Returns the process's own number for itself, now or when last asked; or 0 if that is unknown. */
static uint32_t find_inner_pid(struct opener *opener, uint32_t pid)
{
	struct proc_status *known = &opener->map_owners[pid % ARRAY_LEN(opener->map_owners)];
	struct proc_status now = proc_read_status(pid);

	if (now.pid)
		*known = now;
	return known->pid == pid ? known->inner_pid : 0;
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
	/* Without its IDs, nothing is opened through the process. Its files may still be found by
	 * path. */
	if (membership == MEMBER_NO)
		file->task.ids.pid = file->task.ids.tid = 0;

	/* A perf map's name has a PID that the worker gives, and that may be another process's. */
	bool is_map = file->kind == FILE_PERF_MAP;
	uint32_t inner_pid = is_map ? find_inner_pid(opener, file->task.ids.pid) : 0;
	SCOPED(fd) int fd = target_open(&opener->proc.access, file);
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) != 0 || set_aside_has(policy->set_aside, file_key(&status)))
		return -EACCES;
	if (is_map && (inner_pid ? inner_pid != file->task.ids.inner_pid :
				   is_map_of_outsider(opener, file->task.ids.inner_pid, &status)))
		return -EPERM;
	return policy_allows_contents(policy, file->kind, fd) ? fd_move(&fd) : -ENOEXEC;
}

/* Whether all the bytes lie in one executable mapping. */
static bool is_code_of(struct opener *opener, const struct task_ref *task, uint64_t runtime_addr,
		       uint32_t size)
{
	SCOPED(heap) char *line = NULL;
	struct mapping_report mapping;

	return proc_maps_find(&opener->proc.access, task, runtime_addr, &line, &mapping) &&
	       mapping.is_executable && size <= mapping.end - runtime_addr;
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

static int read_runtime_flags(const struct policy *policy, const struct sample_task *task,
			      struct reply *reply)
{
	if (!policy->allows_jit_names || policy_check_target(policy, task) != MEMBER_YES)
		return -EPERM;
	reply->runtime_flags = flag_reader_run(proc_live_thread(task->pid, task->tid));
	return 0;
}

static int serve_runtime(struct opener *opener, const struct request *request)
{
	const struct task_ref *task = &request->runtime.task;
	const struct function_request *function = &request->runtime.function;
	struct sampler *sampler = opener->policy->sampler;
	struct loaded_runtime runtime;

	if (policy_check_target(opener->policy, &task->ids) != MEMBER_YES)
		return -EPERM;

	int rc = runtime_gate_admit(&opener->gate, task, function->code_address, &runtime);
	if (rc < 0)
		return rc;
	if (runtime.recipe.kind == RUNTIME_HOTSPOT || (sampler && !sampler_reads_runtimes(sampler)))
		return -EPERM;
	if (request->kind == REQUEST_RUNTIME)
		return sampler ? sampler->operations->add_runtime(sampler, &task->ids, &runtime) :
				 -EPERM;

	pid_t tid = (pid_t)proc_live_thread(task->ids.pid, task->ids.tid);
	uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	rc = runtime_copy_function(&runtime, (struct memory_reader){ read_process_memory, &tid },
				   function);
	runtime_gate_charge(&opener->gate, clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
	return rc;
}

static int send_pieces(struct opener *opener, const struct request *request, int channel)
{
	const struct task_ref *task = &request->pieces.task;
	const struct memory_pieces *pieces = &request->pieces.list;
	struct piece_contents contents;
	/* To the worker, a process that is no longer a target has exited. */
	int rc = policy_check_target(opener->policy, &task->ids) == MEMBER_YES ?
			 runtime_reader_read(&opener->reader, task, request->pieces.code_address,
					     pieces, &contents) :
			 -ESRCH;

	if (rc < 0)
		return channel_send(channel, &rc, sizeof(rc), -1);
	return channel_send(channel, &contents,
			    offsetof(struct piece_contents, bytes) + memory_pieces_size(pieces),
			    -1);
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
	case REQUEST_RUNTIME_FLAGS:
		*size = sizeof(reply->runtime_flags);
		return read_runtime_flags(opener->policy, &request->flags_of.ids, reply);
	case REQUEST_RUNTIME:
	case REQUEST_FUNCTION:
		return serve_runtime(opener, request);
	case REQUEST_CAPTURE:
		*size = sizeof(reply->capture);
		return sampler ? sampler->operations->serve(sampler, &request->capture,
							    &reply->capture) :
				 -EPERM;
	default:
		return -EINVAL;
	}
}

void opener_serve(const struct policy *policy, int channel)
{
	struct opener opener = { .policy = policy };

	proc_access_init(&opener.proc, policy->downloader);
	opener.proc.may_lend_root = policy_may_lend_root;
	opener.proc.context = policy;
	opener.gate.read_recipe = policy->read_recipe;
	opener.gate.access = &opener.proc.access;
	opener.reader.gate = &opener.gate;
	for (;;) {
		struct request request;
		struct reply reply;
		SCOPED(fd) int unwanted = -1;
		size_t size = channel_receive(channel, &request, sizeof(request), &unwanted),
		       used = 0;

		if (size <= offsetof(struct request, path) || ((char *)&request)[size - 1])
			return;
		if (request.kind == REQUEST_PIECES) {
			if (send_pieces(&opener, &request, channel) < 0)
				return;
			continue;
		}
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
