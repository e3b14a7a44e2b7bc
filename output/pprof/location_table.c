#include "output/pprof/location_table.h"

#include <stdio.h>

#include "output/pprof/schema.h"
#include "output/pprof/wire.h"

enum {
	TEXT_SIZE = 2048
};

/* The strings in these keys are the profile's. */
struct mapping_key {
	uint32_t binary;
	uint32_t build_id;
	uint32_t kind;
};

struct function_key {
	uint32_t name;
	uint32_t file;
	uint32_t start_line;
};

/* One of pprof's locations: a location of the profile, inlined into another place or none. */
struct place {
	uint32_t outer;
	uint32_t location;
};

/* A function has no system name: pprof would take that for a mangled one, and shorten it. */
static uint32_t function_id(struct pprof_locations *locations, const struct profile_frame *frame)
{
	uint32_t known = locations->functions.count;
	struct function_key key = { frame->name, frame->file, frame->start_line };
	uint32_t id = intern_or_fail(&locations->functions, &key, &locations->out->failed);

	if (id > known) {
		wire_put_number(&locations->part, PPROF_ID, id);
		wire_put_number(&locations->part, PPROF_FUNCTION_NAME,
				pprof_string_id(locations->strings, frame->name));
		wire_put_number(&locations->part, PPROF_FUNCTION_FILE,
				pprof_string_id(locations->strings, frame->file));
		wire_put_number(&locations->part, PPROF_FUNCTION_START_LINE, frame->start_line);
		wire_put_nested(locations->out, PPROF_FUNCTION, &locations->part);
	}
	return id;
}

static void put_location(struct pprof_locations *locations, uint32_t id)
{
	const struct profile *profile = locations->profile;
	const struct profile_location *location;
	enum frame_kind kind = FRAME_NATIVE;
	uint32_t at = id;
	bool has_lines = false;

	/* The lines run outwards, so this ends with the outermost location and frame's kind. */
	do {
		const struct place *place = intern_key(&locations->places, at);

		location = profile_location(profile, place->location);
		at = place->outer;
		for (uint32_t frame_id = location->frame; frame_id;) {
			const struct profile_frame *frame = profile_frame(profile, frame_id);
			uint32_t function = function_id(locations, frame);

			wire_put_number(&locations->part, PPROF_LINE_FUNCTION, function);
			wire_put_number(&locations->part, PPROF_LINE_NUMBER, frame->line);
			wire_put_nested(&locations->row, PPROF_LOCATION_LINE, &locations->part);
			has_lines |= frame->line != 0;
			kind = frame->kind;
			frame_id = frame->outer;
		}
	} while (at);

	struct mapping_key key = { location->binary, location->build_id, kind };
	uint32_t mapping = intern_with_row(&locations->mapping_keys, &locations->mappings, &key,
					   &locations->out->failed);
	if (!mapping)
		return;
	locations->mappings.items[mapping - 1].locations++;
	locations->mappings.items[mapping - 1].has_lines |= has_lines;

	wire_put_number(&locations->row, PPROF_ID, id);
	wire_put_number(&locations->row, PPROF_LOCATION_MAPPING, mapping);
	/* Only a native frame's address is in a file. */
	if (key.kind == FRAME_NATIVE)
		wire_put_number(&locations->row, PPROF_LOCATION_ADDRESS, location->address);
	wire_put_nested(locations->out, PPROF_LOCATION, &locations->row);
}

/* The history has each inlined call as a location of its own; pprof has it in its caller's. */
static uint32_t add_path(void *context, uint32_t caller, const struct profile_stack *stack,
			 uint32_t frame_id)
{
	struct pprof_locations *locations = context;
	const struct profile_frame *frame = profile_frame(locations->profile, frame_id);
	struct place place = { .location = stack->location };

	/* The outermost frame has added the whole location. */
	if (frame->outer)
		return caller;
	if (caller && frame->kind == FRAME_INLINED) {
		place.outer = locations->paths.items[caller - 1].place;
		caller = locations->paths.items[caller - 1].caller;
	}

	struct pprof_path path = { caller,
				   intern_with_row(&locations->places, &locations->place_is_written,
						   &place, &locations->out->failed) };
	locations->out->failed |= !vector_push(&locations->paths, path);
	return locations->paths.count;
}

