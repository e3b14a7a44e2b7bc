/* Writes a record in user space, as bpf/draft.bpf.h does in the kernel. */
#pragma once

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "bpf/sample.h"

/* There is room for one section of each kind, at its limit. To begin, set all of `sample`. */
struct sample_record {
	struct sample sample;
	uint8_t sections[SAMPLE_MAX_RECORD_BYTES];
};

static inline size_t record_size(const struct sample_record *record)
{
	return sizeof(record->sample) + record->sample.section_bytes;
}

/* Returns where the byte at `offset` in the next section's payload goes. */
static inline void *record_room(struct sample_record *record, size_t offset)
{
	return record->sections + record->sample.section_bytes + sizeof(struct section_header) +
	       offset;
}

/*
 * Adds a section, unless it is empty. Its payload is a copy of `head`, and then `rest_size` bytes
 * that the caller has already written through record_room.
 */
static inline void record_add_section(struct sample_record *record, enum section_tag tag,
				      const void *head, size_t head_size, size_t rest_size)
{
	struct section_header header = { tag, head_size + rest_size };

	if (!header.size)
		return;
	assert(record->sample.section_bytes + section_span(header.size) <=
	       sizeof(record->sections));
	memcpy(record->sections + record->sample.section_bytes, &header, sizeof(header));
	if (head_size)
		memcpy(record_room(record, 0), head, head_size);
	record->sample.section_bytes += section_span(header.size);
}
