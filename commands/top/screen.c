#include "commands/top/screen.h"

#include <curses.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/exit_status.h"
#include "base/log.h"
#include "base/scoped.h"
#include "commands/top/drawing.h"
#include "commands/top/ink.h"
#include "commands/top/messages.h"
#include "commands/top/printer.h"
#include "commands/top/saving.h"
#include "commands/top/terminal.h"

enum {
	MIN_STALE_SECONDS = 3,
	/* A job that is running gets no signal when a shell brings it to the foreground. */
	BACKGROUND_CHECK_MS = 100,
};

enum ending {
	GOES_ON,
	ENDS_BY_ITSELF, /* Nobody has asked for that, so the last tables stay on the terminal. */
	ENDS_BY_SIGNAL,
	ENDS_BY_KEY,
};

struct top_screen {
	struct live *live;
	struct terminal terminal;
	struct messages messages;
	struct held_text output;
	struct browser browser;
	struct sheet *sheet;
	const char *failure; /* Why the sheet is empty; or "". */

	struct window still; /* What is shown while the browser holds still. */
	bool is_still;
	bool needs_sheet;
	bool needs_drawing;
	uint64_t drawn_ns;

	bool has_lost_target;
	bool has_failed;
	int command_status; /* Once the command has been reaped. */
	enum ending ending;
};

static struct viewing viewing_of(const struct top_screen *screen)
{
	return (struct viewing){ screen->is_still ? &screen->still : &screen->live->window,
				 &screen->browser.outlook };
}

static void update_sheet(struct top_screen *screen)
{
	int rc = viewer_make_sheet(&screen->live->viewer, viewing_of(screen), screen->sheet);

	screen->failure = rc < 0 ? viewer_explain(rc) : "";
	browser_find_cursor(&screen->browser);
	screen->needs_sheet = false;
	screen->needs_drawing = true;
}

static const char *describe_state(const struct top_screen *screen, char *out, size_t size)
{
	const struct live *live = screen->live;
	uint64_t seconds = (clock_ns(CLOCK_MONOTONIC) - live->window.end_ns) / NS_PER_SECOND;

	if (screen->is_still)
		return "PAUSED";
	if (screen->has_lost_target)
		return "EXITED";
	snprintf(out, size, "%" PRIu64 " s OLD", seconds);
	return seconds >= MIN_STALE_SECONDS ? out : "";
}

static void draw(struct top_screen *screen)
{
	char state[32];

	drawing_show(&(struct drawing){
		&screen->browser, describe_state(screen, state, sizeof(state)), screen->failure,
		screen->messages.latest, &screen->messages.text, &screen->output });
	screen->needs_drawing = false;
	screen->drawn_ns = clock_ns(CLOCK_MONOTONIC);
}

static void update_screen(struct top_screen *screen)
{
	screen->needs_sheet |= screen->live->has_new_block && !screen->is_still;
	screen->live->has_new_block = false;
	screen->needs_drawing |= terminal_retake(&screen->terminal);
	if (screen->terminal.is_taken && screen->needs_sheet)
		update_sheet(screen);
	screen->needs_drawing |= messages_update(&screen->messages);
	/* Without new blocks there is still their age to show, and the command's output. */
	if (screen->terminal.is_taken &&
	    (screen->needs_drawing || clock_ns(CLOCK_MONOTONIC) > screen->drawn_ns + NS_PER_SECOND))
		draw(screen);
}

static void save(struct top_screen *screen, bool may_replace)
{
	struct live *live = screen->live;
	struct browser *browser = &screen->browser;
	enum saving_result result = saving_write(
		&(struct saving){ &live->viewer, viewing_of(screen), browser->file_name,
				  live->sampling.invoker, may_replace });

	if (result != SAVING_FAILED)
		browser->prompt = result == SAVING_DONE ? PROMPT_NONE : PROMPT_REPLACE;
}

static void follow_pause(struct top_screen *screen)
{
	bool holds_still = browser_holds_still(&screen->browser);

	if (holds_still == screen->is_still)
		return;
	screen->is_still = holds_still && window_copy(&screen->still, &screen->live->window);
	screen->needs_sheet = true;
	if (!holds_still)
		window_deinit(&screen->still);
	else if (!screen->is_still)
		log_line("cannot pause: out of memory");
}

static void press(struct top_screen *screen, int key)
{
	/* A key that comes close behind another must act on the rows that the first one brings. */
	if (screen->needs_sheet && !screen->browser.prompt)
		update_sheet(screen);

	enum errand errand = browser_press(&screen->browser, key);
	if (errand == ERRAND_SAVE || errand == ERRAND_REPLACE)
		save(screen, errand == ERRAND_REPLACE);
	else if (errand == ERRAND_REPAINT)
		clearok(curscr, true);
	else if (errand == ERRAND_QUIT)
		screen->ending = ENDS_BY_KEY;
	follow_pause(screen);
	screen->needs_sheet |= errand == ERRAND_NEW_SHEET;
	screen->needs_drawing = true;
	screen->messages.latest[0] = '\0';
}

static void read_keys(struct top_screen *screen)
{
	for (int key; !screen->ending && (key = getch()) != ERR;)
		if (key != KEY_RESIZE)
			press(screen, key);
}

/* The command is in a session of its own, which the terminal's signals do not reach. */
static void receive_terminal_signal(struct top_screen *screen)
{
	const struct launch *launch = &screen->live->sampling.launch;
	enum terminal_news news = terminal_receive_signal(&screen->terminal);

	if (news == TERMINAL_QUITS)
		screen->ending = ENDS_BY_KEY;
	if (news == TERMINAL_SUSPENDS) {
		launch_signal(launch, SIGSTOP);
		terminal_suspend(&screen->terminal);
		launch_signal(launch, SIGCONT);
	}
	screen->needs_drawing = true;
}

