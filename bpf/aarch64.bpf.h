/* The user's registers on AArch64. */
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <stdbool.h>

#include "bpf/kernel_types.h"
#include "bpf/stack_layout.h"

enum {
	REGISTER_CALL_NUMBER = 8,
	REGISTER_LINK = 30,
	ARM_SP = 13,
	THUMB_STATE_SHIFT = 5,
	FUTEX_CALL = 98,
};

/* It begins with a user_pt_regs. */
struct pt_regs {
	__s32 syscallno;
} __attribute__((preserve_access_index));

static __always_inline bool interrupted_kernel(struct bpf_perf_event_data *context)
{
	return (context->regs.pstate & PSR_MODE_MASK) != PSR_MODE_EL0t;
}

/* Every interrupt, even one that serves as an NMI, is masked until they are saved. */
static __always_inline bool has_saved_user_registers(struct bpf_perf_event_data *context,
						     struct task_struct *task)
{
	return true;
}

/* The register may be signed, or hold data. */
static __always_inline __u64 kernel_link(struct bpf_perf_event_data *context)
{
	__u64 link = context->regs.regs[REGISTER_LINK] | -USER_ADDRESS_END;
	__u32 before;

	if (!interrupted_kernel(context))
		return 0;
	bpf_probe_read_kernel(&before, sizeof(before), (void *)(link - sizeof(before)));

	bool is_bl = before >> 26 == 0x25, is_blr = (before & 0xfffffc1f) == 0xd63f0000;
	return is_bl || is_blr ? link : 0;
}

/* These two take the context of a uprobe. */
static __always_inline __u64 probed_address(const struct user_pt_regs *registers)
{
	return registers->pc;
}

/* The kernel emulates a return, so no branch has to stand in for one. */
static __always_inline __u32 branch_flags(const struct user_pt_regs *registers)
{
	return 0;
}

/* As of clone or the last switch, which is enough: only a program's first thread sets its own. */
static __always_inline __u64 thread_pointer(struct task_struct *task)
{
	return task->thread.uw.tp_value;
}

/* Negative outside a system call. */
static __always_inline __s32 system_call_number(struct task_struct *task)
{
	const struct pt_regs *saved = (void *)bpf_task_pt_regs(task);

	return BPF_CORE_READ(saved, syscallno);
}

static __always_inline bool is_in_system_call(struct task_struct *task)
{
	return system_call_number(task) >= 0;
}

/* Returns whether the task is in the system call futex, and if so its first two arguments. */
static __always_inline bool read_futex_call(struct task_struct *task, __u64 out[2])
{
	bpf_probe_read_kernel(out, 2 * sizeof(*out), (void *)bpf_task_pt_regs(task));
	return system_call_number(task) == FUTEX_CALL;
}

/* The kernel saves them at the top of the task's stack, in DWARF's order: x0 to x30, sp and pc. */
static __always_inline void read_user_registers(struct task_struct *task, struct sample *sample)
{
	const struct user_pt_regs *saved = (void *)bpf_task_pt_regs(task);
	__u64 *out = sample->registers, state;

	bpf_probe_read_kernel(out, offsetof(struct user_pt_regs, pstate), saved);
	bpf_probe_read_kernel(&state, sizeof(state), &saved->pstate);
	if (state & PSR_MODE32_BIT) {
		sample->flags |= SAMPLE_IS_32_BIT;
		out[REGISTER_SP] = (__u32)out[ARM_SP];
		out[REGISTER_FP] = 0; /* Only rules can follow its frames. */
		out[REGISTER_PC] |= state >> THUMB_STATE_SHIFT & 1;
		return;
	}
	/* The end of execve clears the registers, and keeps the number. */
	__s32 number = system_call_number(task);
	if (number >= 0 && number == (__s32)out[REGISTER_CALL_NUMBER])
		sample->flags |= SAMPLE_IN_SYSTEM_CALL;
}
