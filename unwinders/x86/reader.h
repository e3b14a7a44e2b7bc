/* Decodes the instructions of an x86-64 or i386 file, through a small buffer. */
#pragma once

#include "binary/elf_file.h"
#include "unwinders/x86/decode.h"

/* Set the file, and zero the rest. */
struct code_reader {
	const struct elf_file *file;
	uint64_t elf_vaddr;
	size_t size;
	uint8_t bytes[512];
};

static inline int16_t code_reader_word(const struct code_reader *reader)
{
	return (int16_t)elf_file_word_size(reader->file);
}

/*
 * i386 code learns its own address by calling the next instruction, which only pushes, or a thunk,
 * which only sets a register: mov (%esp), %reg; ret
 */
static inline enum x86_effect effect_of_i386_call(const struct elf_file *file, uint64_t next,
						  int64_t distance)
{
	uint8_t code[4] = { 0 };

	if (distance == 0)
		return X86_PUSH;
	elf_file_read_vaddr(file, next + distance, code, sizeof(code));
	if (code[0] != 0x8b || (code[1] & 0xc7) != 0x04 || code[2] != 0x24 || code[3] != 0xc3)
		return X86_CALL;
	return code[1] == 0x2c ? X86_CLOBBER : X86_PLAIN;
}

static inline bool code_reader_decode(struct code_reader *reader, uint64_t elf_vaddr,
				      struct x86_instruction *out)
{
	uint64_t offset = elf_vaddr - reader->elf_vaddr;

	if (offset >= reader->size || reader->size - offset < X86_MAX_INSTRUCTION) {
		reader->elf_vaddr = elf_vaddr;
		reader->size = elf_file_read_vaddr(reader->file, elf_vaddr, reader->bytes,
						   sizeof(reader->bytes));
		offset = 0;
	}
	if (!x86_decode(reader->bytes + offset, reader->size - offset, code_reader_word(reader),
			out))
		return false;
	if (!reader->file->is_64_bit && out->effect == X86_CALL && out->is_direct)
		out->effect =
			effect_of_i386_call(reader->file, elf_vaddr + out->length, out->operand);
	return true;
}
