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
	uint64_t index; /* Of the thread in the batch, unless the next are asked for. */
	uint64_t code_address; /* For USE_RUNTIME. */
	uint64_t has_runtime; /* In the answer. */
};

struct server {
	struct live_process *process;
	struct thread_batch *batch;
	size_t first; /* The index in `tids` at which the batch begins. */
	size_t ahead; /* How many threads the next batch may have beyond its first. */
	bool looked_twice; /* At a thread of this batch. */
	struct runtime_gate gate;
};

static void finish_copy(const struct live_process *process, struct still_thread *thread)
{
	thread->copied_ns = clock_ns(CLOCK_MONOTONIC);
	thread->is_of_new_program = live_process_runs_new_program(process, thread->tid);
}

/* Batches grow for as long as one look at each thread is enough. */
static void serve_next(struct server *server)
{
	struct live_process *process = server->process;
	struct thread_batch *batch = server->batch;
	struct still_thread *thread = thread_batch_at(batch, 0);
	size_t first = server->first + batch->count;
	if (first >= process->tids.count)
		return;

	if (batch->count && !server->looked_twice && server->ahead < MAX_BATCH_THREADS)
		server->ahead = 2 * server->ahead + 1;
	server->looked_twice = false;
	server->first = first;
	batch->count = 1;
	live_process_look(process, process->tids.items[first], thread);
	finish_copy(process, thread);

	size_t left = process->tids.count - first - 1;
	if (thread->known_registers)
		live_process_look_ahead(process, process->tids.items + first + 1,
					left < server->ahead ? left : server->ahead, batch);
}

/* A second copy of a thread may overwrite those behind it, so they are left for the next batch. */
static void serve_same(struct server *server, const struct thread_request *request)
{
	struct live_process *process = server->process;
	struct thread_batch *batch = server->batch;
	struct loaded_runtime runtime;
	size_t index = request->index;

	if (request->kind == USE_RUNTIME && !process->is_memory_stuck &&
	    runtime_gate_admit(&server->gate, &process->task, request->code_address, &runtime) ==
		    0 &&
	    runtime.recipe.kind != RUNTIME_HOTSPOT)
		process->runtime = runtime;
	if (index >= batch->count)
		return;
	if (index + 1 < batch->count)
		server->ahead = index;
	batch->count = index + 1;
	server->looked_twice = true;

	struct still_thread *thread = thread_batch_at(batch, index);
	if (request->kind == LOOK_AGAIN)
		live_process_look(process, thread->tid, thread);
	else if (request->kind == LOOK_CLOSER)
		live_process_look_closer(process, thread);
	else if (request->kind == PAUSE_SAME)
		live_process_pause(process, thread);
	finish_copy(process, thread);
}

void live_stacks_serve(struct live_process *process, struct thread_batch *batch,
		       struct child *worker, recipe_reader *read_recipe)
{
	struct proc_access proc;
	struct server server = { process, batch, .gate = { read_recipe, .access = &proc.access } };

	proc_access_init(&proc, NULL);
	for (struct thread_request request; child_receive(worker, &request, sizeof(request));) {
		if (request.kind == LOOK_AT_NEXT)
			serve_next(&server);
		else
			serve_same(&server, &request);
		request.has_runtime = process->runtime.recipe.kind;
		channel_send(worker->channel, &request, sizeof(request), -1);
	}
}

static const struct still_thread *current_thread(const struct live_link *link)
{
	return thread_batch_at(link->batch, link->index);
}

static int send_request(const struct live_link *link, struct thread_request *request,
			struct error *err)
{
	SCOPED(fd) int unwanted = -1;

	request->index = link->index;
	if (channel_send(link->channel, request, sizeof(*request), -1) < 0 ||
	    !channel_receive(link->channel, request, sizeof(*request), &unwanted))
		return error_set(err, -EPIPE, "cairn was interrupted");
	if (current_thread(link)->is_of_new_program)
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
	set->time_ns = current_thread(link)->copied_ns;

	bool is_settled = stack_set_unwind(set, current_thread(link));

	/* The process runs on, and may have loaded that code since its mappings were read. */
	if (set->met_unknown_code && !link->process->is_memory_stuck && read_mappings(set, access))
		return stack_set_unwind(set, current_thread(link));
	return is_settled;
}

static bool has_all_registers(const struct still_thread *thread, const struct stack_set *set)
{
	return thread->known_registers == machine_all_registers(set->machine);
}

/* Moves on to the next thread of the batch, or else asks for another batch. */
static int advance(struct live_link *link, struct error *err)
{
	if (++link->index < link->batch->count)
		return 0;
	link->index = 0;
	return ask(link, LOOK_AT_NEXT, err);
}

/* Returns 1 if the thread is unwound, 0 if it is gone, or -errno. */
static int unwind_thread(const struct live_link *link, const struct target_access *access,
			 struct stack_set *set, struct error *err)
{
	const struct still_thread *thread = current_thread(link);
	int rc;

	if (!thread->state)
		return 0;

	bool is_settled = unwind(link, access, set) || has_all_registers(thread, set);
	/* A pause would make a sleeper's system call return early, or begin its timeout afresh. */
	if (!is_settled && !strchr("RTZX", thread->state) && !thread->pause_error) {
		rc = ask(link, LOOK_CLOSER, err);
		if (rc < 0 || !thread->state)
			return rc;
		is_settled = unwind(link, access, set) || has_all_registers(thread, set);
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

static int add_next_thread(struct live_link *link, const struct target_access *access,
			   struct stack_set *set, struct error *err)
{
	int rc = advance(link, err) ?: unwind_thread(link, access, set, err);

	/* An interpreter whose file has an unusual name is found only by a stack in it. */
	if (rc > 0 && set->language_cause == CAUSE_LANGUAGE_UNREAD && !set->process.announced_ns) {
		rc = use_runtime(link, set, set->language->interpreter.code_address, err);
		rc = rc < 0 ? rc : ask(link, LOOK_AGAIN, err);
		rc = rc < 0 ? rc : unwind_thread(link, access, set, err);
	}
	return rc > 0 ? stack_set_add(set, current_thread(link), err) : rc;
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

int live_stacks_describe(struct live_link *link, const struct stack_options *options,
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
