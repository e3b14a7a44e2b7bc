/*
 * A search explores states: a place in the code, a place in the name, and what the referenced
 * groups hold. Each is explored once, so no loop is endless, and without back-references the work
 * is linear in the name's length.
 */
#include <ctype.h>

#include "base/error.h"
#include "output/pattern/program.h"

enum {
	/* A step is one instruction, of a few nanoseconds. Each byte of a name earns some. */
	STEPS_FOR_EACH_BYTE = 2000,
	STEPS_FOR_EACH_BYTE_WITH_REFERENCES = 500, /* Their cost grows faster, so stop sooner. */
	STEPS_FOR_EACH_STATE = 16,
	MAX_STEPS_IN_DEBT = 100000000,
	MAX_STATES = 1000000,
	MAX_DEAD_STARTS = 1000000,
};

struct state {
	uint32_t place; /* In the code. */
	uint32_t at; /* In the name. */
	/* By number, less one. The end is kept plus one, so that 0 means no match yet. */
	struct capture {
		uint32_t start;
		uint32_t end;
	} groups[MAX_REFERENCED_GROUP];
};

struct search {
	struct pattern *pattern;
	const unsigned char *name;
	struct intern_table states; /* A key has only the groups up to the last referenced. */
	uint32_t furthest; /* The last byte on which the outcome may depend. */
	bool failed;
};

static bool is_in_word(unsigned char byte)
{
	return isalnum(byte) || byte == '_';
}

static bool anchor_holds(int anchor, const unsigned char *name, uint32_t at)
{
	bool word_before = at && is_in_word(name[at - 1]), word_after = is_in_word(name[at]);

	switch (anchor) {
	case '^':
		return at == 0;
	case '$':
		return !name[at];
	case '<':
		return !word_before && word_after;
	case '>':
		return word_before && !word_after;
	default:
		return (word_before != word_after) == (anchor == 'b');
	}
}

static void note_group(const struct search *search, struct state *state, struct instruction edge)
{
	struct capture *group = &state->groups[edge.argument - 1];

	if (!(search->pattern->referenced_groups & 1U << edge.argument))
		return;
	if (edge.operation == OP_GROUP_START)
		*group = (struct capture){ .start = state->at };
	else
		group->end = state->at + 1;
}

static bool match_group_again(const struct search *search, struct state *state, int number)
{
	struct capture group = state->groups[number - 1];

	for (uint32_t i = group.start; i + 1 < group.end; i++) {
		search->pattern->steps_in_debt++;
		if (search->name[i] != search->name[state->at++])
			return false;
	}
	return group.end != 0;
}

static void note_reach(struct search *search, uint32_t at)
{
	if (at > search->furthest)
		search->furthest = at;
}

/* Keeps the state for later, unless the plain text that comes next rules it out. */
static void postpone(struct search *search, struct state *state, uint32_t place)
{
	struct pattern *pattern = search->pattern;
	const struct instruction *code = pattern->code.items;

	for (uint32_t i = 0;
	     place + i < pattern->code.count && code[place + i].operation == OP_BYTE; i++) {
		pattern->steps_in_debt++;
		if (code[place + i].argument != search->name[state->at + i]) {
			note_reach(search, state->at + i);
			return;
		}
	}
	note_reach(search, UINT32_MAX);
	state->place = place;
	pattern->steps_in_debt += STEPS_FOR_EACH_STATE;
	intern_or_fail(&search->states, state, &search->failed);
}

/* Follows one path, only ever forwards in the code. Returns whether it came to the end. */
static bool explore(struct search *search, struct state *state)
{
	struct pattern *pattern = search->pattern;
	bool holds = true;

	for (uint32_t place = state->place; holds && place < pattern->code.count; place++) {
		struct instruction next = pattern->code.items[place];

		pattern->steps_in_debt++;
		note_reach(search, next.operation == OP_BACK_REFERENCE ? UINT32_MAX : state->at);
		switch (next.operation) {
		case OP_BYTE:
			holds = search->name[state->at++] == next.argument;
			break;
		case OP_ANY_BYTE:
			holds = search->name[state->at++] != '\0';
			break;
		case OP_SET:
			holds = pattern->sets.items[next.argument].has[search->name[state->at++]];
			break;
		case OP_ANCHOR:
			holds = anchor_holds(next.argument, search->name, state->at);
			break;
		case OP_GROUP_START:
		case OP_GROUP_END:
			note_group(search, state, next);
			break;
		case OP_BACK_REFERENCE:
			holds = match_group_again(search, state, next.argument);
			break;
		case OP_FORK:
			postpone(search, state, place + (next.argument > 0 ? 1 : next.argument));
			place += next.argument > 0 ? next.argument - 1 : 0;
			break;
		case OP_JUMP:
			place += next.argument - 1;
			break;
		}
	}
	return holds;
}

static bool explore_from_start(struct search *search, uint32_t at)
{
	struct intern_table *dead_starts = &search->pattern->dead_starts;
	const char *next = (const char *)search->name + at;
	struct surroundings around = { .before = (char)(at ? next[-1] : 0) };

	memcpy(around.ahead, next, strnlen(next, sizeof(around.ahead)));
	if (intern_find(dead_starts, &around))
		return false;
	search->furthest = at;
	if (explore(search, &(struct state){ .at = at }))
		return true;
	if (search->furthest < at + sizeof(around.ahead) && dead_starts->count < MAX_DEAD_STARTS)
		intern_add(dead_starts, &around);
	return false;
}

static bool explore_postponed(struct search *search, uint32_t id)
{
	struct state state = { 0 };

	memcpy(&state, intern_key(&search->states, id), search->states.key_size);
	return explore(search, &state);
}

static int run(struct search *search, size_t length)
{
	struct intern_table *states = &search->states;
	uint32_t explored = 0;

	for (uint32_t start = 0; start <= length || explored < states->count;) {
		if (explored < states->count ? explore_postponed(search, ++explored) :
					       explore_from_start(search, start++))
			return 1;
		if (search->failed)
			return -ENOMEM;
		if (search->pattern->steps_in_debt > MAX_STEPS_IN_DEBT ||
		    states->count > MAX_STATES)
			return -E2BIG;
	}
	return 0;
}

int pattern_find(struct pattern *pattern, const char *name, struct error *err)
{
	struct search search = { pattern, (const unsigned char *)name,
				 .states.key_size = offsetof(struct state, groups) };
	size_t length = strlen(name);

	for (unsigned later = pattern->referenced_groups >> 1; later; later >>= 1)
		search.states.key_size += sizeof(struct capture);
	/* A long list of names takes a step for each at every byte, and is no abuse. */
	size_t rate = pattern->length + (pattern->referenced_groups ?
						 STEPS_FOR_EACH_BYTE_WITH_REFERENCES :
						 STEPS_FOR_EACH_BYTE);
	pattern->steps_in_debt -= (int64_t)((length + 1) * rate);
	if (pattern->steps_in_debt < 0)
		pattern->steps_in_debt = 0;

	int rc = run(&search, length);
	intern_deinit(&search.states);
	if (rc == -E2BIG)
		return error_set(
			err, rc, "it can match in too many ways to try on '%.60s'; use fewer %s",
			name, pattern->referenced_groups ? "back-references" : "counted repeats");
	return rc < 0 ? error_no_memory(err) : rc;
}
