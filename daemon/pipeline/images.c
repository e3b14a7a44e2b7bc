#include "daemon/pipeline/images.h"

#include <errno.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/sysmacros.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "binary/read_cache.h"

#define IDLE_NS (4 * NS_PER_SECOND)
#define OVERSIZED_NS (60 * NS_PER_SECOND)

enum {
	VDSO_KEY = 1,
	I386_VDSO_KEY,
};

enum {
	/* The idle images may take this part of what the open ones may, up to a fixed size. */
	SHARE_OF_IDLE = 8,
	MAX_IDLE_BYTES = 8 << 20,
};

int images_open_debug_file(void *debug_opener, enum debug_origin origin, const char *path)
{
	static const enum file_kind kinds[] = { [DEBUG_ORIGIN_TARGET] = FILE_DEBUG_IN_TARGET,
						[DEBUG_ORIGIN_HOST] = FILE_DEBUG_ON_HOST,
						[DEBUG_ORIGIN_USER] = FILE_DEBUG_OF_USER };
	const struct debug_opener *opener = debug_opener;

	return target_open(opener->access,
			   &(struct file_request){ .kind = kinds[origin],
						   .task = *opener->task,
						   .path = path,
						   .binary_owner = opener->binary_owner });
}

/* Takes over the file. */
static struct image *add_image(struct images *images, const struct task_ref *task, uint64_t key,
			       const char *path, struct elf_file *file)
{
	const struct naming_options *options = &images->options;
	struct debug_opener opener = { images->access, task, file->status.st_uid };
	struct debug_search search = { images_open_debug_file, &opener,
				       options->debug_directories };
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool searches = !idle_images_searched_in_vain(&images->idle, key, file,
						      task->ids.mount_namespace, now_ns);
	struct debug_files debug =
		searches ? debug_files_find(file, path, &search) : (struct debug_files){ 0 };
	struct file_tag tag = file_tag(
		key == VDSO_KEY || key == I386_VDSO_KEY ? 0 : file_key(&file->status), path);

	activity_read(images->access->activity, &tag);
	file->cache->may_grow = !options->has_memory_ceiling;
	SCOPED(image) struct image *image = idle_images_take(&images->idle, key, file, debug);
	if (!image)
		image = image_new(binary_new(file, debug), path, options->preference);
	if (!image || !hash_map_put(&images->by_key, (struct hash_slot){ key, .pointer = image }))
		return NULL;

	if (searches)
		image->searched_ns = now_ns;
	image->key = key;
	image->tag = tag;
	image->first_task = *task;
	image->opener =
		(struct debug_opener){ opener.access, &image->first_task, opener.binary_owner };
	image->binary->debug.search.context = &image->opener;
	image->mount_namespace = task->ids.mount_namespace;
	images->descriptors += binary_descriptors(image->binary);
	return MOVE(image);
}

/* The path counts too: a stripped copy has the build ID of its original, but not its names. */
static uint64_t key_of_build(const struct build_id *id, const char *path)
{
	return XXH3_64bits_withSeed(path, strlen(path), XXH3_64bits(id->bytes, id->size));
}

static uint64_t key_of_file(const struct elf_file *file, const char *path)
{
	const struct stat *status = &file->status;
	uint64_t stamp[] = { status->st_dev, status->st_ino, status->st_size,
			     timespec_ns(status->st_mtim), timespec_ns(status->st_ctim) };

	return file->build_id.size ? key_of_build(&file->build_id, path) :
				     XXH3_64bits(stamp, sizeof(stamp));
}

static int open_by_route(const struct target_access *access, const struct task_ref *task,
			 const struct mapped_file *file, enum route route)
{
	return target_open(access, &(struct file_request){ .kind = FILE_MAPPED,
							   .task = *task,
							   .route = route,
							   .start = file->start,
							   .end = file->end,
							   .identity = file->identity,
							   .path = file->path });
}

int images_open_raw(const struct target_access *access, const struct task_ref *task,
		    const struct mapped_file *file)
{
	int fd = -ENOENT;

	for (enum route route = 0; route < ROUTE_COUNT && fd < 0 && fd != -ENOEXEC; route++)
		fd = open_by_route(access, task, file, route);
	return fd;
}

