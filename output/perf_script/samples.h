/* Divides perf script's text into samples: a heading, and the frames on its line or below it. */
#pragma once

#include "base/vector.h"
#include "output/perf_script/frame.h"
#include "output/perf_script/heading.h"

struct error;

/* Set `rest`, and zero all else. The sample is valid until the next is read. */
struct perf_samples {
	const char *rest; /* The text that has not been read. */
	size_t line_number; /* Of the last line that has. */

	struct perf_heading heading;
	VECTOR(struct perf_frame) frames; /* The innermost comes first. */

	uint64_t lost; /* As --show-lost-events tells. */
	size_t declared_events; /* As --header lists them. */
	size_t stray_lines; /* Those that are no part of a sample. */
	size_t first_stray_line;

	bool has_times;
	VECTOR(char *) copies; /* Of the sample's lines, which the parsers cut up. */
};

void perf_samples_release(struct perf_samples *samples);

/* Whether the text begins as perf script's does, and not as folded stacks do. */
bool perf_samples_recognize(const char *text);

/* Returns 1, or 0 at the end of the text, or -errno. Without `wants_frames` it parses none. */
int perf_samples_next(struct perf_samples *samples, bool wants_frames, struct error *err);
