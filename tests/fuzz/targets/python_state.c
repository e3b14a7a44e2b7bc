/*
 * A corrupt or hostile interpreter. The first byte picks a version, for which a sound heap is
 * built. The rest are changes to that heap, each an offset, a width and a value.
 */
#include "base/scoped.h"
#include "base/whole_io.h"
#include "daemon/host/runtime_copy.h"
#include "daemon/pipeline/sample_view.h"
#include "runtimes/function.h"
#include "runtimes/python/layouts.h"
#include "tests/fuzz/fuzz.h"

/* Offsets in the heap. */
enum {
	ROOT = 0,
	THREAD = 1024,
	OTHER_THREAD = THREAD + 384,
	CFRAME = 1792,
	ROOT_CFRAME = CFRAME + 32,
	CODE_TYPE = 1920,
	CODE = 2048,
	NAME = 2400,
	LINES = 2560,
	INTERPRETER = 2688,
	INNER_FRAME = 10240,
	OUTER_FRAME = INNER_FRAME + 128,
	LOOP_FRAME = OUTER_FRAME + 128,
	NEW_FRAME = LOOP_FRAME + 128,
	SPARE_FRAME = NEW_FRAME + 256,
	HEAP_BYTES = SPARE_FRAME + 128,
};

enum {
	BASE = 1 << 20,
	THREAD_BLOCK = 1 << 30,
	MAX_READS = 200000, /* What bounds the time in the interrupt. */
	MAX_FUNCTIONS = 4,
};

static uint8_t heap[HEAP_BYTES];
static size_t reads;

static size_t read_heap(void *context, uint64_t address, void *out, size_t size)
{
	(void)context;
	assert(++reads <= MAX_READS);
	if (address - BASE > HEAP_BYTES || size > HEAP_BYTES - (address - BASE))
		return 0;
	memcpy(out, heap + (address - BASE), size);
	return size;
}

static void put(size_t offset, uint64_t value, size_t size)
{
	memcpy(heap + offset, &value, size);
}

static void point(size_t offset, size_t target)
{
	put(offset, BASE + target, sizeof(uint64_t));
}

static void build_code(const struct python_layout *layout)
{
	const unsigned compact_ascii = 1 | 1 << 3 | 1 << 4;

	put(CODE_TYPE + layout->type_object_size, layout->code_size, 8);
	point(CODE + layout->object_type, CODE_TYPE);
	put(CODE + layout->object_length, 8, 8);
	point(CODE + layout->code_name, NAME);
	point(CODE + layout->code_file, NAME);
	point(CODE + layout->code_lines, LINES);
	put(CODE + layout->code_first_line, 7, 4);
	put(NAME + layout->object_length, 1, 8);
	put(NAME + layout->text_state, compact_ascii << layout->text_kind_shift, 4);
	put(NAME + layout->text_ascii_contents, 'f', 1);
	/* The first instructions are on the first line. */
	put(LINES + layout->object_length, 2, 8);
	put(LINES + layout->bytes_contents, layout->minor >= 11 ? 0x87 : 16, 2);
}

static void build_frames(const struct python_layout *layout)
{
	for (size_t frame = INNER_FRAME; frame <= OUTER_FRAME; frame += OUTER_FRAME - INNER_FRAME) {
		point(frame + layout->frame_code, CODE);
		if (layout->minor >= 11)
			point(frame + layout->frame_position, CODE + layout->code_size);
	}
	point(INNER_FRAME + layout->frame_previous, OUTER_FRAME);
	if (layout->minor == 10)
		put(OUTER_FRAME + layout->frame_saved_stack, -1, 4);
	if (layout->frame_is_entry)
		put(OUTER_FRAME + layout->frame_is_entry, true, 1);
	if (layout->minor >= 12) {
		point(OUTER_FRAME + layout->frame_previous, LOOP_FRAME);
		put(LOOP_FRAME + layout->frame_owner, 3, 1);
	}
	point(THREAD + layout->thread_frame, layout->cframe_previous ? CFRAME : INNER_FRAME);
	if (layout->cframe_previous) {
		point(CFRAME + layout->cframe_frame, INNER_FRAME);
		point(CFRAME + layout->cframe_previous, ROOT_CFRAME);
	}
}

static void build_heap(const struct python_layout *layout)
{
	memset(heap, 0, sizeof(heap));
	point(ROOT + layout->runtime_interpreters, INTERPRETER);
	point(INTERPRETER + layout->interpreter_threads, OTHER_THREAD);
	point(OTHER_THREAD + layout->thread_next, THREAD);
	put(THREAD + layout->thread_id, THREAD_BLOCK, 8);
	build_code(layout);
	build_frames(layout);
}

