/* The unwinder on literal stacks, over the code of fixtures/frames.s. */
#include <signal.h>

#include "tests/unit/support/files.h"
#include "tests/unit/support/unit.h"
#include "unwinders/unwind.h"
#include "unwinders/x86/x86_64.h"

#define INCOMPLETE(reason) .verdict = VERDICT_INCOMPLETE, .stop = STOP_##reason
/* The selectors in a signal frame, 0x002b000000000033. */
#define SEGMENTS "12103423998558259"

enum {
	BIAS = 0x10000000,
	STACK = 0x70000000,
	STACK_WORDS = 16384,
	OTHER_CODE = 0x50000000,
};

/*
 * A value is a label, "@N" for the address of word N, a number, or "jit", "lost" or "probe" for
 * code outside the binary. Among words, "N:" moves on to word N. SP starts at word 0.
 */
static const struct stack_case {
	const char *name;
	const char *words;
	const char *frames; /* The first is the PC. */
	const char *rbp;
	const char *rbx;
	const char *rax;
	const char *ucontext; /* If set, the registers hold a handler's arguments. */
	size_t captured_words; /* All, if zero. */
	uint64_t holes;
	bool has_chain;
	bool is_bare;
	bool on_fiber;
	bool in_kernel;
	enum unwind_preference preference;
	enum verdict verdict;
	enum unwind_stop stop;
} stacks[] = {
	{ "only the root", "", .frames = "_start" },
	{ "frames of both kinds", "in_frameless 0 in_framed 0 in_start",
	  "in_leaf in_frameless in_framed in_start", .rbp = "@3" },
	{ "prologue", "0 in_start", "framed_pushed in_start", .rbp = "1" },
	{ "epilogue", "in_start", "framed_popped in_start", .rbp = "1" },
	{ "call as the last instruction", "after_never_returns 4: in_start",
	  .frames = "leaf after_never_returns in_start" },
	{ "CFA in a register that a callee saved", "in_saves_rbx @9 in_cfa_in_rbx 9: in_start",
	  "leaf in_saves_rbx in_cfa_in_rbx in_start", .rbx = "0" },
	{ "CFA from an expression", "in_realigned @9 @9 8: in_framed 0 in_start",
	  "leaf in_realigned in_framed in_start", .rbp = "@2" },
	{ "return address in a register", "0 in_start", "like_vfork in_frameless in_start",
	  .rbx = "in_frameless" },
	{ "signal at a function's first instruction", "sigreturn 21: @40 frameless 40: in_start",
	  .frames = "leaf sigreturn frameless in_start" },
	{ "signal frame holds all registers", "sigreturn 17: @50 21: @40 cfa_in_rbx 50: in_start",
	  .frames = "leaf sigreturn cfa_in_rbx in_start" },
	{ "parent in clone", "in_start", "like_clone3_returned in_start", .rax = "1234" },
	{ "child in clone", "in_framed", "like_clone3_returned", .rax = "0" },
	{ "exception before its handover", "raises_has_searched 0 in_start",
	  "leaf raises_has_searched in_start", .rbp = "@1" },
	{ "exception in its handover, by libgcc's copy of the return address",
	  "raises_has_installed 7: @50 17: @51 0 @52 in_start 51: in_framed",
	  "leaf raises_has_installed in_start", .rbp = "@50" },
	{ "hole inside a frame", "in_framed 1100: 0 in_start", "leaf in_framed in_start", "@1100",
	  .holes = 1 << 1 },

	{ "frame pointer with no table", "in_bare_framed 0 in_start",
	  "leaf in_bare_framed in_start", "@1", .verdict = VERDICT_FRAME_POINTER },
	{ "leaf with no table keeps its caller", "in_framed 0 in_start",
	  "bare_leaf in_framed in_start", "@1", .verdict = VERDICT_FRAME_POINTER },
	{ "generated code", "jit 0 in_start", "leaf jit in_start", "@1",
	  .verdict = VERDICT_FRAME_POINTER },
	{ "only frame pointers, by choice", "in_framed 0 in_start", "leaf in_start", "@1",
	  .captured_words = 1, .has_chain = true, .preference = PREFER_FP,
	  .verdict = VERDICT_FRAME_POINTER },
	{ "the chain holds what the table asks for", "in_framed 8: @20 in_framed 20: 0 in_start",
	  "leaf in_framed in_framed in_start", "@8", .captured_words = 1, .has_chain = true },
	{ "the chain may pass over a caller", "in_frameless 0 in_framed 0 in_start",
	  "leaf in_frameless in_start", "@3", .captured_words = 1, .has_chain = true,
	  .verdict = VERDICT_FRAME_POINTER },

	{ "perf's chain passes over no caller", "in_frameless 0 in_framed 0 in_start",
	  "leaf in_frameless", "@3", .captured_words = 1, .has_chain = true, .is_bare = true,
	  INCOMPLETE(NOT_CAPTURED) },
	{ "bytes end", "in_frameless 0 in_start", "leaf in_frameless", .captured_words = 2,
	  INCOMPLETE(NOT_CAPTURED) },
	{ "hole over a return address", "in_framed 1100: 0 in_start", "leaf in_framed", "@1100",
	  .holes = 1 << 2, INCOMPLETE(NOT_CAPTURED) },
	{ "signal frame is cut", "sigreturn", "leaf sigreturn", .captured_words = 22,
	  INCOMPLETE(NOT_CAPTURED) },
	{ "no table and no frame pointer", "in_start", "bare_spoiler", "1",
	  INCOMPLETE(NO_UNWIND_DATA) },
	{ "stale frames that reach no root", "0 0 in_frameless", "bare_spoiler", "@1",
	  INCOMPLETE(NO_UNWIND_DATA) },
	{ "one link that reaches no root", "jit 1 jit", "leaf jit", "@1",
	  INCOMPLETE(NO_UNWIND_DATA) },
	{ "two links that reach no root", "jit @3 jit 1 jit", "leaf jit jit jit", "@1",
	  INCOMPLETE(NO_UNWIND_DATA) },
	{ "a JIT's chain ends with zero on a fiber", "0 jit", "jit jit", "@0", .on_fiber = true,
	  .verdict = VERDICT_FRAME_POINTER },
	{ "a JIT's chain ends with zero on a thread's stack", "0 jit", "jit", "@0",
	  INCOMPLETE(NO_UNWIND_DATA) },
	{ "JIT code keeps data in FP", "0 7", "jit", "@0", INCOMPLETE(NO_UNWIND_DATA) },
	{ "frame pointer in a loop", "jit @1 jit", "leaf jit", "@1", INCOMPLETE(NO_UNWIND_DATA) },
	{ "no frame pointer, by choice", "in_start", "leaf", "1", .preference = PREFER_FP,
	  INCOMPLETE(NO_FRAME_POINTER) },
	{ "return address outside all code", "7", "leaf", INCOMPLETE(BAD_RETURN_ADDRESS) },
	{ "return address after no call", "in_leaf in_start", "leaf",
	  INCOMPLETE(BAD_RETURN_ADDRESS) },
	{ "PC outside all code", "in_start", "7", INCOMPLETE(UNKNOWN_CODE) },
	{ "rule makes no progress", "", "stands_still", INCOMPLETE(BAD_RULE) },
	{ "CFA below SP", "0 in_framed", "in_frameless in_framed", "@0", INCOMPLETE(BAD_RULE) },
	{ "changing stacks", "in_start", "like_longjmp", INCOMPLETE(SWITCHING) },
	{ "changing stacks with no word from the table", "in_start",
	  "like_swapcontext_has_switched", INCOMPLETE(SWITCHING) },
	{ "exception in its handover", "raises_has_installed in_start", "leaf raises_has_installed",
	  INCOMPLETE(SWITCHING) },
	{ "handover with copies that differ",
	  "raises_has_installed 7: @50 17: @51 0 @52 in_start 27: @50 37: @51 0 @52 in_framed",
	  "leaf raises_has_installed", .rbp = "@50", INCOMPLETE(SWITCHING) },
	{ "handover to a caller that needs its FP",
	  "raises_has_installed 7: @50 17: @51 0 @52 in_framed 50: @60 60: 0 in_start",
	  "leaf raises_has_installed in_framed", .rbp = "@50", INCOMPLETE(SWITCHING) },
	{ "stale frame, by choice", "in_framed 0 in_frameless", "leaf", "@1",
	  .preference = PREFER_FP, INCOMPLETE(NO_FRAME_POINTER) },
	{ "chain that ends below the root, by choice", "0 @3 in_framed 1 in_frameless",
	  "leaf in_framed in_frameless", "@1", .preference = PREFER_FP,
	  INCOMPLETE(NO_FRAME_POINTER) },
	{ "sigreturn has restored rcx", "20: @40 frameless 0 " SEGMENTS " 40: in_start",
	  "in_sigreturn frameless in_start", .in_kernel = true },
	{ "sigreturn has restored SP, but not the PC", "20: @40 frameless 40: in_start",
	  "in_sigreturn", .in_kernel = true, INCOMPLETE(SWITCHING) },
	{ "a handler has its PC, but not its SP", "in_start", "leaf", .ucontext = "@100",
	  .in_kernel = true, INCOMPLETE(SWITCHING) },
	{ "a handler has passed its arguments on",
	  "in_framed 0 0 0 0 sigreturn 26: @40 frameless 40: in_start",
	  "leaf in_framed sigreturn frameless in_start", .rbp = "@4", .ucontext = "@6",
	  .in_kernel = true },
	{ "unreadable binary", "lost", "leaf lost", INCOMPLETE(UNREADABLE) },
	{ "return probe", "probe in_start", "leaf", INCOMPLETE(PROBED) },
};

