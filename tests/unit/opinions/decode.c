/*
 * decode FILE: for each address read, prints the length of the instruction and whether it is plain.
 */
#include "unwinders/x86/decode.h"
#include "tests/unit/opinions/driver.h"

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: decode FILE < ADDRESSES");

	SCOPED(binary) struct binary *binary = open_or_exit(argv[1]);
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		uint8_t code[X86_MAX_INSTRUCTION];
		size_t size = elf_file_read_vaddr(binary->file, strtoull(line, NULL, 16), code,
						  sizeof(code));
		struct x86_instruction instruction;

		if (x86_decode(code, size, elf_file_word_size(binary->file), &instruction))
			printf("%zu %d\n", instruction.length, instruction.effect == X86_PLAIN);
		else
			puts("0 0");
	}
	return 0;
}
