#include "unwinders/walk.h"

#include "unwinders/go.h"
#include "unwinders/libgcc.h"

enum {
	MAX_FRAME_BYTES = 8 << 20 /* An address further from SP is on another stack. */
};

static void set_frame_registers(const struct arch *arch, const struct unwind_frame *frame,
				struct registers *registers)
{
	registers_set(registers, arch->pc, frame->pc);
	registers_set(registers, arch->sp, frame->sp);
	if (frame->fp)
		registers_set(registers, arch->fp, frame->fp);
}

static const struct unwind_row *row_of(const struct unwind_frame *frame, enum unwind_method method)
{
	const struct code_region *region = frame->region;

	if (!region || region->kind != REGION_BINARY)
		return NULL;
	return unwind_table_row(region->table, method, frame->pc - region->bias,
				frame->runtime_addr != frame->pc);
}

/* Returns the row that the step from this frame agreed with, or NULL. */
static const struct unwind_row *row_of_step(const struct unwind_frame *frame)
{
	const struct unwind_rule *rule = &frame->rule;

	if (rule->method == METHOD_GO || frame->followed_fp ||
	    (rule->flags & (RULE_CORRECTED | RULE_FP_RESTORED)))
		return NULL;
	return row_of(frame, rule->method == METHOD_FP ? METHOD_FP : METHOD_DWARF);
}

void walk_catch_up_registers(struct walk *walk, size_t wanted_frame)
{
	const struct snapshot *snapshot = walk->snapshot;

	for (; walk->registers_frame < wanted_frame; walk->registers_frame++) {
		const struct unwind_frame *frame = &walk->out->frames[walk->registers_frame];
		struct registers caller = { 0 };
		bool known;

		if (frame->rule.kind == RULE_SIGNAL_RETURN) {
			known = snapshot_read_signal_frame(
				snapshot, frame->sp + frame->rule.cfa_offset, &caller);
		} else {
			const struct unwind_row *row = row_of_step(frame);

			known = row &&
				row_apply(row, snapshot, walk->registers, &caller) == EVALUATED;
		}
		*walk->replayed = known ? caller : (struct registers){ 0 };
		set_frame_registers(snapshot->arch, frame + 1, walk->replayed);
		walk->registers = walk->replayed;
	}
}

void walk_move_to(struct walk *walk, const struct registers *caller)
{
	const struct arch *arch = walk->snapshot->arch;

	walk->next.pc = caller->values[arch->pc];
	walk->next.sp = caller->values[arch->sp];
	walk->next.fp = registers_know(caller, arch->fp) ? caller->values[arch->fp] : 0;
	if (arch->link && registers_know(caller, arch->link)) {
		walk->link = caller->values[arch->link];
		walk->link_frame = walk->out->count;
	}
}

/*
 * A caller's frame lies above its callee's, unless it is on another stack. `sp` is the caller's.
 * Going down to a frame that has been passed would repeat the frames from there.
 */
static bool may_be_callers_sp(const struct walk *walk, const struct unwind_frame *frame,
			      uint64_t sp)
{
	const struct stack_window *stack = &walk->snapshot->stack;

	/* perf does not tell that a thread runs Go, whose other stack may lie below this one. */
	if (sp > frame->sp || walk->snapshot->runs_go || frame->rule.method == METHOD_GO)
		return true;
	if (frame->sp - stack->address < stack->size && sp - stack->address < stack->size)
		return false;
	for (const struct unwind_frame *passed = walk->out->frames; passed <= frame; passed++)
		if (passed->sp == sp)
			return false;
	return true;
}

static enum unwind_stop step_by_row(struct walk *walk, const struct unwind_frame *frame)
{
	const struct snapshot *snapshot = walk->snapshot;
	const struct unwind_row *row = row_of(frame, frame->rule.method);
	struct registers callee = { 0 }, caller;

	if (!row)
		return STOP_BAD_RULE;