static const struct other_code {
	const char *name;
	enum region_kind kind;
} other_code[] = {
	{ "jit", REGION_GENERATED },
	{ "lost", REGION_UNREADABLE },
	{ "probe", REGION_PROBE },
};

struct process {
	struct binary *binary;
	struct code_region regions[1 + ARRAY_LEN(other_code)];
	uint64_t words[STACK_WORDS];
	struct chain_link chain[8];
	struct unwound_stack stack;
};

static struct process *process_new(const char *fixture, enum unwind_preference preference)
{
	struct process *process = calloc(1, sizeof(*process));
	struct binary *binary = process->binary = fixture_open(fixture);

	process->regions[0] =
		(struct code_region){ BIAS + label_address(binary, "_start"),
				      BIAS + label_address(binary, "text_end"), REGION_BINARY,
				      .bias = BIAS, .table = unwind_table_new(binary, preference) };
	for (size_t i = 0; i < ARRAY_LEN(other_code); i++)
		process->regions[i + 1] =
			(struct code_region){ OTHER_CODE + i * 64, OTHER_CODE + i * 64 + 32,
					      .kind = other_code[i].kind };
	return process;
}

static void process_free(struct process *process)
{
	unwind_table_free(process->regions[0].table);
	binary_free(process->binary);
	free(process);
}

