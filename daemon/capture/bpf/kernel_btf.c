/*
 * The format is in the kernel's Documentation/bpf/btf.rst. libbpf's reader is not used, as it
 * copies the file's several megabytes twice.
 */
#include "daemon/capture/bpf/kernel_btf.h"

#include <bpf/btf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "base/vector.h"
#include "base/whole_io.h"
#include "daemon/host/host.h"

struct kernel_types {
	void *file;
	size_t file_size;
	const char *types;
	uint32_t types_size;
	const char *strings;
	uint32_t strings_size;
};

struct type_entry {
	uint32_t offset; /* In the kernel's types. */
	uint32_t copied_id; /* 0 until it is chosen for the extract. */
};

struct extraction {
	struct kernel_types kernel;
	VECTOR(struct type_entry) entries; /* By the kernel's ID. */
	VECTOR(uint32_t) chosen; /* The kernel's IDs, in the order of the extract. */
	VECTOR(char) types;
	VECTOR(char) strings;
	bool lacks_memory;
};

static void kernel_types_release(struct kernel_types *kernel)
{
	if (kernel->file)
		munmap(kernel->file, kernel->file_size);
}

static void extraction_release(struct extraction *extraction)
{
	kernel_types_release(&extraction->kernel);
	vector_deinit(&extraction->entries);
	vector_deinit(&extraction->chosen);
	vector_deinit(&extraction->types);
	vector_deinit(&extraction->strings);
}

static int map_file(struct kernel_types *kernel)
{
	SCOPED(fd) int fd = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	struct stat status;
	if (fd < 0 || fstat(fd, &status) != 0)
		return -errno;

	/* Before Linux 6.16, the file can only be read. */
	size_t size = status.st_size;
	void *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	bool must_read = file == MAP_FAILED;
	if (must_read)
		file = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (file == MAP_FAILED)
		return -errno;
	kernel->file = file;
	kernel->file_size = size;
	return must_read ? pread_whole(fd, file, size, 0) : 0;
}

static int kernel_types_open(struct kernel_types *kernel)
{
	int rc = map_file(kernel);
	if (rc < 0)
		return rc;

	const struct btf_header *header = kernel->file;
	if (!header || kernel->file_size < sizeof(*header) || header->magic != BTF_MAGIC ||
	    (uint64_t)header->hdr_len + header->type_off + header->type_len > kernel->file_size ||
	    (uint64_t)header->hdr_len + header->str_off + header->str_len > kernel->file_size)
		return -EINVAL;
	kernel->types = (const char *)header + header->hdr_len + header->type_off;
	kernel->types_size = header->type_len;
	kernel->strings = (const char *)header + header->hdr_len + header->str_off;
	kernel->strings_size = header->str_len;
	return 0;
}

