/* What compile.c makes of a pattern, and search.c runs. */
#pragma once

#include "base/intern.h"
#include "output/pattern/pattern.h"

enum {
	MAX_REFERENCED_GROUP = 9 /* \1 to \9 */
};

/* Distances count from the instruction itself, so that code can be moved and copied. */
enum operation {
	OP_BYTE, /* The argument is the byte. */
	OP_ANY_BYTE,
	OP_SET, /* An index into the sets. */
	OP_ANCHOR, /* How it is spelled: one of ^ $ < > b B. */
	OP_GROUP_START, /* The group's number, for these three. */
	OP_GROUP_END,
	OP_BACK_REFERENCE,
	OP_JUMP, /* A distance. */
	OP_FORK, /* Goes on both at that distance and with the next instruction. */
};

struct instruction {
	enum operation operation;
	int32_t argument;
};

struct byte_set {
	bool has[256];
};

/* The bytes around a place in a name. Those before its start or past its end are 0. */
struct surroundings {
	char before;
	char ahead[3];
};

struct pattern {
	VECTOR(struct instruction) code; /* To run past its end is to match. */
	VECTOR(struct byte_set) sets;
	unsigned referenced_groups; /* A bit for each, by its number. */
	size_t length; /* Of its text. */
	int64_t steps_in_debt; /* Taken so far, beyond those that the names have earned. */
	/* Surroundings in which no match begins. With these, a long list of names costs little. */
	struct intern_table dead_starts;
};
