/* The language runtimes that cairn knows by their file's name, and the flags that each needs. */
#pragma once

#include <stdbool.h>

#include "binary/section_search.h"
#include "daemon/host/runtime_flags.h"

enum {
	MAX_RUNTIME_OPTIONS = 3
};

/* Something that a runtime can be told to do. */
struct runtime_feature {
	enum runtime_flag flag; /* Zero if it has no such feature. */
	/*
	 * Only a version with the feature has these bytes in .rodata. Unlike a version's number,
	 * they also tell of backports and of builds that left it out. Empty if every version has
	 * it.
	 */
	struct byte_pattern sign;
	const char *since; /* The first version that has it. */
};

/* Whether one build of a runtime has each feature. */
struct runtime_version {
	enum presence names;
	enum presence stacks;
};

struct named_runtime {
	const char *file_pattern;
	const char *name;
	const char *how; /* The words before its options. */
	struct runtime_option {
		enum runtime_flag flag;
		const char *text;
	} options[MAX_RUNTIME_OPTIONS];
	struct runtime_feature names; /* It writes a perf map. */
	struct runtime_feature stacks; /* Its code keeps frame pointers. */
	/* The option that gives names in a version that lacks `names.sign`. */
	struct runtime_option older_option;
	bool is_interpreter;
	/* Its perf map names interpreted functions, and it has no JIT code besides. */
	bool names_interpreted_code;
};

/* Returns NULL if the binary is no known runtime. */
const struct named_runtime *runtime_of_path(const char *path);
/* Searches the file's .rodata for the sign of each feature, so it may read megabytes. */
struct runtime_version runtime_read_version(const struct named_runtime *runtime,
					    const struct elf_file *file);
