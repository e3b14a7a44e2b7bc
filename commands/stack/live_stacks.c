#include "commands/stack/live_stacks.h"

#include "base/error.h"
#include "commands/stack/stack_set.h"
#include "daemon/sandbox/channel.h"

enum thread_request {
	LOOK_AT_NEXT,
	LOOK_CLOSER,
	PAUSE_SAME,
};

void live_stacks_serve(struct live_process *process, struct still_thread *thread,
		       struct child *worker)
{
	size_t next = 0;

	for (uint8_t request; child_receive(worker, &request, sizeof(request));) {
		if (request == LOOK_AT_NEXT && next < process->tids.count)
			live_process_look(process, process->tids.items[next++], thread);
		else if (request == LOOK_CLOSER && next > 0)
			live_process_look_closer(process, thread);
		else if (request == PAUSE_SAME && next > 0)
			live_process_pause(process, thread);
		thread->is_of_new_program = live_process_runs_new_program(process, thread->tid);
		channel_send(worker->channel, &request, sizeof(request), -1);
	}
}

static int ask(const struct live_link *link, uint8_t request, struct error *err)
{
	SCOPED(fd) int unwanted = -1;

	if (channel_send(link->channel, &request, sizeof(request), -1) < 0 ||
	    !channel_receive(link->channel, &request, sizeof(request), &unwanted))
		return error_set(err, -EPIPE, "cairn was interrupted");
	if (link->thread->is_of_new_program)
		return error_set(err, -EAGAIN, "it has just started another program; try again");
	return 0;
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
	bool is_settled = stack_set_unwind(set, link->thread);

	/* The process runs on, and may have loaded that code since its mappings were read. */
	if (set->met_unknown_code && !link->process->is_memory_stuck && read_mappings(set, access))
		return stack_set_unwind(set, link->thread);
	return is_settled;
}

static int add_next_thread(const struct live_link *link, const struct target_access *access,
			   struct stack_set *set, struct error *err)
{
	const struct still_thread *thread = link->thread;
	int rc = ask(link, LOOK_AT_NEXT, err);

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
	return stack_set_add(set, thread, err);
}

int live_stacks_describe(const struct live_link *link, const struct stack_options *options,
			 const struct target_access *access, json_t **out, struct error *err)
{
	const struct live_process *process = link->process;
	struct stack_set set;

	if (!stack_set_init(&set, process->machine, access, options->debug_directories))
		return error_no_memory(err);
	set.process.task = process->task;
	if (!process->is_memory_stuck && !read_mappings(&set, access))
		return error_set(err, -ESRCH, "it has exited");
	for (size_t i = 0; i < process->tids.count; i++) {
		int rc = add_next_thread(link, access, &set, err);

		if (rc < 0)
			return rc;
	}
	if (!set.groups.count)
		return error_set(err, -ESRCH, "it has exited");

	*out = json_pack("{sI so so}", "pid", (json_int_t)process->task.ids.pid, "name",
			 json_inert_string(process->name), "stacks", stack_set_describe(&set));
	return *out ? 0 : error_no_memory(err);
}
