#include "daemon/pipeline/heap/register_values.h"

#include "base/array.h"

struct values values_unchanged(void)
{
	struct values values;

	for (size_t i = 0; i < ARRAY_LEN(values.of); i++)
		values.of[i] = (struct value){ i, 0 };
	return values;
}

void values_forget(struct values *values, uint32_t registers)
{
	for (size_t i = 0; i < PROBE_REGISTERS; i++)
		if (registers >> i & 1)
			values->of[i].base = VALUE_UNKNOWN;
}

void values_apply(struct values *values, const struct probe_step *step)
{
	struct value copied = values->of[step->copy.is_known ? step->copy.base : PROBE_CONSTANT];

	values_forget(values, step->written);
	copied.offset += step->copy.offset;
	if (copied.offset != (int32_t)copied.offset)
		copied.base = VALUE_UNKNOWN;
	if (step->copy.is_known && step->copy.target < PROBE_REGISTERS)
		values->of[step->copy.target] = copied;
}

bool values_meet(struct values *values, const struct values *other)
{
	uint32_t lost = 0;

	for (size_t i = 0; i < PROBE_REGISTERS; i++) {
		struct value own = values->of[i];

		if (own.base != VALUE_UNKNOWN &&
		    (own.base != other->of[i].base || own.offset != other->of[i].offset))
			lost |= 1U << i;
	}
	values_forget(values, lost);
	return lost;
}

struct heap_value value_for_probe(const struct probe_machine *machine, struct value value)
{
	if (value.base == PROBE_CONSTANT)
		return (struct heap_value){ HEAP_CONSTANT, (int32_t)value.offset };
	return (struct heap_value){ machine->saved_words ? machine->saved_words[value.base] :
							   value.base,
				    (int32_t)value.offset };
}

bool values_find_original(const struct probe_machine *machine, const struct values *values,
			  uint8_t original, struct heap_value *out)
{
	for (size_t holder = 0; holder < PROBE_REGISTERS; holder++)
		if (values->of[holder].base == original) {
			*out = value_for_probe(
				machine, (struct value){ holder, -values->of[holder].offset });
			return true;
		}
	return false;
}
