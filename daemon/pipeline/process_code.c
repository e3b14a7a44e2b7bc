#include "daemon/pipeline/process_code.h"

#include <errno.h>

enum {
	COMPARED_BYTES = 256,
	LOW_MEMORY_SHIFT = 32,
};

static void bind_image(struct mapping *mapping, struct image *image, uint64_t bias)
{
	mapping->image = image;
	mapping->region.kind = image->table ? REGION_BINARY : REGION_UNREADABLE;
	mapping->region.table = image->table;
	mapping->region.bias = bias;
}

/* Returns false if only this address is at fault, so that the mapping may be tried again. */
static bool bind_at_offset(struct mapping *mapping, struct image *image, uint64_t runtime_addr,
			   uint64_t file_offset)
{
	uint64_t elf_vaddr;

	if (!elf_file_code_vaddr(image->binary->file, file_offset, &elf_vaddr))
		return false;
	bind_image(mapping, image, runtime_addr - elf_vaddr);
	return true;
}

static bool memory_matches(const struct process_code *code, const struct elf_file *file,
			   uint64_t runtime_addr, uint64_t elf_vaddr)
{
	const struct target_access *access = code->images->access;
	uint8_t expected[COMPARED_BYTES], actual[COMPARED_BYTES];
	size_t size = elf_file_read_vaddr(file, elf_vaddr, expected, sizeof(expected));

	return size &&
	       access->read_memory(access->context, &code->process->task, runtime_addr, actual,
				   size) &&
	       memcmp(expected, actual, size) == 0;
}

/* Programs copy their text onto huge pages. Only the bytes can tell that from a JIT's code. */
static void bind_if_moved_text(struct process_code *code, struct mapping *mapping,
			       uint64_t runtime_addr)
{
	const struct mapped_file *origin = mapping->file;
	uint64_t page_mask = getpagesize() - 1;
	struct image *image;

	if (images_open(code->images, &code->process->task, mapping->file, &image) < 0)
		return;
	image_use(image, &code->process->task, code->time_ns);
	if (mapping->is_moved_text) {
		bind_image(mapping, image, mapping->region.bias);
		return;
	}

	const struct elf_file *file = image->binary->file;
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];
		uint64_t bias =
			origin->start - origin->file_offset + segment->p_offset - segment->p_vaddr;

		if (segment->p_type == PT_LOAD &&
		    origin->file_offset >= (segment->p_offset & ~page_mask) &&
		    origin->file_offset < segment->p_offset + segment->p_filesz &&
		    elf_file_is_code(file, runtime_addr - bias) &&
		    memory_matches(code, file, runtime_addr, runtime_addr - bias)) {
			bind_image(mapping, image, bias);
			mapping->is_moved_text = true;
			return;
		}
	}
}

/*
 * Asks once for each mapping, so that the answer outlasts the process. A fork makes new arenas, and
 * if it is gone before they can be read, they are taken to be like its parent's.
 */
static void look_for_trampolines(const struct process_code *code, struct mapping *mapping)
{
	const struct target_access *access = code->images->access;
	struct address_space *space = &code->process->space;
	struct code_region *region = &mapping->region;
	uint8_t bytes[PYTHON_PROBE_BYTES];

	if (mapping->is_probed || (region->end - region->start) % PYTHON_ARENA_BYTES != 0)
		return;
	mapping->is_probed = true;
	region->trampolines = access->read_memory(access->context, &code->process->task,
						  region->start, bytes, sizeof(bytes)) ?
				      python_trampolines_recognize(bytes) :
				      space->trampolines;
	if (region->trampolines.stride)
		space->trampolines = region->trampolines;
}

static bool bind_file(struct process_code *code, struct mapping *mapping, uint64_t runtime_addr)
{
	struct mapped_file *file = mapping->file;
	struct image *image;
	int rc = images_open(code->images, &code->process->task, file, &image);

	if (rc == 0)
		return bind_at_offset(mapping, image, runtime_addr,
				      runtime_addr - file->start + file->file_offset);

	mapping->is_refused = rc == -ENOMEM;

	/* Some JITs map their code from a memfd, which goes when the process does. */
	bool is_memfd = strncmp(file->path, "/memfd:", strlen("/memfd:")) == 0;
	if (rc == -ENOEXEC || (is_memfd && !file->identity.build_id.size))
		mapping->region.kind = REGION_GENERATED;
	return true;
}

static bool bind(struct process_code *code, struct mapping *mapping, uint64_t runtime_addr)
{
	struct image *image;

	mapping->image = NULL;
	mapping->is_refused = false;
	mapping->region.kind = REGION_UNREADABLE;
	switch (mapping->kind) {
	case MAPPING_FILE:
		return bind_file(code, mapping, runtime_addr);
	case MAPPING_ANONYMOUS:
		if (!mapping->is_moved_text)
			mapping->region.kind = REGION_GENERATED;
		if (mapping->file)
			bind_if_moved_text(code, mapping, runtime_addr);
		if (!mapping->is_moved_text)
			look_for_trampolines(code, mapping);
		break;
	case MAPPING_VDSO:
		/* One in low memory belongs to a 32-bit process, and differs from cairn's. */
		image = runtime_addr >> LOW_MEMORY_SHIFT ?
				images_open_vdso(code->images, &code->process->task) :
				images_open_i386_vdso(code->images, &code->process->task);
		return !image || bind_at_offset(mapping, image, runtime_addr,
						runtime_addr - mapping->region.start);
	case MAPPING_PROBE:
		mapping->region.kind = REGION_PROBE;
		break;
	}
	return true;
}

const struct code_region *process_code_find(void *context, uint64_t runtime_addr)
{
	struct process_code *code = context;
	struct mapping *mapping = address_space_find(&code->process->space, runtime_addr);

	code->ran_out_of_memory |= errno == ENOMEM;
	if (!mapping) {
		code->missed_dropped_mapping = code->process->space.dropped;
		return NULL;
	}
	if (mapping->valid_from_ns > code->time_ns) {
		code->met_doubtful_mapping = true;
		return NULL;
	}
	if (mapping->epoch != code->images->epoch) {
		if (!bind(code, mapping, runtime_addr))
			return NULL;
		mapping->epoch = code->images->epoch;
	}
	code->met_refused_binary |= mapping->is_refused;
	if (!code->ran_out_of_memory)
		code->suspect = mapping->image;
	if (mapping->image) {
		image_use(mapping->image, &code->process->task, code->time_ns);
		activity_read(code->images->access->activity, &mapping->image->tag);
	}
	return &mapping->region;
}
