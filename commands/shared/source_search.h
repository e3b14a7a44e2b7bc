/* Finds the source of the functions that --source names. */
#pragma once

#include "daemon/host/target_access.h"
#include "output/source_listing.h"

/*
 * Fills empty listings, which need their deinit either way. Files are opened through `access`, or
 * if that is NULL, with this process's own rights. `notes` gets lines for the user on what is
 * missing; free it. Returns as source_listings_choose does.
 */
int source_search(struct source_listings *listings, const struct profile *profile,
		  const struct view *view, struct pattern *pattern,
		  const struct target_access *access, char **notes, struct error *err);
