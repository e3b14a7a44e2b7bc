/*
 * Uses cairn's privileges on the worker's behalf, as far as a policy allows. It is a process of its
 * own because an open can hang.
 */
#pragma once

#include "daemon/sandbox/child.h"
#include "daemon/sandbox/policy.h"

/* The worker gets the opener's `channel`, as the one of its remote_access. */
int opener_start(struct child *opener, const struct policy *policy, struct error *err);
/* What that process does: it answers requests until the channel closes, or one is malformed. */
void opener_serve(const struct policy *policy, int channel);
