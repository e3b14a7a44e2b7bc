#include "daemon/pipeline/locations.h"

void locations_init(struct locations *locations, struct profile *profile)
{
	*locations = (struct locations){ .profile = profile,
					 .keys.key_size = sizeof(struct location_key) };
}

void locations_deinit(struct locations *locations)
{
	intern_deinit(&locations->keys);
	vector_deinit(&locations->gaps);
}

static uint32_t add_frame(struct profile *profile, struct location_name name)
{
	return profile_add_frame(profile, (struct profile_frame){
						  .name = profile_add_string(profile, name.name),
						  .kind = name.kind,
					  });
}

static uint32_t add(struct locations *locations, struct location_key key,
		    struct profile_location location, enum name_gap gap)
{
	struct profile *profile = locations->profile;

	location.address = key.address;
	if (!vector_reserve(&locations->gaps, locations->gaps.count + 1) ||
	    !profile_add_location(profile, location))
		return 0;
	if (!intern_add(&locations->keys, &key)) {
		profile->locations.count--;
		return 0;
	}
	locations->gaps.items[locations->gaps.count++] = gap;
	return locations->keys.count;
}

uint32_t locations_add(struct locations *locations, struct location_key key, const char *binary,
		       struct location_name name)
{
	uint32_t known = locations_find(locations, key);
	if (known)
		return known;

	struct profile_location location = { .binary =
						     profile_add_string(locations->profile, binary),
					     .frame = add_frame(locations->profile, name) };

	return add(locations, key, location, name.gap);
}

uint32_t locations_add_frame(struct locations *locations, const char *binary,
			     struct profile_frame frame)
{
	struct profile_location location = { .binary =
						     profile_add_string(locations->profile, binary),
					     .frame =
						     profile_add_frame(locations->profile, frame) };
	struct location_key key = { SPACE_LANGUAGE,
				    .variant = (uint64_t)location.binary << 32 | location.frame };

	if (!frame.name || !location.frame)
		return 0;
	return locations_find(locations, key) ?: add(locations, key, location, NAME_KNOWN);
}

uint32_t locations_add_sibling(struct locations *locations, struct location_key key,
			       uint32_t sibling)
{
	struct profile *profile = locations->profile;
	struct profile_location location = *profile_location(profile, sibling);
	uint32_t outermost = profile_outermost_frame(profile, sibling);
	const struct profile_frame *frame = profile_frame(profile, outermost);

	location.frame = profile_add_frame(
		profile, (struct profile_frame){ .name = frame->name, .kind = frame->kind });
	return add(locations, key, location, locations_gap(locations, sibling));
}

void locations_rename(struct locations *locations, uint32_t location, struct location_name name)
{
	uint32_t frame = add_frame(locations->profile, name);

	if (frame) {
		if (locations_gap(locations, location) != name.gap)
			profile_location(locations->profile, location)->remedy = 0;
		profile_location(locations->profile, location)->frame = frame;
		locations->gaps.items[location - 1] = name.gap;
	}
}

uint32_t locations_mark_with_remedy(struct locations *locations, const char *text, uint32_t remedy)
{
	uint32_t name = profile_add_string(locations->profile, text);
	struct location_key key = { SPACE_MARK, .variant = (uint64_t)remedy << 32 | name };
	uint32_t location = locations_add(locations, key, "",
					  (struct location_name){ text, FRAME_MARK, NAME_KNOWN });

	if (location)
		profile_location(locations->profile, location)->remedy = remedy;
	return location;
}

uint32_t locations_mark(struct locations *locations, const char *text)
{
	return locations_mark_with_remedy(locations, text, 0);
}
