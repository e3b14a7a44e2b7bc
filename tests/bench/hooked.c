/* Runs a command with empty programs on the hooks that cairn has for waits. Usage: hooked COMMAND
 */
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#include "tests/bench/empty_program.h"

static void hook(const char *tracepoint)
{
	int program = load_empty_program(BPF_PROG_TYPE_RAW_TRACEPOINT);
	int link = bpf_raw_tracepoint_open(tracepoint, program);

	/* The command inherits the link, so the hook lasts as long as it does. */
	if (link < 0 || fcntl(link, F_SETFD, 0) != 0)
		err(1, "attaching to %s", tracepoint);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: hooked COMMAND");
	hook("sched_switch");
	hook("sched_exit_tp");
	execvp(argv[1], argv + 1);
	err(1, "%s", argv[1]);
}
