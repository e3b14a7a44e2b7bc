/* Gives each distinct address one location in the profile, so that it is named only once. */
#pragma once

#include "output/profile.h"

/* Where an address has its meaning. An image's key is a space too. */
enum location_space {
	SPACE_MARK = 2,
	SPACE_UNREADABLE_FILE,
	SPACE_KERNEL,
	SPACE_JIT,
	SPACE_LANGUAGE,
};

struct location_key {
	uint64_t space;
	uint64_t address;
	uint64_t variant; /* Whatever else decides its name. */
};

/* Why a location has no name. Each has its own remedy. */
enum name_gap {
	NAME_KNOWN,
	NAME_NO_SYMBOL,
	NAME_WRONG_DEBUG_FILE,
	NAME_UNREADABLE_FILE,
	NAME_NO_JIT_SYMBOL,
	NAME_JIT_FILE_REFUSED,
	NAME_KERNEL_HIDDEN,
};

struct locations {
	struct profile *profile;
	struct intern_table keys; /* Numbered as the profile's locations are. */
	VECTOR(uint8_t) gaps; /* An enum name_gap for each location, counted from 0. */
};

struct location_name {
	const char *name;
	enum frame_kind kind;
	enum name_gap gap;
};

void locations_init(struct locations *locations, struct profile *profile);
void locations_deinit(struct locations *locations);

static inline uint32_t locations_find(const struct locations *locations, struct location_key key)
{
	return intern_find(&locations->keys, &key);
}

static inline const struct location_key *locations_key(const struct locations *locations,
						       uint32_t location)
{
	return intern_key(&locations->keys, location);
}

static inline enum name_gap locations_gap(const struct locations *locations, uint32_t location)
{
	return locations->gaps.items[location - 1];
}

/* Returns the location that has the key, and adds it if there is none; or 0 if there is no room. */
uint32_t locations_add(struct locations *locations, struct location_key key, const char *binary,
		       struct location_name name);
/* The same, for a runtime's frame. It has no address, so the frame and the binary are its key. */
uint32_t locations_add_frame(struct locations *locations, const char *binary,
			     struct profile_frame frame);
/* Adds a location for another address in the sibling's function. The key must be new. */
uint32_t locations_add_sibling(struct locations *locations, struct location_key key,
			       uint32_t sibling);
void locations_rename(struct locations *locations, uint32_t location, struct location_name name);

/* Finds or adds a location that stands for no code. */
uint32_t locations_mark(struct locations *locations, const char *text);
uint32_t locations_mark_with_remedy(struct locations *locations, const char *text, uint32_t remedy);
