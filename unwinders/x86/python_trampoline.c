#include "unwinders/x86/python_trampoline.h"

#include <string.h>

#include "base/array.h"
#include "unwinders/x86/x86.h"

enum {
	ALIGNED_STRIDE = 16 /* From Python 3.13, copies start at multiples of this. */
};

static const struct {
	uint8_t code[11];
	uint8_t size;
	uint8_t push_size;
	bool saves_fp;
} forms[] = {
	/* sub $8, %rsp; call *%rcx; add $8, %rsp; ret */
	{ { 0x48, 0x83, 0xec, 0x08, 0xff, 0xd1, 0x48, 0x83, 0xc4, 0x08, 0xc3 }, 11, 4, false },
	/* push %rbp; mov %rsp, %rbp; call *%rcx; pop %rbp; ret */
	{ { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd1, 0x5d, 0xc3 }, 8, 1, true },
};

struct python_trampolines python_trampolines_recognize(const uint8_t code[PYTHON_PROBE_BYTES])
{
	uint8_t pad = x86_landing_pad_size(code);

	for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
		uint8_t size = pad + forms[i].size;

		if (memcmp(code + pad, forms[i].code, forms[i].size) == 0)
			return (struct python_trampolines){
				.stride = memcmp(code, code + size, size) == 0 ? size :
										 ALIGNED_STRIDE,
				.frame_start = pad + forms[i].push_size,
				.frame_end = size - 1,
				.saves_fp = forms[i].saves_fp,
			};
	}
	return (struct python_trampolines){ 0 };
}

struct unwind_rule python_trampoline_rule(struct python_trampolines trampolines, uint64_t offset)
{
	uint64_t place = offset % PYTHON_ARENA_BYTES % trampolines.stride;
	bool has_frame = place >= trampolines.frame_start && place < trampolines.frame_end;

	/* This is as certain as a table, and stands in for one. */
	return (struct unwind_rule){ .kind = RULE_FROM_SP,
				     .cfa_offset = has_frame ? 16 : 8,
				     .pc_offset = -8,
				     .fp_offset = has_frame && trampolines.saves_fp ? -16 : 0,
				     .method = METHOD_DWARF,
				     .flags = has_frame && trampolines.saves_fp ? RULE_HAS_RECORD :
										  0 };
}
