#include "unwinders/plain_steps.h"

#include "unwinders/rule_cache.h"

static bool is_plain(const struct unwind_rule *rule)
{
	return (rule->kind == RULE_FROM_SP || rule->kind == RULE_FROM_FP) &&
	       (rule->method == METHOD_DWARF || rule->method == METHOD_SFRAME) &&
	       !(rule->flags & ~RULE_HAS_RECORD);
}

static bool can_start(const struct walk *walk)
{
	const struct snapshot *snapshot = walk->snapshot;

	return walk->preference != PREFER_FP && walk->next.is_return && !walk->next.sp_is_loose &&
	       snapshot->arch->word_size == sizeof(uint64_t) && !snapshot->stack.holes &&
	       snapshot->stack.size >= sizeof(uint64_t);
}

size_t take_plain_steps(struct walk *walk, size_t room)
{
	struct position *at = &walk->next;
	const struct code_region *region = can_start(walk) ? walk_find_region(walk, at->pc) : NULL;

	if (!region || region->kind != REGION_BINARY)
		return 0;

	/* Copies, which the compiler can keep in registers while frames are stored. */
	const struct rule_cache cache = *unwind_table_cache(region->table);
	const struct stack_window stack = walk->snapshot->stack;
	const struct code_region code = *region;
	struct unwind_frame *frames = walk->out->frames + walk->out->count;
	uint64_t pc = at->pc, sp = at->sp, fp = at->fp;
	size_t count = 0;

	for (; count < room && pc >= code.start && pc < code.end; count++) {
		const struct unwind_rule *rule = rule_cache_find(&cache, pc - code.bias, true);
		if (!rule || !is_plain(rule))
			break;

		uint64_t cfa = (rule->kind == RULE_FROM_FP ? fp : sp) + rule->cfa_offset;
		uint64_t pc_offset = cfa + rule->pc_offset - stack.address;
		/* Reading this slot even where FP was not saved spares a branch. */
		uint64_t fp_offset = cfa + rule->fp_offset - stack.address;
		uint64_t caller_pc, saved_fp;

		if (cfa <= sp || pc_offset > stack.size - sizeof(pc) ||
		    fp_offset > stack.size - sizeof(fp))
			break;
		memcpy(&caller_pc, stack.bytes + pc_offset, sizeof(caller_pc));
		memcpy(&saved_fp, stack.bytes + fp_offset, sizeof(saved_fp));

		frames[count] = (struct unwind_frame){ pc - 1, region, pc, sp, fp, *rule, false };
		pc = caller_pc & walk->address_bits;
		fp = rule->fp_offset ? saved_fp : fp;
		sp = cfa;
	}
	at->pc = pc;
	at->sp = sp;
	at->fp = fp;
	walk->out->count += count;
	return count;
}