	set_frame_registers(snapshot->arch, frame, &callee);
	enum evaluation result = row_apply(row, snapshot, &callee, &caller);
	if (result == EVALUATION_NEEDS_REGISTER ||
	    (result == EVALUATED && !registers_know(&caller, snapshot->arch->fp))) {
		walk_catch_up_registers(walk, frame - walk->out->frames);
		row = row_of(frame, frame->rule.method);
		result = row ? row_apply(row, snapshot, walk->registers, &caller) :
			       EVALUATION_INVALID;
	}
	if (result != EVALUATED)
		return result == EVALUATION_NEEDS_MEMORY ? STOP_NOT_CAPTURED : STOP_BAD_RULE;

	walk_move_to(walk, &caller);
	if (frame->rule.flags & RULE_FP_RESTORED)
		walk->next.fp = frame->fp;
	/*
	 * OCaml's tables do not say that a function saved FP. It did if FP points just below the
	 * return address, and the caller's FP is then stored there.
	 */
	uint64_t record = walk->next.sp - 2 * (uint64_t)snapshot->arch->word_size;
	if (walk->next.fp == record && !snapshot_read(snapshot, record, &walk->next.fp))
		walk->next.fp = 0;
	/* SP stands still only while the return address is in a register, as in vfork. */
	bool is_sound = may_be_callers_sp(walk, frame, walk->next.sp) ||
			(walk->next.sp == frame->sp && walk->next.pc != frame->pc);
	return is_sound || row->is_signal_frame ? STOP_NONE : STOP_BAD_RULE;
}

static enum unwind_stop step_flat(struct walk *walk, const struct unwind_frame *frame)
{
	const struct unwind_rule *rule = &frame->rule;
	uint64_t cfa = (rule->kind == RULE_FROM_FP ? frame->fp : frame->sp) + rule->cfa_offset;
	uint64_t slots = rule->kind == RULE_GO_FRAME ?
				 go_slot_base(walk->snapshot->arch, rule, frame->sp) :
				 cfa;
	uint64_t fp_slot = slots + rule->fp_offset;

	if (!may_be_callers_sp(walk, frame, cfa))
		return STOP_BAD_RULE;
	if (!snapshot_read(walk->snapshot, slots + rule->pc_offset, &walk->next.pc))
		return cfa > frame->sp || walk->snapshot->runs_go ? STOP_NOT_CAPTURED :
								    STOP_BAD_RULE;

	bool fp_was_saved =
		rule->kind == RULE_GO_FRAME ? frame->fp == fp_slot : rule->fp_offset != 0;
	/* A table goes on naming the slot after an epilogue has popped it. */
	if (fp_was_saved && !snapshot_read(walk->snapshot, fp_slot, &walk->next.fp))
		walk->next.fp = walk->snapshot->is_bare && fp_slot < frame->sp ? frame->fp : 0;
	walk->next.sp = cfa;
	return STOP_NONE;
}

static bool knows_link(const struct walk *walk)
{
	return walk->link_frame == walk->out->count - 1;
}

static enum unwind_stop step_by_link(struct walk *walk, const struct unwind_frame *frame)
{
	const struct unwind_rule *rule = &frame->rule;
	uint64_t cfa = (rule->kind == RULE_FROM_LINK ? frame->sp : frame->fp) + rule->cfa_offset;

	if (!knows_link(walk) && frame->rule.method == METHOD_GO)
		return STOP_SWITCHING;
	if (!knows_link(walk) || cfa < frame->sp)
		return STOP_BAD_RULE;
	if (rule->fp_offset &&
	    !snapshot_read(walk->snapshot, cfa + rule->fp_offset, &walk->next.fp))
		walk->next.fp = 0;
	walk->next.pc = walk->link;
	walk->next.sp = cfa;
	return STOP_NONE;
}

