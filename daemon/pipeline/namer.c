#include "daemon/pipeline/namer.h"

enum {
	MAX_DWARF_TRIES = 4 /* In a row. Each reads the DWARF anew. */
};

#define DWARF_RETRY_NS (60 * NS_PER_SECOND)

/* When memory runs out, all DWARF is freed, and it goes on for as long as that can help. */
static bool settle_within_memory(struct namer *namer, struct image *image)
{
	for (int tries = 0; tries < MAX_DWARF_TRIES; tries++) {
		size_t left = image->new_locations.count;

		if (native_names_settle(&namer->native, image))
			return true;
		source_reader_free(MOVE(image->source));
		if (!images_free_sources(&namer->images) && image->new_locations.count == left)
			break;
	}
	return false;
}

static void settle_image(void *context, struct image *image)
{
	struct namer *namer = context;
	uint64_t now_ns = clock_ns(CLOCK_MONOTONIC);

	if (now_ns >= image->next_dwarf_try_ns && !settle_within_memory(namer, image))
		image->next_dwarf_try_ns = now_ns + DWARF_RETRY_NS;
	namer->unsettled_images += image->new_locations.count > 0;
	image->new_locations.count = 0;
}

void namer_init(struct namer *namer, const struct naming_options *options,
		const struct target_access *access)
{
	*namer = (struct namer){
		.images = { *options, access, settle_image, namer, .epoch = 1 },
		.native = { &namer->locations, access->activity,
			    .options = &namer->images.options },
		.jit = { &namer->locations, access, .max_memory = options->max_cache_bytes },
		.advisor = { &namer->locations, .setting = options->advice },
	};
	profile_init(&namer->profile);
	locations_init(&namer->locations, &namer->profile);
}

static uint32_t locate(struct namer *namer, const struct process_code *code,
		       const struct unwind_frame *frame)
{
	if (!frame->region)
		return locations_mark(&namer->locations, "[unknown]");

	const struct mapping *mapping = mapping_of_region(frame->region);
	if (mapping->image)
		return native_location(&namer->native, mapping->image,
				       frame->runtime_addr - frame->region->bias);
	if (frame->rule.kind == RULE_SIGNAL_RETURN)
		return locations_mark(&namer->locations, "[sigreturn]");
	if (frame->region->kind == REGION_GENERATED)
		return jit_location(&namer->jit, code->process, frame->runtime_addr, code->time_ns);
	if (frame->region->kind == REGION_PROBE)
		return locations_mark(&namer->locations, "[uprobes]");
	return unreadable_location(&namer->native, mapping, frame->runtime_addr);
}

uint32_t namer_locate(struct namer *namer, const struct process_code *code,
		      const struct unwind_frame *frame)
{
	size_t known_count = namer->profile.locations.count;
	uint32_t location = locate(namer, code, frame);

	/* `stack` shows no remedies for names. */
	if (location > known_count && namer->advisor.setting.command != ADVISING_INSPECTION)
		advisor_see_location(&namer->advisor, code, frame, location);
	return location;
}
