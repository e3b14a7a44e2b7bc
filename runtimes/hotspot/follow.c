#include "runtimes/hotspot/follow.h"

enum {
	WORD = sizeof(uint64_t),
	MAX_INSTRUCTIONS = 4096, /* The stubs for ciphers are unrolled. */
	MAX_WAITING = 12,
	MAX_TARGETS = 96,
	MAX_TRAP_INSTRUCTIONS = 24,
	MAX_STUB_PROLOGUE = 4,
};

struct path {
	uint64_t pc;
	bool has_just_moved_sp;
	union path_state state;
};

struct search {
	const struct follower *follower;
	const struct jvm_machine *machine;
	struct path path;
	struct code_place place; /* The next that the path would meet if it went straight on. */
	struct way way;
	bool has_looped;
	bool has_moved_sp; /* On any path. */
	size_t waiting_count;
	size_t target_count;
	uint64_t targets[MAX_TARGETS];
	struct path waiting[MAX_WAITING];
};

enum outcome {
	GOES_ON,
	IS_DEAD_END,
	IS_FOUND,
};

static struct origin_value register_value(const struct search *search, unsigned number)
{
	return search->machine->register_value(&search->path.state, number);
}

static struct origin_value stack_word(const struct search *search, int32_t offset)
{
	return search->machine->stack_word(&search->path.state, offset);
}

static struct origin_value sp_plus(const struct search *search, int32_t distance)
{
	struct origin_value sp = register_value(search, search->machine->arch->sp);

	sp.is_known &= !sp.is_address || !distance;
	sp.offset += distance;
	return sp;
}

static enum outcome found(struct search *search, enum way_kind kind, struct origin_value pc,
			  struct origin_value sp)
{
	const struct arch *arch = search->machine->arch;

	/* Only the stack was copied. A path that takes SP from elsewhere switches stacks. */
	if (!pc.is_known || (pc.is_loaded && pc.base != arch->sp && pc.base != arch->fp))
		return IS_DEAD_END;
	search->way.kind = kind;
	search->way.pc = pc;
	search->way.sp = sp;
	search->way.fp = register_value(search, arch->fp);
	return IS_FOUND;
}

static enum outcome found_whole_frame(struct search *search)
{
	int32_t size = (int32_t)search->follower->blob->frame_bytes;
	enum outcome outcome =
		found(search, WAY_OUT, stack_word(search, size - WORD), sp_plus(search, size));

	search->way.fp = stack_word(search, size - 2 * WORD);
	return outcome;
}

/* The stack is as the call left it, but for `pushed` bytes. */
static enum outcome found_as_called(struct search *search, enum way_kind kind, int32_t pushed)
{
	unsigned link = search->machine->arch->link;

	return link ? found(search, kind, register_value(search, link), sp_plus(search, 0)) :
		      found(search, kind, stack_word(search, pushed),
			    sp_plus(search, pushed + WORD));
}

/* The interpreter and its adapters move SP for arguments. A register keeps the caller's. */
static enum outcome found_with_sender_sp(struct search *search, enum way_kind kind, int32_t pushed)
{
	enum outcome outcome = found_as_called(search, kind, pushed);

	search->way.sp = register_value(search, search->machine->sender_sp_register);
	return outcome;
}

static bool is_java(const struct search *search)
{
	return search->follower->kind == BLOB_COMPILED ||
	       search->follower->kind == BLOB_NATIVE_WRAPPER;
}

static struct code_place find_place(const struct search *search, uint64_t pc)
{
	const struct follower *follower = search->follower;

	return follower->kind == BLOB_COMPILED ?
		       scopes_find_place(follower->probe, follower->layout, follower->blob, pc) :
		       (struct code_place){ UINT64_MAX, 0 };
}

static bool is_inside(const struct search *search, uint64_t pc)
{
	return pc >= search->follower->start && pc < search->follower->end;
}

static bool decode(const struct search *search, uint64_t pc, struct jvm_instruction *out)
{
	return is_inside(search, pc) && search->machine->decode(search->follower->probe, pc, out);
}

/* Returns false if some path has gone there already. */
static bool claim_target(struct search *search, uint64_t target)
{
	for (size_t i = 0; i < search->target_count; i++)
		if (search->targets[i] == target)
			return false;
	if (search->target_count == MAX_TARGETS)
		return false;
	search->targets[search->target_count++] = target;
	return true;
}

/* Returns the scope of the safepoint that this straight code calls at once, or 0. */
static uint32_t scope_of_trap(const struct search *search, uint64_t pc)
{
	struct jvm_instruction instruction;

	for (int i = 0; i < MAX_TRAP_INSTRUCTIONS && decode(search, pc, &instruction) &&
			instruction.flow <= FLOW_CALL && !instruction.moves_sp;
	     i++) {
		pc = instruction.next;
		if (instruction.flow == FLOW_CALL) {
			struct code_place place = find_place(search, pc);

			return place.pc == pc ? place.scope : 0;
		}
	}
	return 0;
}