/* With the data that follows it. Returns 0 for a kind that is newer than this code. */
static size_t type_size(const struct btf_type *type)
{
	static const struct {
		uint8_t fixed, for_each_item;
	} tails[] = {
		[BTF_KIND_INT] = { .fixed = sizeof(uint32_t) },
		[BTF_KIND_ARRAY] = { .fixed = sizeof(struct btf_array) },
		[BTF_KIND_STRUCT] = { .for_each_item = sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { .for_each_item = sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { .for_each_item = sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { .for_each_item = sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { .fixed = sizeof(struct btf_var) },
		[BTF_KIND_DATASEC] = { .for_each_item = sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { .fixed = sizeof(struct btf_decl_tag) },
		[BTF_KIND_ENUM64] = { .for_each_item = sizeof(struct btf_enum64) },
	};
	unsigned kind = btf_kind(type);

	if (kind > BTF_KIND_ENUM64)
		return 0;
	return sizeof(*type) + tails[kind].fixed +
	       (size_t)tails[kind].for_each_item * btf_vlen(type);
}

/* Returns the ID that the type will have in the extract. */
static uint32_t choose(struct extraction *extraction, uint32_t kernel_id)
{
	if (kernel_id == 0 || kernel_id >= extraction->entries.count)
		return 0;

	struct type_entry *entry = &extraction->entries.items[kernel_id];
	if (!entry->copied_id) {
		extraction->lacks_memory |= !vector_push(&extraction->chosen, kernel_id);
		entry->copied_id = extraction->chosen.count;
	}
	return entry->copied_id;
}

/* Lists all of the kernel's types, and chooses the structs that have one of the names. */
static int choose_structs(struct extraction *extraction, const char **names, size_t name_count)
{
	const struct kernel_types *kernel = &extraction->kernel;

	/* No type is smaller than its header, and ID 0 is void. */
	if (!vector_reserve(&extraction->entries,
			    kernel->types_size / sizeof(struct btf_type) + 1) ||
	    !vector_push(&extraction->entries, (struct type_entry){ 0 }))
		return -ENOMEM;
	for (size_t offset = 0, size; offset + sizeof(struct btf_type) <= kernel->types_size;
	     offset += size) {
		const struct btf_type *type = (const void *)(kernel->types + offset);
		const char *name = kernel->strings + type->name_off;
		uint32_t id = extraction->entries.count++;

		size = type_size(type);
		if (!size || size > kernel->types_size - offset)
			return -EINVAL;
		extraction->entries.items[id] = (struct type_entry){ .offset = offset };
		for (size_t i = 0; btf_is_struct(type) && i < name_count; i++)
			if (name[0] == names[i][0] && strcmp(name, names[i]) == 0)
				choose(extraction, id);
	}
	return 0;
}

/* Takes an offset in the kernel's strings, and returns one in the extract's. */
static uint32_t copy_name(struct extraction *extraction, uint32_t kernel_offset)
{
	const char *name = extraction->kernel.strings + kernel_offset;
	size_t offset = extraction->strings.count, size = strlen(name) + 1;

	if (!kernel_offset)
		return 0;
	if (!vector_reserve(&extraction->strings, offset + size)) {
		extraction->lacks_memory = true;
		return 0;
	}
	memcpy(extraction->strings.items + offset, name, size);
	extraction->strings.count += size;
	return offset;
}

/*
 * Also chooses all that the type holds by value. Pointers become void's, since relocation takes any
 * for any other.
 */
static bool copy_type(struct extraction *extraction, uint32_t kernel_id)
{
	const struct btf_type *original =
		(const void *)(extraction->kernel.types +
			       extraction->entries.items[kernel_id].offset);
	size_t offset = extraction->types.count, size = type_size(original);
	if (!vector_reserve(&extraction->types, offset + size))
		return false;

	struct btf_type *type = memcpy(extraction->types.items + offset, original, size);
	extraction->types.count += size;
	type->name_off = copy_name(extraction, type->name_off);
	if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++) {
			struct btf_member *member = &btf_members(type)[i];

			member->name_off = copy_name(extraction, member->name_off);
			member->type = choose(extraction, member->type);
		}
	} else if (btf_is_enum(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			btf_enum(type)[i].name_off = 0;
	} else if (btf_is_enum64(type)) {
		for (int i = 0; i < btf_vlen(type); i++)
			btf_enum64(type)[i].name_off = 0;
	} else if (btf_is_array(type)) {
		btf_array(type)->type = choose(extraction, btf_array(type)->type);
		btf_array(type)->index_type = choose(extraction, btf_array(type)->index_type);
	} else if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = btf_is_ptr(type) ? 0 : choose(extraction, type->type);
	}
	return !extraction->lacks_memory;
}

static int write_extract(const struct extraction *extraction, int fd)
{
	struct btf_header header = { .magic = BTF_MAGIC,
				     .version = BTF_VERSION,
				     .hdr_len = sizeof(header),
				     .type_len = extraction->types.count,
				     .str_off = extraction->types.count,
				     .str_len = extraction->strings.count };

	return write_whole(fd, &header, sizeof(header))					 ?:
		       write_whole(fd, extraction->types.items, extraction->types.count) ?:
		       write_whole(fd, extraction->strings.items, extraction->strings.count);
}

int kernel_btf_extract(const struct btf *wanted, int fd)
{
	SCOPED(vector) VECTOR(const char *) names = { 0 };
	for (uint32_t id = 1; id < btf__type_cnt(wanted); id++) {
		const struct btf_type *type = btf__type_by_id(wanted, id);

		if (btf_is_struct(type) && type->name_off &&
		    !vector_push(&names, btf__name_by_offset(wanted, type->name_off)))
			return -ENOMEM;
	}

	SCOPED(extraction) struct extraction extraction = { 0 };
	int rc = kernel_types_open(&extraction.kernel) ?:
			 choose_structs(&extraction, names.items, names.count);
	if (rc < 0)
		return rc;
	if (!vector_push(&extraction.strings, '\0'))
		return -ENOMEM;
	for (size_t i = 0; i < extraction.chosen.count; i++)
		if (!copy_type(&extraction, extraction.chosen.items[i]))
			return -ENOMEM;
	return write_extract(&extraction, fd);
}

bool kernel_btf_has_name(const char *name)
{
	SCOPED(kernel_types) struct kernel_types kernel = { 0 };
	if (kernel_types_open(&kernel) < 0)
		return false;

	const char *end = kernel.strings + kernel.strings_size;
	size_t size = strlen(name) + 1;
	for (const char *at = kernel.strings + 1; (at = memmem(at, end - at, name, size)); at++)
		if (at[-1] == '\0')
			return true;
	return false;
}
