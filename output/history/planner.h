/*
 * Reads a range of a store from its rollups where they fit, and from its segments for the rest.
 * The merger ends up as after a scan, but for the order of its rows and where spans are joined.
 */
#pragma once

#include "output/history/scan.h"

/*
 * The merger must be empty, and `scan` must have no holes. Segments for which rollups stand get no
 * report; they had no flaw. Returns 0 or -ENOMEM, or -EBADMSG if the selection has a sink.
 */
int planner_read(const struct store *store, struct merger *merger, struct scan scan);