/* Whether FP and the link register are still, or again, as the caller left them. */
static bool is_outside_record(const struct walk *walk, const struct unwind_frame *frame)
{
	const struct unwind_rule *rule = &frame->rule;

	if (!walk->snapshot->arch->frame_record_floats || !knows_link(walk))
		return false;
	if ((rule->kind == RULE_FROM_LINK && !rule->fp_offset) ||
	    (rule->flags & RULE_BEFORE_RECORD))
		return true;

	bool has_record = rule->kind == RULE_FROM_SP && (rule->flags & RULE_HAS_RECORD);
	return (has_record || rule->kind == RULE_FROM_LINK) &&
	       frame->fp > frame->sp + rule->cfa_offset + rule->fp_offset;
}

static bool points_at_slot(const struct unwind_frame *frame)
{
	return frame->fp == frame->sp + frame->rule.cfa_offset + frame->rule.fp_offset;
}

static enum unwind_stop step_by_frame_pointer(struct walk *walk, struct unwind_frame *frame)
{
	const struct snapshot *snapshot = walk->snapshot;
	const struct unwind_rule *rule = &frame->rule;
	uint64_t fp = frame->fp, word = snapshot->arch->word_size;

	if (snapshot->arch->frame_records_vary)
		return STOP_NO_UNWIND_DATA;
	if (is_outside_record(walk, frame)) {
		walk->next.pc = walk->link;
		walk->next.fp = fp;
		walk->next.sp_is_loose = true;
		frame->rule.method = METHOD_FP;
		return STOP_NONE;
	}
	/* The kernel's record holds the interrupted link register, which may be stale. */
	if (rule->kind == RULE_SIGNAL_RETURN && snapshot->arch->find_signal_frame) {
		if (!snapshot_read(snapshot, fp, &fp))
			return STOP_NO_UNWIND_DATA;
		walk->next.is_return = true;
	}
	if ((fp & (word - 1)) != 0 ||
	    (fp < frame->sp && !may_be_callers_sp(walk, frame, fp + 2 * word)) ||
	    ((rule->flags & RULE_FP_AT_OFFSET) && !points_at_slot(frame)))
		return STOP_NO_UNWIND_DATA;
	if (!snapshot_read(snapshot, fp, &walk->next.fp) ||
	    !snapshot_read(snapshot, fp + word, &walk->next.pc))
		return rule->flags & RULE_PROVEN ? STOP_NOT_CAPTURED : STOP_NO_UNWIND_DATA;

	walk->next.sp_is_loose = snapshot->arch->frame_record_floats;
	walk->next.sp = snapshot->arch->sp_above_frame ?
				snapshot->arch->sp_above_frame(snapshot, fp) :
				fp + 2 * word;
	frame->rule.method = METHOD_FP;
	frame->followed_fp = true;
	return STOP_NONE;
}

static enum unwind_stop step_over_signal(struct walk *walk, const struct unwind_frame *frame)
{
	struct registers interrupted;

	if (!snapshot_read_signal_frame(walk->snapshot, frame->sp + frame->rule.cfa_offset,
					&interrupted))
		return STOP_NOT_CAPTURED;
	walk_move_to(walk, &interrupted);
	return STOP_NONE;
}

static enum unwind_stop step_over_handover(struct walk *walk, const struct unwind_frame *frame)
{
	uint64_t cfa = frame->fp + frame->rule.cfa_offset;

	if (!libgcc_find_return_address(walk->snapshot, frame->sp, frame->fp, cfa, &walk->next.pc))
		return STOP_SWITCHING;
	walk->next.sp = cfa;
	walk->next.fp = 0;
	walk->passed_handover = true;
	return STOP_NONE;
}

