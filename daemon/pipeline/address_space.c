#include "daemon/pipeline/address_space.h"

#include <fnmatch.h>

#include "base/array.h"
#include "daemon/host/proc_maps.h"

enum {
	/* The program is mapped lowest, and the libraries that it started with highest. */
	MAPPINGS_KEPT_AT_EACH_END = 128,
	MAX_ADDED_AT_ONCE = 3, /* A mapping, and the pieces of one that it splits. */
	/* Moved text is aligned to huge pages, so it can be that far from the rest of its file. */
	MAX_MOVED_TEXT_GAP = 2 << 20,
};

static struct mapped_file *hold(struct mapped_file *file)
{
	if (file)
		file->references++;
	return file;
}

static void drop(struct mapped_file *file)
{
	if (file && --file->references == 0)
		free(file);
}

DEFINE_SCOPED(mapped_file, struct mapped_file, drop)

static struct mapped_file *mapped_file_new(const struct mapping_report *report, uint64_t time_ns)
{
	static const char deleted[] = " (deleted)";
	size_t length = strlen(report->path);
	size_t suffix = strlen(deleted);

	if (length > suffix && strcmp(report->path + length - suffix, deleted) == 0)
		length -= suffix;

	struct mapped_file *file = calloc(1, sizeof(*file) + length + 1);
	if (!file)
		return NULL;
	*file = (struct mapped_file){ .references = 1,
				      .start = report->start,
				      .end = report->end,
				      .file_offset = report->file_offset,
				      .mapped_ns = time_ns,
				      .identity = report->identity };
	memcpy(file->path, report->path, length);
	return file;
}

static enum mapping_kind kind_of(const char *path)
{
	static const char *const anonymous[] = { "//anon", "/anon_hugepage", "/dev/zero", "/SYSV" };

	if (strcmp(path, "[vdso]") == 0)
		return MAPPING_VDSO;
	if (strncmp(path, "[uprobes", strlen("[uprobes")) == 0)
		return MAPPING_PROBE;
	for (size_t i = 0; i < ARRAY_LEN(anonymous); i++)
		if (strncmp(path, anonymous[i], strlen(anonymous[i])) == 0)
			return MAPPING_ANONYMOUS;
	return path[0] == '/' ? MAPPING_FILE : MAPPING_ANONYMOUS;
}

void address_space_deinit(struct address_space *space)
{
	for (size_t i = 0; i < space->count; i++)
		drop(address_space_at(space, i)->file);
	free(space->slots);
	drop(space->jitdump);
	*space = (struct address_space){ .limit = space->limit };
}

static bool reserve(struct address_space *space, size_t count)
{
	return count <= space->capacity ||
	       vector_grow(&space->slots, &space->capacity, count, sizeof(*space->slots));
}

bool address_space_copy(struct address_space *space, const struct address_space *parent)
{
	address_space_deinit(space);
	if (!reserve(space, parent->count))
		return false;

	for (size_t i = 0; i < parent->count; i++) {
		space->slots[i] = *address_space_at(parent, i);
		space->slots[i].epoch = 0;
		hold(space->slots[i].file);
	}
	space->count = space->before_gap = parent->count;
	space->dropped = parent->dropped;
	space->trampolines = parent->trampolines;
	return true;
}

static size_t count_starting_by(const struct address_space *space, uint64_t runtime_addr)
{
	size_t below = space->before_gap, above = space->count - below;

	if (!above || address_space_at(space, below)->region.start > runtime_addr)
		return count_keys_up_to(space->slots, below, sizeof(struct mapping), runtime_addr);
	return below + count_keys_up_to(address_space_at(space, below), above,
					sizeof(struct mapping), runtime_addr);
}

struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr)
{
	size_t count = count_starting_by(space, runtime_addr);
	struct mapping *mapping = count ? address_space_at(space, count - 1) : NULL;

	return mapping && runtime_addr < mapping->region.end ? mapping : NULL;
}

