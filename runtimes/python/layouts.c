#include "runtimes/python/layouts.h"

#include "base/array.h"

enum {
	FIRST_WITH_DEBUG_OFFSETS = 13
};

/* These hold for x86-64 and AArch64 alike. */
/* clang-format off */
static const struct python_layout layouts[] = {
	{ .minor = 9,
	  .runtime_interpreters = 32, .interpreter_threads = 8,
	  .thread_next = 8, .thread_id = 176, .thread_frame = 24,
	  .frame_size = 112, .frame_previous = 24, .frame_code = 32, .frame_position = 104,
	  .frame_saved_stack = 72,
	  .code_size = 176, .code_name = 112, .code_file = 104, .code_lines = 120,
	  .code_first_line = 40,
	  .object_type = 8, .object_length = 16, .type_object_size = 32, .bytes_contents = 32,
	  .text_state = 32, .text_kind_shift = 2, .text_ascii_contents = 48,
	  .text_other_contents = 72 },

	{ .minor = 10,
	  .runtime_interpreters = 32, .interpreter_threads = 8,
	  .thread_next = 8, .thread_id = 176, .thread_frame = 24,
	  .frame_size = 104, .frame_previous = 24, .frame_code = 32, .frame_position = 96,
	  .frame_saved_stack = 80,
	  .code_size = 176, .code_name = 112, .code_file = 104, .code_lines = 120,
	  .code_first_line = 40,
	  .object_type = 8, .object_length = 16, .type_object_size = 32, .bytes_contents = 32,
	  .text_state = 32, .text_kind_shift = 2, .text_ascii_contents = 48,
	  .text_other_contents = 72 },

	{ .minor = 11,
	  .runtime_interpreters = 40, .interpreter_threads = 16,
	  .thread_next = 8, .thread_id = 152, .thread_frame = 56, .thread_stack_top = 304,
	  .cframe_frame = 8, .cframe_previous = 16,
	  .thread_exceptions = 120, .generator_exceptions = 32,
	  .frame_size = 72, .frame_previous = 48, .frame_code = 32, .frame_position = 56,
	  .frame_owner = 69, .frame_is_entry = 68,
	  .frame_running_link = 24,
	  .code_size = 184, .code_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 72, .code_first_traceable = 168,
	  .code_local_count = 76, .code_stack_count = 68,
	  .object_type = 8, .object_length = 16, .type_object_size = 32, .bytes_contents = 32,
	  .text_state = 32, .text_kind_shift = 2, .text_ascii_contents = 48,
	  .text_other_contents = 72 },

	{ .minor = 12,
	  .runtime_interpreters = 40, .interpreter_threads = 72,
	  .thread_next = 8, .thread_id = 136, .thread_frame = 56, .thread_stack_top = 240,
	  .cframe_previous = 8,
	  .thread_exceptions = 104, .generator_exceptions = 32,
	  .frame_size = 72, .frame_previous = 8, .frame_position = 56, .frame_owner = 70,
	  .frame_running_link = 24,
	  .code_size = 192, .code_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 68, .code_version = 92, .code_first_traceable = 176,
	  .code_local_count = 72, .code_stack_count = 64,
	  .object_type = 8, .object_length = 16, .type_object_size = 32, .bytes_contents = 32,
	  .text_state = 32, .text_kind_shift = 2, .text_ascii_contents = 40,
	  .text_other_contents = 56 },

	{ .minor = 13,
	  .runtime_interpreters = 632, .interpreter_next = 7264, .interpreter_threads = 7344,
	  .thread_next = 8, .thread_id = 152, .thread_frame = 72,
	  .frame_size = 72, .frame_previous = 8, .frame_position = 56, .frame_owner = 70,
	  .frame_running_link = 24,
	  .code_size = 200, .code_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 68, .code_version = 92, .code_first_traceable = 184,
	  .object_type = 8, .object_length = 16, .type_object_size = 32, .bytes_contents = 32,
	  .text_state = 32, .text_kind_shift = 2, .text_ascii_contents = 40,
	  .text_other_contents = 56 },

	{ .minor = 13, .is_free_threaded = 1,
	  .runtime_interpreters = 632, .interpreter_next = 7264, .interpreter_threads = 7344,
	  .thread_next = 8, .thread_id = 152, .thread_frame = 72,
	  .frame_size = 72, .frame_previous = 8, .frame_position = 56, .frame_owner = 70,
	  .frame_running_link = 24,
	  .code_size = 216, .code_name = 144, .code_file = 128, .code_lines = 152,
	  .code_first_line = 84, .code_version = 108, .code_first_traceable = 200,
	  .object_type = 24, .object_length = 32, .type_object_size = 48, .bytes_contents = 48,
	  .text_state = 48, .text_kind_shift = 2, .text_ascii_contents = 56,
	  .text_other_contents = 72 },

	{ .minor = 14,
	  .runtime_interpreters = 808, .interpreter_next = 7272, .interpreter_threads = 7344,
	  .thread_next = 8, .thread_id = 152, .thread_frame = 72,
	  .frame_size = 80, .frame_previous = 8, .frame_position = 56, .frame_owner = 74,
	  .frame_running_link = 24,
	  .code_size = 208, .code_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 68, .code_version = 92, .code_first_traceable = 192,
	  .object_type = 8, .object_length = 16, .type_object_size = 32, .bytes_contents = 32,
	  .text_state = 32, .text_kind_shift = 2, .text_ascii_contents = 40,
	  .text_other_contents = 56 },

	{ .minor = 14, .is_free_threaded = 1,
	  .runtime_interpreters = 808, .interpreter_next = 7272, .interpreter_threads = 7344,
	  .thread_next = 8, .thread_id = 152, .thread_frame = 72,
	  .frame_size = 80, .frame_previous = 8, .frame_position = 56, .frame_owner = 78,
	  .frame_bytecode_index = 72,
	  .frame_running_link = 24,
	  .code_size = 232, .code_name = 144, .code_file = 128, .code_lines = 152,
	  .code_first_line = 84, .code_version = 108, .code_first_traceable = 208,
	  .code_bytecodes = 224,
	  .object_type = 24, .object_length = 32, .type_object_size = 48, .bytes_contents = 48,
	  .text_state = 48, .text_kind_shift = 8, .text_ascii_contents = 56,
	  .text_other_contents = 72 },

	{ .minor = 15,
	  .runtime_interpreters = 936, .interpreter_next = 7264, .interpreter_threads = 7336,
	  .thread_next = 8, .thread_id = 176, .thread_frame = 72,
	  .frame_size = 80, .frame_previous = 8, .frame_position = 56, .frame_owner = 74,
	  .frame_running_link = 24,
	  .code_size = 208, .code_name = 128, .code_file = 112, .code_lines = 136,
	  .code_first_line = 68, .code_version = 92, .code_first_traceable = 192,
	  .object_type = 8, .object_length = 16, .type_object_size = 32, .bytes_contents = 32,
	  .text_state = 32, .text_kind_shift = 2, .text_ascii_contents = 40,
	  .text_other_contents = 56 },

	{ .minor = 15, .is_free_threaded = 1,
	  .runtime_interpreters = 936, .interpreter_next = 7264, .interpreter_threads = 7336,
	  .thread_next = 8, .thread_id = 176, .thread_frame = 72,
	  .frame_size = 80, .frame_previous = 8, .frame_position = 56, .frame_owner = 78,
	  .frame_bytecode_index = 72,
	  .frame_running_link = 24,
	  .code_size = 232, .code_name = 144, .code_file = 128, .code_lines = 152,
	  .code_first_line = 84, .code_version = 108, .code_first_traceable = 208,
	  .code_bytecodes = 224,
	  .object_type = 24, .object_length = 32, .type_object_size = 48, .bytes_contents = 48,
	  .text_state = 48, .text_kind_shift = 8, .text_ascii_contents = 56,
	  .text_other_contents = 72 },
};

