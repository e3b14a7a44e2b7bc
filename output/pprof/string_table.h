/* The strings of a pprof message. Each is written when it is first used. */
#pragma once

#include "base/byte_buffer.h"
#include "output/profile.h"

struct pprof_strings {
	const struct profile *profile;
	struct byte_buffer *out; /* The message. It is marked as failed when memory runs out. */
	uint32_t count;
	VECTOR(uint32_t) ids; /* By the profile's string. */
	struct intern_table own_texts; /* Those that the profile does not have. */
	VECTOR(uint32_t) own_text_ids;
};

/* If the message has then failed, the strings may only be released. */
void pprof_strings_init(struct pprof_strings *strings, const struct profile *profile,
			struct byte_buffer *out);
void pprof_strings_release(struct pprof_strings *strings);

/* These return the ID in the message: of one of the profile's strings, and of any text. */
uint32_t pprof_string_id(struct pprof_strings *strings, uint32_t string);
uint32_t pprof_text_id(struct pprof_strings *strings, const char *text);
