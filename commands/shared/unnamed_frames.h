/*
 * The frames of profiles that are named by an address, and what that address is.
 *
 * | Source               | The number in the name | The location's address        |
 * |----------------------|------------------------|-------------------------------|
 * | The history          | The start of its FDE   | None                          |
 * | `record`'s pprof     | The same               | Exact, an ELF virtual address |
 * | Another tool's pprof | An offset in the file  | The same                      |
 *
 * `query` and `report` write pprof too, and keep the names that they read. So a file of cairn's can
 * hold any of the three.
 */
#pragma once

#include "output/input.h"
#include "symbolizer/late_namer.h"

enum address_meaning {
	ADDRESS_IS_VIRTUAL,
	ADDRESS_IS_OFFSET,
	ADDRESS_IS_EITHER,
};

struct unnamed_frame {
	struct profile *profile;
	uint32_t location;
	uint32_t build; /* A number for its build ID. */
	uint32_t input; /* The same for its profile. */
	uint64_t address;
	enum address_meaning meaning;
	enum address_precision precision;
	enum late_outcome failure; /* Why it has no virtual address; or else LATE_NAMED. */
};

/* Zero it to begin. */
struct unnamed_frames {
	struct intern_table build_ids;
	VECTOR(struct unnamed_frame) list;
	uint32_t inputs;
};

/* The frames of all profiles that are in one build of a binary. */
struct unnamed_build {
	struct build_id id;
	struct unnamed_frame *frames;
	size_t count;
};

void unnamed_frames_release(struct unnamed_frames *unnamed);

/* Counts the frames that it leaves out for lack of a build ID. False when memory runs out. */
bool unnamed_frames_add(struct unnamed_frames *unnamed, struct profile *profile,
			enum input_format format, size_t *without_ids);
/* After all are added. Begin with a zeroed build. Returns false after the last. */
bool unnamed_frames_next_build(struct unnamed_frames *unnamed, struct unnamed_build *build);

/* Turns each address into an ELF virtual address, or sets its failure. */
void unnamed_build_locate(struct unnamed_build *build, const struct elf_file *file,
			  struct late_namer *namer);
/* Whether a frame is known to come from another tool. */
bool unnamed_build_is_foreign(const struct unnamed_build *build);

static inline const char *unnamed_frame_path(const struct unnamed_frame *frame)
{
	return profile_string(frame->profile,
			      profile_location(frame->profile, frame->location)->binary);
}
