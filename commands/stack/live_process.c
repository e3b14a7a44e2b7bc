#include "commands/stack/live_process.h"

#include <elf.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/cursor.h"
#include "base/error.h"
#include "daemon/host/exit_watch.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/runtime_copy.h"

enum {
	PATIENCE_SECONDS = 2,
	MAX_CLOSER_LOOKS = 5,
	USUAL_STACK_BYTES = 64 << 10,
	FLAG_IO_WORKER = 0x10,
	FLAG_FORKED_WITHOUT_EXEC = 0x40,
	FLAG_KERNEL_THREAD = 0x200000,
};

/* Returns an errno. */
typedef int copy_step(const struct live_process *process, struct still_thread *thread);

/*
 * Whatever may wait for the target has a process of its own. Its exit is the only way to let go of
 * a thread that never stops, and it finishes its work even if cairn is killed or suspended.
 */
static int run_apart(copy_step *step, const struct live_process *process,
		     struct still_thread *thread)
{
	signal(SIGCHLD, SIG_DFL); /* If it came in ignored, no child could be waited for. */

	pid_t copier = fork();
	if (copier < 0)
		return errno;
	if (copier == 0) {
		sigset_t signals;

		setsid();
		sigfillset(&signals);
		sigdelset(&signals, SIGALRM);
		sigprocmask(SIG_SETMASK, &signals, NULL);
		prctl(PR_SET_NAME, "cairn-copier");
		signal(SIGALRM, SIG_DFL);
		alarm(PATIENCE_SECONDS);
		_exit(step(process, thread));
	}

	int status = exit_watch_reap(copier, 2 * PATIENCE_SECONDS * 1000);
	return status >= 0 && WIFEXITED(status) ? WEXITSTATUS(status) : ETIMEDOUT;
}

static int touch_memory(const struct live_process *process, struct still_thread *unused)
{
	pid_t tid = (pid_t)process->task.ids.tid;
	uint8_t byte;

	(void)unused;
	read_process_memory(&tid, process->initial_sp, &byte, sizeof(byte));
	return 0;
}

/* A thread that hangs with the lock of the address space makes every reader hang too. */
static void probe_memory(struct live_process *process)
{
	process->is_memory_stuck = run_apart(touch_memory, process, NULL) == ETIMEDOUT;
}

static int copy_apart(copy_step *step, struct live_process *process, struct still_thread *thread)
{
	if (process->is_memory_stuck)
		return ETIMEDOUT;

	int failure = run_apart(step, process, thread);
	if (failure == ETIMEDOUT)
		probe_memory(process);
	return failure;
}

static int find_machine(struct live_process *process, uint32_t tid, struct error *err)
{
	SCOPED(fd) int fd = proc_open(tid, "exe", O_RDONLY);
	Elf32_Ehdr header; /* Both classes begin alike. */

	if (fd < 0 || read(fd, &header, sizeof(header)) != sizeof(header))
		return error_set(err, -EACCES, "its program cannot be read; run cairn as root");
	process->machine =
		machine_find(header.e_machine, header.e_ident[EI_CLASS] == ELFCLASS64, err);
	/* A pause would make some of its system calls fail. */
	if (process->machine && process->machine->arch == &arch_arm)
		return error_set(err, -ENOEXEC,
				 "it is a 32-bit Arm process; use cairn record, or --core");
	return process->machine ? 0 : -ENOEXEC;
}

int live_process_open(struct live_process *process, uint32_t id, struct error *err)
{
	uint32_t pid = proc_read_status(id).pid;
	if (!pid)
		return error_set(err, -ESRCH, "there is no such process");
	if (proc_read_stat(pid).flags & FLAG_KERNEL_THREAD)
		return error_set(err, -EINVAL, "it is a kernel thread; see /proc/%u/stack", pid);

	uint32_t tid = proc_live_thread(pid, pid);
	if (!tid)
		return error_set(err, -ESRCH,
				 "it has exited, and its parent has not waited for it");

	/* Opening this takes the same permission as ptrace. */
	SCOPED(fd) int memory = proc_open(tid, "mem", O_RDONLY);
	if (memory < 0)
		return error_set(
			err, memory,
			"%s; run cairn as root, or as the process's user with kernel.yama.ptrace_scope at 0",
			strerror(-memory));

	process->task.ids = proc_identify(pid, tid);
	process->task.ids.uid = proc_read_status(tid).file_uid;
	process->initial_sp = proc_read_stat(tid).initial_sp;
	memcpy(process->name, proc_read_stat(pid).name, sizeof(process->name));
	probe_memory(process);

	char path[32];
	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	SCOPED(directory) DIR *threads = opendir(path);
	for (uint32_t next; (next = proc_next_id(threads));)
		if (!vector_push(&process->tids, next))
			return error_no_memory(err);
	return find_machine(process, tid, err);
}