static struct language_function *read_function(const struct loaded_runtime *runtime,
					       const struct sample_runtime *head,
					       const struct runtime_frame *frame)
{
	static struct sample_record record;
	struct function_request request = { 0, head->keying, frame->function_address };
	SCOPED(fd)
	int fd =
		runtime_copy_function(runtime, (struct memory_reader){ read_heap, NULL }, &request);
	struct sample_view view;

	if (fd < 0)
		return NULL;

	ssize_t size = pread(fd, &record, sizeof(record), 0);
	assert(size > 0 && sample_view_init(&view, &record, size));

	struct section section = view.sections[SECTION_FUNCTION];
	assert(((const struct runtime_function *)section.payload)->key == frame->key);
	return language_function_new(section.payload, section.size);
}

/* Returns how the walk ended. */
static enum walk_ending check_walk(const struct loaded_runtime *runtime, bool is_sound)
{
	static struct sample_record record;
	struct sample_view view;

	reads = 0;
	record.sample = (struct sample){ 0 };
	runtime_copy_frames(runtime, (struct memory_reader){ read_heap, NULL }, THREAD_BLOCK,
			    &record);
	assert(sample_view_init(&view, &record, record_size(&record)));

	struct section section = view.sections[SECTION_RUNTIME];
	const struct sample_runtime *head = section.payload;
	const struct runtime_frame *frames = (const void *)(head + 1);
	size_t count = (section.size - sizeof(*head)) / sizeof(*frames);
	assert(!is_sound || (head->ending == WALK_IS_WHOLE && count == 2));

	for (size_t i = 0; i < count && i < MAX_FUNCTIONS; i++) {
		SCOPED(heap)
		struct language_function *function = read_function(runtime, head, &frames[i]);
		uint32_t line = function ? language_function_line(function, frames[i].position) : 0;

		assert(!is_sound || (line == 7 && strcmp(function->name, "f (f)") == 0));
	}
	return head->ending;
}

/* Makes the innermost frame one that has not started, and lies just after its caller. */
static void build_new_frame(const struct python_layout *layout)
{
	build_heap(layout);
	memcpy(heap + NEW_FRAME, heap + INNER_FRAME, layout->frame_size);
	point(NEW_FRAME + layout->frame_position, CODE + layout->code_size - 2);
	point(CFRAME + layout->cframe_frame, NEW_FRAME);
	put(CODE + layout->code_stack_count, (NEW_FRAME - OUTER_FRAME - layout->frame_size) / 8, 4);
}

/* A sample meets each of these about once in 100,000, so they are made here. */
static void check_stale_links(const struct loaded_runtime *runtime)
{
	const struct python_layout *layout = &runtime->recipe.python;

	/* The new frame's link skips a generator that is running. */
	build_new_frame(layout);
	assert(check_walk(runtime, false) == WALK_IS_WHOLE);
	point(THREAD + layout->thread_exceptions, SPARE_FRAME - layout->generator_exceptions);
	point(SPARE_FRAME - layout->frame_running_link, THREAD);
	put(SPARE_FRAME + layout->frame_owner, 1, 1);
	assert(check_walk(runtime, false) != WALK_IS_WHOLE);

	/* Or it skips a frame that lies between it and its supposed caller. */
	build_new_frame(layout);
	put(CODE + layout->code_stack_count, 1, 4);
	assert(check_walk(runtime, false) != WALK_IS_WHOLE);

	/* Or it leads to a generator that has ended. */
	build_new_frame(layout);
	put(OUTER_FRAME + layout->frame_owner, 1, 1);
	assert(check_walk(runtime, false) != WALK_IS_WHOLE);

	/* Or nowhere. */
	build_new_frame(layout);
	put(NEW_FRAME + layout->frame_previous, 0, 8);
	if (layout->frame_is_entry)
		put(NEW_FRAME + layout->frame_is_entry, true, 1);
	assert(check_walk(runtime, false) != WALK_IS_WHOLE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor cur = cursor_over(data, size);
	uint8_t version = cursor_u8(&cur);
	const struct python_layout *layout = python_layout_of(version & 0xf, version >> 4 & 1);
	if (!layout)
		return 0;

	build_heap(layout);
	while (cursor_remaining(&cur)) {
		size_t offset = cursor_le16(&cur) % (HEAP_BYTES - sizeof(uint64_t));
		size_t width = cursor_u8(&cur) % 9;

		/* A width of 0 stands for a pointer into the heap, which chance would seldom give.
		 */
		if (width)
			put(offset, cursor_unsigned(&cur, width), width);
		else
			point(offset & ~7, cursor_le16(&cur));
	}

	struct loaded_runtime runtime = { { RUNTIME_PYTHON, .python = *layout }, .bias = BASE };
	check_walk(&runtime, size == 1);
	if (size == 1 && layout->thread_exceptions)
		check_stale_links(&runtime);
	return 0;
}
