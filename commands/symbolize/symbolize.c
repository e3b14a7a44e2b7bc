#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/array.h"
#include "base/cursor.h"
#include "base/error.h"
#include "base/exit_status.h"
#include "base/log.h"
#include "commands/shared/entry_points.h"
#include "commands/shared/options.h"
#include "commands/symbolize/annotator.h"
#include "symbolizer/by_name.h"

static const char help[] =
	"Usage: cairn symbolize -e FILE [OPTION]... [ADDRESS]...\n"
	"       cairn symbolize [OPTION]... [LOG]...\n"
	"\n"
	"Turn addresses into functions, files, lines and inlined calls. Without -e, copy a log and\n"
	"annotate the frames that glibc's backtrace_symbols wrote in it. Both default to standard input.\n"
	"\n"
	"Options:\n"
	"  -e, --exe FILE          look up addresses in this file: hexadecimal, or FUNCTION+OFFSET\n"
	"      --binary FILE       read this for the log's file of the same base name; may be repeated\n"
	"      --debug-dir DIR     look for debug files here too; may be repeated\n"
	"      --format NAME       text, or json for one object a line\n"
	"\n"
	"Examples:\n"
	"  cairn symbolize -e ./app 0x11a9 main+0x1a\n"
	"  ./app 2>&1 | cairn symbolize\n"
	"  cairn symbolize --binary release/app --debug-dir release/debug crash.log\n";

enum {
	OPTION_BINARY = FIRST_OWN_OPTION,
	OPTION_DEBUG_DIR,
	MAX_LINE_BYTES = 64 << 10,
};

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "exe", required_argument, NULL, 'e' },
	{ "binary", required_argument, NULL, OPTION_BINARY },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ 0 },
};

struct symbolizing {
	const char *exe_path;
	VECTOR(const char *) operands;
	VECTOR(const char *) binaries;
	struct image *exe;
	struct annotator annotator;
	bool has_failed;
};

static void symbolizing_release(struct symbolizing *run)
{
	vector_deinit(&run->operands);
	vector_deinit(&run->binaries);
	vector_deinit(&run->annotator.directories.paths);
	image_free(run->exe);
	annotator_release(&run->annotator);
}

static int set_option(void *context, int option, const char *value, struct error *err)
{
	struct symbolizing *run = context;

	switch (option) {
	case 'e':
		return option_set_once(&run->exe_path, value, "-e takes one file", err);
	case OPTION_FORMAT:
		return listing_format(value, &run->annotator.is_json, err);
	case OPTION_OPERAND:
		return vector_push(&run->operands, value) ? 0 : error_no_memory(err);
	case OPTION_BINARY:
		return vector_push(&run->binaries, value) ? 0 : error_no_memory(err);
	case OPTION_DEBUG_DIR:
		return debug_directories_add(&run->annotator.directories, value, err);
	default: /* addr2line's switches for what is always shown. */
		return 0;
	}
}

static void fail(struct symbolizing *run, const struct error *err)
{
	fflush(stdout);
	log_line("%s", err->text);
	run->has_failed = true;
}

static bool parse_number(const char *text, unsigned base, uint64_t *out)
{
	struct cursor cur = cursor_over(text, strlen(text));

	*out = cursor_digits(&cur,
			     cursor_accept(&cur, "0x") || cursor_accept(&cur, "0X") ? 16 : base);
	return !cur.failed && !cursor_remaining(&cur);
}

static int parse_address(struct image *image, const char *text, uint64_t *out, struct error *err)
{
	if (parse_number(text, 16, out))
		return 0;

	const char *plus = strrchr(text, '+');
	uint64_t offset = 0;
	bool has_offset = plus && parse_number(plus + 1, 10, &offset);
	SCOPED(heap) char *name = strndup(text, has_offset ? (size_t)(plus - text) : strlen(text));
	struct code_range functions[2] = { 0 };

	if (!name)
		return error_no_memory(err);

	size_t count =
		name[0] ? functions_by_name(image->binary, image->symbolizer, name,
					    WITHOUT_COLD_PARTS, functions, ARRAY_LEN(functions)) :
			  1;
	if (count > 1)
		log_line(
			"warning: several functions are called '%.200s'; this is the one at 0x%" PRIx64,
			name, functions[0].start);
	if (count == 0)
		return error_set(
			err, -EINVAL,
			"'%.200s' is no hexadecimal address, and no function of '%s'; to annotate a log, leave out -e",
			text, image->path);
	*out = functions[0].start + (has_offset ? offset : 0);
	return 0;
}

