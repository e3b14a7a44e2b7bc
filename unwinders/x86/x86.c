#include "unwinders/x86/x86.h"

#include <string.h>

#include "binary/elf_file.h"
#include "unwinders/x86/reader.h"

enum {
	MAX_ENTRY_CODE = 128,
};

struct x86_context x86_read_context(const struct elf_file *file, uint64_t pc, bool is_return)
{
	const Elf64_Phdr *segment = elf_file_segment_at(file, pc - is_return);
	struct x86_context context = { 0 };

	if (segment) {
		uint64_t before = pc - segment->p_vaddr;

		before = before < X86_CONTEXT_BYTES ? before : X86_CONTEXT_BYTES;
		elf_file_read_vaddr(file, pc - before, context.bytes + X86_CONTEXT_BYTES - before,
				    before + X86_CONTEXT_BYTES);
	}
	return context;
}

bool x86_starts_back(const struct x86_context *context, size_t distance, const uint8_t *code,
		     size_t size)
{
	return memcmp(context->bytes + X86_CONTEXT_BYTES - distance, code, size) == 0;
}

size_t x86_landing_pad_size(const uint8_t *code)
{
	static const uint8_t endbr64[] = { 0xf3, 0x0f, 0x1e, 0xfa };

	return memcmp(code, endbr64, sizeof(endbr64)) == 0 ? sizeof(endbr64) : 0;
}

/* Used only to refuse an address, so bytes that look like a call by chance do no harm. */
bool x86_follows_call(const struct elf_file *file, const struct x86_context *context, uint64_t pc)
{
	for (size_t length = 2; length <= 7; length++) {
		struct x86_instruction call;

		if (x86_decode(context->bytes + X86_CONTEXT_BYTES - length, length,
			       elf_file_word_size(file), &call) &&
		    call.length == length && call.effect == X86_CALL &&
		    (!call.is_direct || elf_file_is_code(file, pc + call.operand)))
			return true;
	}
	return false;
}

/* Linux makes an i386 `sysenter` return to the end of an `int $0x80` too. */
bool x86_follows_system_call(const struct elf_file *file, uint64_t pc)
{
	static const uint8_t syscall_code[] = { 0x0f, 0x05 }, int_0x80_code[] = { 0xcd, 0x80 };
	uint8_t code[sizeof(syscall_code)] = { 0 };

	elf_file_read_vaddr(file, pc - sizeof(code), code, sizeof(code));
	return memcmp(code, file->is_64_bit ? syscall_code : int_0x80_code, sizeof(code)) == 0;
}

/* For i386, assemblers pad with lea 0(%esi), %esi, and the same of %edi. */
static bool is_idle_lea(const uint8_t *code, size_t length)
{
	static const uint8_t zeros[X86_MAX_INSTRUCTION];

	if (length < 3 || code[0] != 0x8d)
		return false;

	unsigned target = code[1] >> 3 & 7;
	bool has_index_byte = (code[1] & 7) == 4;
	size_t used = 2 + has_index_byte;
	return (has_index_byte ? code[2] == (0x20 | target) : (code[1] & 7) == target) &&
	       memcmp(code + used, zeros, length - used) == 0;
}

static bool is_filler(const uint8_t *code, size_t length)
{
	while (length > 1 && (code[0] == 0x66 || code[0] == 0x2e))
		code++, length--;
	return code[0] == 0x90 || code[0] == 0xcc ||
	       (length > 1 && code[0] == 0x0f && code[1] == 0x1f) || is_idle_lea(code, length);
}

/* lea N(%rsp), %rbp, as Go before 1.21 has it. */
static bool is_lea_to_fp(const uint8_t *code, size_t length)
{
	return length >= 4 && code[0] == 0x48 && code[1] == 0x8d && (code[2] & 0x3f) == 0x2c &&
	       code[3] == 0x24;
}

struct instruction_kind x86_classify(const struct elf_file *file, uint64_t elf_vaddr)
{
	uint8_t code[X86_MAX_INSTRUCTION];
	size_t size = elf_file_read_vaddr(file, elf_vaddr, code, sizeof(code));
	struct x86_instruction instruction;

	if (!x86_decode(code, size, elf_file_word_size(file), &instruction))
		return (struct instruction_kind){ 0 };

	struct instruction_kind kind = { .length = instruction.length };
	if (is_filler(code, kind.length))
		kind.role = ROLE_FILLER;
	else if (instruction.effect == X86_FP_FROM_SP || is_lea_to_fp(code, kind.length))
		kind.role = ROLE_SETS_FP;
	else if (instruction.effect == X86_CALL)
		kind.role = ROLE_CALL;
	else if (instruction.effect == X86_RETURN)
		kind.role = ROLE_RETURN;
	if (kind.role == ROLE_CALL && instruction.is_direct)
		kind.callee = elf_vaddr + kind.length + instruction.operand;
	return kind;
}

uint64_t x86_entry_code_size(const struct elf_file *file)
{
	struct code_reader reader = { .file = file };
	struct x86_instruction instruction;
	uint64_t limit = MAX_ENTRY_CODE;
	uint64_t size = 0;

	if (!elf_file_is_code(file, file->entry))
		return 0;
	while (size < limit && code_reader_decode(&reader, file->entry + size, &instruction)) {
		enum x86_effect effect = instruction.effect;

		size += instruction.length;
		if (effect == X86_RETURN || effect == X86_JUMP || effect == X86_JUMP_GLOBAL ||
		    effect == X86_TRAP)
			break;
		/* musl's entry code ends in a call, and the function that it calls comes next. */
		if (effect == X86_CALL && instruction.is_direct && instruction.operand >= 0 &&
		    size + instruction.operand < limit)
			limit = size + instruction.operand;
	}
	return size;
}