/*
 * Compiled code checks for nulls, bounds and types all the time, and each check branches to a
 * safepoint with the scope of the check. That is usually far nearer than the next call.
 */
static enum outcome follow_branch(struct search *search, uint64_t target)
{
	uint32_t scope =
		search->follower->kind == BLOB_COMPILED ? scope_of_trap(search, target) : 0;

	if (scope) {
		search->way.scope = search->way.scope ?: scope;
		return found_whole_frame(search);
	}
	if (search->waiting_count < MAX_WAITING && is_inside(search, target) &&
	    claim_target(search, target)) {
		search->waiting[search->waiting_count] = search->path;
		search->waiting[search->waiting_count++].pc = target;
	}
	return GOES_ON;
}

static enum outcome follow_jump_out(struct search *search)
{
	const struct follower *follower = search->follower;
	bool has_frame = follower->blob->kind == BLOB_STUB && follower->blob->frame_bytes &&
			 !search->path.has_just_moved_sp;

	/* Both jump out only to throw, and keep their frame. */
	if (follower->kind == BLOB_INTERPRETER || has_frame)
		return IS_DEAD_END;
	if (search->way.kind == WAY_UNKNOWN)
		found_as_called(search, WAY_OUT, 0);
	/* Before it jumps, a stub may make another return address. So a return is still sought. */
	return IS_DEAD_END;
}

static enum outcome follow_jump(struct search *search, uint64_t target)
{
	if (!is_inside(search, target))
		return follow_jump_out(search);
	if (!claim_target(search, target)) {
		search->has_looped = true;
		return IS_DEAD_END;
	}
	search->path.pc = target;
	search->place = find_place(search, target + 1);
	return GOES_ON;
}

/* Whether the register came from one of the last two words that were popped. */
static bool has_popped_into(const struct search *search, unsigned number)
{
	struct origin_value value = register_value(search, number), sp = sp_plus(search, 0);
	int32_t distance = sp.offset - value.slot;

	return value.is_known && value.is_loaded && !value.offset && !value.is_address &&
	       sp.is_known && !sp.is_loaded && !sp.is_address && value.base == sp.base &&
	       (distance == WORD || distance == 2 * WORD);
}

static enum outcome follow_indirect_jump(struct search *search, const struct jvm_instruction *jump)
{
	enum stub_role role = search->follower->blob->role;
	int thrown_pc = search->machine->thrown_pc_register;

	if (is_java(search))
		return found_whole_frame(search); /* A switch. */
	if (thrown_pc >= 0 && jump->returns_by >= 0 && role != STUB_ADAPTERS &&
	    has_popped_into(search, thrown_pc))
		return found(search, WAY_OUT, register_value(search, thrown_pc),
			     sp_plus(search, 0));
	/* The interpreter's other jumps go to the next bytecode, or to a method that it calls. */
	if (search->follower->kind == BLOB_INTERPRETER ||
	    (search->machine->arch->link && jump->returns_by >= 0))
		return jump->returns_by < 0 ?
			       IS_DEAD_END :
			       found(search, WAY_OUT, register_value(search, jump->returns_by),
				     sp_plus(search, 0));
	if (role == STUB_ADAPTERS)
		return found_with_sender_sp(search, WAY_OUT, 0);
	/* These jump through tables, or to a handler with the return address gone. */
	if (role == STUB_ROUTINES || role == STUB_THROWER)
		return IS_DEAD_END;
	return found_as_called(search, WAY_OUT, 0);
}

/*
 * A stub that takes SP from FP has a frame record there. That will do if no return is found, as in
 * a stub that goes on to the handler of an exception.
 */
static void note_frame_record(struct search *search)
{
	struct origin_value fp = register_value(search, search->machine->arch->fp);
	struct way *way = &search->way;

	if (way->kind != WAY_UNKNOWN || !fp.is_known || fp.is_loaded || fp.is_address ||
	    fp.base != search->machine->arch->fp || fp.offset)
		return;
	*way = way_out_of_frame(search->machine, 2 * WORD);
	way->pc.base = way->sp.base = way->fp.base = fp.base;
}

