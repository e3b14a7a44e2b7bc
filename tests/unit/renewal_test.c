/* When a pipeline's large caches start afresh, by a clock of the test's own. */
#include "daemon/pipeline/renewal.h"

#include "tests/unit/support/unit.h"

enum {
	BLOCK_SECONDS = 4,
	LARGE_BYTES = 3 << 20,
};

static struct namer namer;
static struct stack_builder builder;
static struct renewal renewal;
static uint64_t now_ns;

static struct jvm *add_jvm(struct target_jvm *target, size_t bytes)
{
	static const char filling[LARGE_BYTES];
	struct hash_map *by_pid = &builder.java.jvms.by_pid;

	assert_non_null(arena_copy(&target->jvm.arena, filling, bytes));
	assert_true(hash_map_put(by_pid, (struct hash_slot){ by_pid->count, .pointer = target }));
	return &target->jvm;
}

static void run_for(unsigned minutes, struct jvm *replaces_classes)
{
	for (unsigned seconds = 0; seconds < minutes * 60; seconds += BLOCK_SECONDS) {
		now_ns += BLOCK_SECONDS * NS_PER_SECOND;
		if (replaces_classes)
			replaces_classes->memory.no_reuse_since_ns = now_ns;
		renewal_tend(&renewal, &builder, now_ns);
	}
}

static void a_jvm_is_renewed_if_it_is_large_and_calm(void **state)
{
	static struct target_jvm targets[3];
	struct jvm *small = add_jvm(&targets[0], 1), *calm = add_jvm(&targets[1], LARGE_BYTES);
	struct jvm *restless = add_jvm(&targets[2], LARGE_BYTES);

	run_for(4, restless);
	assert_true(calm->arena.memory);
	run_for(2, restless);
	assert_false(calm->arena.memory);
	assert_true(small->arena.memory && restless->arena.memory);
	run_for(5, NULL);
	assert_false(restless->arena.memory);
}

static void functions_age_once_a_minute_until_they_are_few(void **state)
{
	static struct function_wishes wishes;

	builder.language.functions.wishes = &wishes;
	builder.language.functions.young_bytes = LARGE_BYTES;
	run_for(1, NULL);
	assert_int_equal(wishes.epoch, 1);
	run_for(5, NULL);
	assert_int_equal(wishes.epoch, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_jvm_is_renewed_if_it_is_large_and_calm),
		cmocka_unit_test(functions_age_once_a_minute_until_they_are_few),
	};

	builder.namer = &namer;
	return RUN_TESTS(tests);
}
