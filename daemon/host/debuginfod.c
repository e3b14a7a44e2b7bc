#include "daemon/host/debuginfod.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/scoped.h"

#define CLIENT "debuginfod-find"

enum {
	EXIT_NO_CLIENT = 127
};

static void exec_client(const struct user *user, const char *cache, int output, char *const argv[])
{
	int null = open("/dev/null", O_RDWR);
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (cache)
		setenv("DEBUGINFOD_CACHE_PATH", cache, true);
	if (dup2(null, STDIN_FILENO) >= 0 && dup2(output < 0 ? null : output, STDOUT_FILENO) >= 0 &&
	    dup2(null, STDERR_FILENO) >= 0 && user_become(user) &&
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
		execvp(CLIENT, argv);
	_exit(EXIT_NO_CLIENT);
}

static int exit_status_of(pid_t child)
{
	int status;

	return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) ?
		       WEXITSTATUS(status) :
		       -1;
}

struct user debuginfod_user(void)
{
	struct user invoker;

	if (user_behind_sudo(&invoker))
		return invoker;
	return geteuid() ? (struct user){ geteuid(), getegid() } : USER_NOBODY;
}

int debuginfod_check(struct error *err)
{
	const char *servers = getenv("DEBUGINFOD_URLS");
	if (!servers || !servers[0])
		return error_set(
			err, -ENOENT,
			"--debuginfod needs a server; run 'sudo DEBUGINFOD_URLS=URL cairn ...', as sudo drops the variable");

	pid_t child = fork();
	if (child == 0)
		exec_client(&(struct user){ geteuid(), getegid() }, NULL, -1,
			    (char *[]){ CLIENT, "--version", NULL });
	if (exit_status_of(child) != 0)
		return error_set(err, -ENOENT,
				 "--debuginfod needs " CLIENT
				 "; install it (on Debian, the package debuginfod)");
	return 0;
}

static int download(const struct user *user, const char *cache, const char *build_id)
{
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) != 0)
		return -errno;

	SCOPED(fd) int answer = ends[0];
	pid_t child = fork();
	if (child == 0)
		exec_client(user, cache, ends[1],
			    (char *[]){ CLIENT, "debuginfo", (char *)build_id, NULL });
	close(ends[1]);

	char path[PATH_MAX] = "";
	ssize_t length = read(answer, path, sizeof(path) - 1);
	if (exit_status_of(child) != 0 || length <= 0)
		return -ENOENT;

	/* The client has talked to the network, so the path that it gives is not trusted. */
	*strchrnul(path, '\n') = '\0';
	SCOPED(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) ||
	    status.st_uid != user->uid)
		return -EACCES;
	return fd_move(&fd);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
	(void)status;
	(void)type;
	(void)position;
	remove(path);
	return 0;
}

/* As the user, who could otherwise swap a directory for a link while root is deleting. */
static void remove_cache(const struct user *user, const char *cache)
{
	pid_t child = fork();

	if (child == 0)
		_exit(!user_become(user) ||
		      nftw(cache, remove_entry, 8, FTW_DEPTH | FTW_PHYS) != 0);
	exit_status_of(child);
}

int debuginfod_fetch(const struct user *user, const char *build_id)
{
	if (user->uid != USER_NOBODY.uid)
		return download(user, NULL, build_id);

	/* nobody has no home to keep a cache in. */
	char cache[] = "/tmp/cairn-debuginfod-XXXXXX";
	if (!mkdtemp(cache))
		return -errno;

	int fd = chown(cache, user->uid, user->gid) == 0 ? download(user, cache, build_id) : -errno;
	remove_cache(user, cache);
	rmdir(cache);
	return fd;
}

struct elf_file *debuginfod_open(const struct target_access *access, const struct build_id *id)
{
	char text[BUILD_ID_TEXT_SIZE];
	struct file_request request = { .kind = FILE_DEBUG_DOWNLOAD,
					.path = build_id_format(id, text) };
	SCOPED(elf_file) struct elf_file *file = NULL;
	int fd = target_open(access, &request);

	if (fd < 0 || elf_file_open(fd, &file, NULL) < 0 || !build_id_equal(&file->build_id, id))
		return NULL;
	return MOVE(file);
}
