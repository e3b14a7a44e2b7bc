/* What was captured of one thread at one instant. A snapshot borrows its bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "unwinders/arch.h"

enum {
	REGISTER_COUNT = 33, /* The most that any architecture has. */
	WINDOW_PAGE_SIZE = 4096,
};

/* Indexed by DWARF register number. */
struct registers {
	uint64_t values[REGISTER_COUNT];
	uint64_t known; /* A bit for each register. */
};

struct stack_window {
	uint64_t address;
	uint64_t size;
	const uint8_t *bytes;
	/* A bit for each page that could not be read, from the page of `address`; or NULL. */
	const uint64_t *holes;
};

/* One frame record of the frame-pointer chain. */
struct chain_link {
	uint64_t frame_address;
	uint64_t return_address;
};

/* A Go thread's goroutine, if it has one. */
struct goroutine {
	uint64_t stack_low;
	uint64_t stack_high;
	/* Where it stopped, while the thread works for it on the thread's own stack; or zero. */
	uint64_t pc;
	uint64_t sp;
	uint64_t link;
	uint64_t
		thread_stack_base; /* Where SP goes when the thread leaves the goroutine's stack. */
};

struct snapshot {
	const struct arch *arch;
	struct registers registers;
	bool in_kernel; /* Which may be halfway through changing the registers. */
	bool in_system_call; /* The PC is then after the instruction that is running. */
	bool runs_go; /* Go's frame pointers lead from one stack to another. */
	bool on_fiber; /* SP is on none of the thread's known stacks. */
	/* From perf: no red zone or goroutine, and perhaps no initial SP or frame addresses. */
	bool is_bare;
	uint64_t initial_sp; /* SP when the program was started. */
	struct stack_window stack;
	/*
	 * If the calls lie on two stacks, this is the other one. If the stack was too large to
	 * copy, this is the part at its root.
	 */
	struct stack_window second_stack;
	const struct chain_link *chain;
	size_t chain_length;
	uint64_t chain_end; /* The frame address that the last link saved. */
	struct goroutine goroutine;
	/* All code is known, so a PC outside it was reached through a bad pointer. */
	bool may_have_jumped_astray;
	/* If set, it reads words that were not copied, as a core can. */
	bool (*read_elsewhere)(void *elsewhere, uint64_t address, uint64_t *out);
	void *elsewhere;
};

static inline bool goroutine_holds(const struct goroutine *goroutine, uint64_t sp)
{
	return sp >= goroutine->stack_low && sp < goroutine->stack_high;
}

static inline bool registers_know(const struct registers *registers, uint64_t number)
{
	return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= UINT64_C(1) << number;
}

bool snapshot_read_anywhere(const struct snapshot *snapshot, uint64_t address, uint64_t *out);

/* Reads the registers that a signal interrupted, from the kernel's signal frame at `address`. */
bool snapshot_read_signal_frame(const struct snapshot *snapshot, uint64_t address,
				struct registers *out);

/* Reads one of the target's words from the stack bytes or, where they end, from the chain. */
static inline bool snapshot_read(const struct snapshot *snapshot, uint64_t address, uint64_t *out)
{
	const struct stack_window *stack = &snapshot->stack;
	uint64_t offset = address - stack->address;

	if (stack->holes || offset >= stack->size || stack->size - offset < sizeof(*out))
		return snapshot_read_anywhere(snapshot, address, out);
	memcpy(out, stack->bytes + offset, sizeof(*out));
	*out = arch_word(snapshot->arch, *out);
	return true;
}
