/*
 * Registers and signal frames on each architecture, for BPF and for user space. All are there on
 * every host, since a core may come from another.
 */
#pragma once

#include <linux/elf-em.h>
#include <linux/types.h>
#include <stdbool.h>

/*
 * The kernel builds a signal's frame downwards from the top of an alternate stack, at a depth that
 * depends on the CPU. A word that it stores near an anchor tells which depth that was.
 */
struct signal_layout {
	__u32 alignment; /* Of the anchor. */
	__u32 min_depth;
	__u32 max_depth;
	__s32 mark_offset;
	__s32 saved_sp_offset;
	__s32 mark_bias;
	bool mark_is_stack_base; /* Or else it is the anchor's own address, plus the bias. */
};

struct stack_abi {
	__u16 machine;
	/* DWARF register numbers. */
	__u8 fp;
	__u8 sp;
	__u8 pc;
	__u8 goroutine;
	__u8 register_count;
	__u32 red_zone_bytes;
	/* From the thread pointer to the nearest thread-local word, and from one to the next. */
	__s32 tls_offset;
	__s32 tls_step;
	struct signal_layout signal;
	struct signal_layout old_signal; /* Without SA_SIGINFO, if it differs and has a mark. */
	/* For a 32-bit ABI: the register of its 64-bit host that holds each of its own. */
	__u8 host_registers[16];
};

#define USER_ADDRESS_END (1ULL << 48)

static const struct stack_abi x86_64_abi = {
	.machine = EM_X86_64,
	.fp = 6,
	.sp = 7,
	.pc = 16,
	.goroutine = 14,
	.register_count = 17,
	.red_zone_bytes = 128,
	.tls_offset = -8,
	.tls_step = -8,
	/* The anchor is the FPU's state, and the frame below points at it (get_sigframe in
	 * arch/x86/kernel/signal.c). */
	.signal = { .alignment = 64,
		    .min_depth = 512,
		    .max_depth = 12 << 10,
		    .mark_offset = -224,
		    .saved_sp_offset = -288 },
};

static const struct stack_abi aarch64_abi = {
	.machine = EM_AARCH64,
	.fp = 29,
	.sp = 31,
	.pc = 32,
	.goroutine = 28,
	.register_count = 33,
	.red_zone_bytes = 16, /* The ABI has none, but Go saves its frame pointer below SP. */
	.tls_offset = 16,
	.tls_step = 8,
	/* The anchor is the rt_sigframe, below a frame record. The widest SVE adds 9 KiB to it. */
	.signal = { .alignment = 16,
		    .min_depth = 4704,
		    .max_depth = 14 << 10,
		    .mark_offset = 144,
		    .saved_sp_offset = 560,
		    .mark_is_stack_base = true },
};

static const struct stack_abi i386_abi = {
	.machine = EM_386,
	.fp = 5,
	.sp = 4,
	.pc = 8,
	.register_count = 9,
	/* As on x86-64, but the frame points at the x87's old state, just below the anchor. */
	.signal = { .alignment = 64,
		    .min_depth = 512,
		    .max_depth = 12 << 10,
		    .mark_offset = -148,
		    .saved_sp_offset = -196,
		    .mark_bias = -112 },
	.old_signal = { .alignment = 64,
			.min_depth = 512,
			.max_depth = 12 << 10,
			.mark_offset = -768,
			.saved_sp_offset = -816,
			.mark_bias = -112 },
	.host_registers = { 0, 2, 1, 3, 7, 6, 4, 5, 16 },
};

static const struct stack_abi arm_abi = {
	.machine = EM_ARM,
	.fp = 11,
	.sp = 13,
	.pc = 15,
	.register_count = 16,
	/* The anchor is the rt_sigframe. */
	.signal = { .alignment = 8,
		    .min_depth = 880,
		    .max_depth = 888,
		    .mark_offset = 136,
		    .saved_sp_offset = 212,
		    .mark_is_stack_base = true },
	.host_registers = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 32 },
};

#if defined(__aarch64__) || defined(__TARGET_ARCH_arm64)
#define HOST_ABI aarch64_abi
#define HOST_32_BIT_ABI arm_abi
#define HOST_BPF_HEADER "bpf/aarch64.bpf.h"
#else
#define HOST_ABI x86_64_abi
#define HOST_32_BIT_ABI i386_abi
#define HOST_BPF_HEADER "bpf/x86_64.bpf.h"
#endif

#define REGISTER_FP (HOST_ABI.fp)
#define REGISTER_SP (HOST_ABI.sp)
#define REGISTER_PC (HOST_ABI.pc)
#define REGISTER_GOROUTINE (HOST_ABI.goroutine)
#define RED_ZONE_BYTES (HOST_ABI.red_zone_bytes)

/* Takes a sample's `machine`. */
static inline const struct stack_abi *stack_abi_of(__u32 machine)
{
	if (!machine)
		return &HOST_ABI;
	if (machine == EM_386 || machine == EM_ARM)
		return machine == EM_ARM ? &arm_abi : &i386_abi;
	return machine == EM_AARCH64 ? &aarch64_abi : &x86_64_abi;
}

/*
 * An x86-64 hardware event is an NMI, which can strike in the kernel's first or last instructions.
 * The user's registers at the top of the task's stack, from `saved` up to `saved_end`, are then
 * half written, or those of the last entry. The kernel's SP shows it: it is among them (the case
 * that perf_get_regs_user tests for), on the entry stack, or still the user's.
 */
static inline __attribute__((always_inline)) bool
x86_64_has_saved_registers(__u64 kernel_sp, __u64 saved, __u64 saved_end)
{
	const __u64 entry_area = 0xfffffe0000000000, entry_area_bytes = 1ULL << 39;

	return (__s64)kernel_sp < 0 && kernel_sp - entry_area >= entry_area_bytes &&
	       (kernel_sp <= saved || kernel_sp > saved_end);
}

/* An i386 system call leaves no trace in the registers but this result, until it has its own. */
static inline __attribute__((always_inline)) bool i386_awaits_result(__u64 eax)
{
	return (__s32)eax == -38; /* ENOSYS */
}
