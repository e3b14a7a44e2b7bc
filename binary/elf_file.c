#include "binary/elf_file.h"

#include <errno.h>
#include <gelf.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/error.h"

enum {
	MAX_SEGMENTS = 256,
	MAX_SECTIONS = 65536,
	MAX_SECTION_NAME_BYTES = 4 << 20,
	MAX_NOTE_BYTES = 4096,
};

DEFINE_SCOPED(elf, Elf, elf_end)

size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size)
{
	return read_cache_read(file->cache, file->fd, offset, out, size);
}

size_t elf_file_read_vaddr(const struct elf_file *file, uint64_t elf_vaddr, void *out, size_t size)
{
	const Elf64_Phdr *segment = elf_file_segment_at(file, elf_vaddr);
	if (!segment)
		return 0;

	uint64_t skip = elf_vaddr - segment->p_vaddr;
	uint64_t available = segment->p_filesz - skip;
	return elf_file_read(file, segment->p_offset + skip, out,
			     size < available ? size : available);
}

uint64_t elf_file_number(const struct elf_file *file, uint64_t offset, size_t size)
{
	uint64_t raw = 0;

	return elf_file_read(file, offset, &raw, size) == size ? le64toh(raw) : 0;
}

uint64_t elf_file_number_at(const struct elf_file *file, uint64_t elf_vaddr, size_t size)
{
	uint64_t raw = 0;

	return elf_file_read_vaddr(file, elf_vaddr, &raw, size) == size ? le64toh(raw) : 0;
}

bool elf_file_read_string(const struct elf_file *file, uint64_t offset, char *out, size_t size)
{
	enum {
		USUAL_LENGTH = 255
	};
	size_t count =
		elf_file_read(file, offset, out, size > USUAL_LENGTH ? USUAL_LENGTH : size - 1);

	if (count == USUAL_LENGTH && !memchr(out, '\0', count))
		count = elf_file_read(file, offset, out, size - 1);
	out[count] = '\0';
	return out[0] != '\0';
}

int elf_file_load(const struct elf_file *file, uint64_t offset, uint64_t size, size_t limit,
		  struct blob *out)
{
	uint64_t file_size = file->status.st_size;

	if (size == 0 || offset > file_size || size > file_size - offset)
		return -ENODATA;
	if (size > limit)
		return -EFBIG;

	SCOPED(heap) uint8_t *data = malloc(size);
	if (!data)
		return -ENOMEM;
	if (elf_file_read(file, offset, data, size) != size)
		return -EIO;

	*out = (struct blob){ MOVE(data), size };
	return 0;
}

static bool read_build_id_note(const struct elf_file *file, uint64_t offset, uint64_t size,
			       uint64_t alignment, struct build_id *out)
{
	uint8_t bytes[MAX_NOTE_BYTES];
	size_t count =
		elf_file_read(file, offset, bytes, size < sizeof(bytes) ? size : sizeof(bytes));
	struct cursor cur = cursor_over(bytes, count);
	size_t mask = alignment == 8 ? 7 : 3;

	while (cursor_remaining(&cur)) {
		uint32_t name_size = cursor_le32(&cur);
		uint32_t id_size = cursor_le32(&cur);
		uint32_t type = cursor_le32(&cur);
		const uint8_t *name = cursor_bytes(&cur, name_size);
		cursor_seek(&cur, (cur.offset + mask) & ~mask);
		const uint8_t *id = cursor_bytes(&cur, id_size);

		if (name && id && type == NT_GNU_BUILD_ID && name_size == sizeof("GNU") &&
		    memcmp(name, "GNU", name_size) == 0 && id_size <= BUILD_ID_MAX) {
			out->size = id_size;
			memcpy(out->bytes, id, id_size);
			return true;
		}
		cursor_seek(&cur, (cur.offset + mask) & ~mask);
	}
	return false;
}

/* Sections come first: the program headers of a debug file describe the original's layout. */
static struct build_id read_build_id(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".note.gnu.build-id");
	struct build_id id = { 0 };

	if (section && read_build_id_note(file, section->sh_offset, section->sh_size, 4, &id))
		return id;
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_NOTE &&
		    read_build_id_note(file, segment->p_offset, segment->p_filesz, segment->p_align,
				       &id))
			break;
	}
	return id;
}

