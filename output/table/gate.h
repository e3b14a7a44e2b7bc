/* --fail-above: whether the new side of a comparison has grown too much. */
#pragma once

#include <stdio.h>

#include "output/table/changes.h"

struct error;

struct gate {
	const struct comparison *comparison; /* Of functions. Borrowed. */
	double threshold; /* A share of the baseline's total. */
	struct call_tree tree;
	/*
	 * All that grew by more than the threshold: the total, which has no label, and then
	 * functions' self times, also as the list of a language has them. One that is within its
	 * noise does not fail the check.
	 */
	struct change_list growths;
	bool passes;
};

/* Fails if a side is empty, since that proves nothing. The gate needs its release either way. */
int gate_init(struct gate *gate, const struct comparison *comparison, double threshold,
	      struct error *err);
void gate_release(struct gate *gate);

/* A change as a share of the baseline's total. */
double gate_share_of(const struct gate *gate, double amount);
/* Writes the verdict and its reasons, as lines. */
void gate_describe(const struct gate *gate, FILE *stream);
