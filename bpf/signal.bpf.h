/*
 * To enter a signal handler, an x86-64 kernel may set the PC before SP. The handler then seems to
 * have the interrupted function's callers. Its signal frame is already written, and has the true
 * registers, but lies outside the stack that is copied. The compiler chooses which arguments are
 * set by then, so only the PC is a sure sign. Other kernels set SP first, which user space can see.
 */
#pragma once

#include <bpf/bpf_core_read.h>

#include "bpf/draft.bpf.h"

#define X86_64_SIGNAL_SEGMENTS 0x002b000000000033ULL /* ss, fs, gs and cs */

enum {
	SIGNAL_COUNT = 64,
};

/* The kernel's struct k_sigaction. */
struct signal_action {
	__u64 handler, flags, restorer, mask;
};

/* The middle of its struct sigcontext. */
struct interrupted_registers {
	__u64 rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, flags, segments;
};

/* Returns where the handler at `pc` returns to, or 0 if there is none. Global: verified once. */
GLOBAL_FUNCTION __u64 find_restorer(__u64 pc)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sample_draft *draft = current_draft();
	if (!draft)
		return 0;

	/* The draft's sections so far take less than a page, so the rest is free for scratch. */
	struct signal_action *actions = (void *)(draft->sections + SAMPLE_PAGE_SIZE);
	struct sighand_struct *table = BPF_CORE_READ(task, sighand);
	bpf_probe_read_kernel(actions, SIGNAL_COUNT * sizeof(*actions), &table->action);
	for (int i = 0; i < SIGNAL_COUNT; i++)
		if (actions[i].handler == pc)
			return actions[i].restorer;
	return 0;
}

/* Takes the registers from a signal frame below `top` that interrupted the sample's SP. */
GLOBAL_FUNCTION int restore_from_signal_frame(__u64 top)
{
	const struct signal_layout layout = x86_64_abi.signal;
	struct interrupted_registers saved;
	struct sample_draft *draft = current_draft();
	if (!draft)
		return false;

	__u64 *registers = draft->sample.registers;
	__u64 to_saved = layout.saved_sp_offset - offsetof(struct interrupted_registers, rsp);
	for (__u64 depth = layout.min_depth; depth <= layout.max_depth; depth += layout.alignment) {
		__u64 anchor = (top - depth) / layout.alignment * layout.alignment;

		if (bpf_probe_read_user(&saved, sizeof(saved), (void *)(anchor + to_saved)) != 0 ||
		    saved.segments != X86_64_SIGNAL_SEGMENTS ||
		    saved.rsp != registers[REGISTER_SP] || saved.rcx != registers[2])
			continue;
		registers[0] = saved.rax;
		registers[1] = saved.rdx;
		registers[4] = saved.rsi;
		registers[5] = saved.rdi;
		registers[REGISTER_PC] = saved.rip;
		return true;
	}
	return false;
}

static __always_inline void undo_half_entered_handler(struct task_struct *task,
						      const struct sample *sample)
{
	if (HOST_ABI.machine != EM_X86_64 ||
	    (sample->flags & (SAMPLE_IS_32_BIT | SAMPLE_IN_SYSTEM_CALL)))
		return;

	__u64 sp = sample->registers[REGISTER_SP];
	__u64 restorer = find_restorer(sample->registers[REGISTER_PC]);
	if (restorer && read_pointer(USER_MEMORY, sp) != restorer &&
	    !restore_from_signal_frame(sp - RED_ZONE_BYTES) && task->sas_ss_size)
		restore_from_signal_frame(task->sas_ss_sp + task->sas_ss_size);
}
