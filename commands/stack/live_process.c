#include "commands/stack/live_process.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/cursor.h"
#include "base/error.h"
#include "commands/stack/copier.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/runtime_copy.h"

enum {
	MAX_CLOSER_LOOKS = 5,
	/* Once this many threads have needed BPF, the others are expected to. */
	CLOSER_LOOKS_BEFORE_HABIT = 8,
	CALL_TEXT_BYTES = 256,
	TURNS_TEXT_BYTES = 64,
	USUAL_STACK_BYTES = 64 << 10,
	FLAG_IO_WORKER = 0x10,
	FLAG_FORKED_WITHOUT_EXEC = 0x40,
	FLAG_KERNEL_THREAD = 0x200000,
};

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
	copier_probe_memory(process);

	char path[32];
	snprintf(path, sizeof(path), "/proc/%u/task", pid);
	process->threads = opendir(path);
	for (uint32_t next; (next = proc_next_id(process->threads));)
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
	directory_release(&process->threads);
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

/* One look at a thread. Its files stay open, as they are read before and after the copy. */
struct look {
	struct still_thread *thread;
	int directory;
	int call_fd;
	int turns_fd;
	char call[CALL_TEXT_BYTES];
	char turns[TURNS_TEXT_BYTES];
	uint64_t known_registers;
	struct thread_facts facts; /* Only BPF tells them. */
};

static void look_release(struct look *look)
{
	fd_release(&look->directory);
	fd_release(&look->call_fd);
	fd_release(&look->turns_fd);
}

#define NO_LOOK ((struct look){ .directory = -1, .call_fd = -1, .turns_fd = -1 })

static int open_file(const struct look *look, const char *name)
{
	return openat(look->directory, name, O_RDONLY | O_CLOEXEC);
}

/* Gives "" if the file cannot be read. */
static char *read_text(int fd, char *out, size_t size)
{
	ssize_t length = pread(fd, out, size - 1, 0);

	out[length > 0 ? length : 0] = '\0';
	return out;
}

static char *read_file(const struct look *look, const char *name, char *out, size_t size)
{
	SCOPED(fd) int fd = open_file(look, name);

	return read_text(fd, out, size);
}

/*
 * Gives a text that changes whenever the thread has had a turn on a CPU. `schedstat` is far cheaper
 * than `status`, but a kernel may lack it or leave it at zero.
 */
static char *read_turns(const struct look *look, char out[TURNS_TEXT_BYTES])
{
	if (!*read_text(look->turns_fd, out, TURNS_TEXT_BYTES) || strcmp(out, "0 0 0\n") == 0)
		snprintf(out, TURNS_TEXT_BYTES, "%" PRIu64,
			 proc_read_status(look->thread->tid).sleeps);
	return out;
}

static int copy_asleep(const struct live_process *process, void *context)
{
	const struct look *look = context;
	pid_t tid = (pid_t)look->thread->tid;

	still_thread_copy_stack(look->thread, process->machine, look->facts,
				(struct memory_reader){ read_process_memory, &tid });
	if (process->runtime.recipe.kind)
		copy_runtime_frames(process, look->facts.thread_pointer ?: find_thread_block(tid),
				    look->thread);
	return 0;
}

static void read_all_registers(const struct live_process *process, struct look *look)
{
	const struct stack_abi *abi = stack_abi_of(process->machine->arch->machine);
	struct sample *sample = &look->thread->record.sample;
	struct thread_report report;

	if (!thread_reporter_read(process->reporter, look->thread->tid, &report) ||
	    sample_own_abi(&report.sample) != abi)
		return;
	for (size_t i = 0; i < abi->register_count; i++)
		sample->registers[i] = sample_own_register(&report.sample, i);
	if (report.is_in_plain_sleep) {
		look->thread->state = 'S';
		memcpy(look->thread->name, report.sample.thread_name, sizeof(look->thread->name));
	}
	look->facts = report.facts;
	look->known_registers = machine_all_registers(process->machine);
}

/* Reads the thread's state and name. Returns whether it is a worker of io_uring. */
static bool read_stat(const struct look *look)
{
	char text[PROC_STAT_BYTES];
	struct proc_stat stat = proc_parse_stat(read_file(look, "stat", text, sizeof(text)));

	look->thread->state = stat.state;
	memcpy(look->thread->name, stat.name, sizeof(look->thread->name));
	return stat.flags & FLAG_IO_WORKER;
}

/* Reads all but the thread's memory. Returns whether it is asleep, and has a stack to copy. */
static bool begin_look(const struct live_process *process, uint32_t tid, bool uses_bpf,
		       struct still_thread *out, struct look *look)
{
	char name[16];

