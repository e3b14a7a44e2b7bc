/*
 * A V8 that starts out sound and is then damaged. The first byte picks its version and machine, and
 * the rest is a list of actions. Its stack is then walked, unwound and described.
 */
#include "base/array.h"
#include "base/scoped.h"
#include "bpf/runtime_steps.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/mock_v8.h"

enum {
	MAX_ACTIONS = 64, /* So that the mock has room for all their frames. */
	MAX_DESCRIBED_ENTRIES = 6,
	SOUND_ENTRIES = 5,
	SOUND_RECORDS = 6,
};

enum action {
	SET_FIELD,
	ADD_TO_FIELD,
	COPY_FIELD,
	POINT_FIELD,
	WRITE_BYTES,
	MOVE_PC,
	SET_FP,
	PUSH,
	CALL,
	ENTER_FUNCTION,
	ENTER_STUB,
	ENTER_FROM_CPP,
	MOVE_OBJECT,
	ACTION_COUNT,
};

static struct mock_v8 mock;
static struct mock_v8_thread thread;
static struct cursor script;

/* A walk that sends descriptions as it goes, as BPF's does. User space's own never does so. */
static struct {
	struct runtime_walk walk;
	struct runtime_frame entries[RUNTIME_MAX_FRAMES];
	uint32_t code_hints[4];
	struct v8_noted_frame noted_frames[16];
	size_t record_count;
} sending;

static void check_description(const struct language_function *function, struct v8_tables *out)
{
	assert(function && function->head.kind == RUNTIME_V8);
	assert(v8_tables_init(out, &mock.runtime.recipe.v8, language_function_lines(function)));
	assert(out->head.kind <= V8_SCRIPT);
}

INLINED bool walk_read(struct runtime_walk *walk, __u64 address, void *out, __u64 size)
{
	/* ASan cannot see a copy that runs from one field into the next, but this can. */
	const uint8_t *ends[] = { walk->frame_bytes + FRAME_ROOM_BYTES,
				  walk->code_bytes + PYTHON_MAX_CODE_BYTES,
				  walk->object_bytes + OBJECT_ROOM_BYTES,
				  (uint8_t *)walk->record.words + PIECE_STRIDE,
				  (uint8_t *)walk->record.words + 2 * (size_t)PIECE_STRIDE };

	for (size_t i = 0; i < ARRAY_LEN(ends); i++)
		assert((uintptr_t)ends[i] - (uintptr_t)out - 1 >= size - !!size);
	return mock_v8_reader(&mock).read(&mock, address, out, size) == size;
}

INLINED struct runtime_frame *walk_frame_at(struct runtime_walk *walk, __u64 index)
{
	(void)walk;
	return index < RUNTIME_MAX_FRAMES ? &sending.entries[index] : NULL;
}

INLINED void walk_meet_function(struct runtime_walk *walk)
{
	(void)walk;
}

INLINED bool walk_is_new(struct runtime_walk *walk, __u64 key)
{
	(void)walk, (void)key;
	return true;
}

INLINED void walk_send_record(struct runtime_walk *walk)
{
	struct v8_tables tables;

	if (walk->has_failed_read)
		return;
	function_record_size(&walk->record);

	SCOPED(heap)
	struct language_function *function =
		language_function_new(&walk->record.function, walk->record.section.size);
	check_description(function, &tables);
	/* Every key is new here, so a script follows each of its functions. */
	sending.record_count += tables.head.kind != V8_SCRIPT;
}

INLINED __s64 walk_sendable_bytes(struct runtime_walk *walk)
{
	(void)walk;
	return INT64_MAX;
}

INLINED void walk_will_need(struct runtime_walk *walk, __u64 key)
{
	(void)walk, (void)key;
}

INLINED __u32 *walk_code_hint(struct runtime_walk *walk, __u64 hash)
{
	(void)walk;
	return &sending.code_hints[hash % ARRAY_LEN(sending.code_hints)];
}

INLINED struct v8_noted_frame *walk_noted_frame(struct runtime_walk *walk, __u64 fp)
{
	(void)walk;
	return &sending.noted_frames[fp / 32 % ARRAY_LEN(sending.noted_frames)];
}

INLINED void walk_copy_own(void *out, const void *from, __u64 size)
{
	memcpy(out, from, size);
}

static void run_sending_walk(const struct sample *sample, bool has_lines, size_t max_frames)
{
	struct runtime_walk *walk = &sending.walk;

	walk->max_frames = max_frames;
	walk->head.keying = (struct runtime_keying){ mix_word(sample->initial_sp, sample->task.pid),
						     .has_lines = has_lines };
	walk->epoch = has_lines;
	mock.reads = sending.record_count = 0;
	runtime_walk_run(walk);
	assert(mock.reads <= V8_MAX_READS && walk->frame_count <= max_frames);
}

/* Each walk has the hints that the one before has left, and the last also recalls its callers. */
static void check_sending_walks(const struct mock_v8_sample *sample, bool is_sound)
{
	const struct sample *head = &sample->record.sample;
	struct runtime_walk *walk = &sending.walk;

	memset(sending.code_hints, 0, sizeof(sending.code_hints));
	memset(sending.noted_frames, 0, sizeof(sending.noted_frames));
	walk->runtime = mock.runtime;
	walk->thread_block = MOCK_V8_END;
	walk->thread = walk_thread_of(head, stack_abi_of(head->machine));
	walk->thread_hint = 0;
	run_sending_walk(head, false, SOUND_ENTRIES + 1);
	for (int is_repeat = 0; is_repeat < 2; is_repeat++) {
		run_sending_walk(head, true, RUNTIME_MAX_FRAMES);
		if (!is_sound)
			continue;
		assert(is_repeat ? sending.record_count < SOUND_RECORDS :
				   sending.record_count >= SOUND_RECORDS);
		assert(walk->frame_count == SOUND_ENTRIES);
		assert(memcmp(sending.entries, sample->stack.entries,
			      SOUND_ENTRIES * sizeof(*sending.entries)) == 0);
	}
}

