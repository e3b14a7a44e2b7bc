#include "runtimes/hotspot/step.h"

bool step_read_register(const struct step *step, unsigned number, uint64_t *out)
{
	struct walk *walk = step->walk;
	const struct unwind_frame *frame = step->frame;

	if (number == walk->snapshot->arch->sp) {
		*out = frame->sp;
		return !walk->next.sp_is_loose;
	}
	if (number == walk->snapshot->arch->fp) {
		*out = frame->fp;
		return true;
	}
	/* Java code keeps no other register across a call. */
	if (step->arrival == ARRIVAL_FROM_JAVA)
		return false;
	walk_catch_up_registers(walk, frame - walk->out->frames);
	*out = walk->registers->values[number];
	return registers_know(walk->registers, number);
}

enum unwind_stop step_to_caller(const struct step *step, uint64_t pc, uint64_t sp, uint64_t fp)
{
	struct walk *walk = step->walk;

	/* SP stands still only in code without a frame, which has called nothing. */
	if (sp && sp < step->frame->sp + (step->arrival != ARRIVAL_INTERRUPTED)) {
		if (!step->jvm->machine.lends_unused_stack)
			return step_fail(step, JVM_FAULT_NO_CALLER);
		sp = 0; /* The caller is interpreted, so FP finds it. */
	}
	walk->next = (struct position){ .pc = pc & walk->address_bits,
					.sp = sp ?: step->frame->sp,
					.fp = fp,
					.is_return = true,
					.sp_is_loose = !sp };
	return STOP_NONE;
}

enum unwind_stop step_by_frame_record(const struct step *step, uint64_t sp)
{
	const struct snapshot *snapshot = step->walk->snapshot;
	uint64_t record = step->frame->fp, pc, fp;

	if (record < step->frame->sp)
		return step_fail(step, JVM_FAULT_NO_CALLER);
	if (!snapshot_read(snapshot, record, &fp) ||
	    !snapshot_read(snapshot, record + sizeof(uint64_t), &pc))
		return STOP_NOT_CAPTURED;
	return step_to_caller(step, pc, sp, fp);
}

static enum evaluation evaluate(const struct step *step, struct origin_value value, uint64_t *out)
{
	const struct snapshot *snapshot = step->walk->snapshot;
	uint64_t result;

	*out = 0;
	if (!value.is_known || !step_read_register(step, value.base, &result))
		return EVALUATION_NEEDS_REGISTER;
	if (value.is_loaded && !snapshot_read(snapshot, result + value.slot, &result))
		return EVALUATION_NEEDS_MEMORY;
	result += value.offset;
	if (value.is_address && !snapshot_read(snapshot, result, &result))
		return EVALUATION_NEEDS_MEMORY;
	*out = result;
	return EVALUATED;
}

enum unwind_stop step_by_way(const struct step *step, const struct way *way)
{
	uint64_t pc, sp, fp;
	enum evaluation result = evaluate(step, way->pc, &pc);

	if (way->kind == WAY_UNKNOWN || result == EVALUATION_NEEDS_REGISTER)
		return step_fail(step, JVM_FAULT_NO_CALLER);
	if (result != EVALUATED)
		return STOP_NOT_CAPTURED;
	evaluate(step, way->sp, &sp);
	evaluate(step, way->fp, &fp);
	return step_to_caller(step, pc, sp, fp);
}