	/* The room for the kernel's stack is mostly never touched. */
	memset(out, 0, offsetof(struct still_thread, kernel_stack) + 1);
	out->tid = tid;
	out->record.sample = (struct sample){ .initial_sp = process->initial_sp };
	snprintf(name, sizeof(name), "%u", tid);
	look->thread = out;
	look->directory = openat(dirfd(process->threads), name, O_PATH | O_CLOEXEC);
	look->turns_fd = open_file(look, "schedstat");
	read_turns(look, look->turns);

	look->call_fd = open_file(look, "syscall");
	look->known_registers =
		parse_call(process->machine, read_text(look->call_fd, look->call, CALL_TEXT_BYTES),
			   &out->record.sample);
	if (look->known_registers && uses_bpf)
		read_all_registers(process, look);

	/* BPF tells the state of most sleepers, which saves a file for each. */
	bool is_io_worker = !out->state && read_stat(look);
	if (is_io_worker) {
		out->record.sample = (struct sample){ .initial_sp = process->initial_sp };
		out->known_registers = machine_all_registers(process->machine);
	}
	if (is_io_worker || look->known_registers)
		read_file(look, "stack", out->kernel_stack, sizeof(out->kernel_stack));
	return !is_io_worker && look->known_registers;
}

/* Returns whether the copy counts. Had the thread woken, it would be running or have had a turn. */
static bool end_look(const struct look *look)
{
	char call[CALL_TEXT_BYTES], turns[TURNS_TEXT_BYTES];
	bool stood_still = strcmp(look->call, read_text(look->call_fd, call, sizeof(call))) == 0 &&
			   strcmp(look->turns, read_turns(look, turns)) == 0;

	if (stood_still)
		look->thread->known_registers = look->known_registers;
	else
		look->thread->kernel_stack[0] = '\0';
	return stood_still;
}

static void look_at(struct live_process *process, uint32_t tid, bool uses_bpf,
		    struct still_thread *out)
{
	SCOPED(look) struct look look = NO_LOOK;

	if (!begin_look(process, tid, uses_bpf, out, &look))
		return;
	out->pause_error = copier_run(copy_asleep, process, &look);
	if (!out->pause_error)
		end_look(&look);
}

/* Where BPF cannot go straight to one thread, to ask it needlessly costs more than it saves. */
static bool begins_with_bpf(const struct live_process *process)
{
	return process->reporter && process->closer_looks >= CLOSER_LOOKS_BEFORE_HABIT &&
	       !thread_reporter_must_search(process->reporter);
}

void live_process_look(struct live_process *process, uint32_t tid, struct still_thread *out)
{
	look_at(process, tid, begins_with_bpf(process), out);
}

struct looks_ahead {
	const uint32_t *tids;
	size_t count;
	struct thread_batch *batch;
};

/* A thread counts only once it is whole, so the copier may be killed at any point. */
static int look_at_sleepers(const struct live_process *process, void *context)
{
	const struct looks_ahead *ahead = context;
	struct still_thread *thread;

	for (size_t i = 0; i < ahead->count && (thread = thread_batch_next(ahead->batch)); i++) {
		SCOPED(look) struct look look = NO_LOOK;

		if (!begin_look(process, ahead->tids[i], begins_with_bpf(process), thread, &look) ||
		    copy_asleep(process, &look) != 0 || !end_look(&look))
			break;
		thread->copied_ns = clock_ns(CLOCK_MONOTONIC);
		atomic_signal_fence(memory_order_release);
		ahead->batch->count++;
	}
	return 0;
}

void live_process_look_ahead(struct live_process *process, const uint32_t *tids, size_t count,
			     struct thread_batch *batch)
{
	if (count)
		copier_run(look_at_sleepers, process, &(struct looks_ahead){ tids, count, batch });
}

void live_process_look_closer(struct live_process *process, struct still_thread *thread)
{
	if (!process->has_tried_bpf)
		process->reporter = thread_reporter_new(process->task.ids.pid);
	process->has_tried_bpf = true;
	process->closer_looks++;
	for (int looks = 0; process->reporter && looks < MAX_CLOSER_LOOKS; looks++) {
		look_at(process, thread->tid, true, thread);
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
static int trace(const struct live_process *process, void *context)
{
	struct still_thread *thread = context;
	const struct machine *machine = process->machine;
	pid_t tid = (pid_t)thread->tid;
	struct thread_facts facts = { .forked_without_exec = proc_read_stat(tid).flags &
							     FLAG_FORKED_WITHOUT_EXEC };
	struct register_set set;
	struct iovec registers = { &set, sizeof(set) };
	char call[CALL_TEXT_BYTES] = "";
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

	thread->pause_error = copier_run(trace, process, thread);
	process->woken_threads += was_asleep && !thread->pause_error;
}
