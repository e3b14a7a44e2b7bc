#include "binary/compressed.h"

#include <libdeflate.h>
#include <lzma.h>
#include <string.h>
#include <zstd.h>

#include "base/cursor.h"

enum {
	COMPRESSION_NONE = 0,
	COMPRESSION_ZLIB = 1,
	COMPRESSION_ZSTD = 2,
	/* Real DWARF shrinks about five times; only small sections do far better. */
	ALWAYS_INFLATED_BYTES = 16 << 20,
	MAX_INFLATION = 64,
	MAX_MINI_DEBUG_INFO_BYTES = 64 << 20,
	MAX_XZ_WORKING_BYTES = 128 << 20,
};

struct packing {
	uint32_t compression;
	size_t header_size;
	uint64_t inflated_size;
};

static struct packing read_packing(const struct elf_file *file, const Elf64_Shdr *section)
{
	bool gnu_style = strncmp(elf_file_section_name(file, section), ".zdebug", 7) == 0;
	struct packing packing = { .inflated_size = section->sh_size };

	if (section->sh_size > (uint64_t)file->status.st_size)
		return (struct packing){ 0 };
	if (!gnu_style && !(section->sh_flags & SHF_COMPRESSED))
		return packing;

	uint8_t bytes[sizeof(Elf64_Chdr)];
	struct cursor cur =
		cursor_over(bytes, elf_file_read(file, section->sh_offset, bytes, sizeof(bytes)));
	if (gnu_style) {
		cursor_expect(&cur, "ZLIB");
		packing.compression = COMPRESSION_ZLIB;
		packing.inflated_size = __builtin_bswap64(cursor_le64(&cur));
	} else {
		size_t word = elf_file_word_size(file);

		packing.compression = (uint32_t)cursor_unsigned(&cur, word);
		packing.inflated_size = cursor_unsigned(&cur, word);
		cursor_bytes(&cur, word);
	}
	packing.header_size = cur.offset;
	bool is_bomb = packing.inflated_size > ALWAYS_INFLATED_BYTES &&
		       packing.inflated_size / MAX_INFLATION > section->sh_size;
	return cur.failed || cur.offset > section->sh_size || is_bomb ? (struct packing){ 0 } :
									packing;
}

const Elf64_Shdr *debug_section_find(const struct elf_file *file, const char *name)
{
	char full_name[64];

	snprintf(full_name, sizeof(full_name), ".debug_%s", name);
	const Elf64_Shdr *section = elf_file_section(file, full_name);
	if (section)
		return section;

	snprintf(full_name, sizeof(full_name), ".zdebug_%s", name);
	return elf_file_section(file, full_name);
}

uint64_t debug_section_size(const struct elf_file *file, const Elf64_Shdr *section)
{
	return read_packing(file, section).inflated_size;
}

DEFINE_SCOPED(inflater, struct libdeflate_decompressor, libdeflate_free_decompressor)

/* With zlib, libc's debug file alone took half of a short run's CPU time. */
static bool inflate_exactly(struct blob packed, void *out, size_t size)
{
	SCOPED(inflater) struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

	return inflater && libdeflate_zlib_decompress(inflater, packed.data, packed.size, out, size,
						      NULL) == LIBDEFLATE_SUCCESS;
}

bool debug_section_read(const struct elf_file *file, const Elf64_Shdr *section, void *out,
			size_t size)
{
	struct packing packing = read_packing(file, section);

	if (packing.inflated_size != size)
		return false;
	if (packing.compression == COMPRESSION_NONE)
		return elf_file_read(file, section->sh_offset, out, size) == size;

	SCOPED(blob) struct blob packed = { 0 };
	if (elf_file_load(file, section->sh_offset + packing.header_size,
			  section->sh_size - packing.header_size, ZSTD_compressBound(size),
			  &packed) < 0)
		return false;

	if (packing.compression == COMPRESSION_ZLIB)
		return inflate_exactly(packed, out, size);
	return packing.compression == COMPRESSION_ZSTD &&
	       ZSTD_decompress(out, size, packed.data, packed.size) == size;
}

struct elf_file *mini_debug_info_open(const struct elf_file *file)
{
	const Elf64_Shdr *section = elf_file_section(file, ".gnu_debugdata");
	SCOPED(blob) struct blob packed = { 0 };

	if (!section || elf_file_load(file, section->sh_offset, section->sh_size,
				      MAX_MINI_DEBUG_INFO_BYTES, &packed) < 0)
		return NULL;

	/*
	 * The buffer starts small and doubles, because a limit on memory also counts pages that are
	 * allocated but never written.
	 */
	lzma_ret result = LZMA_BUF_ERROR;
	struct elf_file *inner = NULL;
	for (size_t room = 8 * packed.size + 1; result == LZMA_BUF_ERROR; room *= 2) {
		size_t limit = room < MAX_MINI_DEBUG_INFO_BYTES ? room : MAX_MINI_DEBUG_INFO_BYTES;
		SCOPED(heap) uint8_t *bytes = malloc(limit);
		uint64_t memory_limit = MAX_XZ_WORKING_BYTES;
		size_t consumed = 0, size = 0;

		if (!bytes)
			break;
		result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.data, &consumed,
						   packed.size, bytes, &size, limit);
		if (result == LZMA_OK)
			elf_file_open_bytes(bytes, size, &inner, NULL);
		if (limit == MAX_MINI_DEBUG_INFO_BYTES)
			break;
	}
	return inner;
}
