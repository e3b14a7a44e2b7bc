#include "runtimes/hotspot/scopes.h"

struct code_place scopes_find_place(struct probe *probe, const struct vm_layout *layout,
				    const struct code_blob *blob, uint64_t pc)
{
	uint64_t stride = vm_at(layout, SIZE_OF_PLACE);
	int64_t wanted = (int64_t)(pc - blob->code);
	uint32_t low = 0, high = blob->place_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		/* The first place has an offset of -1. */
		if ((int32_t)vm_read(probe, layout, blob->places + middle * stride,
				     PLACE_PC_OFFSET) < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == blob->place_count)
		return (struct code_place){ UINT64_MAX, 0 };

	uint64_t place = blob->places + low * stride;
	return (struct code_place){ blob->code + vm_read(probe, layout, place, PLACE_PC_OFFSET),
				    vm_read(probe, layout, place, PLACE_SCOPE_OFFSET) };
}

bool scopes_ends_range(struct probe *probe, const struct vm_layout *layout,
		       const struct code_blob *blob, struct code_place place)
{
	const int numbers_before_lists = 3, lists = 3; /* Of locals, operands and monitors. */
	uint64_t at = blob->scopes.address + place.scope;

	if (!place.scope || place.scope >= blob->scopes.size)
		return false;
	for (int i = 0; i < numbers_before_lists + lists; i++)
		if (vm_read_packed(probe, layout, &at) && i >= numbers_before_lists)
			return false;
	return true;
}

size_t scopes_read(struct probe *probe, const struct vm_layout *layout,
		   const struct code_blob *blob, uint32_t scope,
		   struct scope_call out[MAX_INLINED_CALLS])
{
	size_t count = 0;

	for (; scope && scope < blob->scopes.size && count < MAX_INLINED_CALLS && !probe->failed;
	     count++) {
		uint64_t at = blob->scopes.address + scope;

		/* It has the inliner's scope, the method's index, and the bytecode's. */
		scope = vm_read_packed(probe, layout, &at);
		uint64_t index = vm_read_packed(probe, layout, &at);
		/* That is stored plus 1. It is -1 while a method takes its lock, at its start. */
		out[count].bci = (int32_t)((vm_read_packed(probe, layout, &at) ?: 1) - 1);
		out[count].method =
			probe_word(probe, blob->metadata + (index - 1) * sizeof(uint64_t));
	}
	/* A freed nmethod has lost its own method, and its scopes still have it. */
	bool is_whole = count && !scope && !probe->failed &&
			(!blob->method || out[count - 1].method == blob->method);
	return is_whole ? count : 0;
}
