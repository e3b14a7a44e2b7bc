/* The stacks of one process's threads: unwinds and names them, and groups those that are alike. */
#pragma once

#include <jansson.h>

#include "commands/shared/local_binary.h"
#include "commands/stack/options.h"
#include "commands/stack/still_thread.h"
#include "daemon/pipeline/java/frames.h"
#include "daemon/pipeline/language/frames.h"

/* Threads with the same key form a group. The first three are numbers in the namer's profile. */
struct stack_key {
	uint32_t stack;
	uint32_t reason;
	uint32_t remedy;
	uint32_t verdict;
	uint32_t is_apart;
};

struct stack_frame {
	uint64_t pc; /* Zero for the kernel's. */
	uint32_t location;
	const char *method; /* What led on to the next frame, or NULL. */
	bool is_kernel;
	uint32_t omitted; /* For the mark of a gap: how many frames it stands for. */
};

struct stack_group {
	json_t *threads;
	size_t first_frame;
	size_t frame_count;
};

struct stack_set {
	struct namer namer;
	struct frame_stage *stage;
	struct language_frames *language; /* NULL if no interpreter's frames are wanted. */
	struct java_frames *java;
	const struct machine *machine;
	/* The caller fills in these four. */
	struct process process;
	struct memory_reader all_memory; /* If there is more than the records hold. */
	bool is_cut_short;
	bool copies_language_frames; /* Of each thread whose thread pointer is known. */

	uint64_t time_ns; /* Of the thread that is unwound next. The caller may move it on. */
	/* These six are of the thread that was just unwound. */
	struct sample_view view;
	struct unwound_stack *unwound;
	size_t omitted_frames;
	bool met_unknown_code;
	enum cause language_cause;
	enum cause java_cause;
	size_t deep_steps;
	struct intern_table keys;
	VECTOR(struct stack_group) groups; /* One for each key. */
	VECTOR(struct stack_frame) frames;
};

/* The set must not move, and lasts as long as the process. Returns false if memory runs out. */
bool stack_set_init(struct stack_set *set, const struct machine *machine,
		    const struct target_access *access, const struct stack_options *options);

/* Returns whether more registers could not have given a better stack. */
bool stack_set_unwind(struct stack_set *set, const struct still_thread *thread);
/* Adds the thread that was just unwound. */
int stack_set_add(struct stack_set *set, const struct still_thread *thread, struct error *err);

/* Returns the array that the manual calls "stacks", or NULL. */
json_t *stack_set_describe(struct stack_set *set);
/* A string of a target's text, made inert. */
json_t *json_inert_string(const char *text);
