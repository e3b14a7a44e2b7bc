#include "output/lineup.h"

#include <string.h>

#include "output/call_tree.h"
#include "output/lasting_name.h"

enum {
	MAX_LISTED = 4
};

enum trait {
	TRAIT_ADDRESS,
	TRAIT_BUILD,
	TRAIT_FILE,
	TRAIT_NO_FILE, /* Only noted of JIT code. */
	TRAIT_COUNT,
};

enum sides {
	ONLY_BASELINE = 1 << SIDE_BASELINE,
	ONLY_NEW = 1 << SIDE_NEW,
	BOTH_SIDES = ONLY_BASELINE | ONLY_NEW,
};

struct family {
	/* How many different addresses, builds and files there are, by the sides that have them. */
	uint32_t counts[TRAIT_COUNT][BOTH_SIDES + 1];
};

enum builds {
	BUILDS_UNRELATED, /* It is not a binary's family, or only one side has it. */
	BUILDS_DIFFER,
	BUILDS_SEEM_SAME,
	BUILDS_SAME,
};

void lineup_release(struct lineup *lineup)
{
	intern_deinit(&lineup->family_names);
	vector_deinit(&lineup->families);
	intern_deinit(&lineup->members);
	vector_deinit(&lineup->member_sides);
}

static const char *family_name(const char *label, char out[CALL_LABEL_SIZE])
{
	snprintf(out, CALL_LABEL_SIZE, "%s", label);
	make_name_lasting(out, false);
	return out;
}

static void note(struct lineup *lineup, enum side side, const char *label, enum trait trait,
		 const char *value)
{
	char name[CALL_LABEL_SIZE], key[2 * CALL_LABEL_SIZE];
	uint32_t family =
		intern_or_fail(&lineup->family_names, family_name(label, name), &lineup->failed);

	snprintf(key, sizeof(key), "%u %d %s", family, trait, value);
	uint32_t member = intern_or_fail(&lineup->members, key, &lineup->failed);
	if (family > lineup->families.count)
		lineup->failed |= !vector_push(&lineup->families, (struct family){ 0 });
	if (member > lineup->member_sides.count)
		lineup->failed |= !vector_push(&lineup->member_sides, 0);
	if (lineup->failed)
		return;

	uint32_t *counts = lineup->families.items[family - 1].counts[trait];
	uint8_t *sides = &lineup->member_sides.items[member - 1];
	if (*sides)
		counts[*sides]--;
	*sides |= 1 << side;
	counts[*sides]++;
}

void lineup_note_label(struct lineup *lineup, enum side side, const char *label)
{
	char with_file[CALL_LABEL_SIZE];

	if (label_is_address(label)) {
		note(lineup, side, label, TRAIT_ADDRESS, label);
	} else if (label_has_position(label)) {
		snprintf(with_file, sizeof(with_file), "%s", label);
		make_name_lasting(with_file, true);
		note(lineup, side, label, TRAIT_FILE, with_file);
	} else if (label_has_script_file(label)) {
		lineup->has_script_names = true;
	} else if (strstr(label, frame_suffix(FRAME_JIT))) {
		note(lineup, side, label, TRAIT_NO_FILE, "");
	}
}

void lineup_note_build(struct lineup *lineup, enum side side, const char *label,
		       const char *build_id)
{
	if (build_id[0] && label_is_address(label))
		note(lineup, side, label, TRAIT_BUILD, build_id);
}

static bool both_sides_have(const uint32_t *counts)
{
	return counts[BOTH_SIDES] || (counts[ONLY_BASELINE] && counts[ONLY_NEW]);
}

static enum builds compare_builds(const struct family *family)
{
	const uint32_t *addresses = family->counts[TRAIT_ADDRESS];
	const uint32_t *builds = family->counts[TRAIT_BUILD];

	if (!both_sides_have(addresses))
		return BUILDS_UNRELATED;
	if (both_sides_have(builds))
		return builds[ONLY_BASELINE] || builds[ONLY_NEW] ? BUILDS_DIFFER : BUILDS_SAME;
	/* Folded text has no build IDs. Another build would have moved most functions. */
	return addresses[BOTH_SIDES] > addresses[ONLY_BASELINE] ||
			       addresses[BOTH_SIDES] > addresses[ONLY_NEW] ?
		       BUILDS_SEEM_SAME :
		       BUILDS_DIFFER;
}

/* Python has a run() in many files. If no file is on both sides, the paths have changed. */
static bool spans_files(const struct family *family)
{
	const uint32_t *files = family->counts[TRAIT_FILE];

	return files[BOTH_SIDES] && files[BOTH_SIDES] + files[ONLY_BASELINE] + files[ONLY_NEW] > 1;
}

/*
 * Without its line, a script's function is "run (app.py)_[j]", since the file is part of its name.
 * JIT code has a file only beside a line, so it would be "run_[j]". Only the labels that have
 * no line show which of the two a label with a line is.
 */
static bool is_named_by_file(const struct lineup *lineup, const struct family *family,
			     const char *label)
{
	const uint32_t *bare = family->counts[TRAIT_NO_FILE];

	return lineup->has_script_names && label_has_script_file(label) && !bare[ONLY_BASELINE] &&
	       !bare[ONLY_NEW] && !bare[BOTH_SIDES];
}

bool lineup_rename(const struct lineup *lineup, char *label)
{
	char name[CALL_LABEL_SIZE];
	uint32_t id = intern_find(&lineup->family_names, family_name(label, name));
	const struct family *family = id ? &lineup->families.items[id - 1] : &(struct family){ 0 };

	if (label_is_address(label) && compare_builds(family) >= BUILDS_SEEM_SAME)
		return false;
	return make_name_lasting(label,
				 spans_files(family) || is_named_by_file(lineup, family, label));
}

static void list_binaries(const struct lineup *lineup, enum builds builds, const char *heading,
			  FILE *text)
{
	size_t count = 0;

	for (uint32_t id = 1; id <= lineup->families.count; id++)
		if (compare_builds(&lineup->families.items[id - 1]) == builds &&
		    ++count <= MAX_LISTED)
			fprintf(text, "%s %.48s", count == 1 ? heading : ",",
				intern_string(&lineup->family_names, id));
	if (count > MAX_LISTED)
		fprintf(text, " and %zu more", count - MAX_LISTED);
	if (count)
		fputc('\n', text);
}

void lineup_describe(const struct lineup *lineup, FILE *text)
{
	list_binaries(
		lineup, BUILDS_DIFFER,
		"the two sides have other builds or other addresses, so a shift among unnamed functions does not show in:",
		text);
	list_binaries(
		lineup, BUILDS_SEEM_SAME,
		"with no build ID to go by, taken for one build as most addresses agree:", text);
}
