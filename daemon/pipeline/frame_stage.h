/*
 * The stage between unwinding and naming, which every user stack passes through. Here one native
 * frame can become none or many, and a mark takes the place of frames that are missing.
 *
 * A frame whose name does not follow from its place in a binary, such as a JIT's, gets its location
 * here for each sample anew. Later steps may therefore cache by what the stage puts out.
 */
#pragma once

#include "daemon/pipeline/namer.h"
#include "daemon/pipeline/sample_view.h"

enum {
	MAX_STAGED_FRAMES = 2 * UNWIND_MAX_FRAMES
};

/* What goes into the stage. */
struct native_stack {
	const struct sample_view *view;
	const struct process_code *code;
	const struct unwound_stack *unwound;
	/* A mark for missing callers of the `gap_depth` innermost frames; or 0 for no gap. */
	uint32_t gap_mark;
	size_t gap_depth;
};

/* Frames with the same identity have the same name. Only `location` or the other two are set. */
struct frame_identity {
	uint64_t image_key;
	uint32_t elf_vaddr;
	uint32_t location;
};

struct staged_frame {
	const struct unwind_frame *native; /* The frame that it came from; NULL for a gap's mark. */
	struct frame_identity identity;
};

struct frame_stage;

/*
 * Where a language runtime plugs in. `rewrite` is given each native frame, from the root on, and
 * puts any number of frames in its place by calling frame_stage_keep and frame_stage_add.
 */
struct frame_rewriter {
	void (*rewrite)(void *context, struct frame_stage *stage, const struct unwind_frame *frame);
	void *context;
};

/* The owner sets the first three fields. */
struct frame_stage {
	struct namer *namer;
	struct frame_rewriter rewriter; /* If it is zeroed, every native frame is kept. */
	/* It gets the frames that are kept, for a runtime whose own are on the native stack. */
	struct frame_rewriter expander;
	struct native_stack input;
	bool is_full;
	size_t count;
	struct staged_frame frames[MAX_STAGED_FRAMES]; /* The root comes first. */
};

/* Fills in `frames`. Returns false if they, or their locations, have no room. */
bool frame_stage_run(struct frame_stage *stage, struct native_stack input);

/* For a rewriter: the first passes a native frame on, and the second adds a frame of its own. */
void frame_stage_keep(struct frame_stage *stage, const struct unwind_frame *native);
void frame_stage_add(struct frame_stage *stage, const struct unwind_frame *native,
		     uint32_t location);
/* An expander calls this in place of the first. */
void frame_stage_keep_native(struct frame_stage *stage, const struct unwind_frame *native);

/* Names one of `frames`. Returns its location, or 0 if there is no room. */
static inline uint32_t frame_stage_locate(struct frame_stage *stage,
					  const struct staged_frame *frame)
{
	return frame->identity.location ?:
		       namer_locate(stage->namer, stage->input.code, frame->native);
}
