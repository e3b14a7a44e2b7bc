/* Frames whose lines are estimates: in blocks, in comparisons and in `cairn stack`. */
#include "base/scoped.h"
#include "commands/stack/stack_set.h"
#include "commands/stack/text.h"
#include "output/history/block.h"
#include "output/lasting_name.h"
#include "output/merge.h"
#include "tests/unit/support/unit.h"

static uint32_t add_location(struct profile *profile, const char *name, enum frame_kind kind)
{
	struct profile_frame frame = { .name = profile_add_string(profile, name), .kind = kind };

	if (kind != FRAME_MARK) {
		frame.file = profile_add_string(profile, "A.java");
		frame.line = 12;
	}
	return profile_add_location(
		profile, (struct profile_location){ .frame = profile_add_frame(profile, frame) });
}

static const struct block_case {
	const char *name;
	enum frame_kind sampled;
	bool lines;
	unsigned version;
} blocks[] = {
	{ "an estimate", FRAME_ESTIMATE, true, 6 },
	{ "an estimate without its line", FRAME_ESTIMATE, false, 6 },
	{ "an estimate that no sample of the block has", FRAME_LANGUAGE, true, 5 },
};

static void check_block(void **state)
{
	const struct block_case *want = *state;
	struct selection selection = SELECT_ALL;
	struct profile sampled, merged, read;
	struct block_codec codec = { 0 };
	struct block_header header;
	struct merger merger;

	profile_init(&sampled);
	profile_init(&merged);
	profile_init(&read);
	add_location(&sampled, "A.earlier", FRAME_ESTIMATE);
	struct profile_key key = {
		.task = profile_add_task(&sampled, (struct profile_task){ .pid = 1 }),
		.stack =
			profile_add_stack(&sampled, 0, add_location(&sampled, "A.a", want->sampled))
	};
	assert_true(profile_count(&sampled, key, (struct profile_value){ .of[COLUMN_COUNT] = 1 }));

	selection.lines = want->lines;
	merger_init(&merger, &merged, selection);
	assert_true(merger_add(&merger, &sampled, NULL, 0));
	assert_int_equal(block_encode(&codec, &merged, 1), 0);
	assert_true(block_header_parse(codec.block.items, &header));
	assert_int_equal(header.version, want->version);
	assert_int_equal(
		block_decode(&codec, &header, codec.block.items + BLOCK_HEADER_BYTES, &read), 0);

	const struct profile_frame *frame = profile_frame(&read, 1);
	assert_int_equal(frame->kind, want->sampled);
	assert_string_equal(profile_string(&read, frame->file), "A.java");
	assert_int_equal(frame->line, want->lines ? 12 : 0);

	merger_deinit(&merger);
	block_codec_deinit(&codec);
	profile_deinit(&sampled);
	profile_deinit(&merged);
	profile_deinit(&read);
}

static const struct name_case {
	const char *name;
	const char *label;
	const char *lasting;
	bool keeps_file;
	bool is_piece;
} names[] = {
	{ "an estimated line", "A.a (A.java:~12)_[j]", .lasting = "A.a_[j]" },
	{ "the file is kept", "A.a (A.java:~12)_[j]", .lasting = "A.a (A.java)_[j]",
	  .keeps_file = true },
	{ "a tilde and no line", "A.a (A.java:~)_[j]", .lasting = "A.a (A.java:~)_[j]" },
	{ "a tilde ends the file", "f (a.c~:3)", .lasting = "f (a.c~)", .keeps_file = true },
	{ "a colon ends the label", "f (a:", .lasting = "f (a:" },
	{ "a method called cold", "Cache.cold_[j]", .lasting = "Cache.cold_[j]" },
	{ "the same with a line", "Cache.cold (Cache.java:~3)_[j]", .lasting = "Cache.cold_[j]" },
	{ "a package called cold", "app.cold.Cache.get_[j]", .lasting = "app.cold.Cache.get_[j]" },
	{ "a native piece", "get.cold", .lasting = "get", .is_piece = true },
	{ "a piece from LLVM's JIT", "get.cold.1_[j]", .lasting = "get_[j]", .is_piece = true },
};

static void check_name(void **state)
{
	const struct name_case *want = *state;
	SCOPED(heap) char *label = strdup(want->label);

	assert_int_equal(make_name_lasting(label, want->keeps_file), want->is_piece);
	assert_string_equal(label, want->lasting);
}

/* Returns the JSON for one stack, in which A.c is estimated to be inlined into A.b. */
static json_t *describe_inlined_call(void)
{
	struct stack_set set = { .keys.key_size = sizeof(struct stack_key) };
	struct profile *profile = &set.namer.profile;
	json_auto_t *threads = json_pack("[{si}]", "tid", 1);

	profile_init(profile);
	struct stack_frame frames[] = {
		{ .pc = 0x20, .location = add_location(profile, "A.c", FRAME_ESTIMATE) },
		{ .pc = 0x20, .location = add_location(profile, ESTIMATED_MARK, FRAME_MARK) },
		{ .pc = 0x20, .location = add_location(profile, "A.b", FRAME_ESTIMATE) },
		{ .pc = 0x10, .location = add_location(profile, "A.a", FRAME_LANGUAGE) },
	};
	set.frames.items = frames;
	set.groups.items = &(struct stack_group){ threads, 0, ARRAY_LEN(frames) };
	set.groups.count = intern_add(&set.keys, &(struct stack_key){ .verdict = VERDICT_EXACT });

	json_t *stacks = stack_set_describe(&set);
	intern_deinit(&set.keys);
	profile_deinit(profile);
	return stacks;
}

static void stack_json_tells_which_frames_are_estimates(void **state)
{
	json_auto_t *stacks = describe_inlined_call();
	const json_t *frames = json_object_get(json_array_get(stacks, 0), "frames");
	SCOPED(heap) char *estimate = json_dumps(json_array_get(frames, 0), 0);
	SCOPED(heap) char *mark = json_dumps(json_array_get(frames, 1), 0);

	assert_non_null(strstr(estimate, "\"kind\": \"language\""));
	assert_non_null(strstr(estimate, "\"line\": 12, \"estimated\": true"));
	assert_string_equal(mark, "{\"function\": \"[estimated]\", \"kind\": \"mark\"}");
	assert_null(json_object_get(json_array_get(frames, 3), "estimated"));
}

static void stack_text_marks_the_lines_and_does_not_number_the_mark(void **state)
{
	json_auto_t *report = json_pack("{so}", "stacks", describe_inlined_call());
	char text[1024] = "";
	FILE *real = stdout;

	stdout = fmemopen(text, sizeof(text), "w");
	stack_text_write(report, false);
	fclose(stdout);
	stdout = real;
	assert_string_equal(strstr(text, "  #0"),
			    "  #0      0x20           A.c at A.java:~12\n"
			    "          ... the calls above are inlined, and are estimates\n"
			    "  #1      0x20           A.b at A.java:~12\n"
			    "  #2      0x10           A.a at A.java:12\n"
			    "  exact\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stack_json_tells_which_frames_are_estimates),
		cmocka_unit_test(stack_text_marks_the_lines_and_does_not_number_the_mark),
	};
	return RUN_TABLE(blocks, check_block) + RUN_TABLE(names, check_name) + RUN_TESTS(tests);
}
