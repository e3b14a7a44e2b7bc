/* A binary that addresses are looked up in, and how its answers are printed. */
#pragma once

#include "commands/shared/listing.h"
#include "commands/shared/local_binary.h"
#include "symbolizer/source.h"
#include "symbolizer/symbolizer.h"
#include "unwinders/table.h"

struct module {
	struct binary *binary;
	struct symbolizer *symbolizer;
	struct source_reader *source; /* NULL if it has no lines. */
	struct unwind_table *table;
	struct symbol_table *exports; /* NULL if it has none. */
	char path[];
};

int module_open(const char *path, struct debug_directories directories, struct module **out,
		struct error *err);
void module_free(struct module *module);
DEFINE_SCOPED(module, struct module, module_free)

/* Unlike source_reader_find, it names the first frame too, if it can. */
void module_find(struct module *module, uint64_t elf_vaddr, struct source_frames *out);

/* Both put the innermost call first. `separator` goes before each "(inlined by)". */
void calls_print(const struct source_frames *calls, const char *separator);
json_t *calls_json(const struct source_frames *calls);
