/*
 * Uses cairn's privileges on the worker's behalf, as far as a policy allows. It is a process of its
 * own because an open can hang.
 */
#pragma once

#include "daemon/sandbox/child.h"
#include "daemon/sandbox/policy.h"

/* Give it to the worker's child_job next. */
int opener_start(struct child *opener, const struct policy *policy, struct error *err);
/* What that process does: it answers requests until the channel closes, or one is malformed. */
void opener_serve(const struct policy *policy, int channel);
