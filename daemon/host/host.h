/* Whether this host can be sampled. Each error gives the cause and the fix. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct error;

/*
 * No trial can show whether BPF may lock up the host, so these two go by what `uname -r` and
 * `uname -v` print. The second is for a kernel that has loaded the programs. They need Linux 5.15,
 * so an older one is a vendor's, with backports that may include the fault.
 */
int host_check_kernel(const char *release, const char *version, struct error *err);
int host_check_backport(const char *release, struct error *err);
int host_check_rate(unsigned rate_hz, struct error *err);
/* The first is for either capture. */
int host_check(unsigned rate_hz, struct error *err);
int host_check_bpf(struct error *err);

/* Whether this process is in the first PID namespace. */
bool host_sees_all_processes(void);
bool host_cpu_is_online(int cpu);
/* Raises one of this process's limits as far as it may, and returns the result. */
uint64_t host_raise_limit(int resource);

bool host_is_capable(int capability);
/* Reads a number under /proc/sys/kernel. */
long host_sysctl(const char *name, long fallback);
/* Returns the inode number of one of this process's namespaces, or 0. */
uint32_t host_namespace(const char *name);
