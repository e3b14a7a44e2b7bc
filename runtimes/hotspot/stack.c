#include "runtimes/hotspot/stack.h"

#include "base/clock.h"
#include "runtimes/hotspot/step.h"

enum {
	FIRST_VERSION_WITH_VIRTUAL_THREADS = 19,
	MAX_CALLS = 2 * UNWIND_MAX_FRAMES, /* Of a stack, with those that are inlined. */
};

/*
 * If no caller can confirm a blob that is in doubt, it is believed only for a sample this recent.
 * Code that ran is freed only by a later collection or two sweeps, which seldom come so soon.
 */
#define MAX_UNCONFIRMED_AGE_NS NS_PER_SECOND

void jvm_stack_begin(struct jvm_stack *stack, struct jvm *jvm, uint64_t time_ns)
{
	stack->jvm = jvm;
	stack->time_ns = time_ns;
	stack->fault = JVM_FAULT_NONE;
	stack->has_met_java = stack->used_freed_blob = false;
	stack->inlined_count = stack->recheck_count = 0;
}

bool jvm_stack_confirm(struct jvm_stack *stack)
{
	if (stack->recheck_count)
		stack->used_freed_blob |= code_cache_recheck(&stack->jvm->code, stack->rechecks,
							     stack->recheck_count, stack->time_ns);
	while (stack->recheck_count)
		stack->rechecks[--stack->recheck_count]->awaits_recheck = false;
	return !stack->used_freed_blob;
}

static const struct jvm_frame *callee_of(const struct step *step)
{
	return step->arrival != ARRIVAL_INTERRUPTED && step->frame > step->walk->out->frames &&
			       step->frame[-1].rule.method == METHOD_HOTSPOT ?
		       step->note - 1 :
		       NULL;
}

static struct site *find_site(const struct step *step, uint64_t pc)
{
	struct jvm_stack *stack = step->stack;
	const struct jvm_frame *callee = callee_of(step);
	struct site *site = sites_find(&step->jvm->sites, pc, step->arrival, stack->time_ns,
				       callee ? callee->site : NULL);

	if (!site || site->blob->kind == BLOB_INTERPRETER || site->blob->awaits_recheck ||
	    !blob_needs_recheck(&step->jvm->code, site->blob))
		return site;
	site->blob->awaits_recheck = true;
	stack->rechecks[stack->recheck_count++] = site->blob;
	if (stack->recheck_count == JVM_MAX_PIECES)
		jvm_stack_confirm(stack);
	return site;
}

/* The frame of an nmethod that is no longer valid returns to a handler, and keeps its true PC. */
static struct site *find_true_site(const struct step *step)
{
	const struct unwind_frame *frame = step->frame;
	struct site *site = find_site(step, frame->pc);
	uint64_t pc;

	if (!site || step->arrival == ARRIVAL_INTERRUPTED ||
	    (frame->pc != site->blob->deopt_handlers[0] &&
	     frame->pc != site->blob->deopt_handlers[1]))
		return site;
	if (!snapshot_read(step->walk->snapshot, frame->sp + site->blob->original_pc_offset, &pc) ||
	    pc < site->blob->code || pc >= site->blob->end)
		return site;
	return find_site(step, pc);
}

static enum unwind_stop drop_frame(const struct step *step, enum jvm_fault fault)
{
	step->walk->out->count -= step->walk->out->count > 1;
	return step_fail(step, fault);
}

static bool is_stub(const struct jvm_frame *frame, enum stub_role role)
{
	return frame && frame->kind == JVM_FRAME_STUB && frame->site->blob->role == role;
}

/* Only these two call Java without being Java. */
static enum unwind_stop step_from_java_into_stub(const struct step *step, const struct site *site)
{
	if (site->blob->role == STUB_UPCALL)
		return step_by_way(step, &site->way);

	/* A virtual thread's oldest frame on the stack returns to a stub that fetches the next. */
	bool is_barrier = step->jvm->layout.version >= FIRST_VERSION_WITH_VIRTUAL_THREADS &&
			  site->blob->role == STUB_ROUTINES;
	return drop_frame(step, is_barrier ? JVM_FAULT_VIRTUAL_THREAD : JVM_FAULT_NO_CALLER);
}

