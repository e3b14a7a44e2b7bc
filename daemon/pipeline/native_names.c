#include "daemon/pipeline/native_names.h"

#include <errno.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/heap.h"
#include "daemon/host/debuginfod.h"

void native_names_deinit(struct native_names *names)
{
	vector_deinit(&names->pending_downloads);
	vector_deinit(&names->oversized);
	hash_map_deinit(&names->functions);
}

static void name_by_address(const char *path, uint64_t address, char name[NAME_SIZE])
{
	snprintf(name, NAME_SIZE, "[%.255s+0x%" PRIx64 "]", basename(path), address);
}

static uint32_t add_and_name(struct native_names *names, struct image *image,
			     struct location_key key)
{
	uint64_t elf_vaddr = key.address;
	char text[NAME_SIZE];
	struct location_name name = { text, FRAME_NATIVE, NAME_KNOWN };
	int earlier_errno = errno;

	activity_read(names->activity, &image->tag);
	errno = 0;
	bool is_named = symbolizer_function(image->symbolizer, elf_vaddr, text);
	/* The name may be in a table that did not fit, and the location would outlast the lack. */
	if (errno == ENOMEM) {
		image->is_starved = true;
		return 0;
	}
	errno = earlier_errno;
	if (!is_named) {
		uint64_t start = elf_vaddr;

		if (image->table)
			unwind_table_function_start(image->table, elf_vaddr, &start);
		name_by_address(image->path, start, text);
		name.gap = image->binary->debug.refused_stranger ? NAME_WRONG_DEBUG_FILE :
								   NAME_NO_SYMBOL;
	}

	uint32_t location = locations_add(names->locations, key, image->path, name);
	if (!location)
		return 0;

	const struct build_id *id = &image->binary->file->build_id;
	struct profile *profile = names->locations->profile;
	build_id_format(id, text);
	profile_location(profile, location)->build_id =
		id->size ? profile_add_string(profile, text) : 0;
	return location;
}

uint32_t native_location(struct native_names *names, struct image *image, uint64_t elf_vaddr)
{
	struct location_key key = { image->key, elf_vaddr, 0 };
	uint32_t location = locations_find(names->locations, key);
	if (location)
		return location;

	uint64_t function = symbolizer_function_key(image->symbolizer, elf_vaddr);
	struct hash_slot known = { .key = image->key ^ hash_u64(function) };
	uint32_t sibling = function ? hash_map_get(&names->functions, known.key).number : 0;

	location = sibling ? locations_add_sibling(names->locations, key, sibling) :
			     add_and_name(names, image, key);
	known.number = location;
	if (function && !sibling && location &&
	    locations_gap(names->locations, location) == NAME_KNOWN)
		hash_map_put(&names->functions, known);
	return location && vector_push(&image->new_locations, location) ? location : 0;
}

uint32_t unreadable_location(struct native_names *names, const struct mapping *mapping,
			     uint64_t runtime_addr)
{
	const struct mapped_file *file = mapping->file;
	const char *path = file ? file->path : "vdso";
	uint64_t offset = file ? runtime_addr - file->start + file->file_offset :
				 runtime_addr - mapping->region.start;
	struct location_key key = { SPACE_UNREADABLE_FILE, offset,
				    profile_add_string(names->locations->profile, path) };
	uint32_t location = locations_find(names->locations, key);
	if (location)
		return location;

	char text[NAME_SIZE];
	name_by_address(path, offset, text);
	return locations_add(names->locations, key, path,
			     (struct location_name){ text, FRAME_NATIVE, NAME_UNREADABLE_FILE });
}

/* Returns false, and leaves the location as it was, if memory has run out. */
static bool apply_source(struct native_names *names, struct profile_location *location,
			 const struct source_frames *source)
{
	struct profile *profile = names->locations->profile;
	uint32_t function = profile_frame(profile, location->frame)->name;
	uint32_t frame = 0;

	for (size_t i = 0; i < (names->options->inlines ? source->count : 1); i++) {
		const struct source_frame *from = &source->frames[i];

		frame = profile_add_frame(
			profile,
			(struct profile_frame){
				.name = from->function[0] ?
						profile_add_string(profile, from->function) :
						function,
				.file = from->file ? profile_add_string(profile, from->file) : 0,
				.line = from->line,
				.kind = i ? FRAME_INLINED : FRAME_NATIVE,
				.outer = frame,
				.start_line = from->start_line,
			});
		if (!frame || errno == ENOMEM)
			return false;
	}
	location->frame = frame;
	return true;
}

