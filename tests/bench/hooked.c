/*
 * Usage: hooked empty|clock COMMAND. Runs it with empty programs on the hooks that cairn has for
 * waits. With "clock", the first reads the time, which is the least that measuring a wait takes.
 */
#include <err.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/empty_program.h"

static int load_clock_program(void)
{
	const struct bpf_insn code[] = { { .code = BPF_JMP | BPF_CALL,
					   .imm = BPF_FUNC_ktime_get_ns },
					 { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };

	return bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "clock", "Dual MIT/GPL", code, 3, NULL);
}

static void hook(const char *tracepoint, bool reads_clock)
{
	int program = reads_clock ? load_clock_program() :
				    load_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT);
	int link = bpf_raw_tracepoint_open(tracepoint, program);

	/* The command inherits the link, so the hook lasts as long as it does. */
	if (link < 0 || fcntl(link, F_SETFD, 0) != 0)
		err(1, "attaching to %s", tracepoint);
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: hooked empty|clock COMMAND");
	hook("sched_switch", strcmp(argv[1], "clock") == 0);
	hook("sched_exit_tp", false);
	hook("sched_waking", false);
	execvp(argv[2], argv + 2);
	err(1, "%s", argv[2]);
}
