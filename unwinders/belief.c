#include "unwinders/belief.h"

static bool has_frame_record(const struct unwind_rule *rule)
{
	return (rule->kind != RULE_FROM_SP || (rule->flags & RULE_HAS_RECORD)) &&
	       rule->kind != RULE_HANDOVER && rule->kind != RULE_ROW &&
	       rule->kind != RULE_SIGNAL_RETURN && rule->kind != RULE_SWITCHING;
}

/* With only frame pointers, a step is sound unless its function is known to keep none. */
static bool is_sound(const struct unwind_frame *frame, enum unwind_preference preference)
{
	if (preference == PREFER_FP)
		return has_frame_record(&frame->rule);
	return frame->rule.method != METHOD_FP || (frame->rule.flags & RULE_PROVEN);
}

/*
 * Every step here led to a return address. A doubtful one may have done so by chance, but then the
 * next would not. So it is believed once a sound step follows, or a second link of the same chain.
 */
size_t believed_frame_count(const struct unwound_stack *stack, enum unwind_preference preference)
{
	size_t believed = 1;

	for (size_t count = 2; count <= stack->count; count++) {
		const struct unwind_frame *callee = &stack->frames[count - 2];
		bool extends_chain = preference != PREFER_FP && count > 2 && callee->followed_fp &&
				     callee[-1].followed_fp;

		if (is_sound(callee, preference) || extends_chain)
			believed = count;
	}
	return believed;
}
