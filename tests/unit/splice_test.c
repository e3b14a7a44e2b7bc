#include "runtimes/splice.h"

#include <stdio.h>

#include "tests/unit/support/unit.h"

enum {
	FRAME_BYTES = 0x100,
	MAX_FRAMES = 16,
};

enum option {
	BY_COUNT = 1,
	INCOMPLETE = 2,
	CUT = 4,
};

/*
 * All begin at the leaf. A native frame is a letter of ROLES. An interpreter's frame is the index
 * of the native frame that holds its entry address, or '-' if it has none, or 's' if it is
 * suspended too. In the result, '*' is an interpreter's frame, and a '!' at the end says that the
 * stacks do not fit.
 */
#define ROLES "cLptugs"

static const struct row {
	const char *name;
	const char *native;
	const char *frames;
	unsigned options;
	const char *result;
} rows[] = {
	{ "groups go to their loops", "cLpcpLpc", "1-5", 0, "c*c**c" },
	{ "a nameless frame may be the loop", "uuLc", "02", 0, "*u*c" },
	{ "a loop that is starting stays", "LpLc", "2", 0, "L*c" },
	{ "a loop without frames that calls much does not fit", "cccLLc", "4", 0, "ccc*!" },
	{ "an outer loop without frames does not fit", "LcLcLc", "04", 0, "**!" },
	{ "an address in another function does not fit", "cLcLc", "12", 0, "c**!" },
	{ "groups in the wrong order do not fit", "LcLc", "20", 0, "**!" },
	{ "frames without an entry do not fit", "cLc", "--", 0, "c**!" },
	{ "an incomplete stack has the outer groups at its root", "cLc", "1-9", INCOMPLETE,
	  "c*c**" },
	{ "the last frame of an incomplete stack may be a loop", "cL", "19", INCOMPLETE, "c**" },
	{ "a cut stack loses the native frames outside it", "LcLcLc", "0-", CUT, "*c*" },
	{ "trampolines and the JIT's code are left out", "cggLgc", "3", 0, "c*c" },
	{ "other generated code stays", "gcLc", "2", 0, "gc*c" },
	{ "a switch of greenlets does not fit", "csLc", "2", 0, "cs*!" },
	{ "a greenlet that is running does", "Lsc", "0", 0, "*sc" },
	{ "suspended frames go to the outermost throw", "LcttcLc", "0ss5", 0, "*c**c*c" },
	{ "if that has no name, to the group that it reaches", "LuucLc", "0ss4", 0, "***uuc*c" },
	{ "with neither, they do not fit", "uuucLc", "s4", 0, "uuuc**!" },
	{ "a frame that is yielding stays", "Lc", "s0", 0, "**c" },
	{ "by count, suspended frames have no loop", "LttcLc", "-ss-", BY_COUNT, "***c*c" },
	{ "by count, a frame that is resuming has one", "LcLc", "s-", BY_COUNT, "*c*c" },
	{ "by count, also within a throw", "LcLtcLc", "s-s-", BY_COUNT, "*c**c*c" },
	{ "by count, a suspended root comes first", "cLtcLc", "-s", BY_COUNT | CUT, "c**" },
	{ "by count, each frame has a loop", "cLpLc", "--", BY_COUNT, "c**c" },
	{ "by count, the innermost loop may be spare", "LpLc", "-", BY_COUNT, "L*c" },
	{ "by count, two spare loops do not fit", "LLLc", "-", BY_COUNT, "*!" },
	{ "by count, a spare loop that calls much does not fit", "cccLLc", "-", BY_COUNT, "ccc*!" },
	{ "by count, a spare frame does not fit", "cLc", "--", BY_COUNT, "c**!" },
};

static void check_row(void **state)
{
	static struct unwound_stack native;
	static struct splice splice;
	const struct row *row = *state;
	struct runtime_build build = { .marks_entries = !(row->options & BY_COUNT),
				       .may_have_jit = true };
	struct runtime_frame frames[MAX_FRAMES] = { 0 };
	uint8_t roles[MAX_FRAMES];
	char result[4 * MAX_FRAMES], *end = result;

	native.verdict = row->options & INCOMPLETE ? VERDICT_INCOMPLETE : VERDICT_EXACT;
	native.count = strlen(row->native);
	for (size_t i = 0; i < native.count; i++) {
		native.frames[i].sp = (i + 1) * FRAME_BYTES;
		roles[i] = strcspn(ROLES, (char[]){ row->native[i], '\0' });
	}
	for (size_t i = 0; row->frames[i]; i++)
		if (row->frames[i] == 's')
			frames[i].is_suspended = true;
		else if (row->frames[i] != '-')
			frames[i].entry_address = (row->frames[i] - '0' + 1) * FRAME_BYTES + 8;

	bool fits = splice_stacks(&(struct splice_input){ &build, &native, roles, frames,
							  strlen(row->frames), row->options & CUT },
				  &splice);
	for (size_t i = 0; i < native.count; i++) {
		if (splice.native[i].is_kept)
			*end++ = row->native[i];
		end = mempcpy(end, "****************", splice.native[i].hosted);
	}
	sprintf(end, "%.*s%s", (int)splice.unplaced, "****************", fits ? "" : "!");
	assert_string_equal(result, row->result);
}

int main(void)
{
	return RUN_TABLE(rows, check_row);
}