DEFINE_SCOPED(process, struct process, process_free)

static const struct code_region *find_region(void *context, uint64_t runtime_addr)
{
	struct process *process = context;

	for (size_t i = 0; i < ARRAY_LEN(process->regions); i++)
		if (runtime_addr >= process->regions[i].start &&
		    runtime_addr < process->regions[i].end)
			return &process->regions[i];
	return NULL;
}

static uint64_t value_of(const struct process *process, const char *text)
{
	if (!text)
		return 0;
	if (text[0] == '@')
		return STACK + 8 * strtoull(text + 1, NULL, 10);
	if (text[0] <= '9')
		return strtoull(text, NULL, 10);
	for (size_t i = 0; i < ARRAY_LEN(other_code); i++)
		if (strcmp(text, other_code[i].name) == 0)
			return process->regions[i + 1].start + 8;
	return BIAS + label_address(process->binary, text);
}

static size_t parse_values(const struct process *process, const char *text, uint64_t *out)
{
	SCOPED(heap) char *copy = strdup(text);
	size_t count = 0;

	for (char *rest = copy, *word; (word = strsep(&rest, " ")) && *word;) {
		if (strchr(word, ':'))
			count = value_of(process, word);
		else
			out[count++] = value_of(process, word);
	}
	return count;
}

static struct snapshot snapshot_at(struct process *process, uint64_t pc)
{
	struct snapshot snapshot = {
		.arch = &arch_x86_64,
		.stack = { STACK, sizeof(process->words), .bytes = (void *)process->words },
		.chain = process->chain,
	};

	registers_set(&snapshot.registers, X86_RIP, pc);
	registers_set(&snapshot.registers, X86_RSP, STACK);
	return snapshot;
}

static void record_chain(struct process *process, struct snapshot *snapshot)
{
	for (uint64_t fp = snapshot->registers.values[X86_RBP]; fp;) {
		const uint64_t *record = &process->words[(fp - STACK) / 8];

		process->chain[snapshot->chain_length++] = (struct chain_link){ fp, record[1] };
		fp = record[0];
	}
}

static const struct unwound_stack *unwind(struct process *process, const struct snapshot *snapshot,
					  enum unwind_preference preference)
{
	unwind_stack(snapshot, &(struct code_map){ find_region, .context = process }, preference,
		     &process->stack);
	return &process->stack;
}