/* Such a stub replaces its caller by interpreted frames, and fills them in only later. */
static bool is_deoptimizer(const struct jvm_frame *frame)
{
	return is_stub(frame, STUB_DEOPTIMIZER) && frame->site->blob->frame_bytes;
}

/* Whether the frame jumped to its callee. Its return address then follows no call, yet is true. */
static bool was_left_by_jump(const struct step *step)
{
	return step->jvm->machine.jumps_to_unlocker && is_stub(callee_of(step), STUB_UNLOCKER);
}

static enum unwind_stop take_step(const struct step *step)
{
	const struct unwind_frame *frame = step->frame;

	if (frame->pc == step->jvm->call_stub_return) {
		step->note->kind = JVM_FRAME_ENTRY;
		return step_by_frame_record(step, frame->fp + 2 * sizeof(uint64_t));
	}

	struct site *site = find_true_site(step);
	bool was_deoptimizing = is_deoptimizer(callee_of(step));
	if (was_deoptimizing && (!site || site->is_false || site->blob->kind != BLOB_COMPILED))
		return drop_frame(step, JVM_FAULT_DEOPTIMIZING);
	if (!site)
		return step_fail(step, JVM_FAULT_GONE);
	if (site->blob->kind == BLOB_INTERPRETER)
		return step_interpreted(step, site);

	*step->note = (struct jvm_frame){ site->stub_name ? JVM_FRAME_STUB : JVM_FRAME_JAVA,
					  .is_estimate = site->is_estimate, .site = site };
	if (site->stub_name && step->arrival == ARRIVAL_FROM_JAVA)
		return step_from_java_into_stub(step, site);
	if (site->is_false && !was_left_by_jump(step))
		return drop_frame(step, JVM_FAULT_NO_CALLER);
	if (is_deoptimizer(step->note) && step->arrival == ARRIVAL_INTERRUPTED)
		return step_fail(step, JVM_FAULT_DEOPTIMIZING);
	return step_by_way(step, &site->way);
}

bool jvm_stack_step(struct jvm_stack *stack, struct walk *walk, struct unwind_frame *frame,
		    enum unwind_stop *out)
{
	const struct code_heaps *heaps = &stack->jvm->code.heaps;
	if (!code_heaps_find(heaps, frame->pc))
		return false;

	struct step step = { stack,
			     stack->jvm,
			     walk,
			     frame,
			     &stack->frames[frame - walk->out->frames],
			     walk->next.is_return ? ARRIVAL_FROM_OTHER : ARRIVAL_INTERRUPTED };
	const struct jvm_frame *callee = callee_of(&step);
	if (callee && (callee->kind == JVM_FRAME_JAVA || callee->kind == JVM_FRAME_UNKNOWN))
		step.arrival = ARRIVAL_FROM_JAVA;

	*step.note = (struct jvm_frame){ .kind = JVM_FRAME_UNKNOWN };
	frame->rule.method = METHOD_HOTSPOT;
	*out = take_step(&step);

	/* Only a stub returns to native code. */
	bool is_java = step.note->kind == JVM_FRAME_JAVA;
	if (*out == STOP_NONE && is_java && !code_heaps_find(heaps, walk->next.pc))
		*out = step_fail(&step, JVM_FAULT_NO_CALLER);
	stack->has_met_java |= is_java;
	stack->inlined_count += is_java ? jvm_frame_call_count(step.note) - 1 : 0;
	if (*out == STOP_NONE &&
	    walk->out->count + stack->inlined_count + MAX_INLINED_CALLS > MAX_CALLS)
		*out = STOP_TOO_DEEP;
	return true;
}

/* A blob is sure only if nothing can have been freed there between the sample and a look at it. */
static bool is_in_doubt(const struct jvm_stack *stack, const struct jvm_frame *frame)
{
	const struct code_blob *blob = frame->site ? frame->site->blob : NULL;

	return blob && (stack->time_ns < blob->there_since_ns || blob->missed_ns ||
			blob_needs_recheck(&stack->jvm->code, blob));
}

