#include "unwinders/unwind.h"

#include "unwinders/arch.h"
#include "unwinders/belief.h"
#include "unwinders/plain_steps.h"
#include "unwinders/signal_switch.h"
#include "unwinders/walk.h"

enum {
	ENTRY_STACK_SLACK = 256, /* Entry code aligns SP and pushes a few words. */
};

/*
 * qemu-user has no vDSO, and lets handlers return to the start of an anonymous page. No call
 * precedes that address, and the signal frame on the stack confirms it.
 */
static bool is_anonymous_trampoline(const struct walk *walk, const struct code_region *region)
{
	const struct snapshot *snapshot = walk->snapshot;
	const struct position *at = &walk->next;
	uint64_t sp;

	return region->kind == REGION_GENERATED && at->is_return && at->pc == region->start &&
	       snapshot->arch->find_signal_frame &&
	       snapshot->arch->find_signal_frame(snapshot, at->fp, &sp) &&
	       (sp == at->sp || at->sp_is_loose);
}

static bool is_built_into_runtime(const struct walk *walk, const struct unwind_frame *frame)
{
	const struct runtime_code *runtime = &walk->code->runtime;
	const struct code_region *region = frame->region;

	return region->kind == REGION_BINARY && region->table == runtime->table &&
	       frame->pc - region->bias - runtime->built_in.start <
		       runtime->built_in.end - runtime->built_in.start;
}

/* Fills in a frame for the next position, or says why it is not a frame. */
static enum unwind_stop locate(struct walk *walk, struct unwind_frame *frame)
{
	const struct position *at = &walk->next;
	const struct code_region *region = walk_find_region(walk, at->pc);
	uint64_t pc = at->pc & ~(uint64_t)walk->snapshot->arch->mode_bit;

	*frame = (struct unwind_frame){ .runtime_addr = pc - at->is_return,
					.region = region,
					.pc = pc,
					.sp = at->sp,
					.fp = at->fp,
					.rule.kind = RULE_FRAME_POINTER };
	/* A call may be the last instruction of its mapping. */
	if (!region && at->is_return)
		region = frame->region = walk_find_region(walk, frame->runtime_addr);
	/* The step is unproven, so what follows counts only if it leads to a root. */
	if (!region && !at->is_return && walk->snapshot->may_have_jumped_astray) {
		frame->rule = walk->snapshot->arch->rule_after_call;
		return STOP_NONE;
	}
	if (!region)
		return at->is_return ? STOP_BAD_RETURN_ADDRESS : STOP_UNKNOWN_CODE;
	if (region->kind == REGION_PROBE)
		return STOP_PROBED;
	if (is_anonymous_trampoline(walk, region)) {
		frame->runtime_addr = at->pc;
		frame->rule = (struct unwind_rule){ .kind = RULE_SIGNAL_RETURN,
						    .method = METHOD_DWARF,
						    .flags = RULE_INTERRUPTS | RULE_PLANTED };
	}
	if (region->trampolines.stride)
		frame->rule = python_trampoline_rule(region->trampolines, pc - region->start);
	if (region->kind != REGION_BINARY || is_built_into_runtime(walk, frame))
		return STOP_NONE;

	if (!unwind_table_rule(region->table, at->pc - region->bias, at->is_return, &frame->rule))
		return STOP_UNREADABLE;
	if (frame->rule.flags & RULE_PLANTED)
		frame->runtime_addr = at->pc;
	else if ((frame->rule.flags & RULE_NOT_AFTER_CALL) && walk->out->count > 0)
		return STOP_BAD_RETURN_ADDRESS;
	return STOP_NONE;
}

static bool is_new_thread(struct walk *walk, const struct unwind_frame *frame)
{
	unsigned result = walk->snapshot->arch->result;

	walk_catch_up_registers(walk, frame - walk->out->frames);
	return registers_know(walk->registers, result) && walk->registers->values[result] == 0;
}

