#include "commands/symbolize/annotator.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "commands/symbolize/logged_frame.h"

enum {
	/* Loading keeps these bits of an address, whatever the size of a page. */
	PAGE_OFFSET_MASK = 0xfff,
	MAX_WORDS_IN_PATH = 8,
};

struct annotation {
	struct image *image;
	uint64_t elf_vaddr;
	const char *doubt; /* NULL if there is none. */
	struct source_frames calls;
};

static bool is_file(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool ends_with(const char *text, size_t size, const char *ending)
{
	return size >= strlen(ending) &&
	       memcmp(text + size - strlen(ending), ending, strlen(ending)) == 0;
}

static bool ends_with_colour(const char *text, size_t size)
{
	if (!ends_with(text, size, "m"))
		return false;
	for (size--; size > 0 && (isdigit((unsigned char)text[size - 1]) || text[size - 1] == ';');)
		size--;
	return ends_with(text, size, "\033[");
}

/* JSON and rsyslog put a whole backtrace on one line, and escape its breaks and tabs. */
static bool starts_word(const char *text, size_t at)
{
	static const char *const escapes[] = { "\\n", "\\t", "#012", "#011" };

	for (size_t i = 0; i < ARRAY_LEN(escapes); i++)
		if (ends_with(text, at, escapes[i]))
			return true;
	return at == 0 || (unsigned char)text[at - 1] <= ' ' ||
	       strchr("\"'=:,;|<>[]()", text[at - 1]) || ends_with_colour(text, at);
}

static bool starts_like_path(const char *name)
{
	return name[strspn(name, ".")] == '/';
}

/*
 * A path may hold spaces, so it is the longest that names a file. If none does, it is the nearest
 * that starts like a path with only spaces between its words; or else the last word.
 */
static void read_file_name(const char *text, size_t end, char name[PATH_MAX])
{
	size_t length = 0;
	unsigned words = 0;
	bool may_grow = true;

	for (size_t start = end; words < MAX_WORDS_IN_PATH && end - start < PATH_MAX; start--) {
		if (starts_word(text, start)) {
			snprintf(name, PATH_MAX, "%.*s", (int)(end - start), text + start);

			bool is_path = (may_grow && starts_like_path(name)) ||
				       (strchr(name, '/') && is_file(name));
			if (words++ == 0 || is_path)
				length = end - start;
			may_grow &= !is_path && length && ends_with(text, start, " ");
		}
		if (start == 0 || text[start - 1] == '\0')
			break;
	}
	snprintf(name, PATH_MAX, "%.*s", (int)length, text + end - length);
}

/* glibc gives a program's argv[0], which is a bare name if the shell found it in PATH. */
static const char *locate(const char *name, char path[PATH_MAX])
{
	const char *list = strchr(name, '/') ? NULL : getenv("PATH");

	while (list && *list) {
		int length = (int)strcspn(list, ":");

		if (snprintf(path, PATH_MAX, "%.*s/%s", length, list, name) < PATH_MAX &&
		    is_file(path))
			return path;
		list += length + (list[length] == ':');
	}
	return name;
}

/* A log that is followed outlasts a release. */
static bool was_replaced(const struct image *image)
{
	const struct stat *old = &image->binary->file->status;
	struct stat now;

	return stat(image->path, &now) == 0 &&
	       (now.st_ino != old->st_ino || now.st_size != old->st_size ||
		timespec_ns(now.st_mtim) != timespec_ns(old->st_mtim));
}

static struct image *open_logged(struct annotator *annotator, const char *name,
				 bool is_surely_frame)
{
	struct logged_image *slot = NULL;

	for (size_t i = 0; i < MAX_LOGGED_IMAGES && !slot; i++)
		if (annotator->logged[i].name && strcmp(annotator->logged[i].name, name) == 0)
			slot = &annotator->logged[i];
	if (slot && !(slot->image && was_replaced(slot->image)))
		return slot->image;

	struct image *image = NULL;
	struct error err;
	char path[PATH_MAX];
	if (calls_open_image(locate(name, path), annotator->directories, &image, &err) < 0) {
		if (!is_surely_frame)
			return NULL;
		log_line("%s; give a copy of it with --binary", err.text);
	}

	if (!slot)
		slot = &annotator->logged[annotator->next_slot++ % MAX_LOGGED_IMAGES];
	free(slot->name);
	image_free(slot->image);
	*slot = (struct logged_image){ strdup(name), image };
	return image;
}

static bool has_fixed_addresses(const struct image *image)
{
	return image->binary->file->type == ET_EXEC;
}

/* Unless the logged file is here, a name with spaces can be told only by its ending. */
static struct image *find_given(const struct annotator *annotator, const char *text, size_t end,
				const char *name)
{
	size_t shortest = strchr(name, '/') && is_file(name) ? strlen(basename(name)) : 0;
	struct image *found = NULL;

	for (size_t i = 0; i < annotator->given.count; i++) {
		struct image *image = annotator->given.items[i];
		size_t length = strlen(basename(image->path));

		/* A static program's frames name no file. */
		if (!name[0] && has_fixed_addresses(image))
			return image;
		if (length >= shortest && ends_with(text, end, basename(image->path)) &&
		    (starts_word(text, end - length) || text[end - length - 1] == '/')) {
			found = image;
			shortest = length + 1;
		}
	}
	return found;
}

static struct image *find_image(struct annotator *annotator, const char *text,
				const struct logged_frame *frame)
{
	char name[PATH_MAX];

	read_file_name(text, frame->file_end, name);

	struct image *given = find_given(annotator, text, frame->file_end, name);
	return given || !name[0] ? given : open_logged(annotator, name, frame->has_parentheses);
}

static bool could_be_at(uint64_t elf_vaddr, const struct logged_frame *frame)
{
	return ((elf_vaddr ^ frame->runtime_addr) & PAGE_OFFSET_MASK) == 0;
}

/* The address's low bits tell apart the versions of a symbol, and most other builds. */
static bool find_address(const struct image *image, const char *text,
			 const struct logged_frame *frame, uint64_t *elf_vaddr)
{
	if (!frame->symbol_length) {
		*elf_vaddr = has_fixed_addresses(image) ? frame->runtime_addr : frame->offset;
		return has_fixed_addresses(image) || frame->has_offset;
	}
	for (size_t i = 0; i < symbol_table_count(image->exports); i++) {
		char symbol[SYMBOL_SIZE];

		*elf_vaddr = symbol_table_range(image->exports, i).start + frame->offset;
		if (could_be_at(*elf_vaddr, frame) &&
		    symbol_table_name(image->exports, i, symbol) &&
		    strlen(symbol) == frame->symbol_length &&
		    memcmp(symbol, text + frame->symbol_start, frame->symbol_length) == 0)
			return true;
	}
	return false;
}

/* On AArch64 a handler returns into the vDSO, which is no file that could be read. */
static bool is_vdso_signal_return(const char *text, const struct logged_frame *frame)
{
	static const char name[] = "__kernel_rt_sigreturn";

	return frame->symbol_length == strlen(name) &&
	       memcmp(text + frame->symbol_start, name, strlen(name)) == 0;
}

/* Returns false if the text is to be left alone. */
static bool annotate(struct annotator *annotator, const char *text,
		     const struct logged_frame *frame, struct annotation *out)
{
	bool was_interrupted = annotator->follows_signal;
	struct image *image = find_image(annotator, text, frame);
	struct unwind_rule rule;

	annotator->follows_signal = is_vdso_signal_return(text, frame);
	if (!image)
		return false;

	out->image = image;
	out->doubt = NULL;
	/* A call that never returns may be the last of the code. */
	if (!find_address(image, text, frame, &out->elf_vaddr) ||
	    !elf_file_is_code(image->binary->file, out->elf_vaddr - !was_interrupted) ||
	    !unwind_table_rule(image->table, out->elf_vaddr, true, &rule)) {
		out->elf_vaddr = 0;
		out->doubt = "not in this build of the file";
		out->calls.count = 1;
		out->calls.frames[0] = (struct source_frame){ 0 };
		return frame->has_parentheses;
	}

	bool follows_call =
		!was_interrupted && !(rule.flags & (RULE_NOT_AFTER_CALL | RULE_PLANTED));
	if (!was_interrupted && (rule.flags & RULE_NOT_AFTER_CALL))
		out->doubt = "no call returns here: a signal struck here, or this is another build";
	annotator->follows_signal = rule.flags & RULE_INTERRUPTS;
	calls_find(image, out->elf_vaddr - follows_call, &out->calls);
	return true;
}

static void print_annotation(const struct annotation *annotation)
{
	putchar(' ');
	calls_print(&annotation->calls, " ");
	if (annotation->doubt)
		printf(" (%s)", annotation->doubt);
}

static json_t *annotation_json(const struct annotation *annotation)
{
	return json_pack("{s:o, s:o, s:o, s:s?}", "binary",
			 listing_json_text(annotation->image->path), "address",
			 annotation->elf_vaddr ? listing_json_address(annotation->elf_vaddr) :
						 json_null(),
			 "calls", calls_json(&annotation->calls), "doubt", annotation->doubt);
}

static json_t *line_json(const char *line, size_t size)
{
	size -= line[size - 1] == '\n';

	json_t *exact = json_stringn(line, size);
	if (exact)
		return exact;

	size_t capacity = size + sizeof("...");
	SCOPED(heap) char *copy = calloc(2, capacity);
	if (!copy)
		return NULL;
	for (size_t i = 0; i < size; i++)
		copy[i] = (char)(line[i] ?: '?');
	text_copy_inert(copy + capacity, capacity, copy);
	return json_string(copy + capacity);
}

void annotator_copy_line(struct annotator *annotator, const char *line, size_t size)
{
	json_t *frames = annotator->is_json ? json_array() : NULL;
	struct annotation annotation;
	struct logged_frame frame;
	size_t done = 0;

	for (; logged_frame_find(line + done, size - done, &frame); done += frame.end) {
		bool is_known = annotate(annotator, line + done, &frame, &annotation);

		if (!annotator->is_json)
			fwrite(line + done, 1, frame.end, stdout);
		if (is_known && annotator->is_json)
			json_array_append_new(frames, annotation_json(&annotation));
		else if (is_known)
			print_annotation(&annotation);
	}
	if (done == 0)
		annotator->follows_signal = false;
	if (annotator->is_json)
		listing_print_json(
			json_pack("{s:o, s:o}", "text", line_json(line, size), "frames", frames),
			0);
	else
		fwrite(line + done, 1, size - done, stdout);
}

void annotator_release(struct annotator *annotator)
{
	for (size_t i = 0; i < annotator->given.count; i++)
		image_free(annotator->given.items[i]);
	vector_deinit(&annotator->given);
	for (size_t i = 0; i < MAX_LOGGED_IMAGES; i++) {
		free(annotator->logged[i].name);
		image_free(annotator->logged[i].image);
	}
}
