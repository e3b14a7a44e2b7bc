/* Walks the store from the sender's position, a window at a time. */
#pragma once

#include "commands/push/sender.h"

/* Returns 0 once it has caught up, -EINTR if told to stop, or a failure that `err` tells. */
int follower_catch_up(struct sender *sender, struct error *err);
