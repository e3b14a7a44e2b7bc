#include "daemon/host/side_band_record.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct side_band_record record;

	if (!side_band_record_parse(data, size, true, &record))
		return 0;
	assert(strlen(record.mapping.path) < size);
	assert(record.mapping.identity.build_id.size <= BUILD_ID_MAX);
	if (record.kind == SIDE_BAND_MAPPING || record.kind == SIDE_BAND_KERNEL_CODE)
		assert(record.mapping.start < record.mapping.end);
	return 0;
}
