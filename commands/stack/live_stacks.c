#include "commands/stack/live_stacks.h"

#include "base/error.h"
#include "commands/stack/stack_set.h"
#include "daemon/host/proc_access.h"
#include "daemon/sandbox/channel.h"

enum request_to_tracer {
	LOOK_AT_NEXT,
	LOOK_AGAIN,
	LOOK_CLOSER,
	PAUSE_SAME,
	USE_RUNTIME,
};

struct thread_request {
	uint64_t kind;
	uint64_t code_address; /* For USE_RUNTIME. */
	uint64_t has_runtime; /* In the answer. */
};

void live_stacks_serve(struct live_process *process, struct still_thread *thread,
		       struct child *worker, recipe_reader *read_recipe)
{
	struct proc_access proc;
	struct runtime_gate gate = { read_recipe, .access = &proc.access };
	struct loaded_runtime runtime;
	size_t next = 0;

	proc_access_init(&proc, NULL);
	for (struct thread_request request; child_receive(worker, &request, sizeof(request));) {
		if (request.kind == LOOK_AT_NEXT && next < process->tids.count)
			live_process_look(process, process->tids.items[next++], thread);
		else if (request.kind == LOOK_AGAIN && next > 0)
			live_process_look(process, process->tids.items[next - 1], thread);
		else if (request.kind == LOOK_CLOSER && next > 0)
			live_process_look_closer(process, thread);
		else if (request.kind == PAUSE_SAME && next > 0)
			live_process_pause(process, thread);
		else if (request.kind == USE_RUNTIME && !process->is_memory_stuck &&
			 runtime_gate_admit(&gate, &process->task, request.code_address,
					    &runtime) == 0 &&
			 runtime.recipe.kind != RUNTIME_HOTSPOT)
			process->runtime = runtime;
		thread->copied_ns = clock_ns(CLOCK_MONOTONIC);
		request.has_runtime = process->runtime.recipe.kind;
		thread->is_of_new_program = live_process_runs_new_program(process, thread->tid);
		channel_send(worker->channel, &request, sizeof(request), -1);
	}
}

static int send_request(const struct live_link *link, struct thread_request *request,
			struct error *err)
{
	SCOPED(fd) int unwanted = -1;

	if (channel_send(link->channel, request, sizeof(*request), -1) < 0 ||
	    !channel_receive(link->channel, request, sizeof(*request), &unwanted))
		return error_set(err, -EPIPE, "cairn was interrupted");
	if (link->thread->is_of_new_program)
		return error_set(err, -EAGAIN, "it has just started another program; try again");
	return 0;
}

static int ask(const struct live_link *link, enum request_to_tracer kind, struct error *err)
{
	return send_request(link, &(struct thread_request){ .kind = kind }, err);
}

static int use_runtime(const struct live_link *link, struct stack_set *set, uint64_t code_address,
		       struct error *err)
{
	struct thread_request request = { USE_RUNTIME, .code_address = code_address };
	int rc = send_request(link, &request, err);

	set->process.announced_ns = set->time_ns;
	set->copies_language_frames = request.has_runtime;
	return rc;
}

/* Keeps the old ones if there are no new. */
static bool read_mappings(struct stack_set *set, const struct target_access *access)
{
	struct file_request request = { .kind = FILE_MAPS, .task = set->process.task };
	SCOPED(stream) FILE *maps = target_open_stream(access, &request);
	struct address_space space = { 0 };

	if (!maps || !address_space_read(&space, maps, set->time_ns)) {
		address_space_deinit(&space);
		return false;
	}
	address_space_deinit(&set->process.space);
	set->process.space = space;
	return true;
}

static bool unwind(const struct live_link *link, const struct target_access *access,
		   struct stack_set *set)
{
	set->time_ns = link->thread->copied_ns;

	bool is_settled = stack_set_unwind(set, link->thread);

	/* The process runs on, and may have loaded that code since its mappings were read. */
	if (set->met_unknown_code && !link->process->is_memory_stuck && read_mappings(set, access))
		return stack_set_unwind(set, link->thread);
	return is_settled;
}

/* Returns 1 if the thread is unwound, 0 if it is gone, or -errno. */
static int unwind_thread(const struct live_link *link, const struct target_access *access,
			 struct stack_set *set, enum request_to_tracer first_look,
			 struct error *err)
{
	const struct still_thread *thread = link->thread;
	int rc = ask(link, first_look, err);

	if (rc < 0 || !thread->state)
		return rc;

	bool is_settled = unwind(link, access, set);
	/* A pause would make a sleeper's system call return early, or begin its timeout afresh. */
	if (!is_settled && !strchr("RTZX", thread->state) && !thread->pause_error) {
		rc = ask(link, LOOK_CLOSER, err);
		if (rc < 0 || !thread->state)
			return rc;
		is_settled = unwind(link, access, set) ||
			     thread->known_registers == machine_all_registers(set->machine);
	}

	bool would_not_stop = (thread->state == 'D' && thread->known_registers) ||
			      thread->state == 'Z' || thread->state == 'X' ||
			      thread->pause_error == ETIMEDOUT;
	/* A stopped thread may be anywhere in the delivery of a signal, and loses nothing. */
	if ((!is_settled || thread->state == 'T') && !would_not_stop) {
		rc = ask(link, PAUSE_SAME, err);
		if (rc < 0 || thread->pause_error == ESRCH)
			return rc;
		unwind(link, access, set);
	}
	return 1;
}

static int add_next_thread(const struct live_link *link, const struct target_access *access,
			   struct stack_set *set, struct error *err)
{
	int rc = unwind_thread(link, access, set, LOOK_AT_NEXT, err);

	/* An interpreter whose file has an unusual name is found only by a stack in it. */
	if (rc > 0 && set->language_cause == CAUSE_LANGUAGE_UNREAD && !set->process.announced_ns) {
		rc = use_runtime(link, set, set->language->interpreter.code_address, err);
		rc = rc < 0 ? rc : unwind_thread(link, access, set, LOOK_AGAIN, err);
	}
	return rc > 0 ? stack_set_add(set, link->thread, err) : rc;
}

static int expect_runtime(const struct live_link *link, const struct target_access *access,
			  struct stack_set *set, struct error *err)
{
	struct found_runtime found = runtime_seek(access, &set->process.task, true);

	if (!found.code_address)
		return 0;
	if (found.recipe.kind != RUNTIME_HOTSPOT)
		return use_runtime(link, set, found.code_address, err);
	jvms_expect(&set->java->jvms, &set->process.task, &found);
	return 0;
}

int live_stacks_describe(const struct live_link *link, const struct stack_options *options,
			 const struct target_access *access, json_t **out, struct error *err)
{
	const struct live_process *process = link->process;
	struct stack_set set;

	if (!stack_set_init(&set, process->machine, access, options))
		return error_no_memory(err);
	set.process.task = process->task;
	if (!process->is_memory_stuck && !read_mappings(&set, access))
		return error_set(err, -ESRCH, "it has exited");

	int rc = options->skips_runtimes || process->is_memory_stuck ?
			 0 :
			 expect_runtime(link, access, &set, err);
	for (size_t i = 0; rc == 0 && i < process->tids.count; i++)
		rc = add_next_thread(link, access, &set, err);
	if (rc < 0)
		return rc;
	if (!set.groups.count)
		return error_set(err, -ESRCH, "it has exited");

	*out = json_pack("{sI so so}", "pid", (json_int_t)process->task.ids.pid, "name",
			 json_inert_string(process->name), "stacks", stack_set_describe(&set));
	return *out ? 0 : error_no_memory(err);
}
