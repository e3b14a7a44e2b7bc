/* One range of the history as a profile, and the account that the user gets of it. */
#pragma once

#include "commands/query/filter.h"
#include "commands/shared/when.h"
#include "output/history/store.h"
#include "output/narrow.h"

struct history_reader {
	/* The caller sets these, and the store's descriptor to -1. */
	const char *path;
	time_t now;
	struct filter filter;
	enum mode mode;
	const struct narrowing *narrowing;

	struct store store;
	bool has_writer;
	unsigned flawed_segments;
	bool missed_segments;
};

int history_reader_open(struct history_reader *reader, struct error *err);
void history_reader_deinit(struct history_reader *reader);

enum excerpt_kind {
	EXCERPT_STACKS,
	EXCERPT_TIMED_STACKS,
	EXCERPT_TIMELINE,
	EXCERPT_TIMELINE_WITH_STACKS,
};

struct excerpt {
	struct time_range range; /* The caller sets this, and later deinits the profile. */
	struct time_range held; /* The part of it that the store has. */
	struct profile profile;
	uint64_t period_ns; /* For the view; zero if a count is a sample. */
	/* What a page has given up. */
	bool has_hourly_steps;
	uint32_t finest_tick_ms; /* What the profile's would be with fewer stacks. */
	bool has_joined_threads;
};

/* Logs the range, the verdicts, and any gaps, losses and damage. */
int excerpt_read(struct excerpt *excerpt, struct history_reader *reader, enum excerpt_kind kind,
		 struct error *err);
