/*
 * Runs instructions without their data. Every value is known, if at all, in terms of the registers
 * and the memory at the origin, where the path began.
 */
#pragma once

#include "unwinders/row.h"
#include "unwinders/x86/decode.h"

enum {
	X86_MAX_STORES = 24,
};

enum x86_value_kind {
	X86_UNKNOWN,
	X86_SUM, /* base + offset */
	X86_LOADED, /* *(base + slot) + offset */
};

struct x86_value {
	uint8_t kind;
	/*
	 * A register at the origin. Each higher number stands for an SP that the path computed, as
	 * by aligning it. That value is unknown, but slots can still be counted from it.
	 */
	uint8_t base;
	int32_t slot;
	int32_t offset;
};

struct x86_store {
	struct x86_value address;
	struct x86_value value;
};

struct x86_state {
	struct x86_value registers[X86_REGISTER_COUNT];
	/* The address that each register was loaded from, if the origin's memory still holds it. */
	struct x86_value sources[X86_REGISTER_COUNT];
	struct x86_store stores[X86_MAX_STORES]; /* To the stack. */
	uint8_t store_count;
	bool forgot_stores;
	uint8_t last_base;
};

/* Whether the two are known to lie a constant distance apart. */
static inline bool x86_are_related(struct x86_value left, struct x86_value right)
{
	return left.kind != X86_UNKNOWN && left.kind == right.kind && left.base == right.base &&
	       left.slot == right.slot;
}

static inline bool x86_is_sum(struct x86_value value, unsigned base)
{
	return value.kind == X86_SUM && value.base == base;
}

static inline bool x86_is_from_sp_or_fp(struct x86_value value)
{
	return x86_is_sum(value, X86_SP) || x86_is_sum(value, X86_FP);
}

struct x86_value x86_plus(struct x86_value value, int64_t distance);

/* Takes an enum x86_register. */
uint8_t x86_dwarf_number(const struct arch *arch, unsigned number);

void x86_state_init(struct x86_state *state);
/* Calls count as changing nothing: code that needs a register after one knows that it survives. */
void x86_state_run(struct x86_state *state, const struct x86_instruction *instruction, int word);
void x86_state_lose_sp(struct x86_state *state);
/* Returns what the path has stored at the address, or NULL. */
const struct x86_value *x86_state_stored(const struct x86_state *state, struct x86_value address);
/* Makes the origin's row, for a path that is about to return by the address in `slot`. */
void x86_state_to_row(const struct x86_state *state, struct x86_value slot, const struct arch *arch,
		      struct unwind_row *out);
