/*
 * The binaries that are open, each shared by all processes that map it.
 *
 * An image that is idle for a few seconds is closed, because a held descriptor blocks umount. Its
 * tables wait among the idle images. The least recently used are closed too, and freed, when they
 * hold too many descriptors or too much memory.
 */
#pragma once

#include "base/hash_map.h"
#include "daemon/host/target_access.h"
#include "daemon/pipeline/address_space.h"
#include "daemon/pipeline/advice/remedy.h"
#include "daemon/pipeline/idle_images.h"

static inline void image_use(struct image *image, const struct task_ref *task, uint64_t time_ns)
{
	image->last_used_ns = time_ns;
	if (task->ids.mount_namespace == image->mount_namespace)
		image->last_used_at_home_ns = time_ns;
}

enum {
	DEFAULT_CACHE_BYTES = 256 << 20,
	MAX_OVERSIZED_FILES = 32,
};

/* How binaries are opened, and how much is read from them. */
struct naming_options {
	enum unwind_preference preference;
	bool inlines;
	bool lines;
	bool skips_runtimes; /* Interpreters keep their native frames. */
	bool downloads;
	bool has_memory_ceiling;
	struct debug_directories debug_directories;
	struct advice_setting advice;
	unsigned max_descriptors;
	size_t max_cache_bytes; /* For the images' tables, and as much again for JIT names. */
};

/* A file whose tables did not fit in memory. After the second time it is refused for a while. */
struct oversized_file {
	uint64_t key;
	uint64_t until_ns;
	bool is_refused;
};

/* To begin, set the first four fields, set `epoch` to 1, and zero the rest. */
struct images {
	struct naming_options options;
	const struct target_access *access;
	/* Called before an image is closed, and by images_settle. */
	void (*settle)(void *context, struct image *image);
	void *context;
	struct hash_map by_key;
	struct hash_map by_inode_key;
	struct idle_images idle;
	unsigned descriptors;
	uint64_t epoch; /* Changes whenever a pointer to an image may have gone stale. */
	bool lacks_i386_vdso;
	struct oversized_file oversized[MAX_OVERSIZED_FILES];
};

void images_deinit(struct images *images);

/*
 * Fails with -ENOEXEC if the file is not ELF at all, and with -ENOMEM if it does not fit. An image
 * stays until the next trim.
 */
int images_open(struct images *images, const struct task_ref *task, struct mapped_file *file,
		struct image **out);
struct image *images_open_vdso(struct images *images, const struct task_ref *task);
struct image *images_open_i386_vdso(struct images *images, const struct task_ref *task);

/* Opens a mapped file whatever it holds. Returns a descriptor or -errno. */
int images_open_raw(const struct target_access *access, const struct task_ref *task,
		    const struct mapped_file *file);
/* The same, for a line of /proc/PID/maps. */
int images_open_reported(const struct target_access *access, const struct task_ref *task,
			 const struct mapping_report *mapping);

void images_settle(struct images *images);
void images_close_least_recent(struct images *images);
/* Frees the DWARF that they hold, to be read again when needed. Returns whether there was any. */
bool images_free_sources(struct images *images);
/* Empties each cache of unwind rules that is larger than this. */
void images_forget_rules(struct images *images, size_t min_bytes);
/* For when memory has run out. With `blames_starved`, that is held against the starved images. */
void images_close_all(struct images *images, bool blames_starved);
/* Between samples: keeps within the limit on descriptors. */
void images_trim(struct images *images);
/* About once a second: closes idle images, and keeps within the limit on memory. */
void images_sweep(struct images *images, uint64_t time_ns);

/* Serves as the `open` of a debug_search. */
int images_open_debug_file(void *debug_opener, enum debug_origin origin, const char *path);
