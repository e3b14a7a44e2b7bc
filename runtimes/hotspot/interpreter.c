/*
 * The interpreter's frames. FP points at a frame record, and the method lies a fixed way below.
 *
 * Compiled code uses FP for data, or leaves it alone. So while the interpreter enters or leaves a
 * method, FP may point at a sound frame that is not the caller's, and must not be taken on trust.
 */
#include "runtimes/hotspot/step.h"

/* In bytes below FP. */
enum {
	WORD = sizeof(uint64_t),
	SENDER_SP_SLOT = WORD,
	CALLING_SP_SLOT = 2 * WORD, /* SP, while the method calls another; otherwise 0. */
	METHOD_SLOT = 3 * WORD,
};

static bool read_slot(const struct step *step, unsigned slot, uint64_t *out)
{
	return snapshot_read(step->walk->snapshot, step->frame->fp - slot, out);
}

static struct java_method *note_method(const struct step *step, uint64_t address)
{
	struct java_method *method =
		java_method_find(&step->jvm->methods, address, NULL, step->stack->time_ns);

	*step->note = (struct jvm_frame){ JVM_FRAME_JAVA, .interpreted = { address, method, -1 } };
	return method;
}

/* The frame's slot is written only before a call. In between, a register has the position. */
static void note_live_position(const struct step *step, const struct java_method *method,
			       bool is_calling)
{
	uint64_t position;

	if (!step_read_register(step, step->jvm->machine.bytecode_register, &position))
		step->note->is_estimate = !is_calling;
	else if (position - method->bytecode < method->bytecode_size)
		step->note->interpreted.bci = (int32_t)(position - method->bytecode);
}

/* Returns whether the slots are those of a method that can be read. */
static bool note_frame(const struct step *step, bool is_calling)
{
	uint64_t address = 0, position = 0;

	read_slot(step, METHOD_SLOT, &address);
	read_slot(step, step->jvm->machine.bytecode_slot, &position);

	const struct java_method *method = note_method(step, address);
	if (!method || !method->bytecode_size)
		return method;

	/* During a collection, JDK 8 keeps an index there. */
	uint64_t bci = position < method->bytecode_size && step->jvm->layout.version == 8 ?
			       position :
			       position - method->bytecode;
	if (bci >= method->bytecode_size) {
		step->note->kind = JVM_FRAME_UNKNOWN;
		return false;
	}
	step->note->interpreted.bci = (int32_t)bci;
	if (!step->stack->has_met_java && step->jvm->methods.wants_lines)
		note_live_position(step, method, is_calling);
	return true;
}

static enum unwind_stop leave_frame(const struct step *step)
{
	uint64_t sender_sp;

	if (!read_slot(step, SENDER_SP_SLOT, &sender_sp)) {
		step->note->kind = JVM_FRAME_UNKNOWN;
		return STOP_NOT_CAPTURED;
	}
	return step_by_frame_record(step, sender_sp);
}

static enum unwind_stop step_by_frame(const struct step *step)
{
	note_frame(step, true);
	return leave_frame(step);
}

/* A slot has its value once SP is below it, where the frame is made by pushing. */
static bool read_new_slot(const struct step *step, unsigned slot, unsigned source, uint64_t *out)
{
	bool is_written =
		!step->jvm->machine.arch->link && step->frame->fp - step->frame->sp >= slot;

	return is_written ? read_slot(step, slot, out) : step_read_register(step, source, out);
}

static enum unwind_stop step_by_new_frame(const struct step *step)
{
	const struct jvm_machine *machine = &step->jvm->machine;
	uint64_t method, sender_sp;

	if (!read_new_slot(step, METHOD_SLOT, machine->method_register, &method) ||
	    !read_new_slot(step, SENDER_SP_SLOT, machine->sender_sp_register, &sender_sp) ||
	    !note_method(step, method))
		return step_fail(step, JVM_FAULT_NO_CALLER);
	return step_by_frame_record(step, sender_sp);
}

/* Whether no frame lies between SP and the arguments of the call that the frame at FP makes. */
static bool is_at_call(const struct step *step, uint64_t calling_sp)
{
	/* From JDK 21, the slot counts words from FP. */
	if ((int64_t)calling_sp < 0)
		calling_sp = step->frame->fp + calling_sp * WORD;
	return !step->jvm->machine.arch->link && calling_sp - step->frame->sp <= WORD;
}

enum unwind_stop step_interpreted(const struct step *step, struct site *site)
{
	const struct unwind_frame *frame = step->frame;
	const struct jvm_machine *machine = &step->jvm->machine;
	uint64_t calling_sp = UINT32_MAX, method;

	if (step->arrival == ARRIVAL_FROM_JAVA)
		return step_by_frame(step);

	if (site->way.kind == WAY_IN_BARRIER) {
		*step->note = (struct jvm_frame){ JVM_FRAME_STUB, .site = site };
		return step_fail(step, JVM_FAULT_NO_CALLER);
	}

	/* An older frame would be in a call. */
	bool is_new = step->arrival == ARRIVAL_INTERRUPTED &&
		      (frame->fp - frame->sp < machine->whole_frame_bytes ||
		       site->way.kind == WAY_FILLS_FRAME);
	if (!is_new && frame->fp > frame->sp && read_slot(step, CALLING_SP_SLOT, &calling_sp) &&
	    !calling_sp && (note_frame(step, false) || step->jvm->memory.failure))
		return leave_frame(step);

	*step->note = (struct jvm_frame){ JVM_FRAME_STUB, .site = site };
	if (site->way.kind == WAY_INTO_METHOD &&
	    step_read_register(step, machine->method_register, &method))
		note_method(step, method);
	if (site->way.kind == WAY_INTO_METHOD || site->way.kind == WAY_OUT)
		return step_by_way(step, &site->way);
	if (is_new)
		return step_by_new_frame(step);
	if (site->way.kind == WAY_USES_FRAME || is_at_call(step, calling_sp))
		return step_by_frame(step);
	return step_fail(step, calling_sp ? JVM_FAULT_NO_CALLER : JVM_FAULT_GONE);
}
