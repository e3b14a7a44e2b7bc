#include "commands/shared/unnamed_frames.h"

#include "base/array.h"
#include "base/cursor.h"
#include "binary/code_layout.h"
#include "output/lasting_name.h"

enum location_use {
	USED_AS_LEAF = 1,
	USED_AS_CALLER = 2,
};

void unnamed_frames_release(struct unnamed_frames *unnamed)
{
	intern_deinit(&unnamed->build_ids);
	vector_deinit(&unnamed->list);
}

/* Go's own build IDs, which pprof can hold too, are not hexadecimal. */
static bool parse_build_id(const char *text, struct build_id *out)
{
	size_t length = strlen(text);

	if (!length || length % 2 || length >= BUILD_ID_TEXT_SIZE ||
	    text[strspn(text, "0123456789abcdefABCDEF")])
		return false;
	*out = (struct build_id){ .size = length / 2 };
	for (size_t i = 0; i < out->size; i++) {
		struct cursor digits = cursor_over(text + 2 * i, 2);

		out->bytes[i] = cursor_digits(&digits, 16);
	}
	return true;
}

static bool read_address_in_name(const struct profile *profile, uint32_t location, uint64_t *out)
{
	const struct profile_frame *frame =
		profile_frame(profile, profile_location(profile, location)->frame);
	const char *name = profile_string(profile, frame->name);

	if (frame->kind != FRAME_NATIVE || !label_is_address(name))
		return false;

	const char *digits = strrchr(name, '+') + strlen("+0x");
	struct cursor cur = cursor_over(digits, strlen(digits));
	*out = cursor_digits(&cur, 16);
	return !cur.failed;
}

/* Returns bits of enum location_use for each location, or NULL when memory runs out. */
static uint8_t *find_uses(const struct profile *profile)
{
	uint8_t *uses = calloc(profile->locations.count + 1, sizeof(*uses));

	for (uint32_t id = 1; uses && id <= profile->stacks.count; id++) {
		const struct profile_stack *stack = profile_stack(profile, id);

		uses[stack->location] |= USED_AS_LEAF;
		if (stack->caller)
			uses[profile_stack(profile, stack->caller)->location] |= USED_AS_CALLER;
	}
	return uses;
}

static void interpret_address(struct unnamed_frame *frame, enum input_format format, bool is_caller)
{
	uint64_t in_name = frame->address;
	uint64_t of_location = profile_location(frame->profile, frame->location)->address;

	if (!of_location) {
		frame->precision = ADDRESS_OF_FDE;
		frame->meaning = format == INPUT_HISTORY ? ADDRESS_IS_VIRTUAL : ADDRESS_IS_EITHER;
	} else if (of_location == in_name) {
		frame->precision = is_caller ? ADDRESS_OF_CALLER : ADDRESS_EXACT;
		frame->meaning =
			format == INPUT_FOREIGN_PPROF ? ADDRESS_IS_OFFSET : ADDRESS_IS_EITHER;
	} else {
		frame->address = of_location;
		frame->precision = ADDRESS_EXACT;
		frame->meaning =
			format == INPUT_FOREIGN_PPROF ? ADDRESS_IS_OFFSET : ADDRESS_IS_VIRTUAL;
	}
}

bool unnamed_frames_add(struct unnamed_frames *unnamed, struct profile *profile,
			enum input_format format, size_t *without_ids)
{
	SCOPED(heap) uint8_t *uses = find_uses(profile);

	if (!uses)
		return false;
	unnamed->build_ids.key_size = sizeof(struct build_id);
	unnamed->inputs++;
	for (uint32_t id = 1; id <= profile->locations.count; id++) {
		struct unnamed_frame frame = { profile, id, .input = unnamed->inputs };
		struct build_id build_id;

		if (!uses[id] || !read_address_in_name(profile, id, &frame.address))
			continue;
		if (!parse_build_id(
			    profile_string(profile, profile_location(profile, id)->build_id),
			    &build_id)) {
			++*without_ids;
			continue;
		}
		interpret_address(&frame, format, uses[id] & USED_AS_CALLER);
		frame.build = intern_add(&unnamed->build_ids, &build_id);
		if (!frame.build || !vector_push(&unnamed->list, frame))
			return false;
	}
	return true;
}

