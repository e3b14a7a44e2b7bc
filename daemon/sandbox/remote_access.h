/* The worker's way to targets' files: it asks the opener, and exits if the opener is gone. */
#pragma once

#include "daemon/capture/capture_request.h"
#include "daemon/host/target_access.h"

struct remote_access {
	struct target_access access;
	struct capture_link capture;
	int channel;
};

void remote_access_init(struct remote_access *remote, int channel, struct activity *activity);
