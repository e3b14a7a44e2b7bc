/* Chooses the instructions at which a probe notes a function's arguments. */
#pragma once

#include "daemon/pipeline/heap/planner.h"

/* Call it when the function has been followed, and its exits have their sites. */
void entry_sites_plan(struct planner *planner);
