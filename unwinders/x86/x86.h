/* What x86-64 and i386 share. The file's class says which of the two its code is. */
#pragma once

#include <stddef.h>

#include "unwinders/arch.h"

enum {
	X86_CONTEXT_BYTES = 32
};

/* The code on both sides of a PC. Bytes outside the segment are zero. */
struct x86_context {
	uint8_t bytes[2 * X86_CONTEXT_BYTES];
};

struct x86_context x86_read_context(const struct elf_file *file, uint64_t pc, bool is_return);
/* Whether this code begins `distance` bytes before the PC. */
bool x86_starts_back(const struct x86_context *context, size_t distance, const uint8_t *code,
		     size_t size);
/* The size of the endbr64 that the code starts with, or 0. */
size_t x86_landing_pad_size(const uint8_t *code);
bool x86_follows_call(const struct elf_file *file, const struct x86_context *context, uint64_t pc);
bool x86_follows_system_call(const struct elf_file *file, uint64_t pc);

struct unwind_rule x86_infer_rule(const struct elf_file *file, uint64_t pc, bool is_return);
bool x86_infer_row(const struct elf_file *file, uint64_t pc, bool is_return,
		   struct unwind_row *out);
void x86_audit_rule(const struct elf_file *file, const struct rule_site *site,
		    struct unwind_rule *rule);
uint64_t x86_entry_code_size(const struct elf_file *file);
struct instruction_kind x86_classify(const struct elf_file *file, uint64_t elf_vaddr);
