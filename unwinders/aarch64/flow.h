/*
 * Runs instructions without their data, along each branch once. Every value is known, if at all,
 * in terms of the registers and the memory at the origin, where the flow began.
 */
#pragma once

#include "unwinders/aarch64/aarch64.h"
#include "unwinders/aarch64/decode.h"

enum {
	A64_MAX_SAVES = 6,
	A64_MAX_WAITING = 24,
	A64_MAX_TARGETS = 128,
};

enum a64_value_kind {
	A64_UNKNOWN,
	A64_NUMBER, /* offset */
	A64_SUM, /* base + offset */
	A64_LOADED, /* *(base + offset) */
};

struct a64_value {
	uint8_t kind;
	uint8_t base;
	int32_t offset;
};

struct a64_save {
	struct a64_value address;
	struct a64_value value;
};

struct a64_path {
	uint64_t pc;
	struct a64_value registers[A64_ZERO + 1];
	struct a64_save saves[A64_MAX_SAVES]; /* What it stored from FP and the link register. */
	size_t save_count;
	int32_t highest_sp;
	bool passed_call; /* A call may never return, and then other code follows it. */
};

struct a64_flow {
	struct a64_reader *reader;
	int budget; /* Of instructions. */
	struct a64_path path; /* As it is before `next`. */
	struct a64_instruction next;
	struct a64_path waiting[A64_MAX_WAITING];
	size_t waiting_count;
	uint64_t targets[A64_MAX_TARGETS];
	size_t target_count;
};

static inline bool a64_is_sum(struct a64_value value, unsigned base)
{
	return value.kind == A64_SUM && value.base == base;
}

/* Whether the value is the one that the register had at the origin. */
static inline bool a64_is_original(struct a64_value value, unsigned number)
{
	return a64_is_sum(value, number) && value.offset == 0;
}

void a64_path_start(struct a64_path *path, uint64_t origin);
/* It leaves the PC alone. Returns false if the path has no room to note a store. */
bool a64_path_run(struct a64_path *path, const struct a64_instruction *instruction);
struct a64_value a64_path_stack_word(const struct a64_path *path, int32_t offset_from_sp);

void a64_flow_start(struct a64_flow *flow, struct a64_reader *reader, uint64_t origin, int budget);
/* These move to another instruction, and return false if none is left. The first runs `next`. */
bool a64_flow_step(struct a64_flow *flow);
bool a64_flow_leave_path(struct a64_flow *flow);

/* Returns where the path stored the register's original value, or an unknown address. */
struct a64_value a64_path_slot_of(const struct a64_path *path, unsigned number);
