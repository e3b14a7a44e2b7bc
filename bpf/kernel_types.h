/* The kernel fields that are read. The loader finds their real offsets (CO-RE). */
#pragma once

#include <linux/types.h>

#define TASK_INTERRUPTIBLE 0x01
#define TASK_DEAD 0x80
#define PF_EXITING 0x00000004
#define PF_IO_WORKER 0x00000010
#define PF_FORKNOEXEC 0x00000040
#define PF_SIGNALED 0x00000400
#define PF_KTHREAD 0x00200000
#define SIGKILL_BIT (1 << 8)
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define MAX_PID_NAMESPACE_LEVEL 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct time_namespace {
	struct timens_offsets {
		struct timespec64 {
			__s64 tv_sec;
			long tv_nsec;
		} monotonic;
	} offsets;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
	struct time_namespace *time_ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct inode {
	unsigned long i_ino;
	long long i_size;
	__u32 i_generation;
};

struct file {
	struct inode *f_inode;
};

struct mm_struct {
	struct {
		int counter;
	} mm_users;
	unsigned long start_code;
	unsigned long start_stack;
	unsigned long arg_start;
	unsigned long arg_end;
	unsigned long saved_auxv[1];
	struct file *exe_file;
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup_root {
	int hierarchy_id;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
};

struct list_head {
	struct list_head *next;
};

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
};

struct css_set {
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
};

struct desc_struct {
	__u16 limit0;
};

struct thread_struct {
	unsigned long fsbase; /* On x86-64. */
	struct desc_struct tls_array[3];
	struct {
		unsigned long tp_value;
	} uw; /* On AArch64. */
};

struct sched_info {
	unsigned long pcount;
	unsigned long long run_delay;
	unsigned long long last_queued;
};

struct sigpending {
	struct {
		unsigned long sig[1];
	} signal;
};

struct cred {
	struct {
		__u32 val;
	} uid;
};

struct sighand_struct {
	struct k_sigaction {
	} action[1];
};

#define SIGNAL_GROUP_EXIT 4

struct signal_struct {
	unsigned int flags;
	struct {
		int counter;
	} live;
	unsigned long long sum_sched_runtime;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct task_struct {
	unsigned int __state; /* NOLINT: the kernel's name. */
	unsigned int on_cpu; /* Unsigned, as the loader can then fit the load to a smaller field. */
	unsigned long nvcsw;
	unsigned long nivcsw;
	struct sched_info sched_info;
	struct sched_entity se;
	struct signal_struct *signal;
	struct sigpending pending;
	const struct cred *cred;
	unsigned int flags;
	int pid;
	int tgid;
	unsigned int in_execve : 1;
	char comm[16];
	__u64 start_time;
	__u64 self_exec_id;
	int *clear_child_tid;
	struct sighand_struct *sighand;
	unsigned long sas_ss_sp;
	unsigned long sas_ss_size;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct task_struct *real_parent;
	struct completion *vfork_done;
	struct pid *thread_pid;
	struct nsproxy *nsproxy;
	struct css_set *cgroups;
	struct thread_struct thread;
};

struct hrtimer {
	void *function;
};

struct perf_event {
	struct hw_perf_event {
		struct hrtimer hrtimer;
	} hw;
	void *prog;
};

/* What the context of a program on a perf event really points to. */
struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

#pragma clang attribute pop
