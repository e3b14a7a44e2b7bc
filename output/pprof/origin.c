#include "output/pprof/origin.h"

#include "output/pprof/schema.h"
#include "output/pprof/wire.h"

static bool is_of_process(struct cursor mapping)
{
	for (struct wire_field field; wire_next(&mapping, &field);)
		if (field.number == PPROF_MAPPING_START && field.value)
			return true;
	return false;
}

bool pprof_has_process_mappings(struct cursor message)
{
	for (struct wire_field field; wire_next(&message, &field);)
		if (field.number == PPROF_MAPPING && is_of_process(field.bytes))
			return true;
	return false;
}
