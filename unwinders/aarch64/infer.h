/* What the instructions ahead of a PC show of its frame. */
#pragma once

#include "unwinders/aarch64/flow.h"
#include "unwinders/rule.h"

/*
 * The rule for a flow's origin, given the caller's registers in terms of it. Returns false if no
 * flat rule can say that.
 */
bool a64_rule_from_values(struct a64_value sp, struct a64_value pc, struct a64_value fp,
			  struct unwind_rule *out);
/* The same, for a path that is about to return or to make a tail call. */
bool a64_rule_at_exit(const struct a64_flow *flow, struct unwind_rule *out);

/* Whether the straight code that leads to `pc` raises SP, and if asked, loads the link register. */
bool a64_follows_epilogue(struct a64_reader *reader, uint64_t pc, bool must_load_link);
/* Whether the flow is at a return, or at an indirect jump that is plainly a tail call. */
bool a64_is_at_exit(const struct a64_flow *flow);
/* Whether the code at `pc` is a prologue that has yet to point FP at its frame record. */
bool a64_is_before_record(struct a64_reader *reader, uint64_t pc);

static inline bool a64_makes_record(const struct a64_instruction *instruction)
{
	return instruction->operation == A64_ADD && instruction->target == AARCH64_FP &&
	       instruction->base == AARCH64_SP;
}

/* Such as nop, or a landing pad for BTI. */
static inline bool a64_is_hint(struct a64_reader *reader, uint64_t pc)
{
	return (a64_word_at(reader, pc) & 0xfffff01f) == 0xd503201f;
}

static inline bool a64_follows_call(struct a64_reader *reader, uint64_t pc)
{
	return a64_read(reader, pc - A64_LENGTH).operation == A64_CALL;
}

static inline bool a64_saves_record(const struct unwind_rule *rule)
{
	return rule->fp_offset && rule->pc_offset == rule->fp_offset + 8;
}