int images_open_reported(const struct target_access *access, const struct task_ref *task,
			 const struct mapping_report *mapping)
{
	size_t size = strlen(mapping->path) + 1;
	SCOPED(heap) struct mapped_file *file = malloc(sizeof(*file) + size);

	if (!file)
		return -ENOMEM;
	*file = (struct mapped_file){ .start = mapping->start,
				      .end = mapping->end,
				      .identity = mapping->identity };
	memcpy(file->path, mapping->path, size);
	return images_open_raw(access, task, file);
}

/* Copying a new build over the old one keeps the inode, and cp -p changes only its ctime. */
static bool may_be_rewritten(const struct stat *status, const struct mapped_file *file,
			     enum route route)
{
	uint64_t mapped_ns = file_time_of(file->mapped_ns);

	/*
	 * Renaming or deleting changes the ctime too. A route through the process is sure to reach
	 * the mapped inode, so there the file is refused only if its mtime is new as well.
	 */
	return timespec_ns(status->st_ctim) > mapped_ns &&
	       (route_is_by_path(route) || timespec_ns(status->st_mtim) > mapped_ns);
}

static int open_elf(const struct target_access *access, const struct task_ref *task,
		    const struct mapped_file *file, struct elf_file **out)
{
	const struct build_id *wanted = &file->identity.build_id;

	for (enum route route = 0; route < ROUTE_COUNT; route++) {
		SCOPED(fd) int fd = open_by_route(access, task, file, route);
		SCOPED(elf_file) struct elf_file *elf = NULL;
		char magic[SELFMAG];

		if (!wanted->size && fd == -ENOEXEC)
			return -ENOEXEC;
		if (fd < 0)
			continue;
		if (!wanted->size && pread(fd, magic, SELFMAG, 0) == SELFMAG &&
		    memcmp(magic, ELFMAG, SELFMAG) != 0)
			return -ENOEXEC;
		if (elf_file_open(fd_move(&fd), &elf, NULL) == 0 &&
		    (wanted->size ? build_id_equal(wanted, &elf->build_id) :
				    !may_be_rewritten(&elf->status, file, route))) {
			*out = MOVE(elf);
			return 0;
		}
	}
	return -ENOENT;
}

static struct image *find_image(const struct images *images, uint64_t key)
{
	return hash_map_get(&images->by_key, key).pointer;
}

static uint64_t key_of_inode(const struct mapped_file *file)
{
	uint64_t stamp[] = { file->identity.device, file->identity.inode };

	return XXH3_64bits_withSeed(file->path, strlen(file->path),
				    XXH3_64bits(stamp, sizeof(stamp)));
}

/*
 * Where the kernel gives no build ID, this is how a file is known whose container has gone. The
 * image's descriptor keeps the inode from being used again, and shows whether it has been written.
 */
static struct image *find_by_inode(const struct images *images, const struct mapped_file *file)
{
	struct image *image = hash_map_get(&images->by_inode_key, key_of_inode(file)).pointer;
	struct stat now;

	if (!image || fstat(image->binary->file->fd, &now) != 0)
		return NULL;
	if (image->generation && file->identity.generation &&
	    image->generation != file->identity.generation)
		return NULL;

	const struct stat *then = &image->binary->file->status;
	bool is_untouched = timespec_ns(now.st_ctim) == timespec_ns(then->st_ctim);
	bool is_only_deleted = now.st_nlink == 0 && now.st_size == then->st_size &&
			       timespec_ns(now.st_mtim) == timespec_ns(then->st_mtim);
	bool was_so_when_mapped = timespec_ns(then->st_ctim) <= file_time_of(file->mapped_ns);
	return (is_untouched || is_only_deleted) && was_so_when_mapped ? image : NULL;
}

/* Returns the file's entry, or else the one that expires first. */
static struct oversized_file *find_oversized(struct images *images, uint64_t key)
{
	struct oversized_file *found = images->oversized;

