#include "daemon/host/proc_maps.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(heap) char *line = strndup((const char *)data, size);
	struct mapping_report mapping = { 0 };

	if (proc_maps_parse_line(line, &mapping))
		assert(mapping.start < mapping.end &&
		       strchr(mapping.path, '\0') == strchr(line, '\0'));
	else
		assert(!mapping.path);
	return 0;
}
