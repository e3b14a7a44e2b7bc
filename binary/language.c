#include "binary/language.h"

#include "base/array.h"
#include "binary/section_search.h"

enum {
	MAX_SIGNS = 3
};

/* Nearly every program has some of C's start-up code, so C comes last. */
static const struct evidence {
	enum language language;
	const char *section;
	struct byte_pattern signs[MAX_SIGNS]; /* With none, the section is the sign. */
} evidence[] = {
	{ LANGUAGE_GO, ".go.buildinfo", { { 0 } } },
	{ LANGUAGE_GO, ".note.go.buildid", { { 0 } } },
	{ LANGUAGE_GO, ".gopclntab", { { 0 } } },
	{ LANGUAGE_HASKELL, ".comment", { BYTE_PATTERN("GHC ") } },
	{ LANGUAGE_HASKELL, ".dynstr", { BYTE_PATTERN("libHS") } },
	{ LANGUAGE_OCAML,
	  ".dynstr",
	  { BYTE_PATTERN("\0caml_program\0"), BYTE_PATTERN("\0caml_plugin_header\0") } },
	{ LANGUAGE_RUST, ".comment", { BYTE_PATTERN("rustc version") } },
	{ LANGUAGE_ZIG, ".comment", { BYTE_PATTERN("zig ") } },
	/* GraalVM, .NET's native AOT, Swift and Free Pascal; then D, by either compiler; then
	   Crystal and Nim. */
	{ LANGUAGE_UNKNOWN, ".svm_heap", { { 0 } } },
	{ LANGUAGE_UNKNOWN, "__managedcode", { { 0 } } },
	{ LANGUAGE_UNKNOWN, "swift5_typeref", { { 0 } } },
	{ LANGUAGE_UNKNOWN, "fpc.resources", { { 0 } } },
	{ LANGUAGE_UNKNOWN, "minfo", { { 0 } } },
	{ LANGUAGE_UNKNOWN, "__minfo", { { 0 } } },
	{ LANGUAGE_UNKNOWN,
	  ".strtab",
	  { BYTE_PATTERN("\0__crystal_main\0"), BYTE_PATTERN("\0NimMain\0") } },
	{ LANGUAGE_OCAML, ".strtab", { BYTE_PATTERN("\0caml_program\0") } },
	{ LANGUAGE_RUST, ".strtab", { BYTE_PATTERN("-cgu."), BYTE_PATTERN("rust_begin_unwind") } },
	{ LANGUAGE_ZIG,
	  ".strtab",
	  { BYTE_PATTERN("\0os.linux."), BYTE_PATTERN("\0start.main\0") } },
	/* Messages survive stripping. */
	{ LANGUAGE_RUST, ".rodata", { BYTE_PATTERN("library/core/src/") } },
	{ LANGUAGE_HASKELL, ".rodata", { BYTE_PATTERN("GHCRTS") } },
	{ LANGUAGE_OCAML, ".rodata", { BYTE_PATTERN("Fatal error: exception %s") } },
	{ LANGUAGE_C, ".comment", { BYTE_PATTERN("GCC: "), BYTE_PATTERN("clang version") } },
	{ LANGUAGE_UNKNOWN, ".comment", { { 0 } } },
	/* Distributions strip the comments. */
	{ LANGUAGE_C,
	  ".dynstr",
	  { BYTE_PATTERN("\0__cxa_finalize\0"), BYTE_PATTERN("\0__gmon_start__\0"),
	    BYTE_PATTERN("GLIBC_PRIVATE") } },
};

static bool shows(const struct elf_file *file, const struct evidence *item)
{
	size_t count = 0;

	while (count < MAX_SIGNS && item->signs[count].size)
		count++;
	return count ? section_search(file, item->section, item->signs, count) == PRESENCE_FOUND :
		       elf_file_section(file, item->section) != NULL;
}

enum language language_of(const struct elf_file *file)
{
	static const struct evidence cxx = { LANGUAGE_C, ".dynstr", { BYTE_PATTERN("_ZNSt") } };
	/* A program that holds this table, as cairn does, holds the signs of all languages. */
	static const struct evidence table = { LANGUAGE_C,
					       ".rodata",
					       { BYTE_PATTERN("__managedcode") } };

	for (size_t i = 0; i < ARRAY_LEN(evidence); i++) {
		enum language language = evidence[i].language;

		if (!shows(file, &evidence[i]) ||
		    (strcmp(evidence[i].section, table.section) == 0 && shows(file, &table)))
			continue;
		return language == LANGUAGE_RUST && shows(file, &cxx) ? LANGUAGE_UNKNOWN : language;
	}
	return LANGUAGE_UNKNOWN;
}