/* The last samples stay on the screen to be studied, unless -d says that nobody may be there. */
static void lose_target(struct top_screen *screen)
{
	struct live *live = screen->live;
	struct launch *launch = &live->sampling.launch;

	screen->has_lost_target = true;
	screen->has_failed |= !live_stop(live);
	if (live->options->sampled.duration_ns || !live->window.samples) {
		screen->ending = ENDS_BY_ITSELF;
	} else if (launch->pid) {
		screen->command_status = launch_wait(launch);
		log_line("'%s' has exited with status %d", launch->name, screen->command_status);
	} else {
		log_line("the target has exited");
	}
}

static enum sampling_state wait_without_target(struct sampling *sampling, struct pollfd *waits,
					       size_t count, int timeout_ms)
{
	waits[count] = (struct pollfd){ .fd = sampling->signal_fd, .events = POLLIN };
	poll(waits, count + 1, timeout_ms);
	return waits[count].revents && sampling_receive_signal(sampling) ? SAMPLING_IS_SIGNALLED :
									   SAMPLING_GOES_ON;
}

static void wait_and_serve(struct top_screen *screen)
{
	enum {
		SIGNALS,
		KEYS,
		OUTPUT,
		WAIT_COUNT
	};
	const struct terminal *terminal = &screen->terminal;
	struct pollfd waits[WAIT_COUNT + 1] = {
		[SIGNALS] = { .fd = terminal->signal_fd, .events = POLLIN },
		[KEYS] = { .fd = terminal->is_taken ? fileno(terminal->keys) : -1,
			   .events = POLLIN },
		[OUTPUT] = { .fd = screen->output.read_fd, .events = POLLIN },
	};
	int timeout_ms =
		terminal->is_taken ? MS_PER_SECOND + MS_PER_SECOND / 2 : BACKGROUND_CHECK_MS;
	enum sampling_state state = screen->has_lost_target ?
					    wait_without_target(&screen->live->sampling, waits,
								WAIT_COUNT, timeout_ms) :
					    live_wait(screen->live, waits, WAIT_COUNT, timeout_ms);

	if (waits[OUTPUT].revents)
		held_text_read(&screen->output);
	if (state == SAMPLING_IS_SIGNALLED)
		screen->ending = ENDS_BY_SIGNAL;
	else if (state == SAMPLING_TIME_IS_UP)
		screen->ending = ENDS_BY_ITSELF;
	else if (terminal_is_gone())
		screen->ending = ENDS_BY_KEY;
	else if (state == SAMPLING_TARGET_IS_GONE)
		lose_target(screen);
	else if (waits[SIGNALS].revents)
		receive_terminal_signal(screen);
	else if (waits[KEYS].revents)
		read_keys(screen);
}

/* The command gets none of the terminal, which it would fight over with the screen. */
static int prepare(struct top_screen *screen, struct error *err)
{
	struct launch_setup setup = { .has_own_session = true };
	SCOPED(fd) int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int rc = screen->live->options->sampled.command ? held_text_open(&screen->output, err) : 0;
	if (rc < 0)
		return rc;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (isatty(fd))
			setup.streams[fd] = fd == STDIN_FILENO && nothing >= 0 ?
						    nothing :
						    screen->output.write_fd;
	rc = sampling_prepare(&screen->live->sampling, setup, err);
	fd_release(&screen->output.write_fd);
	return rc;
}

static int start(struct top_screen *screen, struct error *err)
{
	screen->sheet = calloc(1, sizeof(*screen->sheet));
	if (!screen->sheet)
		return error_no_memory(err);
	browser_init(&screen->browser, screen->live->options, screen->sheet);

	int rc = prepare(screen, err);
	rc = rc ?: messages_divert(&screen->messages, err);
	rc = rc ?: terminal_open(&screen->terminal, err);
	if (rc < 0)
		return rc;
	ink_init();
	rc = live_start(screen->live, err);
	screen->browser.outlook.misses_kernel = screen->live->misses_kernel;
	return rc;
}

static int finish(struct top_screen *screen)
{
	struct live *live = screen->live;

	if (screen->ending == ENDS_BY_ITSELF) {
		screen->has_failed |= !live_stop(live);
		screen->has_failed |= !printer_print_last(live, viewing_of(screen));
	}
	sampling_release_capture(&live->sampling);
	if (live->sampling.launch.pid)
		screen->command_status = live_end_command(live, screen->ending == ENDS_BY_KEY,
							  screen->output.read_fd);
	return screen->has_failed ? EXIT_FAILED : screen->command_status;
}

int screen_run(struct live *live)
{
	struct top_screen screen = { live, NO_TERMINAL, NO_MESSAGES, NO_HELD_TEXT, .failure = "" };
	struct error err;
	int rc = start(&screen, &err);

	if (rc == 0 && !sampling_target_lives(&live->sampling))
		lose_target(&screen);
	while (rc == 0 && !screen.ending) {
		update_screen(&screen);
		wait_and_serve(&screen);
	}
	terminal_close(&screen.terminal);
	held_text_read(&screen.output);
	held_text_replay(&screen.output, "the command's output", stdout);
	messages_restore(&screen.messages);
	if (rc < 0)
		log_line("%s", err.text);

	int status = rc < 0 ? EXIT_FAILED : finish(&screen);
	held_text_deinit(&screen.output);
	window_deinit(&screen.still);
	free(screen.sheet);
	return status;
}
