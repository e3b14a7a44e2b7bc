/*
 * Finds the remedy for a missing name or an incomplete stack when that is first seen, since the
 * target may be gone by the time of the summary. A remedy is a string of the profile.
 */
#pragma once

#include "daemon/pipeline/advice/remedy.h"
#include "daemon/pipeline/causes.h"
#include "daemon/pipeline/locations.h"
#include "daemon/pipeline/process_code.h"

/* To begin, set the first two fields and zero the rest. */
struct advisor {
	struct locations *locations;
	struct advice_setting setting;
	struct hash_map answers; /* By the question, and the binary or process that it is about. */
	char *dpkg_names; /* For a package_search. */
	uint64_t paid_until_ns; /* When the time that it has spent stops counting against it. */
};

/* Call it when the profile's strings are emptied. */
void advisor_forget(struct advisor *advisor);

/* Sets the remedy of a location that was just added for the frame, if it needs one. */
void advisor_see_location(struct advisor *advisor, const struct process_code *code,
			  const struct unwind_frame *frame, uint32_t location);
/* Sets the remedies that depend only on why a name is missing. Call it when names are settled. */
void advisor_settle(struct advisor *advisor);

/* `last` is the stack's outermost frame, and `path` its binary. With no frame, all three are 0. */
uint32_t advisor_for_stack(struct advisor *advisor, enum cause cause,
			   const struct process_code *code, const struct unwind_frame *last,
			   uint32_t path);
