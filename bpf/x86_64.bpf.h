/* The user's registers on x86-64. */
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_helpers.h>
#include <stdbool.h>

#include "bpf/heap.h"
#include "bpf/kernel_types.h"
#include "bpf/stack_layout.h"

enum {
	USER_32_BIT_CODE_SEGMENT = 0x23,
	FUTEX_CALL = 202,
};

static __always_inline __u64 kernel_link(struct bpf_perf_event_data *context)
{
	return 0;
}

static __always_inline bool interrupted_kernel(struct bpf_perf_event_data *context)
{
	return (context->regs.cs & 3) == 0;
}

static __always_inline bool has_saved_user_registers(struct bpf_perf_event_data *context,
						     struct task_struct *task)
{
	__u64 saved = bpf_task_pt_regs(task);

	return !interrupted_kernel(context) ||
	       x86_64_has_saved_registers(context->regs.rsp, saved, saved + sizeof(struct pt_regs));
}

/* These two take the context of a uprobe. */
static __always_inline __u64 probed_address(const struct pt_regs *registers)
{
	return registers->rip;
}

static __always_inline __u32 branch_flags(const struct pt_regs *registers)
{
	return x86_flags_index(registers->eflags);
}

static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	__u64 descriptor = 0;

	if (task->thread.fsbase)
		return task->thread.fsbase;
	/* An i386 thread has it as the base of its first segment. */
	bpf_probe_read_kernel(&descriptor, sizeof(descriptor), &task->thread.tls_array);
	return (descriptor >> 16 & 0xffffff) | descriptor >> 56 << 24;
}

static __always_inline bool is_in_system_call(struct task_struct *task)
{
	const struct pt_regs *saved = (void *)bpf_task_pt_regs(task);

	return (long)saved->orig_rax >= 0;
}

/* Returns whether the task is in the system call futex, and if so its first two arguments. */
static __always_inline bool read_futex_call(struct task_struct *task, __u64 out[2])
{
	const struct pt_regs *saved = (void *)bpf_task_pt_regs(task);

	out[0] = saved->rdi;
	out[1] = saved->rsi;
	return saved->orig_rax == FUTEX_CALL;
}

/* The kernel saves them at the top of the task's stack whenever it is entered from user mode. */
static __always_inline void read_user_registers(struct task_struct *task, struct sample *sample)
{
	const struct pt_regs *saved = (void *)bpf_task_pt_regs(task);
	__u64 *out = sample->registers;

	out[0] = saved->rax;
	out[1] = saved->rdx;
	out[2] = saved->rcx;
	out[3] = saved->rbx;
	out[4] = saved->rsi;
	out[5] = saved->rdi;
	out[6] = saved->rbp;
	out[7] = saved->rsp;
	out[8] = saved->r8;
	out[9] = saved->r9;
	out[10] = saved->r10;
	out[11] = saved->r11;
	out[12] = saved->r12;
	out[13] = saved->r13;
	out[14] = saved->r14;
	out[15] = saved->r15;
	out[16] = saved->rip;

	bool is_32_bit = *(const __u16 *)&saved->cs == USER_32_BIT_CODE_SEGMENT;
	if (is_32_bit)
		sample->flags |= SAMPLE_IS_32_BIT;
	/* `syscall` leaves its return address in rcx; rip differs once a signal redirects it. */
	if ((long)saved->orig_rax >= 0 &&
	    (is_32_bit ? i386_awaits_result(out[0]) : out[2] == out[16]))
		sample->flags |= SAMPLE_IN_SYSTEM_CALL;
}
