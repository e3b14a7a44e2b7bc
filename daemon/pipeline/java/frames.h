/* Unwinds a stack through HotSpot's code, and has the frame stage show Java's methods. */
#pragma once

#include "daemon/pipeline/causes.h"
#include "daemon/pipeline/frame_stage.h"
#include "daemon/pipeline/java/jvms.h"
#include "runtimes/hotspot/stack.h"

enum {
	RECENT_JAVA_LOCATIONS = 1 << 15
};

struct java_frames {
	struct jvms jvms;
	struct namer *namer;
	struct recent_location {
		uint64_t key;
		uint32_t location;
	} recent[RECENT_JAVA_LOCATIONS];

	/* The rest is of the stack that was unwound last. */
	struct process_code *code;
	bool has_sought_jvm;
	struct target_jvm *target; /* NULL if the stack has no frame of a JVM that can be read. */
	struct jvm_stack stack;
};

/* It must be zeroed. */
void java_frames_init(struct java_frames *java, struct namer *namer);

/*
 * As unwind_stack. Returns why the result needs one of Java's own marks, if it does. The time of
 * `code` must not be later than the snapshot's. A map that has a runtime already keeps that.
 */
enum cause java_frames_unwind(struct java_frames *java, const struct snapshot *snapshot,
			      const struct code_map *map, struct process_code *code,
			      struct unwound_stack *out);

/* For one run of the stage. It is zeroed if the stack stays as it is. */
struct frame_rewriter java_frames_rewriter(struct java_frames *java);

/* Call it when the profile's locations are emptied. */
void java_frames_forget_locations(struct java_frames *java);