/* `caller` is NULL unless it is a Java frame. Its bytecode says which method this one must be. */
static bool is_confirmed(const struct jvm_stack *stack, struct jvm_frame *frame,
			 struct jvm_frame *caller)
{
	const struct java_method *method =
		jvm_frame_calls(frame)[jvm_frame_call_count(frame) - 1].method;
	const struct java_call *call = caller ? jvm_frame_calls(caller) : NULL;
	enum call_check check = method && call && call->method ?
					java_method_check_call(&stack->jvm->methods, call->method,
							       call->bci, method) :
					CALL_IS_UNKNOWN;

	if (check != CALL_IS_UNKNOWN)
		return check == CALL_MATCHES;
	return stack->jvm->code.watch.polled_ns - stack->time_ns < MAX_UNCONFIRMED_AGE_NS;
}

/* Returns whether all have names. */
static bool find_methods(const struct jvm_stack *stack, struct jvm_frame *frame)
{
	struct java_call *calls = jvm_frame_calls(frame);
	bool are_named = true;

	for (struct java_call *call = calls; call < calls + jvm_frame_call_count(frame); call++) {
		call->method = java_method_find(&stack->jvm->methods, call->address, call->method,
						stack->time_ns);
		if (!java_method_was_there(call->method, stack->time_ns))
			call->method = NULL;
		are_named &= call->method != NULL;
	}
	return are_named;
}

/* Waits for memory once for all the methods, and not for each in turn. */
static void prefetch_methods(struct jvm_stack *stack, const struct unwound_stack *unwound)
{
	for (size_t i = 0; i < unwound->count; i++) {
		struct jvm_frame *frame = &stack->frames[i];

		if (unwound->frames[i].rule.method != METHOD_HOTSPOT ||
		    frame->kind != JVM_FRAME_JAVA)
			continue;
		for (size_t call = 0; call < jvm_frame_call_count(frame); call++)
			__builtin_prefetch(jvm_frame_calls(frame)[call].method);
	}
}

static enum jvm_fault why_unread(const struct jvm_memory *memory, bool lacks_method)
{
	if (memory->was_held_back)
		return JVM_FAULT_HELD_BACK;
	return !lacks_method || memory->failure || jvm_memory_has_class_counters(memory) ?
		       JVM_FAULT_GONE :
		       JVM_FAULT_UNCOUNTED;
}

void jvm_stack_name(struct jvm_stack *stack, const struct unwound_stack *unwound)
{
	struct jvm_frame *caller = NULL;
	bool lacks_method = false;
	bool has_broken_off = unwound->stop == STOP_BAD_RETURN_ADDRESS &&
			      unwound->frames[unwound->count - 1].rule.method == METHOD_HOTSPOT;

	if (has_broken_off)
		stack->fault = JVM_FAULT_NO_CALLER;

	/* A stack that breaks off in Java's code may have done so since that was replaced. */
	bool is_suspect = stack->fault == JVM_FAULT_NO_CALLER || stack->fault == JVM_FAULT_GONE;

	prefetch_methods(stack, unwound);
	for (size_t i = unwound->count; i-- > 0;) {
		struct jvm_frame *frame =
			unwound->frames[i].rule.method == METHOD_HOTSPOT ? &stack->frames[i] : NULL;
		bool is_named = !frame || frame->kind != JVM_FRAME_UNKNOWN;

		if (frame && frame->kind == JVM_FRAME_JAVA) {
			is_named = find_methods(stack, frame);
			lacks_method |= !is_named;
			if (is_in_doubt(stack, frame) &&
			    (is_suspect || !is_confirmed(stack, frame, caller))) {
				frame->kind = JVM_FRAME_UNKNOWN;
				is_named = false;
			}
		}
		if (frame && frame->site && !frame->site->blob->missed_ns)
			frame->site->blob->used_ns = stack->time_ns;
		caller = frame && frame->kind == JVM_FRAME_JAVA ? frame : NULL;
		is_suspect |= !is_named;
		if (!is_named && stack->fault == JVM_FAULT_NONE &&
		    unwound->stop != STOP_NOT_CAPTURED)
			stack->fault = JVM_FAULT_GONE;
	}
	if (stack->fault == JVM_FAULT_GONE)
		stack->fault = why_unread(&stack->jvm->memory, lacks_method);
	stack->jvm->memory.was_held_back = false;
}
