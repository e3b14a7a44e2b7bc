#include "commands/stack/options.h"

#include "base/error.h"
#include "commands/shared/listing.h"

static const char help[] =
	"Usage: cairn stack (-p PID | --core FILE) [OPTION]...\n"
	"\n"
	"Print every thread's stack, from a running process or a core dump. It needs no root for a\n"
	"process that you may ptrace. With root and BPF, it wakes no sleeping thread.\n"
	"\n"
	"Options:\n"
	"  -p, --pid PID           a running process\n"
	"      --core FILE         a core dump, plain or compressed with zstd\n"
	"      --exe FILE          the core's program, if it has moved\n"
	"      --sysroot DIR       look for the core's binaries under this directory\n"
	"      --debug-dir DIR     look for debug files and a core's binaries here too; may be repeated\n"
	"      --no-runtimes       read no Python, Java or JavaScript frames\n"
	"      --format NAME       text (the default) or json\n"
	"  -v, --verbose           show the method of each step, and how long threads were paused\n"
	"\n"
	"Examples:\n"
	"  cairn stack -p \"$(pidof mysqld)\"\n"
	"  cairn stack --core /var/lib/systemd/coredump/core.app.1000.*.zst\n"
	"  cairn stack --core core --exe build/app --sysroot rootfs --format json\n";

enum {
	OPTION_CORE = FIRST_OWN_OPTION,
	OPTION_EXE,
	OPTION_SYSROOT,
	OPTION_DEBUG_DIRECTORY,
	OPTION_NO_RUNTIMES,
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "pid", required_argument, NULL, 'p' },
	{ "core", required_argument, NULL, OPTION_CORE },
	{ "exe", required_argument, NULL, OPTION_EXE },
	{ "sysroot", required_argument, NULL, OPTION_SYSROOT },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIRECTORY },
	{ "no-runtimes", no_argument, NULL, OPTION_NO_RUNTIMES },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "verbose", no_argument, NULL, 'v' },
	{ 0 },
};

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct stack_options *options = context;

	switch (option) {
	case OPTION_OPERAND: /* As gdb and pstack take them. */
		return error_set(
			err, -EINVAL,
			"'%s' belongs to no option; a process goes after -p, a core after --core, and its program after --exe",
			value);
	case OPTION_CORE:
		return option_set_once(&options->core, value, "--core takes one file", err);
	case OPTION_EXE:
		return option_set_once(&options->executable, value, "--exe takes one file", err);
	case OPTION_SYSROOT:
		return option_set_once(&options->sysroot, value, "--sysroot takes one directory",
				       err);
	case OPTION_DEBUG_DIRECTORY:
		return debug_directories_add(&options->debug_directories, value, err);
	case OPTION_NO_RUNTIMES:
		options->skips_runtimes = true;
		return 0;
	case OPTION_FORMAT:
		return listing_format(value, &options->json, err);
	case 'v':
		options->verbose = true;
		return 0;
	default:
		return target_options_set(&options->target, option, value, err);
	}
}

static int check_usage(const struct stack_options *options, struct error *err)
{
	size_t pids = options->target.pids.count;

	if (!pids == !options->core)
		return error_set(err, -EINVAL, "give either -p PID or --core FILE");
	if (pids > 1)
		return error_set(err, -EINVAL, "-p got %zu processes; stack takes one at a time",
				 pids);
	if (pids && (options->executable || options->sysroot))
		return error_set(
			err, -EINVAL,
			"--exe and --sysroot are for --core; a running process leads to its own files");
	return 0;
}

int stack_options_read(struct stack_options *options, int argc, char **argv)
{
	static const struct command_syntax syntax = {
		"stack", help, "p:v", long_options, OPERANDS_ANYWHERE, set_option
	};
	int status = options_read(&syntax, argc, argv, options);
	struct error err;

	return status == OPTIONS_READ && check_usage(options, &err) < 0 ? usage_error(&err) :
									  status;
}

void stack_options_release(struct stack_options *options)
{
	vector_deinit(&options->target.pids);
	vector_deinit(&options->debug_directories.paths);
}
