/*
 * One opened ELF file: its headers in memory, and its contents read on request.
 *
 * The file is never mapped, so truncation gives short reads and no SIGBUS.
 */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "base/vector.h"
#include "binary/read_cache.h"

struct error;

enum {
	BUILD_ID_MAX = 64,
	BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX + 1,
};

struct build_id {
	uint8_t size; /* Zero if there is none. */
	uint8_t bytes[BUILD_ID_MAX];
};

struct elf_file {
	int fd;
	struct stat status;
	struct read_cache *cache;
	bool is_64_bit;
	uint16_t type;
	uint16_t machine;
	uint64_t entry;
	uint64_t sections_end; /* Of their headers in the file, as the ELF header has it. */
	struct build_id build_id;
	VECTOR(Elf64_Phdr) segments;
	VECTOR(Elf64_Shdr) sections; /* Empty if the headers were stripped or are broken. */
	VECTOR(char) section_names;
};

/* ELF virtual addresses, from `start` to just before `end`. */
struct code_range {
	uint64_t start;
	uint64_t end;
};

/* Bytes on the heap, owned by the holder. */
struct blob {
	uint8_t *data;
	size_t size;
};

static inline void blob_release(struct blob *blob)
{
	free(blob->data);
	*blob = (struct blob){ 0 };
}

/* Takes over fd, also on failure. */
int elf_file_open(int fd, struct elf_file **out, struct error *err);
/* Copies the bytes. */
int elf_file_open_bytes(const void *bytes, size_t size, struct elf_file **out, struct error *err);
void elf_file_free(struct elf_file *file);
DEFINE_SCOPED(elf_file, struct elf_file, elf_file_free)

/* Closes the descriptor, and keeps what was read. Nothing may read until it is reopened. */
void elf_file_close(struct elf_file *file);
/* Whether both are one inode, which nothing touched between their openings; or both are NULL. */
bool elf_file_is_twin(const struct elf_file *file, const struct elf_file *other);
/* Moves the descriptor of a twin to a closed file. */
void elf_file_reopen(struct elf_file *file, struct elf_file *twin);

static inline size_t elf_file_word_size(const struct elf_file *file)
{
	return file->is_64_bit ? 8 : 4;
}

/* False if the file has been rewritten in place. Ask after reading, before trusting the bytes. */
bool elf_file_is_unchanged(struct elf_file *file);

/* Both return how many bytes were read. The second stops at the end of the segment. */
size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *out, size_t size);
size_t elf_file_read_vaddr(const struct elf_file *file, uint64_t elf_vaddr, void *out, size_t size);
/* Both read a little-endian number of 1 to 8 bytes, and give 0 if it cannot be read whole. */
uint64_t elf_file_number(const struct elf_file *file, uint64_t offset, size_t size);
uint64_t elf_file_number_at(const struct elf_file *file, uint64_t elf_vaddr, size_t size);
/* Reads a string, cut to fit. Returns false if it is empty or unreadable. */
bool elf_file_read_string(const struct elf_file *file, uint64_t offset, char *out, size_t size);

/* Reads a range onto the heap. Fails with -EFBIG above `limit`. */
int elf_file_load(const struct elf_file *file, uint64_t offset, uint64_t size, size_t limit,
		  struct blob *out);

/* These return NULL if there is none. */
const Elf64_Phdr *elf_file_segment(const struct elf_file *file, uint32_t type);
const Elf64_Phdr *elf_file_segment_at(const struct elf_file *file, uint64_t elf_vaddr);
/* Passes over sections that have no bytes in this file. */
const Elf64_Shdr *elf_file_section(const struct elf_file *file, const char *name);
const Elf64_Shdr *elf_file_code_section_at(const struct elf_file *file, uint64_t elf_vaddr);

const char *elf_file_section_name(const struct elf_file *file, const Elf64_Shdr *section);
bool elf_file_is_code(const struct elf_file *file, uint64_t elf_vaddr);
bool elf_file_offset_of(const struct elf_file *file, uint64_t elf_vaddr, uint64_t *file_offset);
bool elf_file_code_vaddr(const struct elf_file *file, uint64_t file_offset, uint64_t *elf_vaddr);

bool build_id_equal(const struct build_id *left, const struct build_id *right);
/* Returns `out`. */
const char *build_id_format(const struct build_id *id, char out[BUILD_ID_TEXT_SIZE]);
