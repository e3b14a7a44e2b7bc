#include "symbolizer/demangle.h"
#include "base/scoped.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(heap) char *symbol = strndup((const char *)data, size);
	char name[NAME_SIZE];

	memset(name, '#', sizeof(name));
	demangle(symbol, name);
	assert(strnlen(name, sizeof(name)) < sizeof(name));
	assert(symbol[0] == '_' || name[0] == symbol[0]);
	demangle_ada(name);
	assert(strnlen(name, sizeof(name)) < sizeof(name));
	return 0;
}
