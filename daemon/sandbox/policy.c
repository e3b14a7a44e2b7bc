#include "daemon/sandbox/policy.h"

#include <elf.h>

#include "base/cursor.h"
#include "base/prefix.h"

#define JITDUMP_MAGIC 0x4a695444

enum membership policy_check_target(const struct policy *policy, const struct sample_task *task)
{
	if (policy->sampler)
		return sampler_check_target(policy->sampler, task->pid, task->tid);
	for (size_t i = 0; i < policy->pid_count; i++)
		if (policy->pids[i] == task->pid)
			return MEMBER_YES;
	return MEMBER_NO;
}

/*
 * Rules on cgroups promise that the rest is left alone. A process that was named by its PID may be
 * alone in its container, and then only an outsider can lead to its files.
 */
bool policy_may_lend_root(const void *policy, uint32_t pid)
{
	const struct sampler *sampler = ((const struct policy *)policy)->sampler;

	return !sampler || sampler->target_kind != TARGET_CGROUPS ||
	       sampler_check_target(sampler, pid, pid) == MEMBER_YES;
}

static bool is_in_debug_directory(const struct policy *policy, const char *path)
{
	for (size_t i = 0; i < policy->debug_directory_count; i++) {
		const char *rest = after_prefix(path, policy->debug_directories[i]);

		if (rest && rest[0] == '/' && !strstr(rest, "/../"))
			return true;
	}
	return false;
}

bool policy_allows_request(const struct policy *policy, const struct file_request *request,
			   enum membership membership)
{
	const struct sampler *sampler = policy->sampler;

	switch (request->kind) {
	case FILE_MAPS:
		return membership == MEMBER_YES;
	case FILE_STATUS:
		return sampler && membership == MEMBER_YES;
	case FILE_PERF_MAP: /* A JVM writes it as it exits. */
		return policy->allows_jit_names && membership != MEMBER_NO;
	/* A sampled process may have gone, or left its cgroup, before its files are asked for. */
	case FILE_MAPPED:
	case FILE_DEBUG_IN_TARGET:
	case FILE_DEBUG_ON_HOST:
	case FILE_I386_VDSO:
		return request->route < ROUTE_COUNT && (sampler || membership == MEMBER_YES);
	case FILE_PACKAGE_DATA:
		if (!sampler && membership != MEMBER_YES)
			return policy->allows_host_packages && request->route == ROUTE_HOST_ROOT;
		return request->route < ROUTE_COUNT && route_is_by_path(request->route);
	case FILE_SOURCE:
		return policy->allows_source &&
		       (request->route == ROUTE_HOST_ROOT ||
			(request->route == ROUTE_OWN_ROOT && membership == MEMBER_YES));
	case FILE_DEBUG_OF_USER:
		return policy->allows_any_path || is_in_debug_directory(policy, request->path);
	case FILE_DEBUG_DOWNLOAD:
		return policy->downloader && strlen(request->path) < BUILD_ID_TEXT_SIZE &&
		       !request->path[strspn(request->path, "0123456789abcdef")];
	case FILE_KALLSYMS:
	case FILE_UEVENT_COUNT:
		return sampler && sampler->options.kernel_stacks;
	}
	return false;
}

/* Where the worker chooses the path, it must not get /etc/shadow or a core dump by naming one. */
bool policy_allows_contents(const struct policy *policy, enum file_kind kind, int fd)
{
	if (kind == FILE_MAPS || kind == FILE_STATUS || kind == FILE_PERF_MAP ||
	    kind == FILE_KALLSYMS || kind == FILE_UEVENT_COUNT || kind == FILE_PACKAGE_DATA ||
	    kind == FILE_SOURCE)
		return true;

	uint8_t start[EI_NIDENT + sizeof(Elf64_Half)];
	ssize_t size = pread(fd, start, sizeof(start), 0);
	struct cursor cur = cursor_over(start, size > 0 ? size : 0);
	if (!cursor_accept(&cur, ELFMAG))
		return kind == FILE_MAPPED && policy->allows_jit_names &&
		       cursor_le32(&cur) == JITDUMP_MAGIC;

	cursor_seek(&cur, EI_NIDENT);
	uint16_t type = cursor_le16(&cur);
	return type != ET_CORE && type != ET_CORE << 8;
}
