#include "base/scoped.h"
#include "daemon/pipeline/sample_view.h"
#include "tests/fuzz/fuzz.h"

/* The sanitizer catches a read that leaves the record, or the window's list of holes. */
static void read_ends(const struct snapshot *snapshot, const struct stack_window *window)
{
	uint64_t word;

	snapshot_read(snapshot, window->address, &word);
	snapshot_read(snapshot, window->address + window->size - sizeof(word), &word);
	snapshot_read(snapshot, window->address + window->size - 1, &word);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* A record is aligned, and the input need not be. */
	SCOPED(heap) uint8_t *record = malloc(size ?: 1);
	struct sample_view view;

	if (size)
		memcpy(record, data, size);
	if (!sample_view_init(&view, record, size))
		return 0;

	const uint8_t *end = record + sizeof(struct sample) + view.sample->section_bytes;
	assert(end <= record + size);
	for (size_t tag = 0; tag < SECTION_COUNT; tag++) {
		const uint8_t *payload = view.sections[tag].payload;

		if (payload)
			assert((payload - record) % 8 == 0 &&
			       payload + view.sections[tag].size <= end);
		else
			assert(view.sections[tag].size == 0);
	}
	assert(view.sections[SECTION_KERNEL_STACK].size <= 8UL * SAMPLE_MAX_KERNEL_FRAMES);
	assert(view.sections[SECTION_ARGUMENTS].size <= SAMPLE_MAX_ARGUMENT_BYTES);
	assert(view.sections[SECTION_CGROUP].size <= SAMPLE_MAX_CGROUP_BYTES);
	assert(view.snapshot.chain_length <= SAMPLE_MAX_CHAIN_LINKS);
	read_ends(&view.snapshot, &view.snapshot.stack);
	read_ends(&view.snapshot, &view.snapshot.second_stack);
	return 0;
}
