#include "commands/top/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <term.h>

#include "base/array.h"
#include "base/error.h"
#include "base/log.h"
#include "base/scoped.h"

enum {
	ESCAPE_DELAY_MS = 50 /* How long the rest of a key's sequence may take to follow Esc. */
};

/* Children inherit the handler below, but they do not own the terminal. */
static volatile pid_t owner;

static bool is_in_foreground(void)
{
	return tcgetpgrp(STDOUT_FILENO) == getpgrp();
}

bool terminal_can_show_screen(void)
{
	const char *type = getenv("TERM") ?: "";
	int status;

	if (!is_in_foreground() || strcmp(type, "dumb") == 0)
		return false;

	bool is_known = type[0] && setupterm(type, STDOUT_FILENO, &status) == OK;
	bool can_move = is_known && tigetstr("cup");
	if (is_known)
		del_curterm(cur_term);
	if (!can_move)
		log_line("TERM='%s' %s, so there are tables and no screen; try TERM=xterm-256color",
			 type,
			 is_known ? "cannot move its cursor" : "is not in this host's terminfo");
	return can_move;
}

/*
 * Names are UTF-8, so no other character set is of use. Nor may the static file take one, for which
 * it would load the host's code. A host may lack the user's own locale, as often over ssh.
 */
static void choose_locale(void)
{
	static const char *const variables[] = { "LC_ALL", "LC_CTYPE", "LANG" };
	const char *name = "";

	for (size_t i = 0; i < ARRAY_LEN(variables) && !name[0]; i++)
		name = getenv(variables[i]) ?: "";
	if ((strcasestr(name, "UTF-8") || strcasestr(name, "utf8")) && !setlocale(LC_CTYPE, name) &&
	    !setlocale(LC_CTYPE, "C.UTF-8"))
		setlocale(LC_CTYPE, "en_US.UTF-8");
}

static void restore_and_die(int number)
{
	/* NOLINTBEGIN(bugprone-signal-handler): the process dies next, whatever happens. */
	if (owner == getpid() && is_in_foreground() && !isendwin())
		endwin();
	/* NOLINTEND(bugprone-signal-handler) */
	signal(number, SIG_DFL);
	raise(number);
}

static void restore_on_fatal_signals(void)
{
	static const int fatal[] = { SIGILL,	SIGTRAP, SIGABRT, SIGBUS,  SIGFPE,
				     SIGSEGV,	SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU,
				     SIGVTALRM, SIGPROF, SIGIO,	  SIGSYS };
	struct sigaction old;

	owner = getpid();
	for (size_t i = 0; i < ARRAY_LEN(fatal); i++)
		if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
			signal(fatal[i], restore_and_die);
}

/*
 * ncurses puts its own handler on each of these signals that has none, and a worker would inherit
 * that. They are all blocked, so the stand-in is never called.
 */
static SCREEN *start_curses(FILE *keys)
{
	static const int wanted[] = { SIGINT, SIGTERM, SIGTSTP, SIGWINCH };
	struct sigaction old[ARRAY_LEN(wanted)], stand_in = { .sa_handler = restore_and_die };

	for (size_t i = 0; i < ARRAY_LEN(wanted); i++)
		sigaction(wanted[i], &stand_in, &old[i]);

	SCREEN *curses = newterm(NULL, stdout, keys);
	for (size_t i = 0; i < ARRAY_LEN(wanted); i++)
		sigaction(wanted[i], &old[i], NULL);
	return curses;
}

static void fit_to_window(void)
{
	struct winsize size;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
		resize_term(size.ws_row, size.ws_col);
	clearok(curscr, true);
}

int terminal_open(struct terminal *terminal, struct error *err)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGWINCH);
	sigaddset(&signals, SIGTSTP);
	sigaddset(&signals, SIGCONT);
	sigaddset(&signals, SIGQUIT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	terminal->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC);
	if (terminal->signal_fd < 0)
		return error_from_errno(err, "signalfd");

	/* Standard input may be the command's, so keys come from the terminal itself. With no
	 * /dev/tty, standard output serves: a terminal is usually opened for reading too. */
	FILE *keys =
		fopen("/dev/tty", "re") ?: fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "r");
	if (!keys)
		return error_from_errno(err, "cannot read keys from the terminal");
	terminal->keys = keys;

	choose_locale();
	terminal->curses = start_curses(keys);
	if (!terminal->curses)
		return error_set(err, -ENOTTY, "cannot set up the terminal; for tables, add | cat");
	restore_on_fatal_signals();
	cbreak();
	noecho();
	nonl();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	fit_to_window();
	terminal->is_taken = true;
	return 0;
}

static void give_back(struct terminal *terminal)
{
	if (terminal->is_taken && is_in_foreground())
		endwin();
	terminal->is_taken = false;
}

void terminal_close(struct terminal *terminal)
{
	sigset_t signals;

	give_back(terminal);
	owner = 0;
	if (terminal->curses)
		delscreen(terminal->curses);
	if (terminal->keys)
		fclose(terminal->keys);
	fd_release(&terminal->signal_fd);
	*terminal = NO_TERMINAL;

	sigemptyset(&signals);
	sigaddset(&signals, SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
}

enum terminal_news terminal_receive_signal(struct terminal *terminal)
{
	struct signalfd_siginfo info = { 0 };

	(void)!read(terminal->signal_fd, &info, sizeof(info));
	if (info.ssi_signo == SIGTSTP)
		return TERMINAL_SUSPENDS;
	if (info.ssi_signo == SIGQUIT)
		return TERMINAL_QUITS;
	/* SIGSTOP gives no warning, and a shell has had the terminal since. */
	if (info.ssi_signo == SIGCONT)
		give_back(terminal);
	if (terminal->is_taken)
		fit_to_window();
	return TERMINAL_CHANGED;
}

void terminal_suspend(struct terminal *terminal)
{
	sigset_t signals;

	give_back(terminal);
	sigemptyset(&signals);
	sigaddset(&signals, SIGTSTP);
	raise(SIGTSTP);
	sigprocmask(SIG_UNBLOCK, &signals, NULL);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

bool terminal_is_gone(void)
{
	return tcgetpgrp(STDOUT_FILENO) < 0;
}

bool terminal_retake(struct terminal *terminal)
{
	if (terminal->is_taken || !is_in_foreground())
		return false;
	reset_prog_mode();
	fit_to_window();
	terminal->is_taken = true;
	return true;
}