static int read_segments(struct elf_file *file, Elf *elf, size_t count, struct error *err)
{
	if (count > MAX_SEGMENTS)
		return error_set(err, -ENOEXEC, "its program headers are broken");
	for (size_t i = 0; i < count; i++) {
		Elf64_Phdr segment;

		if (!gelf_getphdr(elf, (int)i, &segment))
			return error_set(err, -ENOEXEC, "its program headers are cut short");
		if (!vector_push(&file->segments, segment))
			return error_no_memory(err);
	}
	return 0;
}

/* A program runs without section headers, so broken ones count as none. */
static bool read_sections(struct elf_file *file, Elf *elf)
{
	size_t count, names_index;

	if (elf_getshdrnum(elf, &count) != 0 || elf_getshdrstrndx(elf, &names_index) != 0 ||
	    names_index >= count || !vector_reserve(&file->sections, count))
		return false;
	for (size_t i = 0; i < count; i++)
		if (!gelf_getshdr(elf_getscn(elf, i), &file->sections.items[i]))
			return false;

	const Elf64_Shdr *names = &file->sections.items[names_index];
	if (names->sh_size > MAX_SECTION_NAME_BYTES ||
	    !vector_reserve(&file->section_names, names->sh_size + 1))
		return false;

	file->section_names.count =
		elf_file_read(file, names->sh_offset, file->section_names.items, names->sh_size);
	file->section_names.items[file->section_names.count] = '\0';
	file->sections.count = count;
	return true;
}

/* libelf allocates for every section that a file claims, before anything can be checked. */
static int check_header(const struct elf_file *file, struct error *err)
{
	uint8_t bytes[sizeof(Elf64_Ehdr)];
	struct cursor cur = cursor_over(bytes, elf_file_read(file, 0, bytes, sizeof(bytes)));

	if (!cursor_accept(&cur, ELFMAG))
		return error_set(err, -ENOEXEC, "it is not an ELF file");

	bool wide = cursor_u8(&cur) == ELFCLASS64;
	size_t word = wide ? 8 : 4;
	bool little_endian = cursor_u8(&cur) == ELFDATA2LSB;
	cursor_seek(&cur, wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff));
	uint64_t headers = cursor_unsigned(&cur, word);
	cursor_seek(&cur, wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum));
	uint64_t count = cursor_le16(&cur);

	if (cur.failed)
		return error_set(err, -ENOEXEC, "its ELF header is cut short");
	if (!little_endian)
		return error_set(err, -ENOEXEC, "it is for another architecture (big-endian)");
	/* A count too large for the ELF header is stored as the size of section 0. */
	if (count == 0 && headers != 0) {
		headers += wide ? offsetof(Elf64_Shdr, sh_size) : offsetof(Elf32_Shdr, sh_size);
		count = elf_file_number(file, headers, word);
	}
	if (count > MAX_SECTIONS)
		return error_set(err, -EFBIG, "it has more than %d sections", MAX_SECTIONS);
	return 0;
}

int elf_file_open(int fd, struct elf_file **out, struct error *err)
{
	SCOPED(elf_file) struct elf_file *file = calloc(1, sizeof(*file));
	if (!file) {
		close(fd);
		return error_no_memory(err);
	}
	file->fd = fd;
	file->cache = calloc(1, sizeof(*file->cache));
	if (!file->cache)
		return error_no_memory(err);
	if (fstat(fd, &file->status) != 0)
		return error_from_errno(err, "fstat");

	int rc = check_header(file, err);
	if (rc < 0)
		return rc;

	elf_version(EV_CURRENT);
	SCOPED(elf) Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr header;
	if (!elf || !gelf_getehdr(elf, &header))
		return error_set(err, -ENOEXEC, "its ELF header is broken: %s", elf_errmsg(-1));

	file->is_64_bit = header.e_ident[EI_CLASS] == ELFCLASS64;
	file->type = header.e_type;
	file->machine = header.e_machine;
	file->entry = header.e_entry;
	file->sections_end = header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize;
	rc = read_segments(file, elf, header.e_phnum, err);
	if (rc < 0)
		return rc;
	if (!read_sections(file, elf))
		vector_deinit(&file->sections);

	file->build_id = read_build_id(file);
	*out = MOVE(file);
	return 0;
}

int elf_file_open_bytes(const void *bytes, size_t size, struct elf_file **out, struct error *err)
{
	SCOPED(fd) int fd = memfd_create("elf", MFD_CLOEXEC);

	if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
		return error_from_errno(err, "copying an ELF image");
	return elf_file_open(fd_move(&fd), out, err);
}

