/*
 * cairn top. The worker sends a block each second, and this process keeps the latest (window.h).
 * It has a confined viewer decode them (viewer.h, scene.h), and then prints the viewer's tables
 * (printer.h) or draws its rows (screen.h).
 */
#include "base/exit_status.h"
#include "base/log.h"
#include "commands/shared/entry_points.h"
#include "commands/top/printer.h"
#include "commands/top/screen.h"
#include "commands/top/terminal.h"

static int watch(struct live *live)
{
	struct error err;

	if (sampling_find_target(&live->sampling, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	return !live->options->output.format && terminal_can_show_screen() ? screen_run(live) :
									     printer_run(live);
}

int top_main(int argc, char **argv)
{
	struct top_options options;
	struct live live;
	int status = top_options_read(&options, argc, argv);

	if (status == OPTIONS_READ) {
		live_init(&live, &options);
		status = watch(&live);
		live_deinit(&live);
	}
	top_options_deinit(&options);
	return status;
}
