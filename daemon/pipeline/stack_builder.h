/* Puts one sample's stack into the profile: its user frames, the kernel's, and any mark. */
#pragma once

#include "daemon/pipeline/frame_stage.h"
#include "daemon/pipeline/java/frames.h"
#include "daemon/pipeline/kernel_names.h"
#include "daemon/pipeline/language/frames.h"
#include "daemon/pipeline/recent_stacks.h"
#include "daemon/pipeline/tally.h"

/* The owner sets the first five fields, and prepares `kernel`, `stage`, `language` and `java`. */
struct stack_builder {
	struct namer *namer;
	const struct tracker *tracker;
	struct tally *tally;
	bool reads_runtimes;
	struct frame_rewriter rewriter; /* For stacks that have no interpreter's frames. */
	struct kernel_names kernel;
	struct frame_stage stage;
	struct language_frames language;
	struct java_frames java;
	struct unwound_stack unwound;
	struct recent_stacks recent;
};

struct built_stack {
	uint32_t stack; /* 0 for a task that has no frames of either kind. */
	enum verdict verdict;
	enum cause cause;
	uint32_t mark; /* The location of the cause. Once the sample is kept, tally it. */
};

/* What is left out on purpose. A zeroed one is nothing. */
struct stack_cut {
	enum cause cause; /* Its mark takes the place of the user frames. */
	bool keeps_leaf;
	bool drops_kernel;
};

/*
 * Clear errno first. Returns false if there is no room; if errno is then ENOMEM, an image may lack
 * some of its tables. The process may be NULL only if the user frames are cut.
 */
bool stack_builder_add(struct stack_builder *builder, const struct sample_view *view,
		       struct process *process, struct stack_cut cut, struct built_stack *out);
/* Makes a stack of nothing but the cause's mark. Returns false if there is no room. */
bool stack_builder_add_mark(struct stack_builder *builder, enum cause cause,
			    struct built_stack *out);