static enum unwind_stop step_by_rule(struct walk *walk, struct unwind_frame *frame)
{
	switch (frame->rule.kind) {
	case RULE_FROM_SP:
	case RULE_FROM_FP:
	case RULE_GO_FRAME:
		return step_flat(walk, frame);
	case RULE_CHECKED_FRAME:
		return frame->fp == frame->sp + frame->rule.cfa_offset + frame->rule.pc_offset ?
			       step_flat(walk, frame) :
			       STOP_NO_UNWIND_DATA;
	case RULE_THUMB:
		return STOP_THUMB;
	case RULE_FROM_LINK_AND_FP:
	case RULE_FROM_LINK:
		return step_by_link(walk, frame);
	case RULE_ROW:
		return step_by_row(walk, frame);
	case RULE_SIGNAL_RETURN:
		return step_over_signal(walk, frame);
	case RULE_GO_SWITCH:
		/* A function calls morestack before it has a frame. The way back is in its `g`. */
		if ((frame->rule.flags & RULE_GO_MAY_BE_ROOT) && walk->goroutine.link) {
			walk->link = walk->goroutine.link;
			walk->link_frame = walk->out->count;
		}
		return go_step_over_switch(walk->snapshot, frame, &walk->goroutine, &walk->next);
	case RULE_HANDOVER:
		return step_over_handover(walk, frame);
	case RULE_FRAME_POINTER:
		return step_by_frame_pointer(walk, frame);
	default:
		return STOP_SWITCHING;
	}
}

/* Finds a loose SP from FP. Returns false if the frame's rule needs SP, and it cannot be had. */
static bool settle_sp(const struct walk *walk, struct unwind_frame *frame)
{
	const struct snapshot *snapshot = walk->snapshot;
	const struct unwind_rule *rule = &frame->rule;
	uint64_t sp;

	switch (rule->kind) {
	case RULE_FROM_SP:
		if (!(rule->flags & RULE_HAS_RECORD))
			return false;
		sp = frame->fp - rule->fp_offset - rule->cfa_offset;
		break;
	case RULE_GO_FRAME:
		sp = frame->fp - rule->fp_offset;
		break;
	case RULE_SIGNAL_RETURN:
		if (!snapshot->arch->find_signal_frame(snapshot, frame->fp, &sp))
			return false;
		break;
	case RULE_ROW:
	case RULE_GO_SWITCH:
		return false;
	default:
		return true;
	}
	if (!frame->fp || (sp < frame->sp && !snapshot->runs_go))
		return false;
	frame->sp = sp;
	return true;
}

/* A function that saved FP and did not go on to use it for its frame has put data in it. */
static bool has_reused_fp(const struct unwind_frame *frame)
{
	return frame->rule.kind == RULE_FROM_SP && frame->rule.fp_offset != 0 &&
	       !(frame->rule.flags & RULE_HAS_RECORD) && frame->runtime_addr != frame->pc;
}

/*
 * perf's copy often ends at a function without a frame record, whose caller the chain lacks. Where
 * calls leave a link, FP is always an older frame's in such a function.
 */
static bool would_hide_caller(const struct snapshot *snapshot, const struct unwind_frame *frame)
{
	const struct unwind_rule *rule = &frame->rule;

	if (!snapshot->is_bare && !snapshot->arch->link)
		return false;
	/* Only an interrupted frame is sure to have true addresses. */
	if (rule->kind == RULE_GO_FRAME && frame->runtime_addr == frame->pc &&
	    !snapshot->arch->link)
		return frame->fp != go_slot_base(snapshot->arch, rule, frame->sp) + rule->fp_offset;
	return rule->kind == RULE_FROM_SP && !(rule->flags & RULE_HAS_RECORD);
}

static enum unwind_stop leave_faked_call(struct walk *walk, const struct unwind_frame *frame)
{
	if (!walk->snapshot->arch->link || !(frame->rule.flags & RULE_INTERRUPTS))
		return STOP_NONE;
	walk->link_frame = walk->out->count;
	return go_undo_faked_call(walk->snapshot, &walk->next, &walk->link) ? STOP_NONE :
									      STOP_SWITCHING;
}

static bool is_at_return_address(struct walk *walk)
{
	const struct code_region *region = walk_find_region(walk, walk->next.pc);
	struct unwind_rule rule;

	if (!region || region->kind != REGION_BINARY)
		return region;
	return unwind_table_rule(region->table, walk->next.pc - region->bias, true, &rule) &&
	       !(rule.flags & RULE_NOT_AFTER_CALL);
}

