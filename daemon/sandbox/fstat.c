/*
 * Some versions of glibc make fstat with newfstatat(fd, "", AT_EMPTY_PATH). The sandbox cannot
 * allow that call: a filter cannot see that the path is empty, so any path could be probed. These
 * take the place of glibc's functions, for our libraries too, and make the call that has no path.
 */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int fstat(int fd, struct stat *status)
{
	return (int)syscall(SYS_fstat, fd, status);
}

int fstat64(int fd, struct stat64 *status)
{
	return (int)syscall(SYS_fstat, fd, status);
}
