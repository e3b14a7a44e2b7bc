/* Turns the tables of a scene into the sheet for one place. Only the viewer does so. */
#pragma once

#include "commands/top/scene.h"

/* Changes the scene's view to suit the place. Returns 0 or -errno. */
int sheet_write(struct scene *scene, const struct place *place, FILE *stream);
