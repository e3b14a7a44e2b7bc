#include "tests/oracle/tracer.h"

#include <elf.h>
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "tests/oracle/loader.h"
#include "tests/oracle/memory.h"

enum {
	MAX_TASKS = 64,
};

struct task {
	struct task_facts facts; /* The slot is free if the ID is zero. */
	struct truth truth;
	struct code code;
	uint64_t code_epoch;
	struct cpu_state regs; /* At the last stop. */
	enum step_kind next_kind;
	int sent_signal;
	bool knows_parent; /* A new task starts once its parent has reported it, */
	bool has_stopped; /* and it has reported itself. */
	bool in_exec;
};

struct tracer {
	struct trace *trace;
	struct task tasks[MAX_TASKS];
	size_t task_count;
	uint64_t code_epoch; /* Rises whenever any task may have changed its mappings. */
	uint64_t next_signal_at;
};

static struct task *task_of(struct tracer *tracer, pid_t tid)
{
	struct task *unused = NULL;

	for (struct task *task = tracer->tasks; task < tracer->tasks + MAX_TASKS; task++) {
		if (task->facts.tid == tid)
			return task;
		if (!task->facts.tid && !unused)
			unused = task;
	}
	if (!unused)
		errx(2, "more than %d tasks", MAX_TASKS);
	tracer->task_count++;
	tracer->trace->tasks++;
	unused->facts.tid = tid;
	return unused;
}

static void forget_task(struct tracer *tracer, struct task *task)
{
	hash_map_deinit(&task->truth.latest_calls);
	vector_deinit(&task->code.mappings);
	*task = (struct task){ 0 };
	tracer->task_count--;
}

static FILE *open_proc_file(pid_t tid, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", tid, name);
	FILE *file = fopen(path, "re");
	if (!file)
		err(2, "%s", path);
	return file;
}

static bool catches(pid_t tid, int signal)
{
	FILE *status = open_proc_file(tid, "status");
	uint64_t caught = 0;
	char line[256];

	while (fgets(line, sizeof(line), status) && sscanf(line, "SigCgt: %lx", &caught) != 1)
		;
	fclose(status);
	return caught >> (signal - 1) & 1;
}

static int choose_signal(struct tracer *tracer, const struct task *task)
{
	const struct trace *trace = tracer->trace;

	if (!trace->signal_interval || trace->instructions < tracer->next_signal_at)
		return 0;
	tracer->next_signal_at =
		trace->instructions + hash_u64(trace->instructions) % (2 * trace->signal_interval);
	return catches(task->facts.tid, SIGUSR1) ? SIGUSR1 : 0;
}

static void judge_at(struct tracer *tracer, const struct task *task, const struct cpu_state *regs,
		     bool in_system_call)
{
	struct moment moment = { &task->facts, regs, in_system_call, task->truth.top, &task->code };

	for (size_t i = 0; i < tracer->trace->judge_count; i++)
		judge_moment(&tracer->trace->judges[i], &moment);
}

/* Judges the state before the next instruction and, for a system call, the one inside it. */
static void examine(struct tracer *tracer, struct task *task)
{
	if (task->code_epoch != tracer->code_epoch)
		code_reload(&task->code, task->facts.tid);
	task->code_epoch = tracer->code_epoch;
	task->next_kind = cpu_instruction_at(task->facts.tid, task->regs.pc);

	judge_at(tracer, task, &task->regs, false);
	if (task->next_kind == INSTRUCTION_SYSTEM_CALL) {
		struct cpu_state inside = cpu_enter_kernel(task->regs);

		judge_at(tracer, task, &inside, true);
	}
}

static void resume(struct task *task, int signal)
{
	task->sent_signal = signal;
	request(PTRACE_SINGLESTEP, task->facts.tid, 0, signal);
}

static void note_system_call(struct tracer *tracer, struct task *task,
			     const struct cpu_state *after)
{
	struct system_call call = cpu_system_call(&task->regs, after);
	uint64_t number = call.number;
	size_t word = cpu.is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);
	stack_t stack = { 0 };

	if (number == SYS_mmap || number == SYS_mprotect || number == SYS_munmap)
		tracer->code_epoch++;
	if (number == SYS_sigaltstack && call.result == 0 &&
	    read_memory(task->facts.tid, call.argument, &stack.ss_sp, word) == word) {
		read_memory(task->facts.tid, call.argument + word, &stack.ss_flags, sizeof(int));
		read_memory(task->facts.tid, call.argument + 2 * word, &stack.ss_size, word);
		task->facts.signal_stack = (uint64_t)stack.ss_sp;
		task->facts.signal_stack_size = stack.ss_flags & SS_DISABLE ? 0 : stack.ss_size;
	}
}

static void start_program(struct tracer *tracer, struct task *task, uint64_t initial_sp)
{
	task->facts = (struct task_facts){ .tid = task->facts.tid, .initial_sp = initial_sp };
	task->truth.top = NULL;
	task->in_exec = false;
	tracer->code_epoch++;
}

static void after_step(struct tracer *tracer, struct task *task)
{
	pid_t tid = task->facts.tid;
	struct cpu_state after;

	if (!cpu_read_state(tid, &after))
		return;

	if (task->in_exec) {
		if (tid == shared_memory.tid)
			shared_memory.tid = 0;
		start_program(tracer, task, after.sp);
	} else if (task->sent_signal &&
		   truth_enter_handler(&task->truth, tid, task->sent_signal, &task->regs, &after)) {
		tracer->trace->handlers++;
	} else if (after.pc == task->regs.pc && after.sp == task->regs.sp) {
		/*
		 * One more turn of a repeated instruction, or a new task's way out of the kernel.
		 */
		resume(task, 0);
		return;
	} else {
		truth_step(&task->truth, tid, task->next_kind, &task->regs, &after);
		if (task->next_kind == INSTRUCTION_SYSTEM_CALL)
			note_system_call(tracer, task, &after);
		tracer->trace->instructions++;
	}
	task->regs = after;
	examine(tracer, task);
	if (cpu_emulate(tid, task->next_kind, &task->regs) && cpu_read_state(tid, &task->regs)) {
		tracer->trace->instructions++;
		examine(tracer, task);
	}
	resume(task, choose_signal(tracer, task));
}

