/*
 * symbolize FILE: for each address read, prints a line of function, file and line, outermost first.
 */
#include "symbolizer/source.h"
#include "symbolizer/symbolizer.h"
#include "tests/unit/opinions/driver.h"

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(2, "usage: symbolize FILE < ADDRESSES");

	SCOPED(binary) struct binary *binary = open_or_exit(argv[1]);
	SCOPED(symbolizer) struct symbolizer *symbolizer = symbolizer_new(binary);
	SCOPED(source_reader) struct source_reader *reader = NULL;
	static struct source_frames frames = { .count = 1 };

	if (binary_has_source_info(binary) &&
	    source_reader_open(binary, symbolizer, true, &reader) < 0)
		errx(1, "%s: cannot read its DWARF", argv[1]);
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		uint64_t address = strtoull(line, NULL, 16);

		frames.frames[0].function[0] = '\0';
		if (reader)
			source_reader_find(reader, address, &frames);
		if (!frames.frames[0].function[0] &&
		    !symbolizer_function(symbolizer, address, frames.frames[0].function))
			frames.frames[0].function[0] = '\0';
		for (size_t i = 0; i < frames.count; i++) {
			const struct source_frame *frame = &frames.frames[i];

			printf("%s\t%s\t%u%c", frame->function, frame->file ? frame->file : "",
			       frame->line, i + 1 < frames.count ? '\t' : '\n');
		}
	}
	return 0;
}
