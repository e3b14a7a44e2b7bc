#include "commands/shared/launch.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/exit_status.h"
#include "base/scoped.h"

static void apply_setup(const struct launch_setup *setup)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (setup->streams[fd])
			dup2(setup->streams[fd], fd);
	if (setup->has_own_session)
		setsid();
}

static void run_child(int channel, char **command, const struct user *user)
{
	int number = !user || user_become(user) ? 0 : errno;
	char go;

	if (write(channel, "", 1) != 1 || read(channel, &go, 1) != 1)
		_exit(EXIT_FAILED);
	if (!number) {
		execvp(command[0], command);
		number = errno;
	}
	(void)!write(channel, &number, sizeof(number));
	_exit(EXIT_FAILED);
}

int launch_init(struct launch *launch, char **command, const struct user *user,
		struct launch_setup setup, struct error *err)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
		return error_from_errno(err, "starting '%s'", command[0]);

	SCOPED(fd) int ours = ends[0];
	SCOPED(fd) int theirs = ends[1];
	pid_t pid = fork();
	if (pid < 0)
		return error_from_errno(err, "starting '%s'", command[0]);
	if (pid == 0) {
		close(ours);
		apply_setup(&setup);
		run_child(theirs, command, user);
	}

	/* If it were ignored, the command's status would be thrown away. */
	signal(SIGCHLD, SIG_DFL);
	/* Looking up the user starts processes, which must be gone before the sampling starts. */
	fd_release(&theirs);
	(void)!read(ours, &(char){ 0 }, 1);
	*launch = (struct launch){ pid, command[0], fd_move(&ours), setup.has_own_session };
	return 0;
}

void launch_deinit(struct launch *launch)
{
	if (launch->pid && launch->channel >= 0) {
		fd_release(&launch->channel);
		launch_wait(launch);
	}
}

static const char *remedy(const char *name, int number)
{
	if (number != ENOENT)
		return "check that it is executable (under sudo by you, unless you add --keep-root)";
	if (!name[strspn(name, "0123456789,")])
		return "for a running process, put -p before it";
	if (strchr(name, '='))
		return "to set a variable, put env before it";
	return getenv("SUDO_UID") && !strchr(name, '/') ? "give its path, as sudo resets PATH" :
							  "check its name and path";
}

int launch_run(struct launch *launch, struct error *err)
{
	int number;

	if (send(launch->channel, "", 1, MSG_NOSIGNAL) != 1)
		return error_from_errno(err, "starting '%s'", launch->name);
	if (read(launch->channel, &number, sizeof(number)) == sizeof(number))
		return error_set(err, -number, "cannot run '%s': %s; %s", launch->name,
				 strerror(number), remedy(launch->name, number));
	fd_release(&launch->channel);
	return 0;
}

void launch_signal(const struct launch *launch, int number)
{
	if (launch->pid)
		kill(launch->has_own_session ? -launch->pid : launch->pid, number);
}

int launch_wait(struct launch *launch)
{
	int status;
	pid_t reaped = waitpid(launch->pid, &status, 0);

	launch->pid = 0;
	if (reaped < 0)
		return EXIT_FAILED;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}
