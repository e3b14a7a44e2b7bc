#include "binary/section_search.h"

enum {
	MAX_SEARCHED_BYTES = 8 << 20,
	STEP_BYTES = 60 << 10,
	MAX_PATTERN_BYTES = 256, /* Reads overlap by this much. */
};

enum presence section_search(const struct elf_file *file, const char *section_name,
			     const struct byte_pattern *patterns, size_t count)
{
	const Elf64_Shdr *section = elf_file_section(file, section_name);
	char bytes[STEP_BYTES + MAX_PATTERN_BYTES];

	if (!section)
		return PRESENCE_UNKNOWN;
	for (uint64_t done = 0; done < section->sh_size; done += STEP_BYTES) {
		uint64_t left = section->sh_size - done;
		size_t size = left < sizeof(bytes) ? left : sizeof(bytes);

		if (done >= MAX_SEARCHED_BYTES ||
		    elf_file_read(file, section->sh_offset + done, bytes, size) != size)
			return PRESENCE_UNKNOWN;
		for (size_t i = 0; i < count; i++)
			if (memmem(bytes, size, patterns[i].bytes, patterns[i].size))
				return PRESENCE_FOUND;
	}
	return PRESENCE_ABSENT;
}