static int compare_addresses(const void *left, const void *right, void *profile)
{
	return compare_u64(profile_location(profile, *(const uint32_t *)left)->address,
			   profile_location(profile, *(const uint32_t *)right)->address);
}

/* Sorts the locations. Returns how many are done, which is fewer than all if memory runs out. */
static size_t add_sources(struct native_names *names, struct image *image, uint32_t *locations,
			  size_t count)
{
	struct profile *profile = names->locations->profile;
	struct source_frames source;

	if (count == 0 || !(names->options->inlines || names->options->lines) ||
	    !binary_has_source_info(image->binary))
		return count;

	activity_step(names->activity, PATIENCE_DWARF);
	errno = 0;
	int rc = image->source ? 0 :
				 source_reader_open(image->binary, image->symbolizer,
						    names->options->lines, &image->source);
	if (rc == -EFBIG)
		(void)vector_push(&names->oversized,
				  profile_location(profile, locations[0])->binary);
	if (errno == ENOMEM)
		return 0;
	if (rc < 0)
		return count;

	qsort_r(locations, count, sizeof(*locations), compare_addresses, profile);
	for (size_t i = 0; i < count; i++) {
		struct profile_location *location = profile_location(profile, locations[i]);

		activity_step(names->activity, PATIENCE_DWARF);
		if (names->options->has_memory_ceiling && !heap_has_room())
			return i;
		source_reader_find(image->source, location->address, &source);
		if (!apply_source(names, location, &source))
			return i;
	}
	return count;
}

bool native_names_settle(struct native_names *names, struct image *image)
{
	const struct build_id *id = &image->binary->file->build_id;
	uint32_t *locations = image->new_locations.items;

	activity_read(names->activity, &image->tag);
	size_t done = add_sources(names, image, locations, image->new_locations.count);
	if (names->options->downloads && id->size && !binary_has_source_info(image->binary))
		for (size_t i = 0; i < image->new_locations.count; i++)
			(void)vector_push(
				&names->pending_downloads,
				(struct pending_download){ *id, image->new_locations.items[i] });
	image->new_locations.count -= done;
	if (image->new_locations.count)
		memmove(locations, locations + done,
			image->new_locations.count * sizeof(*locations));
	activity_rest(names->activity);
	return image->new_locations.count == 0;
}

/* Names and lines need nothing of the binary itself, which may be long gone. */
static struct binary *fetch_debug_files(const struct target_access *access,
					const struct build_id *id)
{
	struct elf_file *file = debuginfod_open(access, id);
	if (!file)
		return NULL;

	struct build_id shared_id = debug_shared_build_id(file);
	return binary_new(
		file, (struct debug_files){ .shared = shared_id.size ?
							      debuginfod_open(access, &shared_id) :
							      NULL });
}

static void download(struct native_names *names, const struct target_access *access,
		     const struct pending_download *pending, size_t count)
{
	SCOPED(image)
	struct image *image =
		image_new(fetch_debug_files(access, &pending->build_id), "", PREFER_AUTO);
	SCOPED(heap) uint32_t *locations = calloc(count, sizeof(*locations));

	if (!image || !locations)
		return;
	for (size_t i = 0; i < count; i++) {
		char text[NAME_SIZE];

		activity_step(names->activity, PATIENCE_DWARF);
		locations[i] = pending[i].location;
		if (symbolizer_function(image->symbolizer,
					locations_key(names->locations, locations[i])->address,
					text))
			locations_rename(names->locations, locations[i],
					 (struct location_name){ text, FRAME_NATIVE, NAME_KNOWN });
	}
	add_sources(names, image, locations, count);
}

static int compare_build_ids(const void *left, const void *right)
{
	const struct pending_download *a = left, *b = right;

	return memcmp(&a->build_id, &b->build_id, sizeof(a->build_id));
}

void native_names_download(struct native_names *names, const struct target_access *access)
{
	const struct pending_download *pending = names->pending_downloads.items;
	size_t count = names->pending_downloads.count;

	vector_sort(&names->pending_downloads, compare_build_ids);
	for (size_t first = 0, end = 1; first < count; end++) {
		if (end < count && compare_build_ids(&pending[first], &pending[end]) == 0)
			continue;
		download(names, access, pending + first, end - first);
		first = end;
	}
	names->pending_downloads.count = 0;
}
