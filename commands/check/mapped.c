#include "commands/check/mapped.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/error.h"
#include "daemon/host/proc_files.h"
#include "daemon/host/proc_maps.h"
#include "daemon/pipeline/images.h"
#include "daemon/sandbox/requests.h"

enum {
	MAX_VDSO_BYTES = 64 << 10
};

static int copy_vdso(const struct target_access *access, const struct task_ref *task,
		     const struct mapping_report *mapping)
{
	SCOPED(fd) int fd = memfd_create("vdso", MFD_CLOEXEC);
	uint8_t bytes[MAX_MEMORY_READ_BYTES];

	if (mapping->end - mapping->start > MAX_VDSO_BYTES)
		return -EFBIG;
	for (uint64_t at = mapping->start; at < mapping->end; at += sizeof(bytes))
		if (!access->read_memory(access->context, task, at, bytes, sizeof(bytes)) ||
		    write(fd, bytes, sizeof(bytes)) != sizeof(bytes))
			return -EPERM;
	return fd_move(&fd);
}

/* Some runtimes keep generated code in a memfd, in shared memory or in another file. */
static bool is_generated(int fd, const char *path)
{
	char magic[SELFMAG];

	if (fd < 0)
		return fd == -ENOEXEC || strncmp(path, "/memfd:", strlen("/memfd:")) == 0 ||
		       strncmp(path, "/dev/zero", strlen("/dev/zero")) == 0;
	return pread(fd, magic, SELFMAG, 0) == SELFMAG && memcmp(magic, ELFMAG, SELFMAG) != 0;
}

/* Returns the mapping's size if it holds code that was made at run time, and otherwise 0. */
static uint64_t visit_mapping(const struct target_access *access, const struct task_ref *task,
			      const struct mapping_report *mapping,
			      const struct mapped_visitor *visitor)
{
	const char *path = mapping->path;
	bool is_vdso = strcmp(path, VDSO_PATH) == 0;

	if (!is_vdso && path[0] != '/')
		return !path[0] || strncmp(path, "[anon", strlen("[anon")) == 0 ?
			       mapping->end - mapping->start :
			       0;

	SCOPED(fd)
	int fd = is_vdso ? copy_vdso(access, task, mapping) :
			   images_open_reported(access, task, mapping);
	if (is_generated(fd, path))
		return mapping->end - mapping->start;

	struct stat status;
	struct error err;
	if (fd < 0 || fstat(fd, &status) != 0) {
		error_set(&err, 0, "cannot open the mapping '%s'; use sudo", path);
		visitor->failure(visitor->context, path, &err);
		return 0;
	}

	struct debug_opener opener = { access, task, status.st_uid };
	struct debug_search search = { images_open_debug_file, &opener, visitor->directories };
	SCOPED(binary) struct binary *binary = NULL;
	if (local_binary_adopt(fd_move(&fd), path, path, &search, &binary, &err) < 0)
		visitor->failure(visitor->context, path, &err);
	else
		visitor->binary(visitor->context, binary, path, binary->debug.main_path ?: "");
	return 0;
}

int mapped_visit(const struct target_access *access, const struct task_ref *task,
		 const struct mapped_visitor *visitor, uint64_t *generated_bytes, struct error *err)
{
	size_t capacity = 0, count = 0;
	struct file_request request = { .kind = FILE_MAPS, .task = *task };
	SCOPED(stream) FILE *maps = target_open_stream(access, &request);
	SCOPED(heap) char *line = NULL;
	*generated_bytes = 0;
	for (; maps && getline(&line, &capacity, maps) > 0; count++) {
		struct mapping_report mapping;

		line[strcspn(line, "\n")] = '\0';
		if (proc_maps_parse_line(line, &mapping) && mapping.is_executable)
			*generated_bytes += visit_mapping(access, task, &mapping, visitor);
	}
	if (count == 0)
		return error_set(err, -ENOENT,
				 "process %u maps nothing: it has exited, or is a kernel thread",
				 task->ids.pid);
	return 0;
}

int mapped_find_process(uint32_t id, struct task_ref *out, struct error *err)
{
	uint32_t pid = proc_read_status(id).pid;
	uint32_t tid = pid ? proc_live_thread(pid, pid) : 0;
	SCOPED(fd) int maps = proc_open(tid, "maps", O_RDONLY);

	if (maps == -EACCES || maps == -EPERM)
		return error_set(err, maps, "no permission to read process %u; use sudo", id);
	if (maps < 0)
		return error_set(err, maps, "there is no process %u, or it has exited", id);

	*out = (struct task_ref){ .ids = proc_identify(pid, tid) };
	return 0;
}
