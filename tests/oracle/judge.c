#include "tests/oracle/judge.h"

#include <err.h>

enum {
	MAX_EXAMPLES = 2000,
	MAX_EXAMPLE_FRAMES = 24,
};

static const char *const verdict_names[] = { "exact", "frame_pointer", "incomplete" };
static const char *const finding_names[] = { "right", "missing", "invented" };
static const char *const method_names[] = { "fp", "dwarf", "sframe", "go" };

/* The first stack of a kind, and how many there were. */
struct example {
	uint64_t count;
	json_t *description;
};

/* The address by which a frame is named: one inside the instruction that it is executing. */
static uint64_t address_of(const struct true_frame *frame)
{
	return frame->pc - (frame->origin == ORIGIN_CALL);
}

/* Sets `agreed` to the number of frames before the first difference. */
static enum finding compare(const struct unwound_stack *stack, const struct true_frame *leaf,
			    size_t *agreed)
{
	const struct true_frame *frame = leaf;
	size_t i = 0;

	for (; frame && i < stack->count && stack->frames[i].runtime_addr == address_of(frame); i++)
		frame = frame->caller;
	*agreed = i;
	if (i == stack->count && (!frame || stack->verdict == VERDICT_INCOMPLETE))
		return FINDING_RIGHT;

	for (; frame && i < stack->count; frame = frame->caller)
		i += stack->frames[i].runtime_addr == address_of(frame);
	return i == stack->count ? FINDING_MISSING : FINDING_INVENTED;
}

static bool tables_cover(const struct code *code, const struct true_frame *frame)
{
	while (frame && code_has_table(code, address_of(frame)))
		frame = frame->caller;
	return !frame;
}

static json_t *describe_address(const struct code *code, uint64_t runtime_addr)
{
	const struct code_mapping *mapping = code_find(code, runtime_addr);

	return mapping ? json_sprintf("%s+%#lx", mapping->path,
				      runtime_addr - mapping->regions->bias) :
			 json_sprintf("[unmapped]+%#lx", runtime_addr);
}

static json_t *describe(const struct code *code, const struct unwound_stack *stack,
			const struct true_frame *frame, enum finding finding, size_t agreed)
{
	json_t *expected = json_array(), *got = json_array();

	for (size_t i = 0; i < agreed + MAX_EXAMPLE_FRAMES; i++) {
		if (i < stack->count)
			json_array_append_new(
				got, describe_address(code, stack->frames[i].runtime_addr));
		if (frame) {
			json_array_append_new(expected, describe_address(code, address_of(frame)));
			frame = frame->caller;
		}
	}
	return json_pack("{ss ss si sI so so}", "verdict", verdict_names[stack->verdict], "finding",
			 finding_names[finding], "stop", stack->stop, "agreed", (json_int_t)agreed,
			 "true", expected, "got", got);
}

/* Stacks are of a kind if they went wrong in the same way, after the same frame. */
static void keep_example(struct judge *judge, const struct code *code,
			 const struct unwound_stack *stack, const struct true_frame *leaf,
			 enum finding finding, size_t agreed)
{
	uint64_t key = stack->frames[agreed ? agreed - 1 : 0].runtime_addr << 4 |
		       stack->verdict << 2 | finding;
	struct example *example = hash_map_get(&judge->examples, key).pointer;

	if (!example) {
		/* Stacks that are only cut short must not crowd out those that are wrong. */
		if (judge->examples.count >=
		    (finding == FINDING_RIGHT ? MAX_EXAMPLES / 2 : MAX_EXAMPLES))
			return;
		example = calloc(1, sizeof(*example));
		if (!example ||
		    !hash_map_put(&judge->examples, (struct hash_slot){ key, .pointer = example }))
			errx(2, "out of memory");
		example->description = describe(code, stack, leaf, finding, agreed);
	}
	example->count++;
}

void judge_moment(struct judge *judge, const struct moment *moment)
{
	static struct unwound_stack stack;
	struct true_frame leaf = { moment->callers, moment->regs->pc,
				   .origin = moment->in_system_call ? ORIGIN_CALL :
								      ORIGIN_INTERRUPTED };
	const struct snapshot *snapshot = capture(
		moment->task, moment->regs, moment->in_system_call, judge->preference != PREFER_FP);
	size_t agreed;

	code_unwind(moment->code, snapshot, judge->preference, &stack);
	enum finding finding = compare(&stack, &leaf, &agreed);
	bool covered = tables_cover(moment->code, &leaf);
	bool exact = stack.verdict == VERDICT_EXACT && finding == FINDING_RIGHT;

	judge->stacks[stack.verdict][finding]++;
	judge->covered += covered;
	judge->covered_exact += covered && exact;
	judge->covered_switching += covered && stack.stop == STOP_SWITCHING;
	for (size_t i = 0; i + 1 < stack.count; i++)
		judge->steps[stack.frames[i].rule.method]++;
	if (finding != FINDING_RIGHT ||
	    (stack.verdict == VERDICT_INCOMPLETE && judge->preference != PREFER_FP))
		keep_example(judge, moment->code, &stack, &leaf, finding, agreed);
}

json_t *judge_report(const struct judge *judge)
{
	json_t *counts = json_pack(
		"{sI sI sI}", "covered_switching", (json_int_t)judge->covered_switching, "covered",
		(json_int_t)judge->covered, "covered_exact", (json_int_t)judge->covered_exact);
	json_t *examples = json_array();
	char name[64];

	for (int verdict = 0; verdict < VERDICT_COUNT; verdict++) {
		for (int finding = 0; finding < FINDING_COUNT; finding++) {
			snprintf(name, sizeof(name), "%s_%s", verdict_names[verdict],
				 finding_names[finding]);
			json_object_set_new(counts, name,
					    json_integer(judge->stacks[verdict][finding]));
		}
	}
	for (int method = 0; method <= METHOD_GO; method++) {
		snprintf(name, sizeof(name), "%s_steps", method_names[method]);
		json_object_set_new(counts, name, json_integer(judge->steps[method]));
	}
	for (size_t i = 0; i < judge->examples.capacity; i++) {
		const struct example *example = judge->examples.slots[i].pointer;

		if (example) {
			json_object_set_new(example->description, "count",
					    json_integer(example->count));
			json_array_append(examples, example->description);
		}
	}
	return json_pack("{so so}", "counts", counts, "examples", examples);
}