/* An x86 rule that was inferred past a call or an indirect jump may be another function's. */
static bool is_guess(const struct walk *walk, const struct unwind_frame *frame)
{
	const struct unwind_rule *rule = &frame->rule;

	return rule->method == METHOD_FP && frame->region && walk->snapshot->arch->infer_row &&
	       rule->kind != RULE_FRAME_POINTER && !(rule->flags & RULE_PROVEN);
}

/* If the guess leads to no return address, the frame is left with its frame pointer. */
static bool step_by_guess(struct walk *walk, struct unwind_frame *frame)
{
	struct position start = walk->next;

	if (walk->preference != PREFER_FP && step_by_rule(walk, frame) == STOP_NONE &&
	    is_at_return_address(walk))
		return true;
	walk->next = start;
	frame->rule = (struct unwind_rule){ .kind = RULE_FRAME_POINTER,
					    .flags = frame->rule.flags & RULE_ENTRY_CODE };
	return false;
}

/*
 * A coroutine's first frame keeps the FP of whoever made it, whose frames may be long gone. So FP
 * is followed to another stack only from a function that is known to return there, or from a JIT's.
 */
static bool fp_may_be_inherited(const struct walk *walk, const struct unwind_frame *frame)
{
	const struct snapshot *snapshot = walk->snapshot;
	const struct unwind_rule *rule = &frame->rule;
	bool has_true_addresses =
		!snapshot->is_bare || frame->sp - snapshot->stack.address <= snapshot->stack.size;
	bool has_no_frame = rule->kind == RULE_FRAME_POINTER ||
			    (rule->kind == RULE_FROM_SP && !(rule->flags & RULE_HAS_RECORD));

	return frame->fp - frame->sp > MAX_FRAME_BYTES && has_no_frame && has_true_addresses &&
	       frame->region && frame->region->kind == REGION_BINARY && !snapshot->runs_go &&
	       rule->method != METHOD_GO && walk->preference != PREFER_FP;
}

enum unwind_stop walk_step(struct walk *walk, struct unwind_frame *frame)
{
	enum unwind_stop stop = STOP_NOT_CAPTURED;
	bool only_fp = walk->preference == PREFER_FP;

	if (frame->rule.kind == RULE_FRAME_POINTER && !is_outside_record(walk, frame) &&
	    fp_may_be_inherited(walk, frame))
		return STOP_NO_UNWIND_DATA;
	if ((frame->rule.flags & RULE_FP_AT_OFFSET) && points_at_slot(frame))
		frame->rule.flags |= RULE_PROVEN;
	walk->next.is_return = !(frame->rule.flags & RULE_INTERRUPTS);
	if (is_guess(walk, frame) && step_by_guess(walk, frame)) {
		stop = STOP_NONE;
	} else if (!only_fp && (!walk->next.sp_is_loose || settle_sp(walk, frame))) {
		walk->next.sp_is_loose = false;
		stop = step_by_rule(walk, frame);
	}
	if (stop == STOP_NONE && !walk->next.is_return && frame->rule.method == METHOD_GO)
		stop = leave_faked_call(walk, frame);
	if (stop != STOP_NONE && walk->passed_handover && !frame->fp)
		return STOP_SWITCHING;

	/* The chain carries the stack on where the bytes end. */
	if (stop == STOP_NOT_CAPTURED && frame->rule.kind != RULE_SIGNAL_RETURN &&
	    !has_reused_fp(frame) && !fp_may_be_inherited(walk, frame) &&
	    (only_fp || !would_hide_caller(walk->snapshot, frame)) &&
	    step_by_frame_pointer(walk, frame) == STOP_NONE) {
		frame->rule.flags &= ~RULE_PROVEN;
		stop = STOP_NONE;
	}

	walk->next.pc &= walk->address_bits;
	walk->left_the_tables |= stop == STOP_NONE && frame->rule.method == METHOD_FP;
	return stop;
}
