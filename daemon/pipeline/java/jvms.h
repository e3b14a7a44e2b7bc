/*
 * The JVMs among the targets: finds them, gives each its way to the process's memory, and keeps
 * their caches within one limit.
 */
#pragma once

#include "daemon/pipeline/language/discovery.h"
#include "runtimes/hotspot/jvm.h"

struct target_jvm {
	struct jvm jvm;
	const struct target_access *access;
	struct task_ref task;
	uint64_t code_address; /* Where the process has its recipe's `code_vaddr`. */
	size_t measured_bytes;
	uint64_t added_ns;
	uint64_t sampled_ns;
};

/* Set the first four fields, and zero the rest. */
struct jvms {
	const struct target_access *access; /* NULL if Java's frames are not wanted. */
	bool wants_lines;
	size_t max_bytes; /* For what has been worked out of them. */
	size_t page_bytes; /* For the copies of their pages. */

	struct hash_map by_pid;
	struct page_cache *pages;
	uint32_t sampled_pid; /* Only the last JVM that had a sample can have grown. */
};

/* Starts to follow a JVM before its first sample. Returns whether it is new, and can be read. */
bool jvms_expect(struct jvms *jvms, const struct task_ref *task,
		 const struct found_runtime *runtime);

/*
 * Returns the process's JVM, caught up with the sample's time; or NULL if there is none that can be
 * read. `process->java_refusal` then says why, if there is one. `seen` is the JVM's binary, if the
 * stack has passed through it.
 */
struct target_jvm *jvms_find(struct jvms *jvms, struct process_code *code, struct interpreter seen);

/*
 * A JVM's child usually calls exec too soon to be read. Until that call, it has the frames that its
 * parent had at the fork, so they can be looked up in the parent, as of that time. Returns the
 * parent; or NULL if the process is not a young child of a JVM that can be read.
 */
struct target_jvm *jvms_find_parent(struct jvms *jvms, const struct process_code *code);

void jvms_end_program(struct jvms *jvms, struct process *process);

/* Both only between samples. The first keeps within the limit, and the second frees all caches. */
void jvms_trim(struct jvms *jvms);
void jvms_empty(struct jvms *jvms);
/*
 * Also between samples: frees the caches of each JVM that has more than `min_bytes`. It spares one
 * that has replaced classes since `calm_since_ns`, whose methods may be sure only if seen before.
 */
void jvms_renew(struct jvms *jvms, size_t min_bytes, uint64_t calm_since_ns);

/*
 * A JVM's memory must be read while it still holds what a sample ran. Call this after each batch of
 * samples. It returns how soon the next should be read, or UINT64_MAX if that does not matter.
 */
uint64_t jvms_keep_watch(struct jvms *jvms, uint64_t period_ns);
