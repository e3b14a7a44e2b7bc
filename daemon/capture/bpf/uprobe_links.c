#include "daemon/capture/bpf/uprobe_links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/array.h"
#include "base/scoped.h"
#include "daemon/capture/event.h"

/* The part of union bpf_attr that BPF_LINK_CREATE reads for UPROBE_MULTI. */
struct multi_link_request {
	uint32_t program_fd;
	uint32_t target_fd;
	uint32_t attach_type;
	uint32_t link_flags;
	uint64_t path;
	uint64_t offsets;
	uint64_t counter_offsets;
	uint64_t cookies;
	uint32_t count;
	uint32_t flags;
	uint32_t pid;
	uint32_t unused;
};

int uprobe_link_all(int program_fd, const char *path, uint32_t pid, struct probe_set set)
{
	SCOPED(heap) uint64_t *cookies = calloc(set.count, sizeof(*cookies));
	struct multi_link_request request = { program_fd,
					      .attach_type = UPROBE_MULTI,
					      .path = (uintptr_t)path,
					      .offsets = (uintptr_t)set.file_offsets,
					      .cookies = (uintptr_t)cookies,
					      .count = set.count,
					      .pid = pid };

	/* A PID of 0 would probe every process on the host. */
	if (!cookies || !pid)
		return cookies ? -ESRCH : -ENOMEM;
	for (size_t i = 0; i < set.count; i++)
		cookies[i] = set.first_site + i;

	int fd = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
	return fd < 0 ? -errno : fd;
}

bool uprobe_multi_works(void)
{
	static const struct bpf_insn returns[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						   { .code = BPF_JMP | BPF_EXIT } };
	struct probe_set set = { .count = 1, .file_offsets = &(uint64_t){ 0 } };

	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = UPROBE_MULTI);
	SCOPED(fd)
	int program_fd = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "MIT", returns,
				       ARRAY_LEN(returns), &options);

	/*
	 * A kernel that knows such links refuses a directory. The change that made them serve all
	 * threads also made it refuse a negative PID, before it looks at the path.
	 */
	return program_fd >= 0 && uprobe_link_all(program_fd, "/", getpid(), set) == -EBADF &&
	       uprobe_link_all(program_fd, "/", -1, set) == -EINVAL;
}

int uprobe_event_type(void)
{
	SCOPED(stream) FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "re");
	char text[16];

	return file && fgets(text, sizeof(text), file) ? (int)strtol(text, NULL, 10) : -1;
}

int uprobe_link_one(int program_fd, const char *path, uint32_t pid, uint64_t file_offset,
		    uint64_t cookie)
{
	struct perf_event_attr attributes = { .type = uprobe_event_type(),
					      .size = sizeof(attributes),
					      .uprobe_path = (uintptr_t)path,
					      .probe_offset = file_offset };
	SCOPED(fd) int event = event_open(&attributes, (int)pid, -1, 0);

	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	return event < 0 ? event : bpf_link_create(program_fd, event, BPF_PERF_EVENT, &options);
}
