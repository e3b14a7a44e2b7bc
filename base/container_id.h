/* Most runtimes give a container an ID of 64 hexadecimal digits. The others give it a name. */
#pragma once

#include <string.h>

enum {
	CONTAINER_ID_LENGTH = 64,
	SHORT_CONTAINER_ID_LENGTH = 12,
};

/* An ID is shown as short as container tools show it, and a name whole. */
static inline int container_id_shown_length(const char *id)
{
	size_t length = strlen(id);

	return length == CONTAINER_ID_LENGTH ? SHORT_CONTAINER_ID_LENGTH : (int)length;
}
