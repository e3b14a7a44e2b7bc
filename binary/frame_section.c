/* Layouts: DWARF 5 section 6.4.1, and the LSB's chapter on exception frames. */
#include "binary/frame_section.h"

#include <dwarf.h>

#include "base/byte_buffer.h"
#include "binary/compressed.h"

enum {
	MAX_SECTION_BYTES = 128 << 20,
	MAX_INDEX_BYTES = 32 << 20,
	MAX_ENTRY_BYTES = 256 << 10,
	USUAL_ENTRY_BYTES = 256,
};

/* As in .eh_frame_hdr, so that its table serves as it is. */
struct index_entry {
	int32_t start; /* From code_base. */
	int32_t position; /* From position_base. */
};

/* A CIE or an FDE, from just after its length and its ID. */
struct raw_entry {
	struct cursor body;
	uint64_t body_position; /* Of the cursor's first byte. */
	uint64_t next_position;
	bool is_common;
	uint64_t common_position;
};

/* A position is an ELF virtual address in .eh_frame, and an offset in .debug_frame. */
struct frame_section {
	const struct elf_file *file;
	bool is_debug;
	struct blob bytes; /* The whole section; empty if entries are read from the file. */
	uint64_t bytes_position;

	VECTOR(struct index_entry) index;
	uint64_t code_base;
	uint64_t position_base;
	bool index_may_be_partial; /* It came from .eh_frame_hdr, and has not been checked. */

	struct byte_buffer function_buffer;
	struct byte_buffer common_buffer;

	/* The CIE that was read last. Most functions share one. */
	bool has_common;
	uint64_t common_position;
	struct frame_entry common;
	uint8_t address_encoding;
	bool has_augmentation_data;
};

DEFINE_SCOPED(frame_section, struct frame_section, frame_section_free)

static uint64_t read_encoded(const struct frame_section *section, struct cursor *cur,
			     uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
		return cursor_unsigned(cur, elf_file_word_size(section->file));
	case DW_EH_PE_uleb128:
		return cursor_uleb(cur);
	case DW_EH_PE_sleb128:
		return cursor_sleb(cur);
	case DW_EH_PE_udata2:
	case DW_EH_PE_udata4:
	case DW_EH_PE_udata8:
		return cursor_unsigned(cur, 1U << ((encoding & 7) - 1));
	case DW_EH_PE_sdata2:
	case DW_EH_PE_sdata4:
	case DW_EH_PE_sdata8:
		return cursor_signed(cur, 1U << ((encoding & 7) - 1));
	default:
		cur->failed = true;
		return 0;
	}
}

static uint64_t read_address(const struct frame_section *section, struct cursor *cur,
			     uint64_t cursor_position, uint8_t encoding)
{
	uint64_t field_position = cursor_position + cur->offset;
	uint64_t value = read_encoded(section, cur, encoding);

	if ((encoding & 0xf0) == DW_EH_PE_pcrel)
		return field_position + value;
	cur->failed |= (encoding & 0xf0) != DW_EH_PE_absptr;
	return value;
}

static struct cursor fetch(struct frame_section *section, uint64_t position, size_t size,
			   struct byte_buffer *buffer)
{
	if (section->bytes.data) {
		struct cursor all = cursor_over(section->bytes.data, section->bytes.size);

		cursor_seek(&all, position - section->bytes_position);
		return cursor_take(&all, cursor_remaining(&all));
	}
	if (!buffer || !vector_reserve(&buffer->bytes, size))
		return (struct cursor){ .failed = true };
	return cursor_over(buffer->bytes.items,
			   elf_file_read_vaddr(section->file, position, buffer->bytes.items, size));
}

static bool read_raw_entry(struct frame_section *section, uint64_t position,
			   struct byte_buffer *buffer, struct raw_entry *out)
{
	struct cursor cur = fetch(section, position, USUAL_ENTRY_BYTES, buffer);
	uint64_t length = cursor_le32(&cur);
	bool is_64_bit = length == UINT32_MAX;

	if (is_64_bit)
		length = cursor_le64(&cur);

	size_t header_size = cur.offset;
	out->body_position = position + header_size;
	out->next_position = out->body_position + length;
	if (length == 0 || length > MAX_ENTRY_BYTES)
		return false;
	if (length > cursor_remaining(&cur)) {
		cur = fetch(section, position, header_size + length, buffer);
		cursor_seek(&cur, header_size);
	}
	out->body = cursor_take(&cur, length);

	int64_t id = cursor_signed(&out->body, is_64_bit && section->is_debug ? 8 : 4);
	out->is_common = id == (section->is_debug ? -1 : 0);
	out->common_position = section->is_debug ? (uint64_t)id : out->body_position - id;
	return !out->body.failed;
}

static bool read_augmentation(struct frame_section *section, const char *letters,
			      struct cursor *cur)
{
	section->address_encoding = DW_EH_PE_absptr;
	section->has_augmentation_data = letters[0] == 'z';
	if (!section->has_augmentation_data)
		return letters[0] == '\0';

