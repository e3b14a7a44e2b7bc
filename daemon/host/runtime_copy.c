#include "daemon/host/runtime_copy.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/scoped.h"
#include "base/whole_io.h"
#include "bpf/runtime_steps.h"

struct outside_walk {
	struct runtime_walk walk; /* First, so that a walk leads back to this. */
	struct memory_reader memory;
	struct runtime_frame *frames;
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
	walk->max_frames = RUNTIME_MAX_FRAMES;
	runtime_walk_run(walk);
	record_add_section(record, SECTION_RUNTIME, &walk->head, sizeof(walk->head),
			   walk->frame_count * sizeof(struct runtime_frame));
}

int runtime_copy_function(const struct loaded_runtime *runtime, struct memory_reader memory,
			  const struct function_request *request)
{
	SCOPED(heap) struct outside_walk *outside = new_walk(runtime, memory, request->keying);
	if (!outside)
		return -ENOMEM;

	struct runtime_walk *walk = &outside->walk;
	if (!runtime_walk_load_function(walk, request->function_address) ||
	    !runtime_walk_copy_function(walk))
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

	/* The process runs on, and may have replaced the function while it was being copied. */
	uint64_t key = walk->key;
	return runtime_walk_load_function(walk, request->function_address) && walk->key == key ?
		       fd_move(&fd) :
		       -ENOENT;
}