/* Wrong input gets an answer too, so that a program at the other end of a pipe stays in step. */
static void answer(struct symbolizing *run, const char *text)
{
	struct source_frames calls = { .count = 1 };
	struct error err;
	uint64_t elf_vaddr = 0;
	bool is_address = parse_address(run->exe, text, &elf_vaddr, &err) == 0;

	if (is_address)
		calls_find(run->exe, elf_vaddr, &calls);
	else
		fail(run, &err);

	json_auto_t *sharers = calls_sharers(run->exe, elf_vaddr, &calls);
	if (run->annotator.is_json) {
		listing_print_json(
			json_pack("{s:o, s:o, s:O*}", "address",
				  is_address ? listing_json_address(elf_vaddr) : json_null(),
				  "calls", calls_json(&calls), "shared_by", sharers),
			0);
		return;
	}
	if (is_address)
		printf("0x%" PRIx64 ": ", elf_vaddr);
	calls_print(&calls, "\n ");
	putchar('\n');
	for (size_t i = 0; i < json_array_size(sharers); i++)
		listing_line(" (shared by) %s",
			     json_string_value(json_array_get(sharers, i)) ?: "??");
}

static void take_line(struct symbolizing *run, const char *line, size_t size)
{
	if (!run->exe) {
		annotator_copy_line(&run->annotator, line, size);
		return;
	}

	SCOPED(heap) char *copy = strndup(line, size);
	char *rest = copy;
	for (const char *word; (word = strsep(&rest, " \t\r\n"));)
		if (word[0])
			answer(run, word);
}

/* Output is flushed before each wait for input, as tail -f needs. A longer line goes in parts. */
static int read_lines(struct symbolizing *run, int fd)
{
	char bytes[MAX_LINE_BYTES];

	for (size_t held = 0; fflush(stdout) == 0;) {
		ssize_t count = read(fd, bytes + held, sizeof(bytes) - held);
		if (count < 0)
			return -1;

		const char *line = bytes, *end = bytes + held + count;
		for (const char *stop; (stop = memchr(line, '\n', end - line)); line = stop + 1)
			take_line(run, line, stop + 1 - line);
		held = end - line;
		if (held == sizeof(bytes) || (held && count == 0)) {
			take_line(run, line, held);
			held = 0;
		}
		if (count == 0)
			break;
		memmove(bytes, line, held);
	}
	return 0;
}

static void read_input(struct symbolizing *run, const char *path)
{
	SCOPED(fd)
	int fd = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	char magic[SELFMAG];
	struct error err;

	if (!run->exe && pread(fd, magic, SELFMAG, 0) == SELFMAG &&
	    memcmp(magic, ELFMAG, SELFMAG) == 0) {
		error_set(&err, 0, "'%s' is an ELF file, not a log; put -e or --binary before it",
			  path);
		fail(run, &err);
	} else if (fd < 0 || read_lines(run, fd) < 0) {
		error_from_errno(&err, "cannot read '%s'", path);
		if (strncmp(path, "0x", 2) == 0)
			error_set(&err, 0, "'%s' needs the file that it is in; add -e FILE", path);
		fail(run, &err);
	}
}

static int open_images(struct symbolizing *run, struct error *err)
{
	struct debug_directories directories = run->annotator.directories;

	for (size_t i = 0; i < run->binaries.count; i++) {
		SCOPED(image) struct image *image = NULL;
		int rc = calls_open_image(run->binaries.items[i], directories, &image, err);

		if (rc < 0)
			return rc;
		/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers. */
		if (!vector_push(&run->annotator.given, MOVE(image)))
			return error_no_memory(err);
	}
	return run->exe_path ? calls_open_image(run->exe_path, directories, &run->exe, err) : 0;
}

int symbolize_main(int argc, char **argv)
{
	static const struct command_syntax syntax = { "symbolize",	 help,
						      "e:afipC",	 long_options,
						      OPERANDS_ANYWHERE, set_option };
	SCOPED(symbolizing) struct symbolizing run = { 0 };
	struct error err;

	int status = options_read(&syntax, argc, argv, &run);
	if (status != OPTIONS_READ)
		return status;
	if (run.exe_path && run.binaries.count) {
		error_set(&err, 0,
			  "-e is for addresses and --binary is for a log; give one of them");
		return usage_error(&err);
	}
	if (open_images(&run, &err) < 0) {
		fail(&run, &err);
		return EXIT_FAILED;
	}

	if (!run.operands.count)
		read_input(&run, "-");
	for (size_t i = 0; i < run.operands.count; i++)
		(run.exe ? answer : read_input)(&run, run.operands.items[i]);
	return listing_finish(run.has_failed ? EXIT_FAILED : EXIT_DONE);
}