static void move_gap(struct address_space *space, size_t index)
{
	size_t gap = space->capacity - space->count, old = space->before_gap;
	struct mapping *slots = space->slots;

	if (gap && index < old)
		memmove(slots + index + gap, slots + index, (old - index) * sizeof(*slots));
	if (gap && index > old)
		memmove(slots + old, slots + old + gap, (index - old) * sizeof(*slots));
	space->before_gap = index;
}

/* How much a mapping deserves its room. */
enum worth {
	WORTH_LITTLE,
	WORTH_OF_ANOTHER_FILE,
	WORTH_OF_USE,
	WORTH_OF_AN_END, /* The first and last few, where programs and new libraries lie, always
			    stay. */
};

static enum worth worth_of(const struct mapping *mapping, const struct mapping *below)
{
	if (mapping->epoch) /* A sample has met it. */
		return WORTH_OF_USE;
	if (mapping->kind == MAPPING_FILE &&
	    (below->kind != MAPPING_FILE || strcmp(mapping->file->path, below->file->path) != 0))
		return WORTH_OF_ANOTHER_FILE;
	return WORTH_LITTLE;
}

static void drop_worth_less_than(struct address_space *space, enum worth least)
{
	struct mapping *slots = space->slots;
	size_t kept = MAPPINGS_KEPT_AT_EACH_END;

	move_gap(space, space->count);
	for (size_t i = kept; i < space->count; i++) {
		if (i + MAPPINGS_KEPT_AT_EACH_END >= space->count ||
		    worth_of(&slots[i], &slots[kept - 1]) >= least)
			slots[kept++] = slots[i];
		else
			drop(slots[i].file);
	}
	space->dropped += space->count - kept;
	space->count = space->before_gap = kept;
}

void address_space_thin(struct address_space *space)
{
	size_t goal = space->count / 2;

	if (space->count < FEW_MAPPINGS)
		return;
	for (enum worth least = WORTH_OF_ANOTHER_FILE; space->count > goal; least++)
		drop_worth_less_than(space, least);

	struct mapping *slots = realloc(space->slots, space->count * sizeof(*slots));
	if (slots) {
		space->slots = slots;
		space->capacity = space->count;
	}
}

static bool grow(struct address_space *space, size_t added)
{
	/* What growth adds is at the end. */
	if (space->count + added > space->capacity)
		move_gap(space, space->count);
	return space->count + added <= (space->limit ?: MAX_MAPPINGS) &&
	       reserve(space, space->count + added);
}

static void insert(struct address_space *space, size_t index, struct mapping mapping)
{
	if (!grow(space, 1)) {
		space->dropped++;
		return;
	}

	move_gap(space, index);
	space->slots[space->before_gap++] = mapping;
	space->count++;
	hold(mapping.file);
}

static void split_at(struct address_space *space, uint64_t runtime_addr)
{
	struct mapping *lower = address_space_find(space, runtime_addr);
	if (!lower || lower->region.start == runtime_addr)
		return;

	struct mapping upper = *lower;
	lower->region.end = upper.region.start = runtime_addr;
	insert(space, count_starting_by(space, runtime_addr), upper);
}

/* Returns the index at which the range would go. */
static size_t clear_range(struct address_space *space, uint64_t start, uint64_t end)
{
	if (!space->slots)
		return 0;
	split_at(space, end);
	split_at(space, start);

	size_t first = start ? count_starting_by(space, start - 1) : 0;
	size_t after = count_starting_by(space, end - 1);
	if (first == after)
		return first;

	move_gap(space, after);
	for (size_t i = first; i < after; i++)
		drop(space->slots[i].file);
	space->before_gap = first;
	space->count -= after - first;
	return first;
}

static void add_mapping(struct address_space *space, const struct mapping_report *report,
			enum mapping_kind kind, struct mapped_file *file)
{
	if (kind == MAPPING_FILE && file && fnmatch("*/jit-*.dump", file->path, 0) == 0) {
		drop(space->jitdump);
		space->jitdump = hold(file);
	}

	if (!grow(space, MAX_ADDED_AT_ONCE))
		address_space_thin(space);

