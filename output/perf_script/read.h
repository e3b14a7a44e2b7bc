/*
 * Reads the text of perf script. Different events cannot be added up, so the profile holds one, and
 * its comments tell of the others.
 *
 * perf's clock has no date. The profile's times begin at 0 with its first sample.
 */
#pragma once

#include "output/profile.h"

struct error;

/* The text ends in a NUL, and the profile is empty. */
int perf_script_read(const char *text, struct profile *out, struct error *err);