/* Until now, `regs` are the parent's. A child that keeps its SP keeps its callers. */
static void start_if_ready(struct tracer *tracer, struct task *task)
{
	uint64_t parent_sp = task->regs.sp;

	if (!task->knows_parent || !task->has_stopped ||
	    !cpu_read_state(task->facts.tid, &task->regs))
		return;
	if (task->regs.sp != parent_sp)
		task->truth.top = NULL;
	examine(tracer, task);
	judge_at(tracer, task, &task->regs, true);
	resume(task, 0);
}

static void adopt_child(struct tracer *tracer, const struct task *parent)
{
	unsigned long tid = 0;

	if (!request(PTRACE_GETEVENTMSG, parent->facts.tid, 0, (uint64_t)&tid))
		return;

	struct task *child = task_of(tracer, tid);
	child->facts.initial_sp = parent->facts.initial_sp;
	child->facts.forked_without_exec = true;
	child->truth.top = parent->truth.top;
	child->regs = parent->regs;
	child->knows_parent = true;
	start_if_ready(tracer, child);
}

static void handle_stop(struct tracer *tracer, struct task *task, int status)
{
	int event = status >> 16;

	if (!task->has_stopped) {
		task->has_stopped = true;
		start_if_ready(tracer, task);
	} else if (event) {
		if (event == PTRACE_EVENT_EXEC)
			task->in_exec = true;
		else
			adopt_child(tracer, task);
		resume(task, 0);
	} else if (WSTOPSIG(status) == SIGTRAP) {
		after_step(tracer, task);
	} else {
		resume(task, WSTOPSIG(status));
	}
}

static void wait_for_trap(pid_t pid)
{
	int status;

	if (waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status) || WSTOPSIG(status) != SIGTRAP)
		errx(2, "the command did not start");
}

static uint64_t entry_point(pid_t pid)
{
	FILE *auxv = open_proc_file(pid, "auxv");
	Elf64_auxv_t item = { 0 };
	size_t word = cpu.is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t);

	while (fread(&item.a_type, word, 1, auxv) && fread(&item.a_un, word, 1, auxv) &&
	       item.a_type != AT_ENTRY)
		;
	fclose(auxv);
	return item.a_un.a_val;
}

/* Nothing has been called at the entry point, so the truth is known there too. */
static void run_to_entry(pid_t pid, uint64_t entry, struct cpu_state *regs)
{
	uint64_t code = peek_word(pid, entry);

	request(PTRACE_POKETEXT, pid, entry, (code & ~cpu.breakpoint_mask) | cpu.breakpoint);
	request(PTRACE_CONT, pid, 0, 0);
	wait_for_trap(pid);
	request(PTRACE_POKETEXT, pid, entry, code);
	cpu_set_pc(pid, entry);
	cpu_read_state(pid, regs);
}

static int become_tracee(void *argument)
{
	const struct trace *trace = argument;

	/* Standard output is for the report. */
	if (dup2(STDERR_FILENO, STDOUT_FILENO) < 0 || ptrace(PTRACE_TRACEME, 0, 0, 0) != 0)
		err(127, "ptrace");
	if (trace->shares_memory)
		return kill(getpid(), SIGTRAP);
	execvp(trace->command[0], trace->command);
	err(127, "%s", trace->command[0]);
}

static pid_t launch(struct tracer *tracer)
{
	static _Alignas(16) char stack[1 << 16];
	struct trace *trace = tracer->trace;
	pid_t pid = clone(become_tracee, stack + sizeof(stack),
			  SIGCHLD | (trace->shares_memory ? CLONE_VM : 0), trace);

	if (pid < 0)
		err(2, "clone");

	struct task *task = task_of(tracer, pid);
	wait_for_trap(pid);
	request(PTRACE_SETOPTIONS, pid, 0,
		PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
			PTRACE_O_TRACEEXEC);

	uint64_t entry = entry_point(pid);
	if (trace->shares_memory) {
		struct loaded_command loaded = load_command(trace->command);

		cpu_start(pid, loaded.first_pc, loaded.sp);
		shared_memory =
			(struct shared_memory){ pid, loaded.stack_low, loaded.sp + getpagesize() };
		entry = loaded.entry;
	}
	cpu_read_state(pid, &task->regs);
	start_program(tracer, task, task->regs.sp);
	if (trace->skip_loader)
		run_to_entry(pid, entry, &task->regs);
	task->has_stopped = true;
	examine(tracer, task);
	resume(task, 0);
	return pid;
}

void trace_run(struct trace *trace)
{
	static struct tracer tracer;

	tracer.trace = trace;
	pid_t first = launch(&tracer);
	/* Tasks that are left at the limit are killed when this process exits. */
	while (tracer.task_count && (!trace->limit || trace->instructions < trace->limit)) {
		int status;
		pid_t tid = waitpid(-1, &status, __WALL);

		if (tid < 0)
			err(2, "waitpid");
		if (WIFSTOPPED(status)) {
			handle_stop(&tracer, task_of(&tracer, tid), status);
			continue;
		}
		if (tid == first)
			trace->status =
				WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		forget_task(&tracer, task_of(&tracer, tid));
	}
}