bool live_process_runs_new_program(const struct live_process *process, uint32_t tid)
{
	uint64_t initial_sp = proc_read_stat(tid).initial_sp;

	return initial_sp && initial_sp != process->initial_sp;
}

void live_process_deinit(struct live_process *process)
{
	vector_deinit(&process->tids);
	thread_reporter_free(process->reporter);
}

/* The text is "running", "-1 SP PC", or a call's number and arguments and then SP and PC. */
static uint64_t parse_call(const struct machine *machine, const char *text, struct sample *sample)
{
	struct cursor cur = cursor_over(text, strlen(text));
	uint8_t numbers[CALL_ARGUMENTS + 2] = { [CALL_ARGUMENTS] = machine->arch->sp,
						machine->arch->pc };
	bool is_in_call = !cursor_accept(&cur, "-1");
	uint64_t known = 0;

	memcpy(numbers, machine->call_arguments, CALL_ARGUMENTS);
	if (is_in_call) {
		cursor_digits(&cur, 10);
		sample->flags |= SAMPLE_IN_SYSTEM_CALL;
	}
	for (size_t i = is_in_call ? 0 : CALL_ARGUMENTS; i < sizeof(numbers); i++) {
		cursor_expect(&cur, " 0x");
		sample->registers[numbers[i]] = cursor_digits(&cur, 16);
		known |= UINT64_C(1) << numbers[i];
	}
	return cur.failed || !sample->registers[machine->arch->sp] ? 0 : known;
}

static void copy_runtime_frames(const struct live_process *process, uint64_t thread_block,
				struct still_thread *thread)
{
	pid_t tid = (pid_t)thread->tid;

	if (process->runtime.recipe.kind && thread_block)
		runtime_copy_frames(&process->runtime,
				    (struct memory_reader){ read_process_memory, &tid },
				    thread_block, &thread->record);
}

/*
 * /proc does not show a sleeper's thread pointer. But glibc keeps a list of robust mutexes in each
 * thread's control block, and the kernel tells where that is. Returns 0 if there is none.
 */
static uint64_t find_thread_block(pid_t tid)
{
	uint64_t list = 0;
	size_t size;

	syscall(SYS_get_robust_list, tid, &list, &size);
	return list;
}

static int copy_asleep(const struct live_process *process, struct still_thread *thread)
{
	pid_t tid = (pid_t)thread->tid;

	still_thread_copy_stack(thread, process->machine, process->facts_of_sleeper,
				(struct memory_reader){ read_process_memory, &tid });
	copy_runtime_frames(process,
			    process->facts_of_sleeper.thread_pointer ?: find_thread_block(tid),
			    thread);
	return 0;
}

/* Returns a bit for each register, or 0. */
static uint64_t read_all_registers(struct live_process *process, struct still_thread *thread)
{
	const struct stack_abi *abi = stack_abi_of(process->machine->arch->machine);
	struct sample *sample = &thread->record.sample;
	struct thread_report report;

	if (!thread_reporter_read(process->reporter, thread->tid, &report) ||
	    sample_own_abi(&report.sample) != abi)
		return 0;
	for (size_t i = 0; i < abi->register_count; i++)
		sample->registers[i] = sample_own_register(&report.sample, i);
	process->facts_of_sleeper = report.facts;
	return machine_all_registers(process->machine);
}

static void look(struct live_process *process, uint32_t tid, bool uses_bpf,
		 struct still_thread *out)
{
	uint64_t sleeps = proc_read_status(tid).sleeps;
	struct proc_stat stat = proc_read_stat(tid);
	char call[256], call_after[256];

	memset(out, 0, offsetof(struct still_thread, record.sections));
	out->tid = tid;
	out->state = stat.state;
	memcpy(out->name, stat.name, sizeof(out->name));
	out->record.sample.initial_sp = process->initial_sp;
	if (stat.flags & FLAG_IO_WORKER) {
		proc_thread_text(tid, "stack", out->kernel_stack, sizeof(out->kernel_stack));
		out->known_registers = machine_all_registers(process->machine);
		return;
	}

	uint64_t known =
		parse_call(process->machine, proc_thread_text(tid, "syscall", call, sizeof(call)),
			   &out->record.sample);
	if (!known)
		return;
	process->facts_of_sleeper = (struct thread_facts){ 0 };
	if (uses_bpf)
		known |= read_all_registers(process, out);
	proc_thread_text(tid, "stack", out->kernel_stack, sizeof(out->kernel_stack));
	out->pause_error = copy_apart(copy_asleep, process, out);
	if (out->pause_error)
		return;
	/* Had it woken meanwhile, it would be running now, or have gone to sleep once more. */
	if (strcmp(call, proc_thread_text(tid, "syscall", call_after, sizeof(call_after))) == 0 &&
	    sleeps == proc_read_status(tid).sleeps)
		out->known_registers = known;
	else
		out->kernel_stack[0] = '\0';
}

