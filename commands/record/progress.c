#include "commands/record/progress.h"

#include <inttypes.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "commands/record/heap_summary.h"
#include "commands/shared/verdicts.h"

#define ERASE_LINE "\r\033[K"
#define SAVE_TITLE "\033[22;2t"
#define RESTORE_TITLE "\033]2;\a\033[23;2t"

void progress_init(struct progress *progress, bool runs_command, bool shows_slowdown)
{
	const char *terminal = getenv("TERM");

	*progress = (struct progress){ .shows_slowdown = shows_slowdown };
	if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
		return;
	progress->style = runs_command && isatty(STDOUT_FILENO) ? PROGRESS_TITLE : PROGRESS_LINE;
	if (progress->style == PROGRESS_TITLE)
		fputs(SAVE_TITLE, stderr);
}

/* A line that wraps cannot be erased. */
static int usable_columns(void)
{
	struct winsize size;

	return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col - 1 : 79;
}

void progress_show(struct progress *progress, const struct worker_watch *watch, uint64_t elapsed_ns,
		   uint64_t duration_ns)
{
	pid_t foreground = progress->style == PROGRESS_OFF ? 0 : tcgetpgrp(STDERR_FILENO);
	if (progress->style == PROGRESS_OFF || (foreground > 0 && foreground != getpgrp()))
		return;

	uint64_t left_ns = duration_ns > elapsed_ns ? duration_ns - elapsed_ns : 0;
	uint64_t seconds = duration_ns ? (left_ns + NS_PER_SECOND - 1) / NS_PER_SECOND :
					 elapsed_ns / NS_PER_SECOND;
	char share[SLOWDOWN_TEXT_SIZE], slower[32] = "", whole[32] = "", text[160];
	if (progress->shows_slowdown)
		snprintf(slower, sizeof(slower), "target %s slower, ",
			 heap_format_slowdown(watch->heap.recent_slowdown, share));
	if (watch->samples)
		snprintf(whole, sizeof(whole), ", %.1f%% whole",
			 honest_percent(watch->samples - watch->incomplete, watch->samples));
	snprintf(text, sizeof(text),
		 "cairn: %" PRIu64 " s %s, %s%" PRIu64 " samples%s (Ctrl-C stops)", seconds,
		 duration_ns ? "left" : "so far", slower, watch->samples, whole);

	if (progress->style == PROGRESS_TITLE)
		fprintf(stderr, "\033]2;%s\a", text);
	else
		fprintf(stderr, ERASE_LINE "%.*s", usable_columns(), text);
	progress->is_shown = true;
}

void progress_deinit(struct progress *progress)
{
	if (progress->style == PROGRESS_TITLE)
		fputs(RESTORE_TITLE, stderr);
	else if (progress->is_shown)
		fputs(ERASE_LINE, stderr);
	*progress = (struct progress){ 0 };
}