	size_t index = clear_range(space, report->start, report->end);
	if (file || kind != MAPPING_FILE)
		insert(space, index,
		       (struct mapping){ .region = { .start = report->start, .end = report->end },
					 .kind = kind,
					 .file = file });
	else
		space->dropped++;
}

void address_space_map(struct address_space *space, const struct mapping_report *report,
		       uint64_t time_ns)
{
	enum mapping_kind kind = kind_of(report->path);
	size_t count = count_starting_by(space, report->end - 1);
	const struct mapping *replaced = count ? address_space_at(space, count - 1) : NULL;
	SCOPED(mapped_file) struct mapped_file *file = NULL;

	if (kind == MAPPING_FILE)
		file = mapped_file_new(report, time_ns);
	else if (kind == MAPPING_ANONYMOUS && replaced && replaced->region.end > report->start)
		file = hold(replaced->file);
	add_mapping(space, report, kind, file);
}

/* A JIT's memory is reported again, whole, each time that it grows. */
static bool is_repeated(const struct address_space *space, const struct mapping_report *report)
{
	const struct mapping *present = address_space_find(space, report->start);

	return present && present->kind == MAPPING_ANONYMOUS &&
	       kind_of(report->path) == MAPPING_ANONYMOUS;
}

void address_space_expect(struct address_space *space, const struct mapping_report *report)
{
	if (!is_repeated(space, report))
		clear_range(space, report->start, report->end);
}

void address_space_doubt(struct address_space *space, const struct mapping_report *report,
			 uint64_t time_ns)
{
	if (is_repeated(space, report))
		return;
	for (size_t count = count_starting_by(space, report->end - 1);
	     count > 0 && address_space_at(space, count - 1)->region.end > report->start; count--)
		address_space_at(space, count - 1)->valid_from_ns = time_ns;
}

/* `last_file` is the last mapping of a file that was read, executable or not. */
static void read_report(struct address_space *space, const struct mapping_report *report,
			uint64_t now_ns, struct mapped_file **last_file)
{
	enum mapping_kind kind = kind_of(report->path);
	struct mapped_file *file = NULL;

	if (kind == MAPPING_FILE) {
		struct mapping *below = address_space_find(space, report->start - 1);

		drop(*last_file);
		file = *last_file = mapped_file_new(report, now_ns);
		if (below && below->kind == MAPPING_ANONYMOUS && !below->file)
			below->file = hold(file);
	} else if (kind == MAPPING_ANONYMOUS && *last_file &&
		   report->start - (*last_file)->end <= MAX_MOVED_TEXT_GAP) {
		file = *last_file;
	}
	if (report->is_executable)
		add_mapping(space, report, kind, file);
}

bool address_space_read(struct address_space *space, FILE *proc_maps, uint64_t now_ns)
{
	SCOPED(mapped_file) struct mapped_file *last_file = NULL;
	SCOPED(heap) char *line = NULL;
	size_t capacity = 0;

	address_space_deinit(space);
	while (getline(&line, &capacity, proc_maps) > 0) {
		struct mapping_report report;

		*strchrnul(line, '\n') = '\0';
		if (proc_maps_parse_line(line, &report))
			read_report(space, &report, now_ns, &last_file);
	}
	/* A read fails half-way if the thread that it goes through exits. */
	if (ferror(proc_maps))
		address_space_deinit(space);
	return space->count > 0;
}

static bool is_same_mapping(const struct mapping *a, const struct mapping *b)
{
	if (a->kind != b->kind || a->kind != MAPPING_FILE)
		return a->kind == b->kind;
	return a->file->start - a->file->file_offset == b->file->start - b->file->file_offset &&
	       strcmp(a->file->path, b->file->path) == 0;
}

void address_space_trust_from(struct address_space *space, const struct address_space *earlier,
			      uint64_t time_ns)
{
	for (size_t i = 0; i < space->count; i++) {
		struct mapping *mapping = address_space_at(space, i);
		const struct mapping *old = address_space_find(earlier, mapping->region.start);

		mapping->valid_from_ns =
			old && is_same_mapping(mapping, old) ? old->valid_from_ns : time_ns;
	}
}
