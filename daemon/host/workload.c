#include "daemon/host/workload.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/container_id.h"
#include "base/error.h"
#include "base/log.h"
#include "base/prefix.h"

/* Root frames begin so, and a user may copy one into an option. */
#define CONTAINER_PREFIX "container:"
#define POD_PREFIX "pod:"

/* Returns what follows `directory` and a '/' in the text; all of it if it does not begin so. */
static const char *skip_directory(const char *text, const char *directory, size_t length)
{
	return length && strncmp(text, directory, length) == 0 && text[length] == '/' ?
		       text + length + 1 :
		       text;
}

/* LXC and nspawn have names for IDs. A number in a name must be given whole: 100 is not 1000. */
static bool is_start_of_id(const char *id, const char *start, size_t length)
{
	return strncasecmp(id, start, length) == 0 &&
	       (strlen(id) == CONTAINER_ID_LENGTH || !isdigit((unsigned char)id[length - 1]) ||
		!isdigit((unsigned char)id[length]));
}

enum container_match workload_match_container(struct workload workload, const char *text)
{
	const char *id = workload.container_id;
	const char *wanted = after_prefix(text, CONTAINER_PREFIX) ?: text;
	bool is_as_shown = wanted != text;
	const char *name = skip_directory(wanted, workload.pod_name, strlen(workload.pod_name));
	size_t length = strlen(wanted);
	if (length && (strcasecmp(id, wanted) == 0 ||
		       (name[0] && strcmp(workload.container_name, name) == 0)))
		return CONTAINER_IS_NAMED_SO;
	if (!length || (is_as_shown && (int)length != container_id_shown_length(id)))
		return CONTAINER_DIFFERS;
	return is_start_of_id(id, wanted, length) ? CONTAINER_ID_BEGINS_SO : CONTAINER_DIFFERS;
}

bool container_choice_takes(struct container_choice *choice, struct workload workload,
			    const char *wanted)
{
	enum container_match match = workload_match_container(workload, wanted);

	choice->has_named |= match == CONTAINER_IS_NAMED_SO;
	if (match != CONTAINER_ID_BEGINS_SO)
		return match == CONTAINER_IS_NAMED_SO;

	if (!choice->begun_id[0])
		snprintf(choice->begun_id, sizeof(choice->begun_id), "%s", workload.container_id);
	choice->has_more_begun |= strcmp(choice->begun_id, workload.container_id) != 0;
	if (!choice->begun_name[0])
		snprintf(choice->begun_name, sizeof(choice->begun_name), "%s",
			 strlen(workload.container_id) == CONTAINER_ID_LENGTH ?
				 workload.container_name :
				 workload.container_id);
	return true;
}

int container_choice_check(const struct container_choice *choice, const char *wanted,
			   struct error *err)
{
	if (choice->has_named && choice->begun_id[0])
		return error_set(
			err, -EINVAL,
			"'%s' is one container's name, and the start of another's ID; write " CONTAINER_PREFIX
			"%s for the first, or more of the ID for the second",
			wanted, wanted);
	if (choice->has_more_begun)
		return error_set(err, -EINVAL,
				 "several containers' IDs begin with '%s'; give more of it",
				 wanted);
	if (choice->begun_name[0])
		log_line("taking the container %s, whose ID begins with '%s'", choice->begun_name,
			 wanted);
	return 0;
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
	if (!is_in_pod(workload, after_prefix(wanted, POD_PREFIX) ?: wanted))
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