	struct cursor data = cursor_take(cur, cursor_uleb(cur));
	for (letters++; *letters; letters++) {
		if (*letters == 'R')
			section->address_encoding = cursor_u8(&data);
		else if (*letters == 'P')
			read_encoded(section, &data, cursor_u8(&data));
		else if (*letters == 'L')
			cursor_u8(&data);
		else if (*letters == 'S')
			section->common.is_signal_frame = true;
		else if (*letters != 'B' && *letters != 'G')
			return false;
	}
	return !data.failed;
}

static bool read_common(struct frame_section *section, uint64_t position)
{
	if (section->has_common && section->common_position == position)
		return true;

	struct raw_entry raw;
	section->has_common = false;
	if (!read_raw_entry(section, position, &section->common_buffer, &raw) || !raw.is_common)
		return false;

	struct cursor *cur = &raw.body;
	uint8_t version = cursor_u8(cur);
	const char *augmentation = cursor_string(cur);
	if (version != 1 && version != 3 && version != 4)
		return false;
	if (version == 4)
		cursor_bytes(cur, 2); /* Address and segment sizes. */

	section->common =
		(struct frame_entry){ .version = version, .code_alignment = cursor_uleb(cur) };
	section->common.data_alignment = cursor_sleb(cur);
	section->common.return_column = version == 1 ? cursor_u8(cur) : cursor_uleb(cur);
	if (!read_augmentation(section, augmentation, cur))
		return false;

	section->common.common_program = cursor_take(cur, cursor_remaining(cur));
	section->common_position = position;
	section->has_common = !cur->failed;
	return section->has_common;
}

static bool read_function(struct frame_section *section, struct raw_entry *raw,
			  struct frame_entry *out)
{
	if (raw->is_common || !read_common(section, raw->common_position))
		return false;

	struct cursor *cur = &raw->body;
	*out = section->common;
	out->start = read_address(section, cur, raw->body_position, section->address_encoding);
	out->size = read_encoded(section, cur, section->address_encoding);
	if (section->has_augmentation_data)
		cursor_bytes(cur, cursor_uleb(cur));
	out->program = cursor_take(cur, cursor_remaining(cur));
	return !cur->failed;
}

static int compare_entries(const void *left, const void *right)
{
	const struct index_entry *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static bool index_by_scanning(struct frame_section *section)
{
	uint64_t position = section->bytes_position;

	section->position_base = position;
	while (position - section->bytes_position < section->bytes.size) {
		struct raw_entry raw;
		struct frame_entry entry;

		if (read_raw_entry(section, position, NULL, &raw) &&
		    read_function(section, &raw, &entry) && entry.size &&
		    elf_file_is_code(section->file, entry.start)) {
			if (section->index.count == 0)
				section->code_base = entry.start;

			int64_t start = (int64_t)(entry.start - section->code_base);
			struct index_entry item = { (int32_t)start,
						    (int32_t)(position - section->position_base) };
			if (item.start == start && !vector_push(&section->index, item))
				return false;
		}
		if (raw.next_position <= position)
			break;
		position = raw.next_position;
	}
	vector_sort(&section->index, compare_entries);
	return section->index.count > 0;
}

static bool index_from_header(struct frame_section *section)
{
	const Elf64_Phdr *segment = elf_file_segment(section->file, PT_GNU_EH_FRAME);
	if (!segment)
		return false;

	uint8_t bytes[32];
	struct cursor cur = cursor_over(
		bytes, elf_file_read(section->file, segment->p_offset, bytes, sizeof(bytes)));
	uint8_t version = cursor_u8(&cur);
	uint8_t pointer_encoding = cursor_u8(&cur);
	uint8_t count_encoding = cursor_u8(&cur);
	uint8_t table_encoding = cursor_u8(&cur);
	read_encoded(section, &cur, pointer_encoding);
	uint64_t count = read_encoded(section, &cur, count_encoding);

	struct blob table;
	if (cur.failed || version != 1 || table_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4) ||
	    count > segment->p_filesz / sizeof(struct index_entry) ||
	    elf_file_load(section->file, segment->p_offset + cur.offset,
			  count * sizeof(struct index_entry), MAX_INDEX_BYTES, &table) < 0)
		return false;

	section->index.items = (void *)table.data;
	section->index.count = section->index.capacity = count;
	section->code_base = section->position_base = segment->p_vaddr;
	section->index_may_be_partial = true;
	return true;
}

static bool index_from_eh_frame(struct frame_section *section)
{
	const Elf64_Shdr *header = elf_file_section(section->file, ".eh_frame");
	if (!header || elf_file_load(section->file, header->sh_offset, header->sh_size,
				     MAX_SECTION_BYTES, &section->bytes) < 0)
		return false;

	section->bytes_position = header->sh_addr;
	bool has_functions = index_by_scanning(section);
	blob_release(&section->bytes);
	section->has_common = false;
	return has_functions;
}

