/* The input is a binary's size in four bytes, that binary, and then its .dwo or .dwp file. */
#include <sys/mman.h>

#include "symbolizer/source.h"
#include "tests/fuzz/fuzz.h"

static int open_split_file(void *context, enum debug_origin origin, const char *path)
{
	const struct cursor *bytes = context;
	int fd = memfd_create("split", MFD_CLOEXEC);

	assert(origin != DEBUG_ORIGIN_USER && path[0] == '/');
	assert(write(fd, bytes->data, bytes->size) == (ssize_t)bytes->size);
	return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor cur = cursor_over(data, size);
	struct cursor own = cursor_take(&cur, cursor_le32(&cur));
	struct cursor split = cursor_take(&cur, cursor_remaining(&cur));
	struct elf_file *file;

	if (cur.failed || elf_file_open_bytes(own.data, own.size, &file, NULL) < 0)
		return 0;

	struct debug_files debug = { .search = { .open = open_split_file, .context = &split },
				     .binary_path = strdup("/bin/fuzzed") };
	SCOPED(binary) struct binary *binary = binary_new(file, debug);
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(binary);
	SCOPED(source_reader) struct source_reader *source = NULL;
	const Elf64_Shdr *code = elf_file_section(file, ".text");
	static struct source_frames frames;

	if (!code || source_reader_open(binary, symbolizer, true, &source) < 0)
		return 0;
	for (uint64_t offset = 0; offset < 64; offset += 5) {
		source_reader_find(source, code->sh_addr + offset, &frames);
		assert(frames.count >= 1 && frames.count <= MAX_SOURCE_FRAMES);
	}
	source_reader_lacks_split_unit(source);
	return 0;
}