void live_process_look(struct live_process *process, uint32_t tid, struct still_thread *out)
{
	look(process, tid, false, out);
}

void live_process_look_closer(struct live_process *process, struct still_thread *thread)
{
	if (!process->has_tried_bpf)
		process->reporter = thread_reporter_new(process->task.ids.pid);
	process->has_tried_bpf = true;
	for (int looks = 0; process->reporter && looks < MAX_CLOSER_LOOKS; looks++) {
		look(process, thread->tid, true, thread);
		if (thread->known_registers || thread->pause_error || !thread->state)
			return;
	}
}

/* The base of its first segment: the second word of a struct user_desc. */
static uint64_t i386_thread_pointer(pid_t tid)
{
	uint32_t segment[4] = { 0 };

	ptrace(PTRACE_GETREGSET, tid, NT_386_TLS, &(struct iovec){ segment, sizeof(segment) });
	return segment[1];
}

static void copy_paused(const struct live_process *process, const struct register_set *set,
			struct thread_facts facts, struct still_thread *thread)
{
	const struct arch *arch = process->machine->arch;
	struct sample *sample = &thread->record.sample;
	uint64_t old_sp = sample->registers[arch->sp], old_pc = sample->registers[arch->pc];
	pid_t tid = (pid_t)thread->tid;

	thread->known_registers = 0;
	*sample = (struct sample){ .initial_sp = process->initial_sp };

	uint64_t known = machine_read_registers(process->machine, set, sample, &facts);
	uint64_t pc = sample->registers[arch->pc];
	if (sample->registers[arch->sp] != old_sp ||
	    (pc != old_pc && pc + process->machine->rewound_bytes != old_pc))
		thread->kernel_stack[0] = '\0';
	if (arch == &arch_i386)
		facts.thread_pointer = i386_thread_pointer(tid);
	still_thread_copy_stack(thread, process->machine, facts,
				(struct memory_reader){ read_process_memory, &tid });
	copy_runtime_frames(process, facts.thread_pointer, thread);
	thread->known_registers = known;
}

/* Returns an errno. Seizing sends no signal, so the tracer's death at any point leaves none. */
static int trace(const struct live_process *process, struct still_thread *thread)
{
	const struct machine *machine = process->machine;
	pid_t tid = (pid_t)thread->tid;
	struct thread_facts facts = { .forked_without_exec = proc_read_stat(tid).flags &
							     FLAG_FORKED_WITHOUT_EXEC };
	struct register_set set;
	struct iovec registers = { &set, sizeof(set) };
	char call[256] = "";
	siginfo_t stop;

	/* Page faults are better taken before the thread waits for them. */
	for (size_t offset = 0; offset < USUAL_STACK_BYTES; offset += SAMPLE_PAGE_SIZE)
		((volatile uint8_t *)thread)[offset] = ((uint8_t *)thread)[offset];
	/* On a busy host, most of a pause would be the tracer's wait for a CPU. This takes root. */
	sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) != 0)
		return errno;
	if (machine->restart_call)
		proc_thread_text(tid, "syscall", call, sizeof(call));

	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	/* Without WNOWAIT, a signal that was on its way would be lost if the tracer died. */
	if (ptrace(PTRACE_INTERRUPT, tid, NULL, NULL) != 0 ||
	    waitid(P_PID, tid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL) != 0 ||
	    ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers) != 0)
		return errno;
	if (registers.iov_len != (size_t)machine->slot_count * machine->arch->word_size)
		return ENOEXEC;

	/* Even a signal that it ignores wakes a traced thread. A stopped one was woken before. */
	bool was_stopped = stop.si_status >> 8 && (stop.si_status & 0xff) != SIGTRAP;
	if (!was_stopped && machine_restart_call(machine, &set))
		ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &registers);
	if (machine->restart_call && stop.si_status == (PTRACE_EVENT_STOP << 8 | SIGTRAP))
		machine->restart_call(tid, call, &set);
	if (machine->thread_pointer_set)
		ptrace(PTRACE_GETREGSET, tid, machine->thread_pointer_set,
		       &(struct iovec){ &facts.thread_pointer, machine->arch->word_size });
	copy_paused(process, &set, facts, thread);
	thread->paused_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
	ptrace(PTRACE_DETACH, tid, NULL, (long)(stop.si_status >> 8 ? 0 : stop.si_status));
	return 0;
}

void live_process_pause(struct live_process *process, struct still_thread *thread)
{
	bool was_asleep = thread->state == 'S' && thread->known_registers;

	thread->pause_error = copy_apart(trace, process, thread);
	process->woken_threads += was_asleep && !thread->pause_error;
}
