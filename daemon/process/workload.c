#include "daemon/process/workload.h"

#include <stdio.h>
#include <string.h>

#include "base/error.h"

/* Returns what follows `directory` and a '/' in the text; all of it if it does not begin so. */
static const char *skip_directory(const char *text, const char *directory, size_t length)
{
	return length && strncmp(text, directory, length) == 0 && text[length] == '/' ?
		       text + length + 1 :
		       text;
}

enum container_match workload_match_container(struct workload workload, const char *wanted)
{
	const char *name = skip_directory(wanted, workload.pod_name, strlen(workload.pod_name));

	if (strcasecmp(workload.container_id, wanted) == 0 ||
	    (workload.container_name[0] && strcmp(workload.container_name, name) == 0))
		return CONTAINER_IS_NAMED_SO;
	return strncasecmp(workload.container_id, wanted, strlen(wanted)) == 0 ?
		       CONTAINER_ID_BEGINS_SO :
		       CONTAINER_DIFFERS;
}

static bool is_in_pod(struct workload workload, const char *wanted)
{
	const char *slash = strchr(workload.pod_name, '/');

	if (slash)
		wanted = skip_directory(wanted, workload.pod_name, slash - workload.pod_name);
	return (workload.pod_uid[0] && strcasecmp(workload.pod_uid, wanted) == 0) ||
	       (slash && strcmp(slash + 1, wanted) == 0);
}

bool pod_choice_takes(struct pod_choice *choice, struct workload workload, const char *wanted)
{
	if (!is_in_pod(workload, wanted))
		return false;
	if (workload.pod_name[0] && strcmp(choice->first, workload.pod_name) != 0)
		snprintf(choice->first[0] ? choice->namesake : choice->first, WORKLOAD_NAME_SIZE,
			 "%s", workload.pod_name);
	return true;
}

int pod_choice_check(const struct pod_choice *choice, struct error *err)
{
	if (!choice->namesake[0])
		return 0;

	bool is_sorted = strcmp(choice->first, choice->namesake) < 0;
	return error_set(err, -EINVAL,
			 "both %s and %s have that name; give --pod the namespace too",
			 is_sorted ? choice->first : choice->namesake,
			 is_sorted ? choice->namesake : choice->first);
}