	for (size_t i = 1; i < MAX_OVERSIZED_FILES && found->key != key; i++)
		if (images->oversized[i].key == key ||
		    images->oversized[i].until_ns < found->until_ns)
			found = &images->oversized[i];
	return found;
}

static void note_oversized(struct images *images, uint64_t key)
{
	struct oversized_file *file = find_oversized(images, key);
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);
	bool is_again = file->key == key && now_ns < file->until_ns;

	*file = (struct oversized_file){ key, now_ns + OVERSIZED_NS, is_again };
}

static bool is_refused(struct images *images, uint64_t key)
{
	const struct oversized_file *file = find_oversized(images, key);

	return file->key == key && file->is_refused && clock_ns(CLOCK_MONOTONIC) < file->until_ns;
}

static int open_image(struct images *images, const struct task_ref *task,
		      const struct mapped_file *file, struct image **out)
{
	SCOPED(elf_file) struct elf_file *elf = NULL;
	int rc = open_elf(images->access, task, file, &elf);
	if (rc < 0)
		return rc;

	uint64_t key = key_of_file(elf, file->path);
	struct image *image = find_image(images, key);
	if (!image) {
		if (is_refused(images, key))
			return -ENOMEM;
		image = add_image(images, task, key, file->path, MOVE(elf));
		if (!image)
			return -ENOMEM;
		if (!file->identity.build_id.size) {
			image->inode_key = key_of_inode(file);
			image->generation = file->identity.generation;
			hash_map_put(&images->by_inode_key,
				     (struct hash_slot){ image->inode_key, .pointer = image });
		}
	}
	*out = image;
	return 0;
}

int images_open(struct images *images, const struct task_ref *task, struct mapped_file *file,
		struct image **out)
{
	if (!file->image_key && file->identity.build_id.size)
		file->image_key = key_of_build(&file->identity.build_id, file->path);

	/* On btrfs, whose device is not a real one, all snapshots of a file have the same inode. */
	bool is_inode_sure = major(file->identity.device) != 0;
	struct image *image = find_image(images, file->image_key);
	if (!image && is_inode_sure)
		image = find_by_inode(images, file);

	int rc = image ? 0 : open_image(images, task, file, &image);
	if (rc == -ENOENT)
		image = find_by_inode(images, file);
	if (!image)
		return rc < 0 ? rc : -ENOMEM;
	file->image_key = image->key;
	*out = image;
	return 0;
}

/* Every 64-bit process has the same vDSO, so cairn's own will do. Its section headers end it. */
struct image *images_open_vdso(struct images *images, const struct task_ref *task)
{
	struct image *image = find_image(images, VDSO_KEY);
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	struct elf_file *file;

	if (image || !header ||
	    elf_file_open_bytes(header,
				header->e_shoff + (size_t)header->e_shnum * header->e_shentsize,
				&file, NULL) < 0)
		return image;
	return add_image(images, task, VDSO_KEY, "vdso", file);
}

struct image *images_open_i386_vdso(struct images *images, const struct task_ref *task)
{
	struct image *image = find_image(images, I386_VDSO_KEY);
	struct elf_file *file;

	if (image || images->lacks_i386_vdso)
		return image;

	int fd = target_open(images->access,
			     &(struct file_request){ .kind = FILE_I386_VDSO, .task = *task });
	images->lacks_i386_vdso = fd == -ENOENT;
	if (fd < 0 || elf_file_open(fd, &file, NULL) < 0)
		return NULL;
	return add_image(images, task, I386_VDSO_KEY, "vdso", file);
}

struct eviction {
	struct images *images;
	uint64_t used_before_ns;
	/* Use from other mount namespaces then does not count, and the tables are kept. */
	bool is_for_umount;
};

static bool close_if_old(void *pointer, void *context)
{
	const struct eviction *eviction = context;
	struct images *images = eviction->images;
	struct image *image = pointer;

	if ((eviction->is_for_umount ? image->last_used_at_home_ns : image->last_used_ns) >=
	    eviction->used_before_ns)
		return false;
	images->settle(images->context, image);
	if (hash_map_get(&images->by_inode_key, image->inode_key).pointer == image)
		hash_map_remove(&images->by_inode_key, image->inode_key);
	images->descriptors -= binary_descriptors(image->binary);
	if (eviction->is_for_umount)
		idle_images_add(&images->idle, image);
	else
		image_free(image);
	return true;
}

