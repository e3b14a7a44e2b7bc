#include "daemon/host/runtime_copy.h"

#include <errno.h>
#include <sys/mman.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/scoped.h"
#include "base/whole_io.h"
#include "bpf/runtime_steps.h"
#include "daemon/host/v8_describe.h"

struct outside_walk {
	struct runtime_walk walk; /* First, so that a walk leads back to this. */
	struct memory_reader memory;
	struct runtime_frame *frames;
	uint32_t code_hint;
};

INLINED bool walk_read(struct runtime_walk *walk, __u64 address, void *out, __u64 size)
{
	struct memory_reader memory = ((struct outside_walk *)walk)->memory;

	return memory.read(memory.context, address, out, size) == size;
}

INLINED struct runtime_frame *walk_frame_at(struct runtime_walk *walk, __u64 index)
{
	return index < RUNTIME_MAX_FRAMES ? ((struct outside_walk *)walk)->frames + index : NULL;
}

/* The worker asks for each function that it does not know. */
INLINED void walk_meet_function(struct runtime_walk *walk)
{
	(void)walk;
}

INLINED bool walk_is_new(struct runtime_walk *walk, __u64 key)
{
	(void)walk, (void)key;
	return false;
}

INLINED void walk_send_record(struct runtime_walk *walk)
{
	(void)walk;
}

INLINED __s64 walk_sendable_bytes(struct runtime_walk *walk)
{
	(void)walk;
	return 0;
}

INLINED void walk_will_need(struct runtime_walk *walk, __u64 key)
{
	(void)walk, (void)key;
}

INLINED __u32 *walk_code_hint(struct runtime_walk *walk, __u64 hash)
{
	(void)hash;
	return &((struct outside_walk *)walk)->code_hint;
}

INLINED struct v8_noted_frame *walk_noted_frame(struct runtime_walk *walk, __u64 fp)
{
	(void)walk, (void)fp;
	return NULL;
}

INLINED void walk_copy_own(void *out, const void *from, __u64 size)
{
	memcpy(out, from, size);
}

/* Most of a walk is room for a table of lines, which is not cleared and so takes no memory. */
static struct outside_walk *new_walk(const struct loaded_runtime *runtime,
				     struct memory_reader memory, struct runtime_keying keying)
{
	struct outside_walk *outside = malloc(sizeof(*outside));

	if (!outside)
		return NULL;
	memset(outside, 0,
	       offsetof(struct runtime_walk, record.words) + (size_t)PIECE_COUNT * PIECE_STRIDE);
	outside->walk.runtime = *runtime;
	outside->walk.head.keying = keying;
	outside->memory = memory;
	outside->code_hint = 0;
	return outside;
}

void runtime_copy_frames(const struct loaded_runtime *runtime, struct memory_reader memory,
			 uint64_t thread_block, struct sample_record *record)
{
	uint64_t seed = mix_word(record->sample.initial_sp, record->sample.task.pid);
	SCOPED(heap)
	struct outside_walk *outside =
		new_walk(runtime, memory, (struct runtime_keying){ seed, .has_lines = true });
	if (!outside)
		return;

	struct runtime_walk *walk = &outside->walk;
	outside->frames = record_room(record, sizeof(walk->head));
	walk->thread_block = thread_block;
	walk->thread = walk_thread_of(&record->sample, stack_abi_of(record->sample.machine));
	walk->max_frames = RUNTIME_MAX_FRAMES;
	runtime_walk_run(walk);
	record_add_section(record, SECTION_RUNTIME, &walk->head, sizeof(walk->head),
			   walk->frame_count * sizeof(struct runtime_frame));
	if (walk->head.copied_pc &&
	    walk_read(walk, walk->head.copied_pc, record_room(record, 0), RUNTIME_JIT_CODE_BYTES))
		record_add_section(record, SECTION_JIT_CODE, NULL, 0, RUNTIME_JIT_CODE_BYTES);
}

/* Fills in the record. Returns the key of what is at the address, or 0 if that cannot be read. */
static uint64_t describe(struct runtime_walk *walk, uint64_t address)
{
	if (!walks_v8(walk))
		return runtime_walk_load_function(walk, address) &&
				       runtime_walk_copy_function(walk) ?
			       walk->key :
			       0;

	runtime_walk_clear(walk);
	return v8_describe_any(walk, address) ? walk->record.function.key : 0;
}

/* The process runs on, and may have replaced or moved the function while it was being copied. */
static bool is_unchanged(struct runtime_walk *walk, uint64_t address, uint64_t key)
{
	if (!walks_v8(walk))
		return runtime_walk_load_function(walk, address) && walk->key == key;

	/* V8 can move a function's name and leave the key as it is. */
	uint64_t hash = XXH3_64bits(&walk->record, function_record_size(&walk->record));
	return describe(walk, address) == key &&
	       XXH3_64bits(&walk->record, function_record_size(&walk->record)) == hash;
}

int runtime_copy_function(const struct loaded_runtime *runtime, struct memory_reader memory,
			  const struct function_request *request)
{
	SCOPED(heap) struct outside_walk *outside = new_walk(runtime, memory, request->keying);
	if (!outside)
		return -ENOMEM;

	struct runtime_walk *walk = &outside->walk;
	uint64_t key = describe(walk, request->function_address);
	if (!key)
		return -ENOENT;

	/* The record is padded to a whole word, which must not show this process's heap. */
	size_t line_bytes = walk->record.function.pieces[PIECE_LINES].size;
	memset((char *)walk->record.words + (size_t)PIECE_LINES * PIECE_STRIDE + line_bytes, 0,
	       -line_bytes % sizeof(uint64_t));

	SCOPED(fd) int fd = memfd_create("cairn-function", MFD_CLOEXEC);
	int rc = fd < 0 ? -errno :
			  write_whole(fd, &walk->record, function_record_size(&walk->record));
	if (rc < 0)
		return rc;
	return is_unchanged(walk, request->function_address, key) ? fd_move(&fd) : -ENOENT;
}
