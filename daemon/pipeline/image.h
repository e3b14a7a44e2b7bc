/* One opened binary, with the tables that unwind and name its code. */
#pragma once

#include "daemon/host/target_access.h"
#include "daemon/pipeline/named_runtimes.h"
#include "runtimes/runtime.h"
#include "symbolizer/source.h"
#include "symbolizer/symbolizer.h"
#include "unwinders/table.h"

struct debug_opener {
	const struct target_access *access;
	const struct task_ref *task;
	uint32_t binary_owner;
};

struct image {
	struct binary *binary;
	struct unwind_table *table; /* NULL for another architecture. */
	struct symbolizer *symbolizer;
	/* Whoever needs one of these two opens it, and the image then owns it. */
	struct source_reader *source;
	struct symbol_table *exports;

	struct runtime_build build; /* If it holds an interpreter. */
	bool is_greenlet;
	/* What language/ has found out about either. */
	struct hash_map roles;
	bool has_sought_cold_loop;
	uint64_t cold_loop_vaddr;
	uint64_t loop_sp_below_entry; /* In bytes; 0 until a stack has shown it. */

	/* Only `struct images` and the names built on it use the rest, apart from the path. */
	uint64_t key; /* The same whenever this file is opened. */
	/* These two identify the file that was mapped. Both are 0 if the mapping had a build ID. */
	uint64_t inode_key;
	uint64_t
		generation; /* Also 0 if the mapping was read from /proc, which does not show it. */
	uint64_t searched_ns; /* When its debug files were last sought, from its home. */
	uint64_t last_used_ns;
	/* The image's home, where it was opened: its descriptors pin this namespace's mounts. */
	uint32_t mount_namespace;
	uint64_t last_used_at_home_ns;
	struct file_tag tag;
	uint64_t next_dwarf_try_ns; /* Its DWARF did not fit, and finding that out takes time. */
	bool is_starved; /* Memory ran out as one of its tables was read, so they may be lacking. */
	/*
	 * The process that first mapped the file. Split DWARF is sought later, where that process
	 * would see it.
	 */
	struct task_ref first_task;
	struct debug_opener opener;
	/* Set once the file has been searched for a runtime's features, which takes milliseconds.
	 */
	const struct named_runtime *runtime;
	struct runtime_version runtime_version;
	VECTOR(uint32_t) new_locations; /* Those that have a name, but no lines yet. */
	char path[];
};

/* Takes over the binary, even on failure. Returns NULL if that is NULL, or memory runs out. */
struct image *image_new(struct binary *binary, const char *path, enum unwind_preference preference);
void image_free(struct image *image);
DEFINE_SCOPED(image, struct image, image_free)

/* Of its tables, without DWARF. */
size_t image_memory(const struct image *image);
