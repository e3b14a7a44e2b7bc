/*
 * Which kind of interrupt a CPU is in. The thread that an interrupt struck has nothing to do with
 * whom that wakes. BPF cannot ask on every kernel, so these hooks note each entry and exit.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>
#include <stdbool.h>

#include "bpf/portable.bpf.h"
#include "bpf/sample.h"

/* As in the kernel's include/linux/interrupt.h. */
enum softirq {
	HI_SOFTIRQ,
	TIMER_SOFTIRQ,
	NET_TX_SOFTIRQ,
	NET_RX_SOFTIRQ,
	BLOCK_SOFTIRQ,
	IRQ_POLL_SOFTIRQ,
	TASKLET_SOFTIRQ,
	SCHED_SOFTIRQ,
	HRTIMER_SOFTIRQ,
};

struct cpu_interrupts {
	/* Each is the thread that the handler runs on, or 0: a real-time kernel preempts it. */
	__u64 in_timer;
	__u64 in_device;
	__u64 in_call; /* From another CPU, or one that this CPU put off. */
	__u64 in_softirq;
	__u64 softirq;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_interrupts);
} cpu_interrupts SEC(".maps");

static __always_inline struct cpu_interrupts *current_interrupts(void)
{
	return bpf_map_lookup_elem(&cpu_interrupts, &(__u32){ 0 });
}

/* The loader attaches each to the tracepoints that the kernel has for it. */
#define INTERRUPT_HOOK(name, field, thread)                        \
	SEC("raw_tp")                                              \
	int name(void *context)                                    \
	{                                                          \
		struct cpu_interrupts *cpu = current_interrupts(); \
                                                                   \
		if (cpu)                                           \
			cpu->field = thread;                       \
		return 0;                                          \
	}

INTERRUPT_HOOK(enter_timer, in_timer, bpf_get_current_task())
INTERRUPT_HOOK(leave_timer, in_timer, 0)
INTERRUPT_HOOK(enter_device, in_device, bpf_get_current_task())
INTERRUPT_HOOK(leave_device, in_device, 0)
INTERRUPT_HOOK(enter_call, in_call, bpf_get_current_task())
INTERRUPT_HOOK(leave_call, in_call, 0)
INTERRUPT_HOOK(leave_softirq, in_softirq, 0)

SEC("raw_tp")
int enter_softirq(__u64 *arguments)
{
	struct cpu_interrupts *cpu = current_interrupts();

	if (cpu) {
		cpu->in_softirq = bpf_get_current_task();
		cpu->softirq = (__u32)arguments[0];
	}
	return 0;
}

static __always_inline enum waker_kind waker_of_softirq(enum softirq softirq)
{
	if (softirq == TIMER_SOFTIRQ || softirq == HRTIMER_SOFTIRQ)
		return WAKER_TIMER;
	if (softirq == NET_TX_SOFTIRQ || softirq == NET_RX_SOFTIRQ)
		return WAKER_NETWORK;
	return softirq <= TASKLET_SOFTIRQ ? WAKER_DEVICE : WAKER_INTERRUPT;
}

/* Returns an enum waker_kind; WAKER_OUTSIDER for any thread. Global: verified once. */
GLOBAL_FUNCTION int current_waker_kind(void)
{
	const struct cpu_interrupts *cpu = current_interrupts();
	__u64 task = bpf_get_current_task();

	if (!cpu)
		return WAKER_INTERRUPT;
	/* Any of the first three may have struck a softirq. */
	if (cpu->in_timer == task)
		return WAKER_TIMER;
	if (cpu->in_device == task)
		return WAKER_DEVICE;
	if (cpu->in_call == task)
		return WAKER_INTERRUPT;
	if (cpu->in_softirq == task)
		return waker_of_softirq(cpu->softirq);
	return (__u32)bpf_get_current_pid_tgid() ? WAKER_OUTSIDER : WAKER_INTERRUPT;
}
