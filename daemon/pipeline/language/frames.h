/* Puts an interpreter's own frames into a sample's native stack, by way of the frame stage. */
#pragma once

#include "daemon/pipeline/causes.h"
#include "daemon/pipeline/frame_stage.h"
#include "daemon/pipeline/javascript/frames.h"
#include "daemon/pipeline/language/discovery.h"
#include "daemon/pipeline/language/functions.h"
#include "daemon/pipeline/language/jit_bridge.h"
#include "runtimes/splice.h"

struct language_frames {
	struct namer *namer;
	struct language_functions functions;
	struct script_frames script; /* Begin it before each unwinding. */

	/* The rest is of the sample that was planned last. */
	struct interpreter interpreter;
	bool was_read; /* The record has a section for that interpreter. */
	bool is_spliced;
	const struct runtime_frame *frames; /* In its record. */
	size_t next; /* How many of those have yet to be staged. */
	uint32_t locations[RUNTIME_MAX_FRAMES];
	uint8_t roles[UNWIND_MAX_FRAMES];
	struct splice splice;
	struct unwound_stack bridged; /* For jit_bridge_mend. */
};

/* It must be zeroed. `wishes` is NULL if no BPF program describes functions. */
void language_frames_init(struct language_frames *language, struct namer *namer,
			  volatile struct function_wishes *wishes);

/*
 * Names the record's frames and finds their places. Returns why the result needs a mark, if it
 * does. A lack of room shows when the stage runs.
 */
enum cause language_frames_plan(struct language_frames *language, const struct sample_view *view,
				struct process_code *code, const struct unwound_stack *unwound);

/* For one run of the stage. It is zeroed if the plan leaves the stack as it is. */
struct frame_rewriter language_frames_rewriter(struct language_frames *language);

/* Call it when the profile's locations are emptied. */
void language_frames_forget_locations(struct language_frames *language);
