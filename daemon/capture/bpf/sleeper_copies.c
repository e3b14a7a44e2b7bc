#include "daemon/capture/bpf/sleeper_copies.h"

#include <stdlib.h>

enum {
	MAX_KEPT_BYTES = 128 << 20
};

struct sleeper_copy {
	uint64_t stamp;
	uint64_t last_look;
	struct sample sample;
	uint8_t sections[];
};

bool sleeper_copies_find(struct sleeper_copies *copies, uint32_t tid, uint64_t stamp,
			 struct sample_record *out)
{
	struct sleeper_copy *copy = hash_map_get(&copies->by_thread, tid).pointer;

	if (!copy || copy->stamp != stamp)
		return false;
	copy->last_look = copies->looks;
	out->sample = copy->sample;
	memcpy(out->sections, copy->sections, copy->sample.section_bytes);
	return true;
}

static void free_copy(struct sleeper_copies *copies, struct sleeper_copy *copy)
{
	if (copy)
		copies->bytes -= sizeof(*copy) + copy->sample.section_bytes;
	free(copy);
}

void sleeper_copies_keep(struct sleeper_copies *copies, uint64_t stamp,
			 const struct sample_record *record)
{
	uint32_t tid = record->sample.task.tid;
	size_t size = sizeof(struct sleeper_copy) + record->sample.section_bytes;
	struct sleeper_copy *old = hash_map_get(&copies->by_thread, tid).pointer;
	struct sleeper_copy *copy = copies->bytes + size <= MAX_KEPT_BYTES ? malloc(size) : NULL;

	if (!copy ||
	    !hash_map_put(&copies->by_thread, (struct hash_slot){ tid, .pointer = copy })) {
		free(copy);
		return;
	}
	free_copy(copies, old);
	*copy = (struct sleeper_copy){ stamp, copies->looks, record->sample };
	memcpy(copy->sections, record->sections, record->sample.section_bytes);
	copies->bytes += size;
}

static bool free_if_unused(void *pointer, void *context)
{
	struct sleeper_copies *copies = context;
	struct sleeper_copy *copy = pointer;

	if (copy->last_look == copies->looks)
		return false;
	free_copy(copies, copy);
	return true;
}

void sleeper_copies_sweep(struct sleeper_copies *copies)
{
	hash_map_sweep(&copies->by_thread, free_if_unused, copies);
	copies->looks++;
}
