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

	return walk->preference != PREFER_FP && !walk->next.sp_is_loose &&
	       snapshot->arch->word_size == sizeof(uint64_t) && !snapshot->stack.holes &&
	       snapshot->stack.size >= sizeof(uint64_t);
}

/*
 * Looking a rule up by its PC must wait for the return address, which is seldom in the CPU's cache.
 * A rule that is found by SP need only be confirmed by that address, so the CPU reads on meanwhile,
 * and waits for many frames at once.
 */
static inline const struct unwind_rule *
find_plain_rule(const struct rule_cache *cache, uint64_t elf_vaddr, bool is_return, uint64_t sp)
{
	struct cached_rule *last = rule_cache_at_sp(cache, sp);
	uint32_t key = rule_cache_key(cache, elf_vaddr, is_return);

	if (__builtin_expect(last->key == key && key, true))
		return &last->rule;

	const struct unwind_rule *rule = rule_cache_find(cache, elf_vaddr, is_return);
	if (!rule || !is_plain(rule))
		return NULL;
	/* A leaf is seldom at the same instruction twice. */
	if (is_return)
		*last = (struct cached_rule){ key, *rule };
	return rule;
}

/* The asm makes this a branch. With a conditional move, every step would wait for FP's bytes. */
static inline uint64_t base_of(const struct unwind_rule *rule, uint64_t sp, uint64_t fp)
{
	if (rule->kind == RULE_FROM_SP)
		return sp;
	__asm__ volatile("");
	return fp;
}

/* Returns the end of the frames that it added. */
static struct unwind_frame *step_within(struct walk *walk, const struct code_region *region,
					struct unwind_frame *frame,
					const struct unwind_frame *limit)
{
	/* Copies, which the compiler can keep in registers while frames are stored. */
	const struct rule_cache cache = *unwind_table_cache(region->table);
	const struct stack_window stack = walk->snapshot->stack;
	const struct code_region code = *region;
	const uint64_t address_bits = walk->address_bits;
	struct position *at = &walk->next;
	uint64_t pc = at->pc, sp = at->sp, fp = at->fp;
	bool is_return = at->is_return;

	for (; frame < limit && pc - code.start < code.end - code.start; frame++) {
		const struct unwind_rule *rule =
			find_plain_rule(&cache, pc - code.bias, is_return, sp);
		if (!rule)
			break;

		uint64_t cfa = base_of(rule, sp, fp) + rule->cfa_offset;
		uint64_t pc_offset = cfa + rule->pc_offset - stack.address;
		/* Reading this slot even where FP was not saved spares a branch. */
		uint64_t fp_offset = cfa + rule->fp_offset - stack.address;
		uint64_t caller_pc, saved_fp;

		if (cfa <= sp || pc_offset > stack.size - sizeof(pc) ||
		    fp_offset > stack.size - sizeof(fp))
			break;
		memcpy(&caller_pc, stack.bytes + pc_offset, sizeof(caller_pc));
		memcpy(&saved_fp, stack.bytes + fp_offset, sizeof(saved_fp));

		frame->runtime_addr = pc - is_return;
		frame->region = region;
		frame->pc = pc;
		frame->sp = sp;
		frame->fp = fp;
		fp = rule->fp_offset ? saved_fp : fp;
		memcpy(&frame->rule, rule, sizeof(*rule));
		frame->followed_fp = false;
		pc = caller_pc & address_bits;
		sp = cfa;
		is_return = true;
	}
	*at = (struct position){ pc, sp, fp, .is_return = is_return };
	return frame;
}

size_t take_plain_steps(struct walk *walk, size_t room)
{
	struct unwind_frame *first = walk->out->frames + walk->out->count, *end = first;
	const struct code_region *last = NULL;

	if (!can_start(walk))
		return 0;
	while (end < first + room) {
		const struct code_region *region = walk_find_region(walk, walk->next.pc);

		if (!region || region == last || region->kind != REGION_BINARY)
			break;
		end = step_within(walk, region, end, first + room);
		last = region;
	}
	walk->out->count += end - first;
	return end - first;
}
