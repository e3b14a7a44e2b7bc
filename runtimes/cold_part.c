#include "runtimes/cold_part.h"

#include "base/cursor.h"

enum {
	MAX_FUNCTION_BYTES = 1 << 20,
	MIN_LEAD = 8, /* An interpreter's loop has hundreds of such jumps. */
	/* A conditional jump with a 32-bit distance is 0x0f, and then 0x80 to 0x8f. */
	LONG_JUMP = 0x800f,
	LONG_JUMP_MASK = 0xf0ff,
};

/*
 * Nearly all conditional jumps that leave a function go to its cold part. Other bytes can look like
 * such a jump, so each target has a vote, and the majority decides (Boyer and Moore's method).
 */
uint64_t cold_part_find(const struct elf_file *file, struct unwind_table *table,
			struct code_range function)
{
	SCOPED(blob) struct blob code = { 0 };
	uint64_t offset, leader = 0, lead = 0;

	if (file->machine != EM_X86_64 || !elf_file_offset_of(file, function.start, &offset) ||
	    elf_file_load(file, offset, function.end - function.start, MAX_FUNCTION_BYTES, &code) <
		    0)
		return 0;
	for (size_t at = 0; at < code.size; at++) {
		struct cursor cur = cursor_over(code.data + at, code.size - at);
		if ((cursor_le16(&cur) & LONG_JUMP_MASK) != LONG_JUMP)
			continue;

		int64_t distance = cursor_signed(&cur, 4);
		uint64_t target = function.start + at + cur.offset + distance, start;
		if (cur.failed || target - function.start < code.size ||
		    !unwind_table_function_start(table, target, &start))
			continue;
		if (!lead)
			leader = start;
		lead += start == leader ? 1 : -1;
	}
	return lead >= MIN_LEAD ? leader : 0;
}
