/* Unwinds a stack through V8's code, and has the frame stage show JavaScript's functions. */
#pragma once

#include "daemon/pipeline/causes.h"
#include "daemon/pipeline/frame_stage.h"
#include "daemon/pipeline/javascript/places.h"
#include "daemon/pipeline/language/discovery.h"

/* Set `places.functions`, and zero the rest. */
struct script_frames {
	struct script_places places;

	/* The rest is of the sample that was begun last. */
	struct image *image; /* V8's; or NULL if the record has none of its frames. */
	const struct sample_runtime *head;
	struct v8_stack stack;
	/* What takes the place of the native frames, from the leaf on. */
	size_t location_count;
	uint32_t locations[MAX_STAGED_FRAMES];
	struct replacement {
		uint16_t count;
		bool is_kept; /* The native frame follows the locations. */
	} replacements[UNWIND_MAX_FRAMES];
};

/* If the record has V8's frames, this sets the map up to step over them. Call it before unwinding.
 */
void script_frames_begin(struct script_frames *script, const struct sample_view *view,
			 struct process_code *code, struct code_map *map);

/* For a sample that has an `image`. Returns why the result needs a mark, if it does. */
enum cause script_frames_plan(struct script_frames *script, struct namer *namer,
			      const struct process_code *code, const struct unwound_stack *unwound);

/* For one run of the stage, after the plan. */
struct frame_rewriter script_frames_rewriter(struct script_frames *script);

/* Whether the stack passes through the builtins of the V8 in this image. */
bool script_frames_are_in(const struct image *image, const struct unwound_stack *unwound);

/* Whether the stack ends early at one of V8's frames, for a cause that the plan gives. */
static inline bool script_frames_explain_stop(const struct unwound_stack *unwound)
{
	return unwound->frames[unwound->count - 1].rule.method == METHOD_V8 &&
	       (unwound->stop == STOP_RUNTIME || unwound->stop == STOP_BAD_RETURN_ADDRESS);
}
