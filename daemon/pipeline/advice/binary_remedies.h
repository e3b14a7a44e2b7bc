/* What mends a binary's missing names and unwind data, given how it was built and installed. */
#pragma once

#include "binary/binary.h"
#include "binary/language.h"
#include "daemon/pipeline/advice/packages.h"
#include "daemon/pipeline/advice/remedy.h"

#define REMEDY_OTHER_BUILD \
	"the debug file that was found is from another build; get the matching one"
#define REMEDY_LEFT_OUT_OF_SYMBOLS \
	"its symbol table leaves this code out; keep local symbols when linking and stripping, and give assembly .type and .size"

/* Zeroed, it says that nothing is known. */
struct binary_facts {
	enum language language;
	bool has_unwind_tables; /* For more than its start-up code. */
	bool has_symbol_table;
	bool names_debug_file; /* One was split off when it was stripped. */
	bool has_debug_file;
	struct package package;
};

/* All but the package. */
struct binary_facts binary_facts_of(const struct binary *binary);
/* Only the facts about symbols and debug files. Unlike the rest, they take no time to find. */
struct binary_facts binary_facts_in_headers(const struct binary *binary);
/* Adds the package. `path` is the file's, under the root that the search's route leads to. */
void binary_facts_find_package(struct binary_facts *facts, const struct elf_file *file,
			       const char *path, const struct package_search *search);
/* The same for a file that the task has mapped. This finds the root that has it. */
void binary_facts_find_package_of_mapped(struct binary_facts *facts, const struct elf_file *file,
					 const char *path, struct package_search search);

/* Says how to get the debug file of a distribution's binary. False if it is not one. */
bool remedy_by_package(const struct binary_facts *facts, const char *path,
		       const struct advice_setting *setting, struct remedy_text *out);
void remedy_for_symbols(const struct binary_facts *facts, const char *path,
			const struct advice_setting *setting, struct remedy_text *out);
/* Given a remedy for missing names, whether a debug file that is found later could supply them. */
bool remedy_awaits_debug_file(const char *remedy);
void remedy_for_unwind_data(const struct binary_facts *facts, struct remedy_text *out);