static void evict(struct eviction eviction)
{
	hash_map_sweep(&eviction.images->by_key, close_if_old, &eviction);
	eviction.images->epoch++;
}

struct census {
	size_t memory;
	uint64_t oldest_ns;
	uint64_t newest_ns;
};

static struct census take_census(const struct images *images)
{
	struct census census = { .oldest_ns = UINT64_MAX };

	for (size_t i = 0; i < images->by_key.capacity; i++) {
		const struct image *image = images->by_key.slots[i].pointer;

		if (!image)
			continue;
		census.memory += image_memory(image);
		if (image->last_used_ns < census.oldest_ns)
			census.oldest_ns = image->last_used_ns;
		if (image->last_used_ns > census.newest_ns)
			census.newest_ns = image->last_used_ns;
	}
	return census;
}

void images_settle(struct images *images)
{
	for (size_t i = 0; i < images->by_key.capacity; i++)
		if (images->by_key.slots[i].pointer)
			images->settle(images->context, images->by_key.slots[i].pointer);
}

/* Closes those whose last use is in the oldest quarter of the time that the images span. */
void images_close_least_recent(struct images *images)
{
	struct census census = take_census(images);
	uint64_t span_ns = census.newest_ns - census.oldest_ns;

	if (images->by_key.count)
		evict((struct eviction){ images, census.oldest_ns + span_ns / 4 + 1, false });
}

static bool free_source(void *pointer, void *has_freed)
{
	struct image *image = pointer;

	*(bool *)has_freed |= image->source != NULL;
	source_reader_free(MOVE(image->source));
	return false;
}

bool images_free_sources(struct images *images)
{
	bool has_freed = false;

	hash_map_sweep(&images->by_key, free_source, &has_freed);
	return has_freed;
}

void images_forget_rules(struct images *images, size_t min_bytes)
{
	for (size_t i = 0; i < images->by_key.capacity; i++) {
		const struct image *image = images->by_key.slots[i].pointer;

		if (image && image->table)
			unwind_table_forget_rules(image->table, min_bytes);
	}
}

static bool blame_if_starved(void *pointer, void *images)
{
	const struct image *image = pointer;

	if (image->is_starved)
		note_oversized(images, image->key);
	return false;
}

void images_close_all(struct images *images, bool blames_starved)
{
	if (blames_starved)
		hash_map_sweep(&images->by_key, blame_if_starved, images);
	idle_images_clear(&images->idle);
	images_free_sources(images);
	evict((struct eviction){ images, UINT64_MAX, false });
}

void images_trim(struct images *images)
{
	while (images->descriptors > images->options.max_descriptors)
		images_close_least_recent(images);
}

void images_sweep(struct images *images, uint64_t time_ns)
{
	size_t share = images->options.max_cache_bytes / SHARE_OF_IDLE;

	images->idle.max_bytes = share < MAX_IDLE_BYTES ? share : MAX_IDLE_BYTES;
	evict((struct eviction){ images, time_ns > IDLE_NS ? time_ns - IDLE_NS : 0, true });
	idle_images_sweep(&images->idle, time_ns);

	/*
	 * Spare the images that are in use, since they would be read again at once. Those are
	 * closed only when the memory ceiling is reached.
	 */
	uint64_t in_use_ns =
		images->options.has_memory_ceiling ? time_ns - NS_PER_SECOND / 10 : UINT64_MAX;
	for (struct census census = take_census(images);
	     census.memory > images->options.max_cache_bytes && census.oldest_ns < in_use_ns;
	     census = take_census(images))
		images_close_least_recent(images);
}

void images_deinit(struct images *images)
{
	evict((struct eviction){ images, UINT64_MAX, false });
	idle_images_clear(&images->idle);
	hash_map_deinit(&images->by_key);
	hash_map_deinit(&images->by_inode_key);
}
