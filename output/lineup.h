/*
 * Decides which frames of a comparison's two sides are the same function.
 *
 * Labels that have one lasting name form a family, such as all the unnamed functions of a binary.
 * A family becomes one function, unless what tells its members apart holds for both sides.
 */
#pragma once

#include <stdio.h>

#include "output/comparison.h"

struct family;

/* A zeroed lineup is empty. Note all that both sides have before asking anything. */
struct lineup {
	struct intern_table family_names;
	VECTOR(struct family) families;
	struct intern_table members;
	VECTOR(uint8_t) member_sides; /* A bit for each side that has the member. */
	bool has_script_names; /* Some label is like "run (app.py)_[j]", with no line. */
	bool failed; /* Memory ran out. */
};

void lineup_release(struct lineup *lineup);

void lineup_note_label(struct lineup *lineup, enum side side, const char *label);
void lineup_note_build(struct lineup *lineup, enum side side, const char *label,
		       const char *build_id);

/* As make_name_lasting, but keeps what tells apart two functions that both sides know. */
bool lineup_rename(const struct lineup *lineup, char *label);
/* Says, in lines, where unnamed functions were merged or were matched on a guess. */
void lineup_describe(const struct lineup *lineup, FILE *text);
