/*
 * Requests from a worker that has been taken over. The only target is this process, and the input
 * is one request with the bytes that matter moved to the front. This process is no JVM, so a
 * request for pieces is also given to a reader that has admitted it as one.
 */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/scoped.h"
#include "daemon/sandbox/channel.h"
#include "daemon/sandbox/opener.h"
#include "daemon/sandbox/requests.h"
#include "daemon/sandbox/runtime_reader.h"
#include "tests/fuzz/fuzz.h"

enum {
	CODE_BYTE = 0xc3,
	SECRET_BYTE = 0x5e,
	HEAP_BYTE = 0xab,
	HEAP_BYTES = 64 << 10,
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

/* Memory for pieces, and then as much that lies past the end of its file and cannot be read. */
static uintptr_t heap_address(void)
{
	static uint8_t *heap;

	if (!heap) {
		SCOPED(fd) int fd = memfd_create("heap", MFD_CLOEXEC);

		assert(ftruncate(fd, HEAP_BYTES) == 0);
		heap = mmap(NULL, 3UL * HEAP_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
		memset(heap, HEAP_BYTE, HEAP_BYTES);
	}
	return (uintptr_t)heap;
}

/* An address with its top bit set is never mapped. The others are moved to the heap, or past it. */
static void list_pieces(struct cursor cur, uint32_t count, struct memory_pieces *out)
{
	out->count = count;
	for (size_t i = 0; i < MAX_MEMORY_PIECES; i++) {
		uint64_t address = cursor_unsigned(&cur, sizeof(address));

		out->items[i].address =
			address >> 63 ? address : heap_address() + address % (2UL * HEAP_BYTES);
		out->items[i].size = cursor_unsigned(&cur, sizeof(out->items[i].size));
	}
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
	struct cursor pieces = cur;
	size_t room = offsetof(struct request, path) - offsetof(struct request, file.start);
	size_t rest = cursor_remaining(&cur) < room ? cursor_remaining(&cur) : room;
	if (rest)
		memcpy((char *)out + offsetof(struct request, file.start), cursor_bytes(&cur, rest),
		       rest);

	if (out->kind == REQUEST_MEMORY) {
		out->memory.runtime_addr = (uintptr_t)code_page() + offset % getpagesize();
		out->memory.size = length;
	}
	if (out->kind == REQUEST_PIECES) {
		out->pieces.code_address = (uintptr_t)code_page();
		list_pieces(pieces, length, &out->pieces.list);
	}
	struct task_ref *task = out->kind == REQUEST_MEMORY ? &out->memory.task :
				out->kind == REQUEST_PIECES ? &out->pieces.task :
							      &out->file.task;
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

/* Returns where the next piece begins. */
static const uint8_t *check_piece(struct memory_piece piece, uint8_t is_read, const uint8_t *bytes)
{
	uint64_t offset = piece.address - heap_address();
	uint64_t readable = offset < HEAP_BYTES ? HEAP_BYTES - offset : 0;

	assert(is_read == (piece.size <= readable) || (!piece.size && !is_read));
	for (size_t i = 0; i < piece.size; i++)
		assert(bytes[i] == HEAP_BYTE ? i < readable : !bytes[i] && !is_read);
	return bytes + piece.size;
}

static void check_pieces(const struct request *request)
{
	static struct piece_contents contents;
	const struct memory_pieces *pieces = &request->pieces.list;
	uint64_t code_address = request->pieces.code_address;
	SCOPED(fd) int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	struct runtime_reader reader = {
		.processes[0] = { .pid = getpid(), .code_address = code_address, .memory_fd = fd }
	};

	memset(&contents, SECRET_BYTE, sizeof(contents));

	int rc = runtime_reader_read(&reader, &request->pieces.task, code_address, pieces,
				     &contents);
	assert(rc == (memory_pieces_size(pieces) > MAX_PIECES_BYTES ? -EPERM : 0));

	const uint8_t *next = contents.bytes, *is_read = (const uint8_t *)contents.is_read;
	for (size_t i = 0; rc == 0 && i < MAX_MEMORY_PIECES; i++)
		if (i < pieces->count)
			next = check_piece(pieces->items[i], is_read[i], next);
		else
			assert(!is_read[i]);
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
	if (request.kind == REQUEST_PIECES && request.pieces.task.ids.pid == (uint32_t)getpid())
		check_pieces(&request);
	return 0;
}