static const struct python_layout debug_positions[] = {
	/* 3.13 */
	{ .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
	  .thread_next = 21, .thread_id = 24, .thread_frame = 23,
	  .frame_size = 32, .frame_previous = 29, .frame_code = 30, .frame_position = 31,
	  .frame_owner = 33,
	  .code_size = 43, .code_name = 37, .code_file = 35, .code_lines = 38,
	  .code_first_line = 39,
	  .object_type = 45, .object_length = 65, .bytes_contents = 66,
	  .text_state = 68, .text_ascii_contents = 70 },

	/* 3.14 */
	{ .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
	  .thread_next = 24, .thread_id = 27, .thread_frame = 26,
	  .frame_size = 35, .frame_previous = 32, .frame_code = 33, .frame_position = 34,
	  .frame_owner = 36, .frame_bytecode_index = 38,
	  .code_size = 48, .code_name = 42, .code_file = 40, .code_lines = 43,
	  .code_first_line = 44, .code_bytecodes = 49,
	  .object_type = 51, .object_length = 75, .bytes_contents = 76,
	  .text_state = 78, .text_ascii_contents = 80 },

	/* 3.15 */
	{ .runtime_interpreters = 5, .interpreter_next = 8, .interpreter_threads = 9,
	  .thread_next = 24, .thread_id = 30, .thread_frame = 26,
	  .frame_size = 43, .frame_previous = 40, .frame_code = 41, .frame_position = 42,
	  .frame_owner = 44, .frame_bytecode_index = 46,
	  .code_size = 56, .code_name = 50, .code_file = 48, .code_lines = 51,
	  .code_first_line = 52, .code_bytecodes = 57,
	  .object_type = 59, .object_length = 87, .bytes_contents = 88, .type_object_size = 64,
	  .text_state = 90, .text_ascii_contents = 92, .text_other_contents = 93 },
};
/* clang-format on */

const struct python_layout *python_layout_of(unsigned minor, bool is_free_threaded)
{
	for (size_t i = 0; i < ARRAY_LEN(layouts); i++)
		if (layouts[i].minor == minor && layouts[i].is_free_threaded == is_free_threaded)
			return &layouts[i];
	return NULL;
}

const struct python_layout *python_debug_positions(unsigned minor)
{
	unsigned index = minor - FIRST_WITH_DEBUG_OFFSETS;

	return index < ARRAY_LEN(debug_positions) ? &debug_positions[index] : NULL;
}