/* A program starts with argc at SP, then as many pointers to text further up, and then a null. */
static bool is_near_arguments(const struct snapshot *snapshot, uint64_t sp)
{
	uint64_t word = snapshot->arch->word_size, count, first, end;

	for (uint64_t at = sp; at - sp <= ENTRY_STACK_SLACK; at += word)
		if (snapshot_read(snapshot, at, &count) && count && count < UINT16_MAX &&
		    snapshot_read(snapshot, at + word, &first) && first > at &&
		    snapshot_read(snapshot, at + (count + 1) * word, &end) && end == 0)
			return true;
	return false;
}

static bool is_outermost(struct walk *walk, const struct unwind_frame *frame)
{
	uint64_t from_start = frame->sp - walk->snapshot->initial_sp + ENTRY_STACK_SLACK;

	if ((frame->rule.flags & RULE_ENTRY_CODE) &&
	    (from_start / 2 <= ENTRY_STACK_SLACK || (walk->next.sp_is_loose && !frame->fp)))
		return true;
	if ((frame->rule.flags & RULE_ENTRY_CODE) && walk->snapshot->is_bare &&
	    is_near_arguments(walk->snapshot, frame->sp))
		return true;
	/* Goroutines are not sought in a 32-bit process either. */
	if ((frame->rule.flags & RULE_GO_MAY_BE_ROOT) &&
	    (walk->snapshot->is_bare || walk->snapshot->arch->word_size == sizeof(uint32_t)))
		return walk->passed_scheduler;
	if (frame->rule.flags & RULE_ROOT_IN_CHILD)
		return is_new_thread(walk, frame);
	if (frame->rule.flags & RULE_GO_MAY_BE_ROOT)
		return !walk->goroutine.pc && !goroutine_holds(&walk->goroutine, frame->sp);
	return frame->rule.kind == RULE_OUTERMOST;
}

/* Erlang's JIT runs each process on a stack of its own, and ends that one's chain with a zero. */
static bool ends_chain_of_jit(const struct walk *walk, const struct unwind_frame *frame)
{
	const struct snapshot *snapshot = walk->snapshot;
	bool is_whole = snapshot->stack.size && !snapshot->second_stack.size;
	bool is_off_own_stack =
		snapshot->on_fiber ||
		(is_whole && frame->sp - snapshot->stack.address >= snapshot->stack.size);

	return !frame->fp && walk->out->count > 1 && frame[-1].followed_fp && is_off_own_stack &&
	       !snapshot->is_bare && frame->region->kind == REGION_GENERATED && frame[-1].region &&
	       frame[-1].region->kind == REGION_GENERATED;
}

/*
 * Ruby and many libraries start a fiber with a return address of zero. No table says that this is
 * the root, and a wrong rule can read a zero too, so such a stack is not called exact.
 */
static bool has_left_fiber(const struct walk *walk)
{
	return walk->snapshot->on_fiber && !walk->next.pc && walk->next.is_return &&
	       walk->out->frames[walk->out->count - 1].rule.method != METHOD_FP;
}

static bool is_stepped_by_runtime(struct walk *walk, struct unwind_frame *frame,
				  enum unwind_stop *out)
{
	const struct runtime_code *runtime = &walk->code->runtime;

	return runtime->step && frame->region && frame->rule.kind == RULE_FRAME_POINTER &&
	       (frame->region->kind == REGION_GENERATED || is_built_into_runtime(walk, frame)) &&
	       runtime->step(runtime->context, walk, frame, out);
}

static enum unwind_stop walk_frames(struct walk *walk)
{
	struct unwound_stack *out = walk->out;
	size_t steps = take_plain_steps(walk, UNWIND_MAX_FRAMES);

	if (steps && has_left_fiber(walk)) {
		walk->left_the_tables = true;
		return STOP_NONE;
	}
	for (; steps < UNWIND_MAX_FRAMES; steps++) {
		struct unwind_frame *frame = &out->frames[out->count];
		enum unwind_stop stop = locate(walk, frame);

		if (stop != STOP_NONE) {
			out->count += out->count == 0;
			return stop;
		}
		out->count++;
		if (frame->rule.flags & RULE_GO_SCHEDULER) {
			walk->goroutine.pc = 0;
			walk->passed_scheduler = true;
		}
		if (is_stepped_by_runtime(walk, frame, &stop)) {
			if (stop != STOP_NONE)
				return stop;
			continue;
		}
		if (is_outermost(walk, frame))
			return STOP_NONE;
		if (ends_chain_of_jit(walk, frame)) {
			frame->runtime_addr = frame->pc; /* No call made this return address. */
			return STOP_NONE;
		}

		stop = walk_step(walk, frame);
		if (stop != STOP_NONE)
			return stop;
		if ((frame->rule.flags & RULE_GO_HIDDEN) && out->count > 1)
			out->count--;
		steps += take_plain_steps(walk, UNWIND_MAX_FRAMES - steps - 1);
		if (has_left_fiber(walk)) {
			walk->left_the_tables = true;
			return STOP_NONE;
		}
	}
	return STOP_TOO_DEEP;
}