void pprof_locations_put_stack(struct pprof_locations *locations, uint32_t stack,
			       struct byte_buffer *sample)
{
	locations->sample_places.count = 0;
	for (uint32_t at = stack_walk(&locations->walk, 0, stack); at;
	     at = locations->paths.items[at - 1].caller)
		locations->out->failed |= !vector_push(&locations->sample_places,
						       locations->paths.items[at - 1].place);
	locations->out->failed |= locations->walk.failed;

	for (size_t i = locations->sample_places.count; i-- > 0 && !locations->out->failed;) {
		uint32_t id = locations->sample_places.items[i];

		if (!locations->place_is_written.items[id - 1])
			put_location(locations, id);
		locations->place_is_written.items[id - 1] = true;
	}
	for (size_t i = 0; i < locations->sample_places.count; i++)
		put_varint(&locations->part, locations->sample_places.items[i]);
	wire_put_nested(sample, PPROF_SAMPLE_LOCATION, &locations->part);
}

/* To pprof, a mapping of the whole address space means that addresses are as the file has them. */
static void put_mapping(struct pprof_locations *locations, uint32_t id)
{
	const struct mapping_key *key = intern_key(&locations->mapping_keys, id);
	bool has_lines = locations->mappings.items[id - 1].has_lines;
	struct byte_buffer *row = &locations->row;
	char file[TEXT_SIZE];

	snprintf(file, sizeof(file), "%s%s", pprof_kind_prefixes[key->kind],
		 key->kind == FRAME_KERNEL ? "" : profile_string(locations->profile, key->binary));
	wire_put_number(row, PPROF_ID, id);
	wire_put_number(row, PPROF_MAPPING_LIMIT, UINT64_MAX);
	wire_put_number(row, PPROF_MAPPING_FILE,
			file[0] ? pprof_text_id(locations->strings, file) : 0);
	wire_put_number(row, PPROF_MAPPING_BUILD_ID,
			pprof_string_id(locations->strings, key->build_id));
	wire_put_number(row, PPROF_MAPPING_HAS_FUNCTIONS, true);
	wire_put_number(row, PPROF_MAPPING_HAS_FILES, has_lines);
	wire_put_number(row, PPROF_MAPPING_HAS_LINES, has_lines);
	wire_put_number(row, PPROF_MAPPING_HAS_INLINES, has_lines);
	wire_put_nested(locations->out, PPROF_MAPPING, row);
}

/* pprof takes the first for the program. Of several, that is the one with the most locations. */
void pprof_locations_put_mappings(struct pprof_locations *locations)
{
	uint32_t program = 0, most = 0;

	for (uint32_t id = 1; id <= locations->mappings.count; id++) {
		const struct mapping_key *key = intern_key(&locations->mapping_keys, id);
		const char *path = profile_string(locations->profile, key->binary);
		uint32_t count = locations->mappings.items[id - 1].locations;

		if (key->kind == FRAME_NATIVE && path[0] == '/' && !strstr(basename(path), ".so") &&
		    count > most) {
			program = id;
			most = count;
		}
	}
	if (program)
		put_mapping(locations, program);
	for (uint32_t id = 1; id <= locations->mappings.count; id++)
		if (id != program)
			put_mapping(locations, id);
}

void pprof_locations_init(struct pprof_locations *locations, struct pprof_strings *strings,
			  bool skips_kernel)
{
	*locations = (struct pprof_locations){
		.profile = strings->profile,
		.out = strings->out,
		.strings = strings,
		.walk = { strings->profile, skips_kernel, add_path, .context = locations },
		.functions.key_size = sizeof(struct function_key),
		.mapping_keys.key_size = sizeof(struct mapping_key),
		.places.key_size = sizeof(struct place),
	};
}

void pprof_locations_release(struct pprof_locations *locations)
{
	intern_deinit(&locations->functions);
	intern_deinit(&locations->mapping_keys);
	vector_deinit(&locations->mappings);
	intern_deinit(&locations->places);
	vector_deinit(&locations->place_is_written);
	stack_walk_release(&locations->walk);
	vector_deinit(&locations->paths);
	vector_deinit(&locations->sample_places);
	byte_buffer_release(&locations->row);
	byte_buffer_release(&locations->part);
}
