/* The input is the .gopclntab of a program whose code is at 0x1000. */
#include <sys/mman.h>

#include "binary/binary.h"
#include "binary/go_table.h"
#include "tests/fuzz/fuzz.h"
#include "unwinders/go.h"

static void look_up(const struct binary *binary, uint64_t address)
{
	const struct go_table *table = binary->go;
	struct go_function function;
	struct go_inlined_call call;
	struct unwind_rule rule;
	char name[64];

	if (!go_table_find(table, address, &function))
		return;
	assert(function.start <= address);
	if (go_table_name(table, &function, name, sizeof(name)))
		assert(strlen(name) > 0);
	if (go_table_line(table, &function, address, name, sizeof(name)))
		assert(strlen(name) > 0);
	if (go_table_inlined_call(table, go_table_find_data_base(table) ?: 0x1000, &function,
				  address, &call) &&
	    go_table_inlined_name(table, &call, name, sizeof(name)))
		assert(strlen(name) > 0);
	if (go_find_rule(binary, address + (address & 1), address & 1, &rule) &&
	    rule.kind == RULE_GO_FRAME)
		assert(rule.cfa_offset >= 8);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(fd) int fd = memfd_create("go", MFD_CLOEXEC);
	Elf64_Phdr code = { PT_LOAD, PF_X, .p_vaddr = 0x1000, .p_filesz = 0x1000 };
	Elf64_Shdr section = { .sh_type = SHT_PROGBITS, .sh_size = size };
	char name[] = ".gopclntab";
	struct read_cache cache = { 0 };
	struct elf_file file = { .fd = fd,
				 .cache = &cache,
				 .status.st_size = write(fd, data, size),
				 .is_64_bit = true,
				 .machine = EM_X86_64,
				 .segments = { &code, 1, 1 },
				 .sections = { &section, 1, 1 },
				 .section_names = { name, sizeof(name), sizeof(name) } };
	struct binary binary = { .file = &file, .go = go_table_open(&file) };

	for (uint64_t address = code.p_vaddr - 1; address < code.p_vaddr + 64; address += 9)
		look_up(&binary, address);
	go_table_free(binary.go);
	read_cache_clear(&cache);
	return 0;
}