/* Returns why the stack ends where it then does. */
static enum unwind_stop drop_doubtful_frames(struct walk *walk, enum unwind_stop stop)
{
	struct unwound_stack *out = walk->out;

	if (stop == STOP_TOO_DEEP)
		return stop;

	size_t believed = believed_frame_count(out, walk->preference);
	const struct unwind_frame *last = &out->frames[believed - 1];
	bool drops_frames = believed < out->count;
	out->count = believed;
	if (walk->preference == PREFER_FP)
		return stop == STOP_UNKNOWN_CODE ? stop : STOP_NO_FRAME_POINTER;
	if (last->region && last->region->kind == REGION_UNREADABLE)
		return STOP_UNREADABLE;
	if (!drops_frames && (!last->followed_fp || last->rule.method == METHOD_V8))
		return stop;

	bool had_rule = last->followed_fp && last->rule.kind != RULE_FRAME_POINTER;
	return had_rule ? STOP_NOT_CAPTURED : STOP_NO_UNWIND_DATA;
}

/*
 * Through perf, a system call is a guess from the registers, and a page fault or an interrupt can
 * leave the same signs: after `call *%rcx`, for one. The code before the PC must confirm it.
 */
static bool is_in_system_call(struct walk *walk)
{
	const struct snapshot *snapshot = walk->snapshot;

	if (!snapshot->in_system_call || !snapshot->is_bare || !snapshot->arch->follows_system_call)
		return snapshot->in_system_call;

	const struct code_region *region = walk_find_region(walk, walk->next.pc - 1);
	return region && region->kind == REGION_BINARY &&
	       unwind_table_follows_system_call(region->table, walk->next.pc - region->bias);
}

void unwind_stack(const struct snapshot *snapshot, const struct code_map *code,
		  enum unwind_preference preference, struct unwound_stack *out)
{
	const struct arch *arch = snapshot->arch;
	struct registers replayed;
	struct walk walk = { .snapshot = snapshot,
			     .code = code,
			     .preference = preference,
			     .out = out,
			     .address_bits = arch->signature_bits ?
						     ~arch->signature_bits(snapshot) :
						     UINT64_MAX,
			     .link_frame = SIZE_MAX,
			     .goroutine = snapshot->goroutine,
			     .registers = &snapshot->registers,
			     .replayed = &replayed };

	out->count = 0;
	walk_move_to(&walk, &snapshot->registers);
	walk.next.is_return = is_in_system_call(&walk) || signal_switch_is_returning(&walk);
	out->stop = walk_frames(&walk);
	if (signal_switch_tore(&walk)) {
		out->count = 1;
		out->verdict = VERDICT_INCOMPLETE;
		out->stop = STOP_SWITCHING;
	} else if (out->stop == STOP_NONE) {
		out->verdict = walk.left_the_tables ? VERDICT_FRAME_POINTER : VERDICT_EXACT;
	} else {
		out->verdict = VERDICT_INCOMPLETE;
		out->stop = drop_doubtful_frames(&walk, out->stop);
	}
}

struct snapshot snapshot_resumed_at(struct snapshot snapshot, const struct unwind_frame *frame)
{
	snapshot.registers = (struct registers){ 0 };
	registers_set(&snapshot.registers, snapshot.arch->pc, frame->pc);
	registers_set(&snapshot.registers, snapshot.arch->sp, frame->sp);
	if (frame->fp)
		registers_set(&snapshot.registers, snapshot.arch->fp, frame->fp);
	snapshot.in_system_call = frame->runtime_addr != frame->pc;
	return snapshot;
}