static int compare_frames(const void *left, const void *right)
{
	const struct unnamed_frame *a = left, *b = right;

	return compare_u64(a->build, b->build)	       ?:
		       compare_u64(a->input, b->input) ?:
							 compare_u64(a->address, b->address);
}

bool unnamed_frames_next_build(struct unnamed_frames *unnamed, struct unnamed_build *build)
{
	if (!unnamed->list.count)
		return false;
	if (!build->frames)
		vector_sort(&unnamed->list, compare_frames);

	struct unnamed_frame *end = unnamed->list.items + unnamed->list.count;
	struct unnamed_frame *first =
		build->frames ? build->frames + build->count : unnamed->list.items;
	if (first == end)
		return false;
	*build = (struct unnamed_build){ *(const struct build_id *)intern_key(&unnamed->build_ids,
									      first->build),
					 .frames = first };
	while (first + build->count < end && first[build->count].build == first->build)
		build->count++;
	return true;
}

bool unnamed_build_is_foreign(const struct unnamed_build *build)
{
	for (size_t i = 0; i < build->count; i++)
		if (build->frames[i].meaning == ADDRESS_IS_OFFSET)
			return true;
	return false;
}

static bool starts_function(const struct unnamed_frame *frame, struct late_namer *namer)
{
	return frame->precision == ADDRESS_OF_FDE &&
	       late_namer_is_function_start(namer, frame->address);
}

/*
 * Looks in one profile for signs that offsets would not give. Only `record` writes a name that
 * differs from its address. And an offset is the start of a function by chance, but most are not.
 */
static void recognize_virtual(struct unnamed_frame *frames, size_t count, struct late_namer *namer)
{
	bool is_recording = false;
	size_t starts = 0;

	for (size_t i = 0; i < count; i++) {
		is_recording |= frames[i].meaning == ADDRESS_IS_VIRTUAL;
		starts += starts_function(&frames[i], namer);
	}
	for (size_t i = 0; i < count; i++)
		if (frames[i].meaning == ADDRESS_IS_EITHER &&
		    (is_recording || (starts > count / 2 && starts_function(&frames[i], namer))))
			frames[i].meaning = ADDRESS_IS_VIRTUAL;
}

static void locate(struct unnamed_frame *frame, const struct elf_file *file)
{
	uint64_t vaddr = 0;
	bool may_be_offset = code_layout_vaddr(file, frame->address, &vaddr);
	bool may_be_virtual = frame->meaning == ADDRESS_IS_EITHER &&
			      elf_file_code_section_at(file, frame->address);

	/* In most files the two are the same, or only one of them is in code. lld's are not so. */
	if (may_be_offset && may_be_virtual && vaddr != frame->address)
		frame->failure = LATE_SEVERAL_FUNCTIONS;
	else if (may_be_offset)
		frame->address = vaddr;
	else if (!may_be_virtual)
		frame->failure = code_layout_has_code(file) ? LATE_NO_SYMBOL : LATE_NEEDS_BINARY;
}

void unnamed_build_locate(struct unnamed_build *build, const struct elf_file *file,
			  struct late_namer *namer)
{
	struct unnamed_frame *frames = build->frames;

	for (size_t first = 0, end = 0; first < build->count; first = end) {
		while (end < build->count && frames[end].input == frames[first].input)
			end++;
		recognize_virtual(frames + first, end - first, namer);
	}
	for (size_t i = 0; i < build->count; i++)
		if (frames[i].meaning != ADDRESS_IS_VIRTUAL)
			locate(&frames[i], file);
}
