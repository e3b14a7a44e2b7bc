/* The samples that the user is looking at, as a profile. Only the viewer makes one. */
#pragma once

#include "commands/top/figures.h"
#include "output/call_tree.h"

struct scene {
	struct profile profile;
	struct view view;
	struct figures figures;
	char title[TITLE_SIZE];
	char opened[GROUP_NAME_SIZE]; /* The process or group that it is narrowed to; or "". */
	/* Lines. The summary has the figures, and then the advice. */
	char *summary;
	const char *advice;
	struct report report; /* Of all the above. */
};

struct scene_source {
	const struct top_options *options;
	const struct outlook *outlook;
	int segment_fd;
	uint64_t taken; /* How many samples went into the segment. */
	bool keeps_times; /* For a timeline. */
};

/* Returns 0 or -errno. The scene needs its release either way, and must not be moved. */
int scene_init(struct scene *scene, const struct scene_source *source);
void scene_release(struct scene *scene);

/* The number by which an outlook names the row that has this label. It is never 0. */
uint64_t subject_of_label(const char *label);
