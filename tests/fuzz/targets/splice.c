/* Any frames of an interpreter against any native stack. Each byte after the first two is one. */
#include "runtimes/splice.h"

#include "tests/fuzz/fuzz.h"

enum {
	FRAME_BYTES = 64,
	MAX_FRAMES = 256,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct unwound_stack native;
	static struct splice splice;
	struct runtime_frame frames[MAX_FRAMES];
	uint8_t roles[MAX_FRAMES];
	struct cursor cur = cursor_over(data, size);
	uint8_t flags = cursor_u8(&cur);
	struct runtime_build build = { .marks_entries = flags & 1, .may_have_jit = flags & 2 };
	struct splice_input input = { &build, &native, roles, frames, .is_cut = flags & 4 };

	native.verdict = flags & 8 ? VERDICT_INCOMPLETE : VERDICT_EXACT;
	native.count = 1 + cursor_u8(&cur);
	for (size_t i = 0; i < native.count; i++) {
		native.frames[i].sp = (i + 1) * FRAME_BYTES;
		roles[i] = cursor_u8(&cur) % (ROLE_SWITCHING + 1);
	}
	while (cursor_remaining(&cur) && input.frame_count < MAX_FRAMES) {
		uint64_t byte = cursor_u8(&cur);

		frames[input.frame_count++] =
			(struct runtime_frame){ .entry_address = byte % 128 * FRAME_BYTES,
						.is_suspended = byte / 128 };
	}

	bool fits = splice_stacks(&input, &splice);
	size_t placed = 0;
	for (size_t i = 0; i < native.count; i++) {
		placed += splice.native[i].hosted;
		assert(!splice.native[i].hosted || (fits && !splice.native[i].is_kept));
	}
	/* Each frame is shown once, and one without a place never passes for exact. */
	assert(placed + splice.unplaced == input.frame_count);
	assert(!fits || !splice.unplaced || input.is_cut || native.verdict == VERDICT_INCOMPLETE);
	return 0;
}
