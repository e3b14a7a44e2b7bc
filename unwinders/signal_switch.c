#include "unwinders/signal_switch.h"

static bool may_be_switching(const struct walk *walk)
{
	return walk->snapshot->in_kernel && walk->snapshot->arch->signal_signs &&
	       walk->preference != PREFER_FP;
}

static bool returns_to_trampoline(struct walk *walk, uint64_t pc)
{
	const struct code_region *region = walk_find_region(walk, pc - 1);
	struct unwind_rule rule;

	return region && region->kind == REGION_BINARY &&
	       unwind_table_rule(region->table, pc - region->bias, true, &rule) &&
	       rule.kind == RULE_SIGNAL_RETURN;
}

static bool read_tag(const struct snapshot *snapshot, uint64_t frame, uint64_t *tag)
{
	return snapshot_read(snapshot, frame + snapshot->arch->signal_signs->tag_offset, tag);
}

bool signal_switch_is_returning(struct walk *walk)
{
	return may_be_switching(walk) && returns_to_trampoline(walk, walk->next.pc);
}

/* A frame outlives its handler, and a later call may bring SP back to it. */
static bool may_be_live(struct walk *walk, uint64_t sp)
{
	uint64_t word;

	if (walk->snapshot->arch->link)
		return !walk->snapshot->in_system_call;
	/* It begins with the trampoline's address, and then flags or a signal's number. */
	return snapshot_read(walk->snapshot, sp, &word) &&
	       (word <= UINT16_MAX || returns_to_trampoline(walk, word));
}

static bool is_still_interrupted_code(struct walk *walk, const struct registers *interrupted)
{
	const struct arch *arch = walk->snapshot->arch;
	const uint64_t *now = walk->snapshot->registers.values, *saved = interrupted->values;

	for (unsigned number = 0; number < arch->register_count; number++)
		if ((arch->signal_signs->kept_registers >> number & 1) &&
		    saved[number] != now[number])
			return false;
	return saved[arch->pc] == now[arch->pc] ||
	       (arch->link && saved[arch->link] == now[arch->link] &&
		!returns_to_trampoline(walk, now[arch->link]));
}

/* The frame has the true registers, but it may be an old one, so it only casts doubt. */
static bool has_only_sp_of_handler(struct walk *walk, uint64_t sp)
{
	const struct snapshot *snapshot = walk->snapshot;
	const struct signal_signs *signs = snapshot->arch->signal_signs;
	struct registers interrupted;

	for (size_t i = 0; i < signs->distance_count; i++) {
		uint64_t frame = sp + signs->distances[i], tag;

		if (read_tag(snapshot, frame, &tag) && tag == signs->tag && may_be_live(walk, sp) &&
		    snapshot_read_signal_frame(snapshot, frame, &interrupted) &&
		    is_still_interrupted_code(walk, &interrupted))
			return true;
	}
	return false;
}

/* A handler that has its arguments is below its signal frame, and its callers pass through it. */
static bool lacks_sp_of_handler(const struct walk *walk, uint64_t sp)
{
	const struct snapshot *snapshot = walk->snapshot;
	const struct signal_signs *signs = snapshot->arch->signal_signs;
	uint64_t frame;

	if (snapshot->in_system_call || !signs->find_in_arguments ||
	    !signs->find_in_arguments(&snapshot->registers, &frame))
		return false;
	for (size_t i = 0; i < walk->out->count; i++)
		if (walk->out->frames[i].sp == frame)
			return false;
	return sp > frame || walk->out->stop == STOP_NONE;
}

bool signal_switch_tore(struct walk *walk)
{
	const struct unwind_frame *leaf = &walk->out->frames[0];
	uint64_t tag;

	if (!may_be_switching(walk))
		return false;
	if (leaf->rule.kind == RULE_SIGNAL_RETURN)
		return read_tag(walk->snapshot, leaf->sp + leaf->rule.cfa_offset, &tag) &&
		       tag != walk->snapshot->arch->signal_signs->tag;
	return has_only_sp_of_handler(walk, leaf->sp) || lacks_sp_of_handler(walk, leaf->sp);
}