static enum outcome follow_instruction(struct search *search, const struct jvm_instruction *next)
{
	if (search->follower->kind == BLOB_INTERPRETER && next->leaves_barrier) {
		search->way.kind = WAY_IN_BARRIER;
		return IS_FOUND;
	}
	if (search->follower->kind == BLOB_INTERPRETER && (next->uses_frame || next->fills_frame)) {
		search->way.kind = next->fills_frame ? WAY_FILLS_FRAME : WAY_USES_FRAME;
		return IS_FOUND;
	}
	if (search->follower->kind == BLOB_INTERPRETER && next->sets_fp)
		return found_with_sender_sp(search, WAY_INTO_METHOD, WORD);
	if (search->follower->kind == BLOB_STUB && next->uses_frame && next->moves_sp)
		note_frame_record(search);
	/* An adapter has aligned the stack in order to call the JVM, and now undoes that. */
	if (next->takes_sender_sp && search->follower->blob->role == STUB_ADAPTERS) {
		search->machine->run(&search->path.state, next);
		return found_as_called(search, WAY_OUT, 0);
	}

	search->path.pc = next->next;
	switch (next->flow) {
	case FLOW_BRANCH:
		return follow_branch(search, next->target);
	case FLOW_JUMP:
		return follow_jump(search, next->target);
	case FLOW_FAR_JUMP:
		return follow_jump_out(search);
	case FLOW_INDIRECT_JUMP:
		return follow_indirect_jump(search, next);
	case FLOW_RETURN:
		return found_as_called(search, WAY_OUT, 0);
	case FLOW_TRAP:
		/* A method runs into one only where a call does not return. */
		return is_java(search) ? found_whole_frame(search) : IS_DEAD_END;
	default:
		search->path.has_just_moved_sp = next->moves_sp;
		search->has_moved_sp |= next->moves_sp;
		search->machine->run(&search->path.state, next);
		return GOES_ON;
	}
}

static enum outcome follow_step(struct search *search, bool *is_after_call)
{
	uint64_t pc = search->path.pc;
	struct jvm_instruction next;

	if (!decode(search, pc, &next))
		return IS_DEAD_END;
	if (search->place.pc < pc)
		search->place = find_place(search, pc);
	if (search->place.pc == pc && search->place.scope) {
		search->way.scope = search->way.scope ?: search->place.scope;
		/* With DebugNonSafepoints, a call that has its arguments pushed has a place too. */
		if (*is_after_call && !next.raises_sp)
			return found_whole_frame(search);
	}
	*is_after_call = next.flow == FLOW_CALL;
	return follow_instruction(search, &next);
}

struct way follow_code(const struct follower *follower, uint64_t pc, bool is_return)
{
	/* Not cleared as a whole: the waiting paths are large and seldom used. */
	struct search search;
	search.follower = follower;
	search.machine = follower->machine;
	search.way = (struct way){ 0 };
	search.has_looped = search.has_moved_sp = false;
	search.waiting_count = search.target_count = 0;
	search.path.pc = pc;
	search.path.has_just_moved_sp = false;
	search.machine->start(&search.path.state);
	search.place = find_place(&search, pc);

	bool is_after_call = is_return;
	for (int budget = MAX_INSTRUCTIONS; budget > 0 && !follower->probe->failed; budget--) {
		enum outcome outcome = follow_step(&search, &is_after_call);

		if (outcome == IS_FOUND || (outcome == IS_DEAD_END && !search.waiting_count))
			break;
		if (outcome == IS_DEAD_END) {
			search.path = search.waiting[--search.waiting_count];
			search.place = find_place(&search, search.path.pc + 1);
			is_after_call = false;
		}
	}
	/* An endless loop that calls nothing can only be in the method's body. */
	if (search.way.kind == WAY_UNKNOWN && is_java(&search) && search.has_looped &&
	    !search.has_moved_sp)
		found_whole_frame(&search);
	return search.way;
}

struct way way_out_of_frame(const struct jvm_machine *machine, uint32_t frame_bytes)
{
	struct origin_value sp = { true, .base = machine->arch->sp,
				   .offset = (int32_t)frame_bytes };
	struct way way = { frame_bytes ? WAY_OUT : WAY_UNKNOWN, sp, sp, sp, 0 };

	way.pc.is_address = way.fp.is_address = true;
	way.pc.offset -= WORD;
	way.fp.offset -= 2 * WORD;
	return way;
}

bool follow_is_in_stub(const struct follower *follower, uint64_t entry, uint64_t pc)
{
	struct jvm_instruction instruction = { .next = entry };
	int records = 0;

	/* The instruction after the PC counts too, since it may be the next stub's. */
	for (int i = 0, beyond = 0; beyond < 2 || !records; i++) {
		beyond += instruction.next >= pc;
		if (i == MAX_INSTRUCTIONS || (i == MAX_STUB_PROLOGUE && !records) ||
		    !follower->machine->decode(follower->probe, instruction.next, &instruction))
			return false;
		records += instruction.sets_fp;
	}
	return records == 1;
}
