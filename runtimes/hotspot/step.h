/* One step of a walk through HotSpot's code: what stack.c and interpreter.c share. */
#pragma once

#include "runtimes/hotspot/stack.h"

struct step {
	struct jvm_stack *stack;
	struct jvm *jvm;
	struct walk *walk;
	struct unwind_frame *frame;
	struct jvm_frame *note;
	enum arrival arrival;
};

static inline enum unwind_stop step_fail(const struct step *step, enum jvm_fault fault)
{
	step->stack->fault = fault;
	return STOP_RUNTIME;
}

/* Returns false if the register's value in this frame is not known. */
bool step_read_register(const struct step *step, unsigned number, uint64_t *out);

/* `sp` is 0 if it is not known, which does no harm if the caller's frame is found by FP. */
enum unwind_stop step_to_caller(const struct step *step, uint64_t pc, uint64_t sp, uint64_t fp);
enum unwind_stop step_by_frame_record(const struct step *step, uint64_t sp);
enum unwind_stop step_by_way(const struct step *step, const struct way *way);

enum unwind_stop step_interpreted(const struct step *step, struct site *site);
