/*
 * Stops a command at intervals, and unwinds each snapshot with cairn and with libdwfl, warm.
 * Each round takes the snapshots in the order in which the command came to them.
 * Usage: unwinding NAME COMMAND...    Prints a row of a table.
 */
#include <elfutils/libdwfl.h>
#include <err.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "tests/oracle/capture.h"
#include "tests/oracle/code.h"

enum {
	SNAPSHOTS = 200,
	LOADING_US = 200000,
	INTERVAL_US = 2000,
	CAIRN_ROUNDS = 500,
	LIBDWFL_ROUNDS = 10,
	TARGET_RATIO = 100,
};

struct bench {
	pid_t pid;
	struct snapshot snapshots[SNAPSHOTS];
	const struct snapshot *current;
	struct code code;
	struct unwound_stack unwound;
	Dwfl *dwfl;
	uint64_t frames;
};

static void trace(enum __ptrace_request request, pid_t pid, void *data)
{
	if (ptrace(request, pid, NULL, data) != 0)
		err(1, "ptrace (the command must run for a second)");
}

static void read_state(pid_t pid, struct cpu_state *out)
{
	if (!cpu_read_state(pid, out))
		errx(1, "the command must run for a second");
}

static void take_snapshots(struct bench *bench, char **command)
{
	struct cpu_state regs;

	bench->pid = fork();
	if (bench->pid == 0) {
		trace(PTRACE_TRACEME, 0, NULL);
		if (freopen("/dev/null", "w", stdout))
			execvp(command[0], command);
		err(1, "%s", command[0]);
	}
	waitpid(bench->pid, NULL, 0);
	trace(PTRACE_SETOPTIONS, bench->pid, (void *)PTRACE_O_EXITKILL);
	read_state(bench->pid, &regs);

	struct task_facts task = { .tid = bench->pid, .initial_sp = regs.sp };
	for (size_t i = 0; i < SNAPSHOTS; i++) {
		struct snapshot *snapshot = &bench->snapshots[i];

		trace(PTRACE_CONT, bench->pid, NULL);
		usleep(i ? INTERVAL_US : LOADING_US);
		kill(bench->pid, SIGSTOP);
		waitpid(bench->pid, NULL, 0);
		read_state(bench->pid, &regs);
		*snapshot = *capture(&task, &regs, false, true);

		void *bytes = malloc(snapshot->stack.size);
		if (!bytes)
			err(1, "malloc");
		snapshot->stack.bytes = memcpy(bytes, snapshot->stack.bytes, snapshot->stack.size);
	}
}

static pid_t next_thread(Dwfl *dwfl, void *context, void **thread_context)
{
	bool is_first = !*thread_context;

	(void)dwfl;
	*thread_context = context;
	return is_first ? ((struct bench *)context)->pid : 0;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *out, void *context)
{
	(void)dwfl;
	return snapshot_read(((struct bench *)context)->current, address, out);
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	enum {
		X86_64_REGISTERS = 17
	};

	return dwfl_thread_state_registers(thread, 0, X86_64_REGISTERS,
					   ((struct bench *)context)->current->registers.values);
}

static int count_frame(Dwfl_Frame *frame, void *context)
{
	(void)frame;
	((struct bench *)context)->frames++;
	return DWARF_CB_OK;
}

static void attach_libdwfl(struct bench *bench)
{
	static const Dwfl_Callbacks files = { .find_elf = dwfl_linux_proc_find_elf,
					      .find_debuginfo = dwfl_build_id_find_debuginfo };
	static const Dwfl_Thread_Callbacks threads = { .next_thread = next_thread,
						       .memory_read = read_word,
						       .set_initial_registers = set_registers };

	bench->dwfl = dwfl_begin(&files);
	if (dwfl_linux_proc_report(bench->dwfl, bench->pid) != 0 ||
	    dwfl_report_end(bench->dwfl, NULL, NULL) != 0 ||
	    !dwfl_attach_state(bench->dwfl, NULL, bench->pid, &threads, bench))
		errx(1, "libdwfl: %s", dwfl_errmsg(-1));
}

static void with_libdwfl(struct bench *bench)
{
	dwfl_getthread_frames(bench->dwfl, bench->pid, count_frame, bench);
}

static void with_cairn(struct bench *bench)
{
	code_unwind(&bench->code, bench->current, PREFER_AUTO, &bench->unwound);
	bench->frames += bench->unwound.count;
}

/* The first round only warms the caches. Leaves the frames of one round in `frames`. */
static double ns_per_frame(struct bench *bench, void (*unwind)(struct bench *), int rounds)
{
	uint64_t start_ns = 0;

	for (int round = 0; round <= rounds; round++) {
		if (round == 1)
			start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		bench->frames = 0;
		for (bench->current = bench->snapshots;
		     bench->current < bench->snapshots + SNAPSHOTS; bench->current++)
			unwind(bench);
	}
	return (double)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / rounds /
	       (double)bench->frames;
}

int main(int argc, char **argv)
{
	static struct bench bench;

	if (argc < 3)
		errx(2, "usage: unwinding NAME COMMAND...");
	unsetenv("DEBUGINFOD_URLS");
	take_snapshots(&bench, argv + 2);
	code_reload(&bench.code, bench.pid);
	attach_libdwfl(&bench);

	double ours = ns_per_frame(&bench, with_cairn, CAIRN_ROUNDS);
	uint64_t frames = bench.frames;
	double theirs = ns_per_frame(&bench, with_libdwfl, LIBDWFL_ROUNDS);
	printf("| Unwinding %s, warm | 1/%.0f (1/%d) | %.1f ns (%lu frames); libdwfl %.0f ns (%lu frames) |\n",
	       argv[1], theirs / ours, TARGET_RATIO, ours, frames, theirs, bench.frames);
	return ours * TARGET_RATIO > theirs;
}
