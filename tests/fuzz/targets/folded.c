#include "base/scoped.h"
#include "base/utf16.h"
#include "output/folded_read.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(byte_buffer) struct byte_buffer text = { 0 };
	struct profile profile, baseline;

	if (utf16_is_marked(cursor_over(data, size)))
		utf16_decode(cursor_over(data, size), &text);
	else
		put_bytes(&text, data, size);

	/* With no room to spare, so that ASan sees a read past the end. */
	put_bytes(&text, "", 1);
	SCOPED(heap) char *exact = strdup((char *)text.bytes.items);

	profile_init(&profile);
	profile_init(&baseline);
	if (folded_read(exact, &(struct input_file){ .profile = &profile, .baseline = &baseline },
			NULL) == 0)
		assert(profile_total(&profile).of[COLUMN_COUNT] < PROFILE_MAX_TOTAL);
	profile_deinit(&profile);
	profile_deinit(&baseline);
	return 0;
}
