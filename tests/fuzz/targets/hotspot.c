/*
 * A JVM that starts out sound and is then damaged, also while it is being read. The input chooses
 * its version and machine, and the rest is a list of actions.
 */
#include <errno.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/scoped.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/mock_jvm.h"

enum {
	MAX_SAMPLES = 8,
	MAX_REQUESTS_OF_SAMPLE = 10000,
};

/* Those up to ACTION_ON_READER are the JVM's, and can happen between two requests. */
enum action {
	SET_FIELD,
	ADD_TO_FIELD,
	POINT_FIELD,
	WRITE_BYTES,
	WRITE_CODE,
	MOVE_PC,
	MOVE_RETURN_ADDRESS,
	COUNT_EVENTS,
	FAIL_REQUESTS,
	ACTION_ON_READER,
	SAMPLE = ACTION_ON_READER,
	SAMPLE_LATE,
	ACT_DURING_SAMPLE,
	CLEAR_CACHES,
	ACTION_COUNT,
};

static const unsigned versions[] = { 8, 11, 17, 21, 23, 25 };
static const unsigned machines[] = { EM_X86_64, EM_AARCH64 };

static struct mock_jvm mock;
static struct cursor script;
static size_t first_request_with_action;

static uint64_t pick_code_address(void)
{
	return MOCK_HEAP + cursor_le16(&script) % (mock.image.next_block - MOCK_HEAP);
}

static void write_bytes(uint64_t address)
{
	size_t size = cursor_u8(&script);

	for (size_t i = 0; i < size && address + i < MOCK_BASE + MOCK_BYTES; i++)
		*mock_bytes(&mock.image, address + i) = cursor_u8(&script);
}

static void change_field(enum action action)
{
	struct mock_image *image = &mock.image;
	/* From the end, so that the registers and the stack have the same numbers in each image. */
	size_t index = image->field_count - 1 - cursor_le16(&script) % image->field_count;
	struct memory_piece field = image->fields[index];
	uint64_t value = 0;

	memcpy(&value, mock_bytes(image, field.address), field.size);
	if (action == SET_FIELD)
		value = cursor_unsigned(&script, field.size);
	else if (action == ADD_TO_FIELD)
		value += (int8_t)cursor_u8(&script);
	else
		value = MOCK_BASE + cursor_le16(&script);
	memcpy(mock_bytes(image, field.address), &value, field.size);
}

static void put_code_address(uint64_t array, size_t index)
{
	uint64_t address = pick_code_address();

	memcpy(mock_bytes(&mock.image, array + index * sizeof(address)), &address, sizeof(address));
}

static void count_events(uint8_t bits)
{
	struct mock_image *image = &mock.image;
	const uint64_t counters[] = { image->compilations, image->collections, image->unloads,
				      image->loads };

	for (size_t i = 0; i < ARRAY_LEN(counters); i++)
		if (bits >> i & 1)
			mock_count(image, counters[i]);
}

static void act_as_jvm(enum action action)
{
	static const int failures[] = { 0, -EAGAIN, -ESRCH, -EPERM };
	struct mock_image *image = &mock.image;
	const struct arch *arch = image->machine == EM_AARCH64 ? &arch_aarch64 : &arch_x86_64;

	if (action <= POINT_FIELD)
		change_field(action);
	else if (action == WRITE_BYTES)
		write_bytes(MOCK_BASE + cursor_le16(&script));
	else if (action == WRITE_CODE)
		write_bytes(pick_code_address());
	else if (action == MOVE_PC)
		put_code_address(image->registers, arch->pc);
	else if (action == MOVE_RETURN_ADDRESS)
		put_code_address(image->stack, cursor_u8(&script) % (MOCK_STACK_BYTES / 8));
	else if (action == COUNT_EVENTS)
		count_events(cursor_u8(&script));
	else
		mock.failure = failures[cursor_u8(&script) % ARRAY_LEN(failures)];
}

static void act_before_request(struct mock_jvm *unused)
{
	(void)unused;
	if (mock.request_count >= first_request_with_action && cursor_remaining(&script))
		act_as_jvm(cursor_u8(&script) % ACTION_ON_READER);
}

static void sample(uint64_t time_ns)
{
	uint8_t stack[MOCK_STACK_BYTES];
	struct snapshot snapshot = mock_snapshot(&mock.image, stack);
	size_t earlier_requests = mock.request_count;

	mock_jvm_sample(&mock, &snapshot, time_ns);
	assert(mock.request_count - earlier_requests <= MAX_REQUESTS_OF_SAMPLE);
	for (size_t i = 0; i < mock.unwound.count; i++) {
		struct jvm_frame *frame = &mock.stack.frames[i];

		if (mock.unwound.frames[i].rule.method != METHOD_HOTSPOT ||
		    frame->kind != JVM_FRAME_JAVA)
			continue;
		assert(jvm_frame_call_count(frame) - 1 < MAX_INLINED_CALLS);
		for (size_t call = 0; call < jvm_frame_call_count(frame); call++) {
			const struct java_method *method = jvm_frame_calls(frame)[call].method;

			assert(!method || (*method->name && method->sighting.from_ns <= time_ns));
		}
	}
	free(mock_jvm_describe(&mock));
}

static const struct mock_image *sound_image(uint8_t choice)
{
	static struct mock_image images[ARRAY_LEN(versions) * ARRAY_LEN(machines)];
	size_t index = choice % ARRAY_LEN(images);

	if (!images[index].version) {
		mock_image_init(&images[index], versions[index / ARRAY_LEN(machines)],
				machines[index % ARRAY_LEN(machines)]);
		mock_add_thread(&images[index]);
	}
	return &images[index];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);

	script = cursor_over(data, size);
	mock.image = *sound_image(cursor_u8(&script));
	mock_jvm_init(&mock);
	for (int samples = 0; cursor_remaining(&script) && samples < MAX_SAMPLES;) {
		enum action action = cursor_u8(&script) % ACTION_COUNT;

		if (action < ACTION_ON_READER) {
			act_as_jvm(action);
		} else if (action == ACT_DURING_SAMPLE) {
			first_request_with_action = mock.request_count + cursor_u8(&script);
			mock.before_request = act_before_request;
		} else if (action == CLEAR_CACHES) {
			jvm_clear(&mock.jvm);
		} else {
			sample(action == SAMPLE ? clock_ns(CLOCK_MONOTONIC) : start_ns);
			mock.before_request = NULL;
			samples++;
		}
	}
	sample(clock_ns(CLOCK_MONOTONIC));
	jvm_clear(&mock.jvm);
	return 0;
}
