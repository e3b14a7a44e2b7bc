#include "binary/section_search.h"

enum {
	MAX_SEARCHED_BYTES = 8 << 20,
	STEP_BYTES = 60 << 10,
	MAX_PATTERN_BYTES = 256, /* Reads overlap by this much. */
};

struct search {
	const struct byte_pattern *patterns;
	size_t count;
	uint64_t max_bytes;
	uint64_t found_offset; /* In the file. */
};

static enum presence run_search(const struct elf_file *file, const char *section_name,
				struct search *search)
{
	const Elf64_Shdr *section = elf_file_section(file, section_name);
	char bytes[STEP_BYTES + MAX_PATTERN_BYTES];

	if (!section)
		return PRESENCE_UNKNOWN;
	for (uint64_t done = 0; done < section->sh_size; done += STEP_BYTES) {
		uint64_t left = section->sh_size - done;
		size_t size = left < sizeof(bytes) ? left : sizeof(bytes);

		if (done >= search->max_bytes ||
		    elf_file_read(file, section->sh_offset + done, bytes, size) != size)
			return PRESENCE_UNKNOWN;
		for (size_t i = 0; i < search->count; i++) {
			struct byte_pattern pattern = search->patterns[i];
			const char *found = memmem(bytes, size, pattern.bytes, pattern.size);

			if (found) {
				search->found_offset = section->sh_offset + done + (found - bytes);
				return PRESENCE_FOUND;
			}
		}
	}
	return PRESENCE_ABSENT;
}

enum presence section_search(const struct elf_file *file, const char *section_name,
			     const struct byte_pattern *patterns, size_t count)
{
	return run_search(file, section_name,
			  &(struct search){ patterns, count, .max_bytes = MAX_SEARCHED_BYTES });
}

uint64_t section_locate(const struct elf_file *file, const char *section_name,
			const struct byte_pattern *pattern, uint64_t max_bytes)
{
	struct search search = { pattern, 1, .max_bytes = max_bytes };

	run_search(file, section_name, &search);
	return search.found_offset;
}
