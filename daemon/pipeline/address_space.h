/* The executable mappings of one process. A zeroed space is empty. */
#pragma once

#include "daemon/host/mapping_report.h"
#include "unwinders/unwind.h"

/* A file, and where the kernel reported it. The pieces and forked copies of a mapping share it. */
struct mapped_file {
	unsigned references;
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	uint64_t mapped_ns;
	struct file_identity identity;
	uint64_t image_key; /* Zero until it has been opened. */
	char path[];
};

enum mapping_kind {
	MAPPING_FILE,
	MAPPING_ANONYMOUS, /* `file`, if set, is one whose text may have been moved here. */
	MAPPING_VDSO,
	MAPPING_PROBE,
};

struct mapping {
	struct code_region region; /* First, so that a region leads back to its mapping. */
	enum mapping_kind kind;
	struct mapped_file *file;
	uint64_t valid_from_ns; /* What was here before then is unknown. */
	bool is_moved_text; /* Its bytes were seen to be the file's, at the region's bias. */
	bool is_probed; /* It has been asked whether it holds Python's trampolines. */
	/* With the region's kind, bias and table: filled in on use, and good for one epoch. */
	bool is_refused; /* Its binary would not fit in memory. */
	struct image *image;
	uint64_t epoch;
};

enum {
	MAX_MAPPINGS = 65536, /* Of one process. */
	FEW_MAPPINGS = 512, /* A space with fewer is never thinned. */
	MAPPING_BYTES = 320, /* About what one takes, with its file. */
};

struct address_space {
	/*
	 * Sorted, and without overlap. The free slots lie where the last change was, after the
	 * first `before_gap` mappings, since the kernel puts each new mapping next to the last one.
	 */
	struct mapping *slots;
	size_t count;
	size_t capacity;
	size_t before_gap;
	struct mapped_file *jitdump;
	struct python_trampolines trampolines; /* Those of the last arena that was recognized. */
	/*
	 * How many mappings were dropped for lack of room. If any were, an address that is in no
	 * known mapping may still be code.
	 */
	size_t dropped;
	size_t limit; /* The owner may set one below MAX_MAPPINGS. It outlasts a deinit. */
};

static inline struct mapping *address_space_at(const struct address_space *space, size_t index)
{
	return &space->slots[index < space->before_gap ? index :
							 index + space->capacity - space->count];
}

void address_space_deinit(struct address_space *space);

/* These two replace all that `space` held. */
bool address_space_copy(struct address_space *space, const struct address_space *parent);
bool address_space_read(struct address_space *space, FILE *proc_maps, uint64_t now_ns);

/* Replaces whatever it overlaps. A space that has no room is thinned first. */
void address_space_map(struct address_space *space, const struct mapping_report *report,
		       uint64_t time_ns);
/* Clears what a later report is going to replace. */
void address_space_expect(struct address_space *space, const struct mapping_report *report);
/* For a report from a time in which others were lost: makes its range valid only from `time_ns`. */
void address_space_doubt(struct address_space *space, const struct mapping_report *report,
			 uint64_t time_ns);
/* Makes the mappings valid only from `time_ns`, except those that `earlier` had too. */
void address_space_trust_from(struct address_space *space, const struct address_space *earlier,
			      uint64_t time_ns);

/*
 * Drops at least half of the mappings, unless they are few. First to go are those that no sample
 * has met, and of those the anonymous ones and the repeats of a file.
 */
void address_space_thin(struct address_space *space);

struct mapping *address_space_find(const struct address_space *space, uint64_t runtime_addr);
