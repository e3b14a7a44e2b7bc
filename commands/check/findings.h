/* A survey as text and as JSON. */
#pragma once

#include "commands/check/survey.h"
#include "commands/shared/listing.h"
#include "daemon/pipeline/advice/binary_remedies.h"

/* A file with no code lacks nothing. */
double survey_coverage(const struct survey *survey);

struct subject {
	const char *path;
	const char *debug_path; /* "" if there is none. */
	bool is_mendable; /* No flag of the user's can mend the kernel's own code. */
	struct binary_facts facts;
};

void findings_print(const struct survey *survey, const struct subject *subject);
json_t *findings_json(const struct survey *survey, const struct subject *subject);
