#include "output/perf_script/stack.h"

#include <limits.h>
#include <stdio.h>

#include "base/prefix.h"
#include "output/input.h"
#include "output/language_view.h"

#define KERNEL_NAME "[kernel]"
/* On x86-64 and AArch64. A 32-bit kernel's frames are known only by their binary. */
#define FIRST_KERNEL_ADDRESS UINT64_C(0xff00000000000000)

struct place {
	uint32_t binary;
	uint32_t frame;
};

void perf_stacks_release(struct perf_stacks *stacks)
{
	intern_deinit(&stacks->places);
}

static bool is_in_kernel(const struct perf_frame *frame)
{
	if (after_prefix(frame->binary, "[kernel.") || after_prefix(frame->binary, "[guest.kernel"))
		return true;
	return frame->address >= FIRST_KERNEL_ADDRESS && strcmp(frame->binary, "[vsyscall]") != 0;
}

/* A perf map, or one of the files that perf inject --jit makes. */
static bool is_jit_code(const char *binary)
{
	const char *name = basename(binary);

	return (after_prefix(name, "perf-") && strstr(name, ".map")) ||
	       after_prefix(name, "jitted-");
}

/*
 * perf's address is in the process or in the file, by its version and options, and nothing tells
 * where the function begins. So all unnamed code of one binary is one frame.
 */
static uint32_t add_name(struct profile *profile, const struct perf_frame *frame,
			 enum frame_kind kind)
{
	char name[NAME_MAX + sizeof("[]")];

	if (frame->symbol[0])
		return profile_add_string(profile, frame->symbol);
	if (kind == FRAME_KERNEL || kind == FRAME_JIT)
		return profile_add_string(profile,
					  kind == FRAME_JIT ? UNNAMED_JIT_NAME : KERNEL_NAME);
	if (frame->binary[0] == '[')
		return profile_add_string(profile, frame->binary);
	snprintf(name, sizeof(name), "[%.255s]",
		 frame->binary[0] ? basename(frame->binary) : "unknown");
	return profile_add_string(profile, name);
}

static uint32_t add_location(struct perf_stacks *stacks, const struct perf_frame *from,
			     enum frame_kind kind, const char *binary)
{
	struct profile *profile = stacks->profile;
	struct profile_frame frame = { .name = add_name(profile, from, kind),
				       .file = from->file[0] ?
						       profile_add_string(profile, from->file) :
						       0,
				       .line = from->line,
				       .kind = kind };
	struct place place = { binary[0] ? profile_add_string(profile, binary) : 0,
			       profile_add_frame(profile, frame) };
	uint32_t id = intern_add(&stacks->places, &place);

	if (id <= profile->locations.count)
		return id;
	return profile_add_location(
		profile, (struct profile_location){ .binary = place.binary, .frame = place.frame });
}

uint32_t perf_stacks_add(struct perf_stacks *stacks, const struct perf_frame *frames, size_t count)
{
	static const struct perf_frame no_frame = { .symbol = NO_STACK_NAME,
						    .binary = "",
						    .file = "" };
	const char *binary = "";
	size_t in_kernel = 0;
	uint32_t stack = 0;

	stacks->places.key_size = sizeof(struct place);
	if (!count) {
		frames = &no_frame;
		count = 1;
	}
	/* Further out, an address that looks like the kernel's is garbage from a failed unwinding.
	 */
	while (in_kernel < count && is_in_kernel(&frames[in_kernel]))
		in_kernel++;
	for (size_t i = count; i-- > 0;) {
		const struct perf_frame *frame = &frames[i];
		enum frame_kind kind = is_jit_code(frame->binary) ? FRAME_JIT : FRAME_NATIVE;

		/*
		 * perf also says "inlined" of a real function whose name in DWARF is not its
		 * symbol. A call that is inlined has the address of its caller.
		 */
		if (frame->is_inlined && i + 1 < count && frames[i + 1].address == frame->address)
			kind = FRAME_INLINED;
		else
			binary = frame->binary;
		if (i < in_kernel) {
			kind = FRAME_KERNEL;
			binary = KERNEL_NAME;
		}
		stack = profile_add_stack(stacks->profile, stack,
					  add_location(stacks, frame, kind, binary));
		if (!stack)
			return 0;
	}
	return stack;
}
