/*
 * A reader may stop reading, as a pager does. The tables then wait for it, but signals and the
 * worker are still served. So nothing is written until poll says that it will not block.
 */
#include "commands/top/printer.h"

#include <limits.h>

#include "base/exit_status.h"
#include "base/log.h"

/* A block this near the end of -d is printed with the sliver that follows it. */
#define LAST_MOMENT_NS (250 * NS_PER_MS)

struct printer {
	struct live *live;
	bool has_unwritten; /* In the viewer's answer, from the offset on. */
	off_t offset;
	int write_errno;
	bool has_failed;
};

static void make_tables(struct printer *printer, struct viewing viewing)
{
	int rc = viewer_make_tables(&printer->live->viewer, viewing);

	if (rc < 0)
		log_line("cannot make the tables: %s", viewer_explain(rc));
	printer->has_failed |= rc < 0;
	printer->has_unwritten = rc == 0;
	printer->offset = 0;
}

static void write_some(struct printer *printer)
{
	uint8_t bytes[PIPE_BUF];
	ssize_t size =
		pread(fileno(printer->live->viewer.answer), bytes, sizeof(bytes), printer->offset);

	if (size > 0) {
		printer->offset += size;
		child_show(bytes, size, stdout);
		if (fflush(stdout) != 0 || ferror(stdout))
			printer->write_errno = errno ?: EIO;
	}
	printer->has_unwritten = size == sizeof(bytes) && !printer->write_errno;
}

/* Once a signal has come, a reader that takes nothing for a second is given up. */
static void write_rest(struct printer *printer)
{
	struct sampling *sampling = &printer->live->sampling;

	while (printer->has_unwritten) {
		struct pollfd waits[] = { { .fd = STDOUT_FILENO, .events = POLLOUT },
					  { .fd = sampling->signal_fd, .events = POLLIN } };

		if (poll(waits, ARRAY_LEN(waits), sampling->last_signal ? MS_PER_SECOND : -1) ==
		    0) {
			printer->write_errno = EINTR;
			printer->has_unwritten = false;
		}
		if (waits[0].revents)
			write_some(printer);
		if (waits[1].revents)
			sampling_receive_signal(sampling);
	}
}

/* A reader such as head has had all that it wants, which is no failure. */
static bool conclude(const struct printer *printer)
{
	if (!printer->write_errno || printer->write_errno == EPIPE)
		return !printer->has_failed;
	if (printer->write_errno == EINTR)
		log_line("the tables are cut short: cairn was told to stop, and nothing read them");
	else
		log_line("cannot write to standard output: %s", strerror(printer->write_errno));
	return false;
}

bool printer_print_last(struct live *live, struct viewing viewing)
{
	struct printer printer = { .live = live };

	make_tables(&printer, viewing);
	write_rest(&printer);
	return conclude(&printer);
}

/* Without --window, each table has the samples since the last one, so that the tables add up. */
static void make_next_tables(struct printer *printer)
{
	struct live *live = printer->live;
	struct outlook outlook = top_options_outlook(live->options);

	outlook.misses_kernel = live->misses_kernel;
	outlook.seconds = live->options->window_seconds ?: MAX_WINDOW_SECONDS;
	make_tables(printer, (struct viewing){ &live->window, &outlook });
	if (!live->options->window_seconds)
		window_clear(&live->window);
	live->has_new_block = false;
}

static bool is_about_to_end(const struct live *live)
{
	uint64_t duration_ns = live->options->sampled.duration_ns;

	return duration_ns && sampling_elapsed_ns(&live->sampling) + LAST_MOMENT_NS > duration_ns;
}

static void print_while_sampling(struct printer *printer)
{
	struct live *live = printer->live;

	for (bool goes_on = sampling_target_lives(&live->sampling); goes_on;) {
		if (live->has_new_block && !printer->has_unwritten && !is_about_to_end(live))
			make_next_tables(printer);

		struct pollfd output = { .fd = printer->has_unwritten ? STDOUT_FILENO : -1,
					 .events = POLLOUT };
		goes_on = live_wait(live, &output, 1, INT_MAX) == SAMPLING_GOES_ON;
		if (output.revents)
			write_some(printer);
		goes_on &= !printer->write_errno;
	}
}

int printer_run(struct live *live)
{
	/* A script that reads the tables must find nothing else among them. */
	struct launch_setup setup = { .streams[STDOUT_FILENO] = STDERR_FILENO };
	struct printer printer = { .live = live };
	struct error err;

	if (sampling_prepare(&live->sampling, setup, &err) < 0 || live_start(live, &err) < 0) {
		log_line("%s", err.text);
		return EXIT_FAILED;
	}
	print_while_sampling(&printer);
	printer.has_failed |= !live_stop(live);
	write_rest(&printer);
	if (live->has_new_block && !printer.write_errno)
		make_next_tables(&printer);
	write_rest(&printer);

	bool is_printed = conclude(&printer);
	int status = live_end_command(live, printer.write_errno, -1);
	return is_printed ? status : EXIT_FAILED;
}
