#include "daemon/run/heap/holder.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "daemon/host/proc_files.h"
#include "daemon/host/proc_maps.h"
#include "daemon/pipeline/heap/probe_plan.h"

enum {
	/* musl's loader is also its C library, so the program's own calls come from there too. */
	MAX_LOADER_STOPS = 2000,
	SYSTEM_CALL_STOP = SIGTRAP | 0x80,
};

/* Libraries are mapped after exec, so a program is followed through its loader's system calls. */
struct loading {
	struct code_range loader;
	unsigned stops;
	bool is_mapping_code;
};

bool holder_start(struct holder *holder, uint32_t pid)
{
	const long options = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
			     PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	holder->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (holder->signal_fd >= 0 && ptrace(PTRACE_SEIZE, pid, 0, options) != 0)
		fd_release(&holder->signal_fd);
	return holder->signal_fd >= 0;
}

bool holder_holds(const struct holder *holder, uint32_t pid)
{
	if (holder->signal_fd < 0)
		return false;

	/* One that has gone needs nothing more. */
	struct proc_status status = proc_read_status(pid);
	return !status.pid || status.tracer == (uint32_t)getpid() || !proc_live_thread(pid, pid);
}

static void end_loading(struct holder *holder, uint32_t pid)
{
	free(hash_map_get(&holder->loading, pid).pointer);
	hash_map_remove(&holder->loading, pid);
}

static struct __ptrace_syscall_info call_of(uint32_t pid)
{
	struct __ptrace_syscall_info call = { 0 };

	ptrace(PTRACE_GET_SYSCALL_INFO, pid, sizeof(call), &call);
	return call;
}

static void begin_loading(struct holder *holder, uint32_t pid)
{
	SCOPED(heap) struct loading *loading = calloc(1, sizeof(*loading));
	SCOPED(heap) char *line = NULL;
	struct task_ref task = { .ids = proc_identify(pid, pid) };
	struct mapping_report mapping;

	end_loading(holder, pid);
	if (!loading || !proc_maps_find(&holder->processes->proc.access, &task,
					call_of(pid).instruction_pointer, &line, &mapping))
		return;
	loading->loader = (struct code_range){ mapping.start, mapping.end };
	if (hash_map_put(&holder->loading, (struct hash_slot){ pid, .pointer = loading }))
		loading = NULL;
}

/* Returns whether the call has mapped code. */
static bool follow_loader(struct holder *holder, uint32_t pid)
{
	struct loading *loading = hash_map_get(&holder->loading, pid).pointer;
	struct __ptrace_syscall_info call = call_of(pid);
	if (!loading)
		return false;

	bool has_mapped_code = loading->is_mapping_code;
	loading->is_mapping_code = call.op == PTRACE_SYSCALL_INFO_ENTRY &&
				   call.entry.nr == SYS_mmap && (call.entry.args[2] & PROT_EXEC);
	if (++loading->stops == MAX_LOADER_STOPS ||
	    call.instruction_pointer < loading->loader.start ||
	    call.instruction_pointer > loading->loader.end)
		end_loading(holder, pid);
	return has_mapped_code;
}

/* Returns whether the thread is a process that may lack probes. */
static bool take_stop(struct holder *holder, uint32_t tid, int event, int signal_number)
{
	unsigned long former_tid = tid;

	if (event == PTRACE_EVENT_STOP)
		return !probed_processes_has(holder->processes, tid) &&
		       proc_read_status(tid).pid == tid;
	if (event != PTRACE_EVENT_EXEC)
		return signal_number == SYSTEM_CALL_STOP && follow_loader(holder, tid);

	ptrace(PTRACE_GETEVENTMSG, tid, 0, &former_tid);
	probed_processes_renew(holder->processes, tid, former_tid != tid);
	begin_loading(holder, tid);
	return true;
}

bool holder_serve(struct holder *holder)
{
	struct signalfd_siginfo unused;
	int status;

	if (holder->signal_fd < 0)
		return false;
	(void)!read(holder->signal_fd, &unused, sizeof(unused));

	pid_t tid = waitpid(-1, &status, WNOHANG | __WALL);
	if (tid <= 0)
		return false;
	if (!WIFSTOPPED(status)) {
		end_loading(holder, tid);
		return true;
	}

	int event = status >> 16, signal_number = WSTOPSIG(status);
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	if (take_stop(holder, tid, event, signal_number)) {
		probed_processes_scan(holder->processes, tid);
		holder->processes->figures->held_ns += clock_ns(CLOCK_MONOTONIC) - start_ns;
	}
	/* By its first stop outside the loader, a sanitized program has all its libraries. */
	if (signal_number == SYSTEM_CALL_STOP && !hash_map_get(&holder->loading, tid).pointer &&
	    (probed_processes_traits(holder->processes, tid) & HEAP_IS_SANITIZED)) {
		ptrace(PTRACE_DETACH, tid, 0, 0);
		return true;
	}
	/* A signal is passed on, and one that stops the process leaves it stopped. */
	if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP)
		ptrace(PTRACE_LISTEN, tid, 0, 0);
	else
		ptrace(hash_map_get(&holder->loading, tid).pointer ? PTRACE_SYSCALL : PTRACE_CONT,
		       tid, 0, event || signal_number == SYSTEM_CALL_STOP ? 0 : signal_number);
	return true;
}
