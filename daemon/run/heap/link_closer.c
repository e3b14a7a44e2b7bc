#include "daemon/run/heap/link_closer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/exit_status.h"

enum {
	THREADS = 32,
	STACK_BYTES = 256 << 10,
};

/* pthread_exit would load libgcc, which the static file may not. */
__attribute__((noreturn)) static void end_thread(void)
{
	for (;;)
		syscall(SYS_exit, EXIT_DONE);
}

static void *close_links(void *context)
{
	struct link_closer *closer = context;

	for (int fd; read(closer->pipe_fds[0], &fd, sizeof(fd)) == sizeof(fd);)
		close(fd);
	/* Unlike exit, this leaves no moment in which another SIGKILL could stay pending. */
	if (--closer->threads == 0)
		kill(getpid(), SIGKILL);
	end_thread();
}

int link_closer_start(struct link_closer *closer)
{
	pthread_attr_t attributes;
	sigset_t all_signals;
	pthread_t thread;
	int rc = 0;

	if (pipe2(closer->pipe_fds, O_CLOEXEC) != 0)
		return -errno;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	/* Otherwise they would swallow the SIGCHLD that the first thread waits for. */
	sigfillset(&all_signals);
	pthread_attr_setsigmask_np(&attributes, &all_signals);
	while (closer->threads < THREADS &&
	       (rc = pthread_create(&thread, &attributes, close_links, closer)) == 0)
		closer->threads++;
	pthread_attr_destroy(&attributes);
	return closer->threads ? 0 : -rc;
}

void link_closer_take(struct link_closer *closer, struct probe_links *links)
{
	while (links->fds.count) {
		int fd = links->fds.items[--links->fds.count];

		if (write(closer->pipe_fds[1], &fd, sizeof(fd)) != sizeof(fd))
			close(fd);
	}
	vector_deinit(&links->fds);
}

void link_closer_finish(struct link_closer *closer)
{
	close(closer->pipe_fds[1]);
	end_thread();
}
