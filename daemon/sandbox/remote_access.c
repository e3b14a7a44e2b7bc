#include "daemon/sandbox/remote_access.h"

#include <errno.h>

#include "base/exit_status.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/requests.h"

/* Returns the size of the reply. */
static size_t exchange(const struct remote_access *remote, const struct request *request,
		       void *reply, size_t capacity, int *fd)
{
	size_t size = offsetof(struct request, path) + strlen(request->path) + 1;

	if (channel_send(remote->channel, request, size, -1) < 0 ||
	    !(size = channel_receive(remote->channel, reply, capacity, fd))) {
		activity_rest(remote->access.activity); /* No file is to blame. */
		_exit(EXIT_FAILED);
	}
	return size;
}

/* Returns the descriptor that came, or else the reply's code. */
static int ask(const struct remote_access *remote, const struct request *request,
	       struct reply *reply)
{
	int fd;

	exchange(remote, request, reply, sizeof(*reply), &fd);
	/* With too many open, the kernel drops the descriptor and still delivers the reply. */
	return reply->rc <= 0 ? reply->rc : fd < 0 ? -EMFILE : fd;
}

static int open_file(void *context, const struct file_request *wanted)
{
	const struct remote_access *remote = context;
	struct activity *activity = remote->access.activity;
	struct request request = { .kind = REQUEST_FILE, .file = *wanted };
	struct file_tag previous = activity->file;
	struct reply reply;
	struct stat status;

	if (wanted->kind == FILE_PERF_MAP)
		snprintf(request.path, sizeof(request.path), "/tmp/perf-%u.map",
			 wanted->task.ids.inner_pid);
	else if (wanted->path)
		snprintf(request.path, sizeof(request.path), "%s", wanted->path);

	activity->file = file_tag(request.path[0] ? request_key(&request) : 0, request.path);
	activity_step(activity,
		      wanted->kind == FILE_DEBUG_DOWNLOAD ? PATIENCE_DOWNLOAD : PATIENCE_USUAL);
	int fd = ask(remote, &request, &reply);
	activity_step(activity, PATIENCE_USUAL);
	if (fd >= 0 && request.path[0] && fstat(fd, &status) == 0)
		activity->file.key = file_key(&status);
	else
		activity->file = previous;
	return fd;
}

static bool read_memory(void *context, const struct task_ref *task, uint64_t runtime_addr,
			void *out, size_t size)
{
	struct request request = { .kind = REQUEST_MEMORY,
				   .memory = { *task, runtime_addr, size } };
	struct reply reply;

	if (ask(context, &request, &reply) < 0)
		return false;
	memcpy(out, reply.memory, size);
	return true;
}

static bool name_kernel_code(void *context, struct kernel_name *names, size_t count)
{
	struct request request = { .kind = REQUEST_KERNEL_NAMES, .kernel.count = count };
	struct reply reply;

	for (size_t i = 0; i < count; i++)
		request.kernel.addresses[i] = names[i].address;
	if (ask(context, &request, &reply) < 0)
		return false;
	memcpy(names, reply.kernel, count * sizeof(*names));
	return true;
}

static void name_workload(void *context, const struct workload_ids *ids, struct workload_names *out)
{
	struct reply reply;

	if (ask(context, &(struct request){ .kind = REQUEST_NODE_NAMES, .ids = *ids }, &reply) == 0)
		*out = reply.names;
}

static uint32_t read_runtime_flags(void *context, const struct task_ref *task)
{
	struct request request = { .kind = REQUEST_RUNTIME_FLAGS, .flags_of = *task };
	struct reply reply;

	return ask(context, &request, &reply) == 0 ? reply.runtime_flags : 0;
}

static bool announce_runtime(void *context, const struct task_ref *task, uint64_t code_address)
{
	struct request request = { .kind = REQUEST_RUNTIME,
				   .runtime = { *task, { .code_address = code_address } } };
	struct reply reply;

	return ask(context, &request, &reply) == 0;
}

static int open_function(void *context, const struct task_ref *task,
			 const struct function_request *function)
{
	struct request request = { .kind = REQUEST_FUNCTION, .runtime = { *task, *function } };
	struct reply reply;

	return ask(context, &request, &reply);
}

static int read_runtime(void *context, const struct task_ref *task, uint64_t code_address,
			const struct memory_pieces *pieces, struct piece_contents *out)
{
	struct request request = { .kind = REQUEST_PIECES,
				   .pieces = { *task, .code_address = code_address } };
	SCOPED(fd) int unwanted = -1;
	int rc = 0;

	memcpy(&request.pieces.list, pieces,
	       offsetof(struct memory_pieces, items) + pieces->count * sizeof(*pieces->items));
	if (exchange(context, &request, out, sizeof(*out), &unwanted) == sizeof(rc))
		memcpy(&rc, out, sizeof(rc));
	return rc;
}

static int ask_capture(void *context, struct capture_request wanted, union capture_reply *out)
{
	const struct remote_access *remote = context;
	/* These take a system call or more for each thread. */
	bool is_slow = wanted.kind == CAPTURE_COLLECT_SLEEPERS || wanted.kind == CAPTURE_ATTACH ||
		       wanted.kind == CAPTURE_STOP;
	struct reply reply;

	activity_step(remote->access.activity, is_slow ? PATIENCE_DWARF : PATIENCE_USUAL);

	int rc = ask(remote, &(struct request){ .kind = REQUEST_CAPTURE, .capture = wanted },
		     &reply);
	*out = reply.capture;
	return rc;
}

void remote_access_init(struct remote_access *remote, int channel, struct activity *activity)
{
	*remote = (struct remote_access){ .access = { .open = open_file,
						      .read_memory = read_memory,
						      .name_kernel_code = name_kernel_code,
						      .name_workload = name_workload,
						      .read_runtime_flags = read_runtime_flags,
						      .announce_runtime = announce_runtime,
						      .open_function = open_function,
						      .read_runtime = read_runtime,
						      .context = remote,
						      .activity = activity },
					  .capture = { ask_capture, remote },
					  .channel = channel };
}
