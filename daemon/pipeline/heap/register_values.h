/* Each register's value, in terms of the registers at an earlier instruction. */
#pragma once

#include "bpf/heap.h"
#include "unwinders/probe_step.h"

enum {
	VALUE_UNKNOWN = PROBE_CONSTANT + 1 /* As a base. */
};

struct values {
	struct value {
		uint8_t base;
		int64_t offset;
	} of[PROBE_CONSTANT + 1];
};

struct values values_unchanged(void);
void values_apply(struct values *values, const struct probe_step *step);
/* Takes a bit for each register. */
void values_forget(struct values *values, uint32_t registers);
/* Keeps only what is also true on another path. Returns whether anything was lost. */
bool values_meet(struct values *values, const struct values *other);

struct heap_value value_for_probe(const struct probe_machine *machine, struct value value);
/* Finds where the value is now that a register had at first. Returns false if it is gone. */
bool values_find_original(const struct probe_machine *machine, const struct values *values,
			  uint8_t original, struct heap_value *out);
