/*
 * Requests from a worker that has been taken over. The only target is this process, and the input
 * is one request with the bytes that matter moved to the front.
 */
#include <elf.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/scoped.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/opener.h"
#include "daemon/sandbox/requests.h"
#include "tests/fuzz/fuzz.h"

enum {
	CODE_BYTE = 0xc3,
	SECRET_BYTE = 0x5e,
};

/* A page of code between two pages that must never be shown. */
static const uint8_t *code_page(void)
{
	static uint8_t *pages;
	size_t page = getpagesize();

	if (!pages) {
		pages = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			     -1, 0);
		memset(pages, SECRET_BYTE, 3 * page);
		memset(pages + page, CODE_BYTE, page);
		mprotect(pages + page, page, PROT_READ | PROT_EXEC);
	}
	return pages + page;
}

/* A PID of 1 stands for this process, and any other for one that cannot exist. */
static void point_at_own_process(struct task_ref *task)
{
	task->ids.pid = task->ids.pid == 1 ? (uint32_t)getpid() : task->ids.pid | MAX_PID_COUNT;
	task->ids.tid |= MAX_PID_COUNT;
	task->ids.mount_namespace = 0;
	for (size_t i = 0; i < MAX_ANCESTORS; i++)
		task->ancestors[i] |= MAX_PID_COUNT;
}

static size_t make_request(const uint8_t *data, size_t size, struct request *out)
{
	struct cursor cur = cursor_over(data, size);
	uint32_t pid = cursor_u8(&cur);

	out->kind = cursor_u8(&cur);
	out->file.kind = cursor_u8(&cur);
	out->file.route = cursor_u8(&cur);

	int16_t offset = (int16_t)cursor_le16(&cur);
	uint16_t length = cursor_le16(&cur);
	snprintf(out->path, sizeof(out->path), "%s", cursor_string(&cur) ?: "");
	/* The rest fills the other fields. */
	size_t room = offsetof(struct request, path) - offsetof(struct request, file.start);
	size_t rest = cursor_remaining(&cur) < room ? cursor_remaining(&cur) : room;
	if (rest)
		memcpy((char *)out + offsetof(struct request, file.start), cursor_bytes(&cur, rest),
		       rest);

	if (out->kind == REQUEST_MEMORY) {
		out->memory.runtime_addr = (uintptr_t)code_page() + offset % getpagesize();
		out->memory.size = length;
	}
	struct task_ref *task = out->kind == REQUEST_MEMORY ? &out->memory.task : &out->file.task;
	task->ids.pid = pid;
	point_at_own_process(task);
	return offsetof(struct request, path) + strlen(out->path) + 1;
}

static void check_file(const struct request *request, int fd)
{
	Elf32_Ehdr header; /* Both classes begin alike. */
	struct stat status;

	assert(fstat(fd, &status) == 0 && S_ISREG(status.st_mode));
	if (request->file.kind == FILE_PACKAGE_DATA) {
		assert((status.st_mode & S_IROTH) && !strstr(request->path, "/.."));
		assert(strstr(request->path, "os-release") || strstr(request->path, "/lib/"));
		return;
	}
	if (request->file.kind == FILE_DEBUG_OF_USER)
		assert(strncmp(request->path, "/usr/bin/", 9) == 0 &&
		       !strstr(request->path, "/../"));
	else
		assert(request->file.task.ids.pid == (uint32_t)getpid());
	if (request->file.kind != FILE_MAPS)
		assert(pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
		       memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type != ET_CORE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct policy policy = { .pids = &(uint32_t){ getpid() },
				 .pid_count = 1,
				 .debug_directories = (const char *[]){ "/usr/bin" },
				 .debug_directory_count = 1 };
	struct request request = { 0 };
	struct reply reply;
	int ends[2];

	assert(channel_open(ends) == 0);
	SCOPED(fd) int worker = ends[0];
	SCOPED(fd) int opener = ends[1];
	SCOPED(fd) int fd = -1;
	channel_send(worker, &request, make_request(data, size, &request), -1);
	/* Then the bytes as they are, which are too few for a request. */
	channel_send(worker, data, size % offsetof(struct request, path), -1);
	shutdown(worker, SHUT_WR);
	opener_serve(&policy, opener);

	size_t used = channel_receive(worker, &reply, sizeof(reply), &fd);
	assert(used >= sizeof(reply.rc) && (fd >= 0) == (reply.rc > 0));
	assert(reply.rc < 0 || request.kind == (fd >= 0 ? REQUEST_FILE : REQUEST_MEMORY));
	if (fd >= 0)
		check_file(&request, fd);
	for (size_t i = 0; offsetof(struct reply, memory) + i < used; i++)
		assert(((uint8_t *)&reply)[offsetof(struct reply, memory) + i] ==
		       (reply.rc == 0 && i < request.memory.size ? CODE_BYTE : 0));
	return 0;
}
