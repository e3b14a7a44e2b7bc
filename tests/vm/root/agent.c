/*
 * Runs commands in the guest for tests/vm/guest.py, which is at the other end of a virtio port.
 *
 * Numbers are 32 bits wide, and a blob is its size and then its bytes. The agent sends 0 when it
 * has started, and then answers requests:
 *
 *   START, script blob, input blob  ->  job (PID, descriptors of its output and of its errors)
 *   WAIT, job, milliseconds         ->  wait status or -1, output blob, errors blob
 */
#include <err.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum request {
	START,
	WAIT,
};

struct job {
	int32_t pid;
	int32_t output_fd;
	int32_t errors_fd;
};

static void read_all(int fd, void *bytes, size_t size)
{
	for (ssize_t count, done = 0; (size_t)done < size; done += count)
		if ((count = read(fd, (char *)bytes + done, size - done)) <= 0)
			err(1, "read");
}

static void write_all(int fd, const void *bytes, size_t size)
{
	for (ssize_t count, done = 0; (size_t)done < size; done += count)
		if ((count = write(fd, (const char *)bytes + done, size - done)) <= 0)
			err(1, "write");
}

static int32_t receive_number(int port)
{
	int32_t number;

	read_all(port, &number, sizeof(number));
	return number;
}

static void send_number(int port, int32_t number)
{
	write_all(port, &number, sizeof(number));
}

/* The caller frees it. A NUL follows the bytes. */
static char *receive_blob(int port, size_t *size)
{
	*size = receive_number(port);
	char *bytes = calloc(1, *size + 1);
	if (!bytes)
		err(1, "calloc");
	read_all(port, bytes, *size);
	return bytes;
}

static void send_file(int port, int fd)
{
	struct stat status;

	if (fstat(fd, &status) != 0)
		err(1, "fstat");
	send_number(port, (int32_t)status.st_size);
	if (status.st_size == 0)
		return;

	/* A copy on the heap, since a job that still runs shares the file's offset. */
	char *bytes = malloc(status.st_size);
	if (!bytes || pread(fd, bytes, status.st_size, 0) != status.st_size)
		err(1, "pread");
	write_all(port, bytes, status.st_size);
	free(bytes);
}

/* Unlike a pipe it needs no reader, and unlike a file on disk it works when the disk is full. */
static int memory_file(void)
{
	int fd = memfd_create("job", MFD_CLOEXEC);

	if (fd < 0)
		err(1, "memfd_create");
	return fd;
}

static void start_job(int port)
{
	size_t size;
	char *script = receive_blob(port, &size);
	char *input = receive_blob(port, &size);
	int input_fd = memory_file();
	struct job job = { .output_fd = memory_file(), .errors_fd = memory_file() };

	write_all(input_fd, input, size);
	lseek(input_fd, 0, SEEK_SET);
	fcntl(job.output_fd, F_SETFL, O_APPEND);
	fcntl(job.errors_fd, F_SETFL, O_APPEND);
	job.pid = fork();
	if (job.pid < 0)
		err(1, "fork");
	if (job.pid == 0) {
		setsid();
		dup2(input_fd, STDIN_FILENO);
		dup2(job.output_fd, STDOUT_FILENO);
		dup2(job.errors_fd, STDERR_FILENO);
		execl("/bin/sh", "sh", "-ec", script, NULL);
		err(127, "/bin/sh");
	}
	close(input_fd);
	free(input);
	free(script);
	write_all(port, &job, sizeof(job));
}

static void wait_for_job(int port)
{
	struct job job;
	int status = -1;

	read_all(port, &job, sizeof(job));
	struct pollfd ending = { .fd = (int)syscall(SYS_pidfd_open, job.pid, 0), .events = POLLIN };
	if (poll(&ending, 1, receive_number(port)) > 0)
		waitpid(job.pid, &status, 0);
	close(ending.fd);

	send_number(port, status);
	send_file(port, job.output_fd);
	send_file(port, job.errors_fd);
	if (status != -1) {
		close(job.output_fd);
		close(job.errors_fd);
	}
}

int main(void)
{
	glob_t ports;

	while (glob("/dev/vport*p1", 0, NULL, &ports) != 0)
		usleep(10000);
	int port = open(ports.gl_pathv[0], O_RDWR | O_CLOEXEC);
	if (port < 0)
		err(1, "%s", ports.gl_pathv[0]);
	globfree(&ports);

	send_number(port, 0);
	for (;;) {
		if (receive_number(port) == START)
			start_job(port);
		else
			wait_for_job(port);
	}
}
