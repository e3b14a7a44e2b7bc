/* Where a recording's profile and statistics go. The worker makes them, and this puts them in
 * place. */
#pragma once

#include "commands/record/options.h"
#include "commands/shared/destination.h"
#include "commands/shared/shortfalls.h"
#include "daemon/run/supervisor.h"

struct results {
	const struct record_options *options;
	struct supervisor *supervisor;
	struct destinations profiles;
	struct destination stats; /* Unused if it has no name. */
	char default_name[32];
	bool is_root;
	/* The rest is only in the worker. */
	struct profile_value total; /* Before any filter. */
	char *summary;
	struct shortfalls shortfalls;
	struct source_listings sources;
};

/* Checks that all can be written. The results need their deinit either way. */
int results_init(struct results *results, const struct record_options *options,
		 struct supervisor *supervisor, const struct user *owner, struct error *err);
void results_deinit(struct results *results);

/* Serves as the `answer` of the worker's plan, with the results as its context. */
int results_answer(void *results, struct pipeline *pipeline, unsigned question, FILE *stream);
/*
 * Logs the summary, and writes all that it can. Returns whether that was all of them.
 * `last_signal` is the one that ended the run, or 0.
 */
bool results_write(struct results *results, bool is_whole_run, int last_signal);
