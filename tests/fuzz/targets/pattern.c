/* The input is a pattern, and then the names to try it on, one to a line. */
#include "output/pattern/pattern.h"

#include "base/scoped.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(heap) char *text = strndup((const char *)data, size < 200 ? size : 200);
	char *rest = text;
	struct pattern *pattern;

	if (pattern_new(strsep(&rest, "\n"), &pattern, NULL) < 0)
		return 0;
	for (char *name; (name = strsep(&rest, "\n"));) {
		int found = pattern_find(pattern, name, NULL);

		if (found < 0)
			break;
		/* What the first search has learnt must not change the answer. */
		assert(pattern_find(pattern, name, NULL) != !found);
	}
	pattern_free(pattern);
	return 0;
}
