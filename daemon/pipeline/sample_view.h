/* The one reader of the records that bpf/sample.h defines. A view borrows its record. */
#pragma once

#include "bpf/sample.h"
#include "unwinders/snapshot.h"

struct section {
	const void *payload; /* NULL if the record has no such section. */
	size_t size; /* Within the limits for its tag. */
};

struct sample_view {
	const struct sample *sample;
	struct section sections[SECTION_COUNT];
	struct snapshot snapshot; /* What the unwinder needs of the header and the sections. */
};

/*
 * The record must be aligned to 8 bytes. Sections with unknown tags are skipped. Returns false if
 * a section overruns the record, or has a size that its tag does not allow.
 */
bool sample_view_init(struct sample_view *view, const void *record, size_t size);