/* Reads the section a piece at a time, so that it need not be held. */
static size_t count_functions(const struct elf_file *file)
{
	const Elf64_Shdr *header = elf_file_section(file, ".eh_frame");
	uint8_t piece[32 << 10];
	uint64_t piece_at = 0, piece_end = 0;
	uint32_t fields[2]; /* An entry's length and ID. */
	size_t count = 0;

	for (uint64_t at = 0; header && at < header->sh_size && at < MAX_SECTION_BYTES;
	     at += sizeof(*fields) + fields[0]) {
		if (at + sizeof(fields) > piece_end) {
			piece_at = at;
			piece_end = at + elf_file_read(file, header->sh_offset + at, piece,
						       sizeof(piece));
			if (at + sizeof(fields) > piece_end)
				break;
		}
		memcpy(fields, piece + (at - piece_at), sizeof(fields));
		if (!fields[0])
			break;
		count += fields[1] != 0;
	}
	return count;
}

/* Zig's linker lists only some functions in .eh_frame_hdr. Returns whether the index grew. */
static bool complete_index(struct frame_section *section)
{
	if (!section || !section->index_may_be_partial)
		return false;
	section->index_may_be_partial = false;
	if (count_functions(section->file) <= section->index.count)
		return false;

	struct frame_section whole = { .file = section->file };
	bool grew = index_from_eh_frame(&whole) && whole.index.count > section->index.count;
	vector_deinit(grew ? &section->index : &whole.index);
	if (grew) {
		section->index = whole.index;
		section->code_base = whole.code_base;
		section->position_base = whole.position_base;
	}
	return grew;
}

struct frame_section *frame_section_open_eh(const struct elf_file *file)
{
	SCOPED(frame_section) struct frame_section *section = calloc(1, sizeof(*section));
	if (!section)
		return NULL;

	section->file = file;
	return index_from_header(section) || index_from_eh_frame(section) ? MOVE(section) : NULL;
}

struct frame_section *frame_section_open_debug(const struct elf_file *file,
					       const struct elf_file *holder)
{
	const Elf64_Shdr *header = debug_section_find(holder, "frame");
	uint64_t size = header ? debug_section_size(holder, header) : 0;
	if (size == 0 || size > MAX_SECTION_BYTES)
		return NULL;

	SCOPED(frame_section) struct frame_section *section = calloc(1, sizeof(*section));
	if (!section)
		return NULL;

	section->file = file;
	section->is_debug = true;
	section->bytes = (struct blob){ malloc(size), size };
	if (!section->bytes.data ||
	    !debug_section_read(holder, header, section->bytes.data, size) ||
	    !index_by_scanning(section))
		return NULL;
	return MOVE(section);
}

void frame_section_free(struct frame_section *section)
{
	if (!section)
		return;
	blob_release(&section->bytes);
	vector_deinit(&section->index);
	vector_deinit(&section->function_buffer.bytes);
	vector_deinit(&section->common_buffer.bytes);
	free(section);
}

static const struct index_entry *last_entry_up_to(const struct frame_section *section,
						  uint64_t elf_vaddr)
{
	if (!section)
		return NULL;

	int64_t wanted = (int64_t)(elf_vaddr - section->code_base);
	const struct index_entry *items = section->index.items;
	size_t low = 0;

	if (!section->index.count || items->start > wanted)
		return NULL;
	/* As count_keys_up_to. */
	for (size_t count = section->index.count; count > 1; count -= count / 2) {
		size_t middle = low + count / 2;

		__builtin_prefetch(&items[low + count / 4]);
		__builtin_prefetch(&items[middle + count / 4]);
		low = items[middle].start <= wanted ? middle : low;
	}
	return &items[low];
}

static bool find_in_index(struct frame_section *section, uint64_t elf_vaddr,
			  struct frame_entry *out)
{
	const struct index_entry *entry = last_entry_up_to(section, elf_vaddr);
	struct raw_entry raw;

	if (!entry ||
	    !read_raw_entry(section, section->position_base + entry->position,
			    &section->function_buffer, &raw) ||
	    !read_function(section, &raw, out))
		return false;
	out->file = section->file;
	return elf_vaddr - out->start < out->size;
}

bool frame_section_find(struct frame_section *section, uint64_t elf_vaddr, struct frame_entry *out)
{
	return find_in_index(section, elf_vaddr, out) ||
	       (complete_index(section) && find_in_index(section, elf_vaddr, out));
}

uint64_t frame_section_last_start(const struct frame_section *section, uint64_t elf_vaddr)
{
	const struct index_entry *entry = last_entry_up_to(section, elf_vaddr);

	return entry ? section->code_base + entry->start : 0;
}

bool frame_section_start(struct frame_section *section, size_t index, uint64_t *out)
{
	complete_index(section);
	if (!section || index >= section->index.count)
		return false;
	*out = section->code_base + section->index.items[index].start;
	return true;
}

size_t frame_section_memory(const struct frame_section *section)
{
	return section ?
		       section->bytes.size + section->index.capacity * sizeof(struct index_entry) :
		       0;
}
