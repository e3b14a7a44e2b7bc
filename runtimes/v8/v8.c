#include "runtimes/v8/v8.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/prefix.h"
#include "binary/exports.h"
#include "binary/frame_section.h"
#include "runtimes/v8/layouts.h"
#include "runtimes/v8/tables.h"

enum {
	MIN_BUILTINS_BYTES =
		1 << 20, /* They have 1.5 to 2.2 MB, and no function comes near that. */
};

static unsigned read_version(const struct elf_file *file, const char *symbol)
{
	return elf_file_number_at(file, export_find(file, symbol).elf_vaddr, sizeof(uint32_t));
}

/* A stripped binary has no symbol for the builtins, but they leave a large gap in its CFI. */
static struct code_range find_builtins(const struct elf_file *file)
{
	struct frame_section *section = frame_section_open_eh(file);
	struct code_range widest = { 0 };
	struct frame_entry before;
	uint64_t last = UINT64_MAX, start;

	for (size_t i = 0; frame_section_start(section, i, &start); i++, last = start)
		if (start > last && start - last > widest.end - widest.start &&
		    elf_file_code_section_at(file, start) == elf_file_code_section_at(file, last))
			widest = (struct code_range){ last, start };

	bool is_found = frame_section_find(section, widest.start, &before) &&
			before.size < widest.end - widest.start;
	widest.start = is_found ? widest.start + before.size : widest.end;
	frame_section_free(section);
	return widest;
}

static bool locate_code(const struct elf_file *file, struct runtime_recipe *recipe)
{
	struct code_range builtins = find_builtins(file);
	const Elf64_Phdr *text = elf_file_segment_at(file, builtins.start);

	if (builtins.end - builtins.start < MIN_BUILTINS_BYTES || !text ||
	    builtins.end > UINT32_MAX || text->p_memsz > UINT32_MAX)
		return false;
	recipe->code_vaddr = builtins.start;
	recipe->v8.builtins_bytes = builtins.end - builtins.start;
	recipe->v8.text_vaddr = text->p_vaddr;
	recipe->v8.text_bytes = text->p_memsz;
	return true;
}

static bool recognize(const struct elf_file *file, struct runtime_build *out)
{
	if (!export_find(file, "v8dbg_SmiTag").elf_vaddr)
		return false;

	unsigned major = read_version(file, "_ZN2v88internal7Version6major_E");
	unsigned minor = read_version(file, "_ZN2v88internal7Version6minor_E");
	bool is_compressed =
		v8_debug_number(file, "TaggedSize", sizeof(uint64_t)) != sizeof(uint64_t);

	snprintf(out->version, sizeof(out->version), "(V8 %u.%u%s)", major % 1000, minor % 1000,
		 is_compressed ? " with compressed pointers" : "");
	if (!is_compressed && (file->machine == EM_X86_64 || file->machine == EM_AARCH64) &&
	    v8_layout_read(file, major, minor, &out->recipe.v8) && locate_code(file, &out->recipe))
		out->recipe.kind = RUNTIME_V8;
	return true;
}

/* An ES module is named by its URL, which may have a query so that it is loaded afresh. */
static void make_path(char *file)
{
	const char *from = after_prefix(file, "file://");

	for (; from && *from && !strchr("?#", *from); file++) {
		bool is_escape = from[0] == '%' && isxdigit((unsigned char)from[1]) &&
				 isxdigit((unsigned char)from[2]);
		long byte =
			is_escape ? strtol((char[]){ from[1], from[2], '\0' }, NULL, 16) : *from;

		*file = byte ? (char)byte : '?';
		from += is_escape ? 3 : 1;
	}
	if (from)
		*file = '\0';
}

static enum frame_role role_of(const char *symbol)
{
	/* These only lead from C++ to JavaScript. */
	static const char plumbing[] =
		"v8::internal::@(Execution::*|?anonymous namespace?::Invoke*)";
	/* One builtin enters the interpreter, and then there is one for each kind of bytecode. */
	static const char loop[] = "Builtins_@(InterpreterEntryTrampoline*|*Handler)";

	if (fnmatch(loop, symbol, FNM_EXTMATCH) == 0)
		return ROLE_LOOP;
	return fnmatch(plumbing, symbol, FNM_EXTMATCH) == 0 ? ROLE_PLUMBING : ROLE_NATIVE;
}

const struct runtime v8_runtime = {
	.kind = RUNTIME_V8,
	.name = "JavaScript",
	.known_versions = "in Node 18, 20, 22, 24 and 26",
	.file_pattern = "?(lib)node?(js|.so*)",
	.is_walked = true,
	.anonymous = "<anonymous>",
	.recognize = recognize,
	.make_path = make_path,
	.digest_lines = v8_digest_source,
	.role_of = role_of,
};