void elf_file_free(struct elf_file *file)
{
	if (!file)
		return;
	elf_file_close(file);
	if (file->cache)
		read_cache_clear(file->cache);
	free(file->cache);
	vector_deinit(&file->segments);
	vector_deinit(&file->sections);
	vector_deinit(&file->section_names);
	free(file);
}

void elf_file_close(struct elf_file *file)
{
	if (file)
		fd_release(&file->fd);
}

bool elf_file_is_twin(const struct elf_file *file, const struct elf_file *other)
{
	if (!file || !other)
		return file == other;

	const struct stat *a = &file->status, *b = &other->status;
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       timespec_ns(a->st_mtim) == timespec_ns(b->st_mtim) &&
	       timespec_ns(a->st_ctim) == timespec_ns(b->st_ctim);
}

void elf_file_reopen(struct elf_file *file, struct elf_file *twin)
{
	if (file)
		file->fd = fd_move(&twin->fd);
}

static bool is_same_file(struct elf_file *file)
{
	struct stat now;
	bool has_same_size = fstat(file->fd, &now) == 0 && now.st_size == file->status.st_size;

	if (has_same_size && timespec_ns(now.st_mtim) == timespec_ns(file->status.st_mtim))
		return true;
	read_cache_clear(file->cache);
	if (!has_same_size)
		return false;

	/* It was only touched, or the same build was copied over it. */
	struct build_id id = read_build_id(file);
	if (!id.size || !build_id_equal(&id, &file->build_id))
		return false;
	file->status = now;
	return true;
}

/* Cached bytes passed an earlier check, so only a new read from the file calls for another. */
bool elf_file_is_unchanged(struct elf_file *file)
{
	if (file->cache->has_new_bytes && !is_same_file(file))
		return false;
	file->cache->has_new_bytes = false;
	return true;
}

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type)
{
	for (size_t i = 0; i < file->segments.count; i++)
		if (file->segments.items[i].p_type == type && file->segments.items[i].p_filesz)
			return &file->segments.items[i];
	return NULL;
}

const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD && elf_vaddr - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

const char *elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *section)
{
	return section->sh_name < file->section_names.count ?
		       file->section_names.items + section->sh_name :
		       "";
}

const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->sections.count; i++) {
		const Elf64_Shdr *section = &file->sections.items[i];

		if (section->sh_type != SHT_NOBITS && section->sh_size &&
		    strcmp(elf_file_section_name(file, section), name) == 0)
			return section;
	}
	return NULL;
}

const Elf64_Shdr *elf_file_code_section_at(const struct elf_file *file, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < file->sections.count; i++) {
		const Elf64_Shdr *section = &file->sections.items[i];

		if ((section->sh_flags & SHF_EXECINSTR) &&
		    elf_vaddr - section->sh_addr < section->sh_size)
			return section;
	}
	return NULL;
}

bool elf_file_is_code(const struct elf_file *file, uint64_t elf_vaddr)
{
	const Elf64_Phdr *segment = elf_file_segment_at(file, elf_vaddr);

	/* Linkers give discarded functions the address 0, which holds the ELF header. */
	return segment && (segment->p_flags & PF_X) && elf_vaddr >= sizeof(Elf64_Ehdr);
}

bool elf_file_offset_of(const struct elf_file *file, uint64_t elf_vaddr, uint64_t *file_offset)
{
	const Elf64_Phdr *segment = elf_file_segment_at(file, elf_vaddr);

	if (segment)
		*file_offset = elf_vaddr - segment->p_vaddr + segment->p_offset;
	return segment;
}

bool elf_file_code_vaddr(const struct elf_file *file, uint64_t file_offset, uint64_t *elf_vaddr)
{
	for (size_t i = 0; i < file->segments.count; i++) {
		const Elf64_Phdr *segment = &file->segments.items[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
		    file_offset - segment->p_offset < segment->p_filesz) {
			*elf_vaddr = file_offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool build_id_equal(const struct build_id *left, const struct build_id *right)
{
	return left->size == right->size && memcmp(left->bytes, right->bytes, left->size) == 0;
}

const char *build_id_format(const struct build_id *id, char out[BUILD_ID_TEXT_SIZE])
{
	for (size_t i = 0; i < id->size; i++) {
		out[2 * i] = "0123456789abcdef"[id->bytes[i] >> 4];
		out[2 * i + 1] = "0123456789abcdef"[id->bytes[i] & 0xf];
	}
	out[2 * id->size] = '\0';
	return out;
}
