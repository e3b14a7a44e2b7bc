#include "daemon/run/heap/link_closer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/exit_status.h"

static void *close_links(void *pipe_fd)
{
	for (int fd; read((int)(intptr_t)pipe_fd, &fd, sizeof(fd)) == sizeof(fd);)
		close(fd);
	/* Unlike exit, this leaves no moment in which another SIGKILL could stay pending. */
	kill(getpid(), SIGKILL);
	return NULL;
}

int link_closer_start(struct link_closer *closer)
{
	pthread_t thread;

	if (pipe2(closer->pipe_fds, O_CLOEXEC) != 0)
		return -errno;
	return -pthread_create(&thread, NULL, close_links, (void *)(intptr_t)closer->pipe_fds[0]);
}

void link_closer_take(struct link_closer *closer, struct probe_links *links)
{
	while (links->fds.count && !closer->leaves_links_open) {
		int fd = links->fds.items[--links->fds.count];

		if (write(closer->pipe_fds[1], &fd, sizeof(fd)) != sizeof(fd))
			close(fd);
	}
	vector_deinit(&links->fds);
}

void link_closer_finish(struct link_closer *closer)
{
	close(closer->pipe_fds[1]);
	/* pthread_exit would load libgcc, which the static file may not. */
	for (;;)
		syscall(SYS_exit, EXIT_DONE);
}