static uint64_t pick_address(void)
{
	return MOCK_V8_BASE + cursor_le16(&script);
}

static uint64_t pick_pc(void)
{
	const uint64_t starts[] = { thread.optimized_code, thread.baseline_code, MOCK_V8_BUILTINS,
				    MOCK_V8_OTHER_CODE };
	uint64_t start = starts[cursor_u8(&script) % ARRAY_LEN(starts)];

	return start + cursor_u8(&script);
}

/* Returns it as an object that begins with the field. */
static uint64_t pick_field(void)
{
	return mock.fields[cursor_le16(&script) % mock.field_count] + 1;
}

static void change_field(enum action action)
{
	uint64_t field = pick_field(), value = mock_v8_get(&mock, field, 0);

	if (action == SET_FIELD) {
		value = cursor_le64(&script);
	} else if (action == ADD_TO_FIELD) {
		unsigned shift = cursor_u8(&script) % 8 * 8;

		value += (uint64_t)(int8_t)cursor_u8(&script) << shift;
	} else {
		value = action == COPY_FIELD ? mock_v8_get(&mock, pick_field(), 0) : pick_address();
	}
	mock_v8_set(&mock, field, 0, value);
}

static void write_bytes(uint64_t address)
{
	size_t size = cursor_u8(&script);

	for (size_t i = 0; i < size && address + i < MOCK_V8_END; i++)
		*mock_v8_bytes(&mock, address + i) = cursor_u8(&script);
}

static void act(enum action action)
{
	const uint64_t functions[] = { thread.main, thread.warm, thread.hot, thread.tiny };
	uint8_t choice = action >= ENTER_FUNCTION ? cursor_u8(&script) : 0;

	if (action <= POINT_FIELD)
		change_field(action);
	else if (action == WRITE_BYTES)
		write_bytes(pick_address());
	else if (action == MOVE_PC)
		mock.pc = pick_pc();
	else if (action == SET_FP)
		mock.fp = pick_address();
	else if (action == PUSH)
		mock_v8_push(&mock, mock_v8_get(&mock, pick_field(), 0));
	else if (action == CALL)
		mock_v8_call(&mock, pick_pc());
	else if (action == ENTER_FUNCTION)
		mock_v8_enter(&mock, functions[choice % ARRAY_LEN(functions)], choice, pick_pc());
	else if (action == ENTER_STUB)
		mock_v8_enter_stub(&mock, choice, pick_pc());
	else if (action == ENTER_FROM_CPP)
		mock_v8_enter_from_cpp(&mock, choice ? mock.fp : 0, pick_pc());
	else
		mock_v8_move(&mock, choice & 4 ? thread.script : functions[choice & 3], 72);
}

static void check_place(const struct v8_stack *stack, struct v8_place place)
{
	assert(!place.code || ((size_t)(place.code - stack->entries) < stack->entry_count &&
			       place.offset - place.is_return < (uint32_t)place.code->position));
}

static void check_frames(const struct mock_v8_sample *sample)
{
	for (size_t i = 0; i < sample->unwound.count; i++) {
		const struct unwind_frame *native = &sample->unwound.frames[i];
		const struct v8_frame *frame = &sample->stack.frames[i];

		if (native->rule.method != METHOD_V8)
			continue;
		check_place(&sample->stack, frame->place);
		check_place(&sample->stack, frame->frameless);
		assert(!frame->function || frame->function->entry_address == native->fp);
		assert(frame->bytecode_offset == NO_POSITION || frame->bytecode_offset >= -1);
	}
}

static void describe(struct runtime_keying keying, uint64_t address, bool is_sound)
{
	SCOPED(heap) struct language_function *function = mock_v8_describe(&mock, keying, address);
	struct v8_tables tables;

	if (function || is_sound)
		check_description(function, &tables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct mock_v8_sample sample;
	bool is_sound = size == 1;

	script = cursor_over(data, size);

	uint8_t choice = cursor_u8(&script);
	mock_v8_init(&mock, choice & 1 ? 14 : 10, choice & 2 ? &arch_aarch64 : &arch_x86_64);
	thread = mock_v8_add_thread(&mock);
	/* Nothing leads to this until a field is changed. */
	mock_v8_debug_info(&mock, thread.script);
	for (int i = 0; i < MAX_ACTIONS && cursor_remaining(&script); i++)
		act(cursor_u8(&script) % ACTION_COUNT);

	mock_v8_sample(&mock, &sample);
	assert(!is_sound || sample.stack.entry_count == SOUND_ENTRIES);
	check_frames(&sample);
	check_sending_walks(&sample, is_sound);

	/* A description is slow under ASan, so the input picks one entry. */
	size_t index = (choice >> 2) % MAX_DESCRIBED_ENTRIES;
	describe(sample.head->keying,
		 index < sample.stack.entry_count ? sample.stack.entries[index].function_address :
						    thread.script - 1,
		 is_sound);
	return 0;
}
