/*
 * cairn, a sampling profiler. A sample goes through these, in order:
 *
 *   bpf/               records registers and stack bytes in the timer interrupt
 *   daemon/capture/    sets that up, or perf in its place, and reads the rings that they fill
 *   daemon/pipeline/   finds the process's mappings, then unwinds, then names, into a profile
 *   output/            writes the profile
 *
 * daemon/run/ does all that in a worker process, and keeps the worker running. daemon/sandbox/
 * confines it, and opens targets' files for it through daemon/host/. Each command has a folder
 * here, and commands/shared/ has what several of them need.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "commands/shared/entry_points.h"

static const char help[] =
	"Usage: cairn COMMAND [OPTION]...\n"
	"\n"
	"Profile unmodified programs, and get whole stacks without frame pointers.\n"
	"\n"
	"Commands:\n"
	"  record     sample processes, and write a profile\n"
	"  top        show what is hot now, refreshed each second\n"
	"  daemon     sample all processes, always, and keep the history\n"
	"  query      make a profile from that history\n"
	"  report     show, convert or compare profiles\n"
	"  status     show the daemon's health and cost\n"
	"  push       send the history to Grafana Pyroscope\n"
	"  stack      print every thread's stack, from a process or a core dump\n"
	"  check      tell whether binaries will give good stacks, or what this host can do\n"
	"  symbolize  name addresses, or the frames of a logged backtrace\n"
	"\n"
	"Options:\n"
	"  -h, --help       show this text; after a command, show its options\n"
	"  -V, --version    show the version\n"
	"\n"
	"Examples:\n"
	"  sudo cairn top -p \"$(pidof redis-server)\"\n"
	"  sudo cairn record -p \"$(pidof redis-server)\" -d 10 > redis.folded\n"
	"  sudo cairn record -o build.folded -- make -j8\n"
	"  sudo cairn query --since 03:10 --until 03:15 --unit postgresql -o night.folded\n"
	"\n"
	"The manual is cairn(1).\n";

static const struct {
	const char *name;
	int (*run)(int argc, char **argv);
} commands[] = {
	{ "record", record_main }, { "daemon", daemon_main }, { "query", query_main },
	{ "report", report_main }, { "status", status_main }, { "push", push_main },
	{ "stack", stack_main },   { "check", check_main },   { "symbolize", symbolize_main },
	{ "top", top_main },
};

/* Otherwise the next file to be opened would be taken for one of them. */
static void fill_closed_streams(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDONLY)) >= 0 && fd <= STDERR_FILENO)
		continue;
	close(fd);
}

static int is_option(const char *argument, const char *short_name, const char *long_name)
{
	return strcmp(argument, short_name) == 0 || strcmp(argument, long_name) == 0;
}

int main(int argc, char **argv)
{
	if (argc < 2) {
		fputs(help, stderr);
		return EXIT_USAGE;
	}
	fill_closed_streams();
	clock_init();
	if (argc == 3 && strcmp(argv[1], "help") == 0) {
		argv[1] = argv[2];
		argv[2] = (char *)"--help";
	}
	for (size_t i = 0; i < ARRAY_LEN(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			return commands[i].run(argc - 1, argv + 1);

	if (is_option(argv[1], "-h", "--help") || strcmp(argv[1], "help") == 0) {
		fputs(help, stdout);
	} else if (is_option(argv[1], "-V", "--version")) {
		puts("cairn " CAIRN_VERSION);
	} else {
		log_line("'%s' is not a command; see 'cairn --help'", argv[1]);
		return EXIT_USAGE;
	}
	return fflush(stdout) == 0 ? EXIT_DONE : EXIT_FAILED;
}
