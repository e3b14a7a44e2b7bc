#include "tests/oracle/code.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "binary/binary.h"
#include "tests/oracle/coverage.h"
#include "tests/oracle/memory.h"

/* Kept for the whole run, so that cairn's caches are as warm as they are in use. */
struct image {
	struct image *next;
	char *path;
	struct binary *binary;
	struct unwind_table *tables[PREFERENCE_COUNT];
	struct coverage *coverage;
};

static int copy_to_file(pid_t tid, uint64_t start, size_t size)
{
	SCOPED(heap) void *bytes = malloc(size);
	int fd = memfd_create("vdso", MFD_CLOEXEC);

	if (!bytes || fd < 0 || read_memory(tid, start, bytes, size) != size ||
	    write(fd, bytes, size) != (ssize_t)size)
		err(2, "copying the vDSO");
	return fd;
}

static const struct image *open_image(pid_t tid, const char *path, const struct code_region *range)
{
	static struct image *images;

	for (const struct image *image = images; image; image = image->next)
		if (strcmp(image->path, path) == 0)
			return image;

	int fd = path[0] == '/' ? open(path, O_RDONLY | O_CLOEXEC) :
				  copy_to_file(tid, range->start, range->end - range->start);
	struct image *image = calloc(1, sizeof(*image));
	struct elf_file *file;
	if (!image || fd < 0 || elf_file_open(fd, &file, NULL) < 0)
		errx(2, "cannot read %s", path);

	image->path = strdup(path);
	image->binary = binary_new(file, (struct debug_files){ 0 });
	if (!image->path || !image->binary)
		errx(2, "out of memory");
	for (int i = 0; i < PREFERENCE_COUNT; i++)
		image->tables[i] = unwind_table_new(image->binary, i);
	image->coverage = coverage_open(fd, path);
	image->next = images;
	return images = image;
}

static struct code_mapping make_mapping(pid_t tid, const char *path, struct code_region region,
					uint64_t file_offset)
{
	struct code_mapping mapping = { .path = "[anonymous]" };
	const struct image *image = NULL;
	uint64_t elf_vaddr;

	region.kind = REGION_GENERATED;
	if (path[0] == '/' || strcmp(path, "[vdso]") == 0) {
		image = open_image(tid, path, &region);
		/* A segment need not start at the start of its first page. */
		uint64_t skipped = 0;
		while (!elf_file_code_vaddr(image->binary->file, file_offset + skipped, &elf_vaddr))
			/*
			 * The loader maps a whole file as code, and then maps its data over that.
			 */
			if (++skipped == region.end - region.start)
				return (struct code_mapping){ .path = image->path };

		region.kind = REGION_BINARY;
		region.bias = region.start + skipped - elf_vaddr;
		mapping.path = image->path;
		mapping.coverage = image->coverage;
	}
	for (int i = 0; i < PREFERENCE_COUNT; i++) {
		region.table = image ? image->tables[i] : NULL;
		mapping.regions[i] = region;
	}
	return mapping;
}

void code_reload(struct code *code, pid_t tid)
{
	char line[PATH_MAX + 128];

	snprintf(line, sizeof(line), "/proc/%d/maps", tid);
	FILE *maps = fopen(line, "re");
	if (!maps)
		err(2, "%s", line);

	code->mappings.count = 0;
	while (fgets(line, sizeof(line), maps)) {
		struct code_region region = { 0 };
		uint64_t file_offset;
		char access[5];
		int path_at = 0;

		line[strcspn(line, "\n")] = 0;
		if (sscanf(line, "%lx-%lx %4s %lx %*s %*s %n", &region.start, &region.end, access,
			   &file_offset, &path_at) == 4 &&
		    access[2] == 'x' &&
		    !vector_push(&code->mappings,
				 make_mapping(tid, line + path_at, region, file_offset)))
			errx(2, "out of memory");
	}
	fclose(maps);
}

const struct code_mapping *code_find(const struct code *code, uint64_t runtime_addr)
{
	for (size_t i = 0; i < code->mappings.count; i++) {
		const struct code_region *region = code->mappings.items[i].regions;

		if (runtime_addr >= region->start && runtime_addr < region->end)
			return &code->mappings.items[i];
	}
	return NULL;
}

bool code_has_table(const struct code *code, uint64_t runtime_addr)
{
	const struct code_mapping *mapping = code_find(code, runtime_addr);

	return mapping && mapping->coverage &&
	       coverage_has(mapping->coverage, runtime_addr - mapping->regions->bias);
}

struct lookup {
	const struct code *code;
	enum unwind_preference preference;
};

static const struct code_region *find_region(void *context, uint64_t runtime_addr)
{
	const struct lookup *lookup = context;
	const struct code_mapping *mapping = code_find(lookup->code, runtime_addr);

	return mapping ? &mapping->regions[lookup->preference] : NULL;
}

void code_unwind(const struct code *code, const struct snapshot *snapshot,
		 enum unwind_preference preference, struct unwound_stack *out)
{
	struct code_map map = { find_region, .context = &(struct lookup){ code, preference } };

	unwind_stack(snapshot, &map, preference, out);
}
