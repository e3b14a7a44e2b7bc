#include "output/pprof/string_table.h"

#include "output/pprof/schema.h"
#include "output/pprof/wire.h"

void pprof_strings_init(struct pprof_strings *strings, const struct profile *profile,
			struct byte_buffer *out)
{
	*strings = (struct pprof_strings){ .profile = profile, .out = out };
	out->failed |= !vector_zero(&strings->ids, (size_t)profile->strings.count + 1);
	wire_put_bytes(out, PPROF_STRING, "", 0);
}

void pprof_strings_release(struct pprof_strings *strings)
{
	vector_deinit(&strings->ids);
	intern_deinit(&strings->own_texts);
	vector_deinit(&strings->own_text_ids);
}

/* Writes the text if `id` is still 0. */
static uint32_t put_once(struct pprof_strings *strings, uint32_t *id, const char *text)
{
	if (!*id) {
		*id = ++strings->count;
		wire_put_bytes(strings->out, PPROF_STRING, text, strlen(text));
	}
	return *id;
}

uint32_t pprof_string_id(struct pprof_strings *strings, uint32_t string)
{
	return string ? put_once(strings, &strings->ids.items[string],
				 profile_string(strings->profile, string)) :
			0;
}

uint32_t pprof_text_id(struct pprof_strings *strings, const char *text)
{
	uint32_t string = intern_find(&strings->profile->strings, text);
	if (string)
		return pprof_string_id(strings, string);

	uint32_t own = intern_with_row(&strings->own_texts, &strings->own_text_ids, text,
				       &strings->out->failed);
	return own ? put_once(strings, &strings->own_text_ids.items[own - 1], text) : 0;
}
