#include "commands/stack/core_stacks.h"

#include <inttypes.h>
#include <signal.h>

#include "base/error.h"
#include "base/log.h"
#include "commands/stack/core_access.h"
#include "commands/stack/stack_set.h"
#include "daemon/host/runtime_copy.h"

/* The first unwinding shows which interpreter the thread is in. */
static void add_language_frames(struct stack_set *set, struct core_access *files,
				uint64_t thread_pointer, struct still_thread *thread)
{
	struct interpreter interpreter = set->language->interpreter;
	const struct runtime_recipe *recipe = &interpreter.image->build.recipe;

	files->runtime =
		(struct loaded_runtime){ *recipe, interpreter.code_address - recipe->code_vaddr,
					 .recipe_id = runtime_recipe_id(recipe) };
	runtime_copy_frames(&files->runtime, set->all_memory, thread_pointer, &thread->record);
	stack_set_unwind(set, thread);
}

static int add_threads(struct stack_set *set, struct core_access *files, struct error *err)
{
	struct core_file *core = files->core;
	const struct machine *machine = set->machine;
	size_t register_bytes = (size_t)machine->slot_count * machine->arch->word_size;
	SCOPED(heap) struct still_thread *thread = calloc(1, sizeof(*thread));
	uint64_t initial_sp = core_file_initial_sp(core);
	int rc = thread ? 0 : error_no_memory(err);

	for (size_t i = 0; rc == 0 && i < core->threads.count; i++) {
		const struct core_thread *from = &core->threads.items[i];
		struct thread_facts facts = { .forked_without_exec = from->tid != core->pid,
					      .thread_pointer = from->thread_pointer };
		struct register_set registers;

		if (from->register_bytes < register_bytes)
			return error_set(err, -ENOEXEC, "the registers of thread %u are cut short",
					 from->tid);
		memcpy(&registers, from->registers, register_bytes);
		thread->tid = from->tid;
		thread->has_crashed = i == 0 && core->signal.number;
		thread->record.sample = (struct sample){ .initial_sp = initial_sp };
		thread->known_registers =
			machine_read_registers(machine, &registers, &thread->record.sample, &facts);
		still_thread_copy_stack(thread, machine, facts, set->all_memory);
		stack_set_unwind(set, thread);
		if (set->language_cause == CAUSE_LANGUAGE_UNREAD)
			add_language_frames(set, files, facts.thread_pointer, thread);
		rc = stack_set_add(set, thread, err);
	}
	return rc;
}

static json_t *describe_signal(const struct core_signal *signal)
{
	const char *abbreviation = sigabbrev_np(signal->number);
	const char *description = sigdescr_np(signal->number);
	char name[32], address[32];

	if (!signal->number)
		return NULL;
	if (abbreviation)
		snprintf(name, sizeof(name), "SIG%s", abbreviation);
	else
		snprintf(name, sizeof(name), "signal %d", signal->number);
	snprintf(address, sizeof(address), "0x%" PRIx64, signal->address);
	return json_pack("{si ss ss si ss* so*}", "number", signal->number, "name", name,
			 "description", description ? description : "unknown", "code", signal->code,
			 "address", signal->has_address ? address : NULL, "sender",
			 signal->sender ? json_integer(signal->sender) : NULL);
}

int core_stacks_describe(int fd, const struct stack_options *options,
			 const struct target_access *host, json_t **out, struct error *err)
{
	SCOPED(core_file) struct core_file *core = NULL;
	SCOPED(core_access) struct core_access files = { 0 };
	struct stack_set set;

	int rc = core_file_open(fd, &core, err);
	if (rc < 0)
		return rc;

	const struct machine *machine = machine_find(core->machine, core->word_size == 8, err);
	if (!machine)
		return -ENOEXEC;
	rc = core_access_init(&files, core, options, host, err);
	if (rc < 0)
		return rc;
	if (!stack_set_init(&set, machine, &files.access, options))
		return error_no_memory(err);

	core_access_map(&files, &set.process.space, set.time_ns);
	set.all_memory = core_access_memory(&files);
	set.is_cut_short = core->is_cut_short;
	if (core->is_cut_short)
		log_line("warning: '%s' is cut short or damaged; threads and frames may be missing",
			 options->core);
	rc = add_threads(&set, &files, err);
	if (rc < 0)
		return rc;

	*out = json_pack("{sI so so* sb so}", "pid", (json_int_t)core->pid, "name",
			 json_inert_string(core->name), "signal", describe_signal(&core->signal),
			 "truncated", core->is_cut_short, "stacks", stack_set_describe(&set));
	return *out ? 0 : error_no_memory(err);
}
