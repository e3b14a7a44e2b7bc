/* Real children, under the real filter. */
#include "daemon/sandbox/child.h"

#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/scoped.h"
#include "tests/unit/support/unit.h"

/*
 * Before _exit, ASan runs a hook that makes a system call which the sandbox forbids. rules.mk links
 * this empty function in its place.
 */
void __wrap___asan_handle_no_return(void); /* NOLINT(bugprone-reserved-identifier, cert-dcl*) */
void __wrap___asan_handle_no_return(void) /* NOLINT(bugprone-reserved-identifier, cert-dcl*) */
{
}

static int exit_with_7(struct child_links *links)
{
	return 7;
}

static int give_a_reason(struct child_links *links)
{
	return error_set(&links->err, -EIO, "a reason");
}

static int hang(struct child_links *links)
{
	activity_step(links->activity, 1);
	while (links->activity->steps)
		continue;
	return 0;
}

static int die(struct child_links *links)
{
	return raise(SIGKILL);
}

static int stat_a_descriptor_and_a_path(struct child_links *links)
{
	struct stat status;

	return fstat(STDIN_FILENO, &status) == 0 && S_ISSOCK(status.st_mode) &&
	       stat("/", &status) != 0 && errno == EPERM;
}

static const struct ending {
	const char *name;
	int (*work)(struct child_links *links);
	int result;
	const char *error;
} endings[] = {
	{ "an exit status", exit_with_7, 7, "" },
	{ "a failure", give_a_reason, -ECHILD, "a reason" },
	{ "a hang", hang, -ETIMEDOUT, "the worker hung" },
	{ "a signal", die, -ECHILD, "the worker failed: Killed" },
	{ "fstat works, and stat does not", stat_a_descriptor_and_a_path, true, "" },
};

static int run_work(void *context, struct child_links *links)
{
	return ((const struct ending *)context)->work(links);
}

static int run_to_end(const struct ending *ending, struct error *err)
{
	struct child_job job = { .name = "test", .run = run_work, .context = (void *)ending };
	SCOPED(child) struct child child = { 0 };

	assert_int_equal(child_start_confined(&child, &job, err), 0);
	return child_finish(&child, err);
}

static void check_ending(void **state)
{
	const struct ending *want = *state;
	struct error err = { "" };

	assert_int_equal(run_to_end(want, &err), want->result);
	assert_memory_equal(err.text, want->error, strlen(want->error));
}

static int print_control_codes(struct child_links *links)
{
	printf("a\033[2J\tµ\xc2");
	fflush(stdout);
	printf("\x9b\n");
	log_line("b");
	fputs("c\033]0;\n", stderr);
	puts("d");
	return 0;
}

static void a_terminal_gets_only_text_and_in_order(void **state)
{
	static const char want[] = "a?[2J\tµ\xc2?\r\ncairn: b\r\ncairn: c?]0;\r\nd\r\n";
	int screen, terminal, output = dup(STDOUT_FILENO), errors = dup(STDERR_FILENO);
	char shown[sizeof(want)] = "";

	assert_int_equal(openpty(&screen, &terminal, NULL, NULL, NULL), 0);
	fflush(stdout);
	dup2(terminal, STDOUT_FILENO);
	dup2(terminal, STDERR_FILENO);

	int status = run_to_end(&(struct ending){ .work = print_control_codes }, NULL);
	dup2(output, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	close(terminal);
	for (size_t used = 0; used < strlen(want) && read(screen, shown + used, 1) == 1;)
		used++;
	assert_int_equal(status, 0);
	assert_string_equal(shown, want);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_terminal_gets_only_text_and_in_order),
	};

	return RUN_TABLE(endings, check_ending) + RUN_TESTS(tests);
}