static void check_stack_in(const char *fixture, const struct stack_case *want)
{
	SCOPED(process) struct process *process = process_new(fixture, want->preference);
	uint64_t frames[8] = { 0 };
	size_t frame_count = parse_values(process, want->frames, frames);
	struct snapshot snapshot = snapshot_at(process, frames[0]);

	parse_values(process, want->words, process->words);
	registers_set(&snapshot.registers, X86_RBP, value_of(process, want->rbp));
	registers_set(&snapshot.registers, X86_RBX, value_of(process, want->rbx));
	registers_set(&snapshot.registers, X86_RAX, value_of(process, want->rax));
	snapshot.stack.holes = want->holes ? &want->holes : NULL;
	snapshot.is_bare = want->is_bare;
	snapshot.on_fiber = want->on_fiber;
	snapshot.in_kernel = want->in_kernel;
	if (want->ucontext) {
		registers_set(&snapshot.registers, X86_RDI, SIGUSR1);
		registers_set(&snapshot.registers, X86_RDX, value_of(process, want->ucontext));
		registers_set(&snapshot.registers, X86_RSI,
			      value_of(process, want->ucontext) + 304);
	}
	if (want->captured_words)
		snapshot.stack.size = 8 * want->captured_words;
	if (want->has_chain)
		record_chain(process, &snapshot);

	for (int caches_are_warm = 0; caches_are_warm <= 1; caches_are_warm++) {
		const struct unwound_stack *stack = unwind(process, &snapshot, want->preference);

		assert_int_equal(stack->stop, want->stop);
		assert_int_equal(stack->verdict, want->verdict);
		assert_int_equal(stack->count, frame_count);
		for (size_t i = 0; i < frame_count; i++)
			assert_int_equal(stack->frames[i].pc, frames[i]);
	}
}

static void check_stack(void **state)
{
	check_stack_in("frames", *state);
	check_stack_in("frames-no-index", *state);
	check_stack_in("frames-debug-frame", *state);
}

static void depth_is_exact_up_to_the_limit(void **state)
{
	SCOPED(process) struct process *process = process_new("frames", PREFER_AUTO);
	struct snapshot snapshot = snapshot_at(process, value_of(process, "leaf"));
	uint64_t recursion = value_of(process, "in_frameless");

	for (size_t depth = UNWIND_MAX_FRAMES; depth <= UNWIND_MAX_FRAMES + 1; depth++) {
		for (size_t i = 0; i < depth - 2; i++)
			process->words[2 * i] = recursion;
		process->words[2 * (depth - 2)] = value_of(process, "in_start");

		const struct unwound_stack *stack = unwind(process, &snapshot, PREFER_AUTO);
		assert_int_equal(stack->count, UNWIND_MAX_FRAMES);
		assert_int_equal(stack->stop,
				 depth > UNWIND_MAX_FRAMES ? STOP_TOO_DEEP : STOP_NONE);
	}
}

/* Both callers have the same SP, but frames of different sizes. The first one's root stays. */
static void the_last_rule_at_an_sp_is_not_taken_for_another_function(void **state)
{
	SCOPED(process) struct process *process = process_new("frames", PREFER_AUTO);
	struct snapshot snapshot = snapshot_at(process, value_of(process, "leaf"));
	const uint64_t callers[] = { value_of(process, "in_frameless"),
				     value_of(process, "after_never_returns") };

	process->words[2] = process->words[4] = value_of(process, "in_start");
	for (size_t turn = 0; turn < 12; turn++) {
		size_t which = turn / 3 % 2;

		process->words[0] = callers[which];

		const struct unwound_stack *stack = unwind(process, &snapshot, PREFER_AUTO);
		assert_int_equal(stack->count, 3);
		assert_int_equal(stack->frames[2].sp, STACK + (which ? 40 : 24));
	}
}

static void only_callers_are_named_by_the_byte_before(void **state)
{
	SCOPED(process) struct process *process = process_new("frames", PREFER_AUTO);
	struct snapshot snapshot = snapshot_at(process, value_of(process, "leaf"));

	parse_values(process, "sigreturn 21: @40 frameless 40: in_start", process->words);
	const struct unwound_stack *stack = unwind(process, &snapshot, PREFER_AUTO);
	assert_int_equal(stack->count, 4);
	for (size_t i = 0; i < stack->count; i++)
		assert_int_equal(stack->frames[i].runtime_addr, stack->frames[i].pc - (i == 3));
}

static void a_signal_frame_that_leads_to_itself_ends(void **state)
{
	SCOPED(process) struct process *process = process_new("frames", PREFER_AUTO);
	struct snapshot snapshot = snapshot_at(process, value_of(process, "sigreturn"));

	parse_values(process, "20: @0 sigreturn", process->words);
	assert_int_equal(unwind(process, &snapshot, PREFER_AUTO)->verdict, VERDICT_INCOMPLETE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(depth_is_exact_up_to_the_limit),
		cmocka_unit_test(the_last_rule_at_an_sp_is_not_taken_for_another_function),
		cmocka_unit_test(only_callers_are_named_by_the_byte_before),
		cmocka_unit_test(a_signal_frame_that_leads_to_itself_ends),
	};
	return RUN_TABLE(stacks, check_stack) + RUN_TESTS(tests);
}
