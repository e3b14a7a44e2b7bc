/*
 * Every system call of an i386 process passes through its vDSO. A target's own may be altered, or
 * gone before it is read, so a child of ours exchanges its vDSO for that one and copies it.
 */
#include "daemon/host/i386_vdso.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/scoped.h"
#include "daemon/host/proc_maps.h"

static bool map_i386_vdso(void)
{
#ifdef SYS_arch_prctl
	enum {
		ARCH_MAP_VDSO_32 = 0x2002
	};

	return syscall(SYS_arch_prctl, ARCH_MAP_VDSO_32, 0) > 0;
#else
	return false;
#endif
}

/* Finds the first mapping whose name begins so. */
static bool find_own_mapping(const char *name, void **start, size_t *size)
{
	SCOPED(stream) FILE *maps = fopen("/proc/self/maps", "re");
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0) {
		struct mapping_report mapping;

		if (proc_maps_parse_line(line, &mapping) &&
		    strncmp(mapping.path, name, strlen(name)) == 0) {
			*start = (void *)mapping.start;
			*size = mapping.end - mapping.start;
			return true;
		}
	}
	return false;
}

static bool copy_vdso(int out)
{
	void *start;
	size_t size;

	/* The kernel maps no second one, nor one beside the data of the first. */
	while (find_own_mapping("[vdso]", &start, &size) ||
	       find_own_mapping("[vvar", &start, &size))
		if (munmap(start, size) != 0)
			return false;
	return map_i386_vdso() && find_own_mapping("[vdso]", &start, &size) &&
	       write(out, start, size) == (ssize_t)size;
}

int i386_vdso_open(void)
{
	SCOPED(fd) int fd = memfd_create("vdso", MFD_CLOEXEC);
	pid_t child = fd < 0 ? -1 : fork();
	int status;

	if (child < 0)
		return -errno;
	if (child == 0)
		_exit(!copy_vdso(fd));
	return waitpid(child, &status, 0) == child && status == 0 ? fd_move(&fd) : -ENOENT;
}
