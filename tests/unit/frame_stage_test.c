/* Sends copies of this thread's own stack through a whole pipeline, with a made-up runtime. */
#include <ucontext.h>

#include "bpf/machine.h"
#include "daemon/host/proc_access.h"
#include "daemon/host/thread_copy.h"
#include "daemon/pipeline/pipeline.h"
#include "tests/unit/support/unit.h"

/* What the runtime is running at the next sample. The native stack never changes. */
struct script {
	const char *functions[4];
	bool hides_plumbing;
	size_t repeats;
};

static struct sample_record record;
static struct script script;
static struct pipeline *pipeline;

static __attribute__((noinline)) void builtin(void)
{
	struct sample *sample = &record.sample;
	pid_t pid = getpid();
	ucontext_t context;

	*sample = (struct sample){ .time_ns = clock_ns(CLOCK_MONOTONIC),
				   .weight_ns = 1,
				   .task = { .pid = pid, .tid = pid, .uid = getuid() },
				   .flags = SAMPLE_HAS_USER_STACK };
	getcontext(&context);
#ifdef __aarch64__
	memcpy(sample->registers, context.uc_mcontext.regs, sizeof(context.uc_mcontext.regs));
	sample->registers[REGISTER_SP] = context.uc_mcontext.sp;
	sample->registers[REGISTER_PC] = context.uc_mcontext.pc;
#else
	sample->registers[REGISTER_FP] = context.uc_mcontext.gregs[REG_RBP];
	sample->registers[REGISTER_SP] = context.uc_mcontext.gregs[REG_RSP];
	sample->registers[REGISTER_PC] = context.uc_mcontext.gregs[REG_RIP];
#endif
	struct thread_copy copy = { .memory = { read_process_memory, &pid }, .copies_stack = true };
	thread_copy(&copy, &record);
}

static __attribute__((noinline)) void plumbing(void)
{
	builtin();
}

static __attribute__((noinline)) void interpret(void)
{
	plumbing();
}

static const char *name_at(const struct profile *profile, uint32_t location)
{
	uint32_t frame = profile_location(profile, location)->frame;

	return profile_string(profile, profile_frame(profile, frame)->name);
}

static void rewrite(void *context, struct frame_stage *stage, const struct unwind_frame *frame)
{
	struct namer *namer = stage->namer;
	const char *name = name_at(&namer->profile, namer_locate(namer, stage->input.code, frame));

	if (strcmp(name, "interpret") == 0 && script.functions[0]) {
		for (size_t turn = 0; turn <= script.repeats; turn++)
			for (const char *const *function = script.functions; *function; function++)
				frame_stage_add(stage, frame,
						locations_mark(&namer->locations, *function));
	} else if (strcmp(name, "plumbing") != 0 || !script.hides_plumbing) {
		frame_stage_keep(stage, frame);
	}
}

static void drain_nothing(void *context, struct side_band_queue *queue)
{
}

static enum membership all_are_members(void *context, uint32_t pid)
{
	return MEMBER_YES;
}

static int start(void **state)
{
	static struct proc_access proc;
	static struct activity activity;
	struct pipeline_options options = { .naming.max_descriptors = 64,
					    .rewriter.rewrite = rewrite };

	proc_access_init(&proc, NULL);
	proc.access.activity = &activity;
	pipeline = pipeline_new(&options, &proc.access,
				(struct side_band_source){ drain_nothing, all_are_members, NULL });
	interpret();
	return pipeline ? 0 : -1;
}

/* Returns the names of the stack, from the root on, that one more sample is counted under. */
static const char *sample_with(struct script next)
{
	static char text[4096];
	const struct profile *profile = pipeline_profile(pipeline);
	char *start = text + sizeof(text) - 1;
	uint32_t stack = 0;

	script = next;
	for (size_t i = 0; i < profile->values.count; i++)
		profile->values.items[i].of[COLUMN_COUNT] = 0;
	pipeline_add_sample(pipeline, &record, record_size(&record));
	for (uint32_t key = 1; key <= profile->keys.count; key++)
		if (profile->values.items[key - 1].of[COLUMN_COUNT])
			stack = profile_key(profile, key)->stack;
	for (; stack; stack = profile_stack(profile, stack)->caller) {
		const char *name = name_at(profile, profile_stack(profile, stack)->location);
		size_t length = strlen(name);

		start -= length + 1;
		assert_true(start >= text);
		start[0] = ';';
		/* NOLINTNEXTLINE(bugprone-not-null-terminated-result): its callees follow it. */
		memcpy(start + 1, name, length);
	}
	return start;
}

static void assert_calls(struct script next, const char *calls)
{
	const char *found = strstr(sample_with(next), ";start;");

	assert_non_null(found);
	assert_string_equal(found + strlen(";start;"), calls);
}

static void the_same_addresses_give_each_sample_its_own_frames(void **state)
{
	assert_calls((struct script){ 0 }, "interpret;plumbing;builtin");
	assert_calls((struct script){ { "a", "b" }, .hides_plumbing = true }, "a;b;builtin");
	assert_calls((struct script){ { "a", "b" }, .hides_plumbing = true }, "a;b;builtin");
	assert_calls((struct script){ { "a", "c" }, .hides_plumbing = true }, "a;c;builtin");
	assert_calls((struct script){ { "d", "c" }, .hides_plumbing = true }, "d;c;builtin");
	assert_calls((struct script){ { "d", "c", "e" }, .hides_plumbing = true }, "d;c;e;builtin");
	assert_calls((struct script){ { "d" }, .hides_plumbing = false }, "d;plumbing;builtin");
	assert_calls((struct script){ .hides_plumbing = true }, "interpret;builtin");
	assert_calls((struct script){ 0 }, "interpret;plumbing;builtin");
}

static void a_stack_that_outgrows_the_stage_is_marked(void **state)
{
	assert_string_equal(sample_with((struct script){ { "a" }, .repeats = MAX_STAGED_FRAMES }),
			    ";[incomplete: profile is full]");
	assert_calls((struct script){ { "a" }, .hides_plumbing = true }, "a;builtin");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_same_addresses_give_each_sample_its_own_frames),
		cmocka_unit_test(a_stack_that_outgrows_the_stage_is_marked),
	};

	return cmocka_run_group_tests(tests, start, NULL);
}
