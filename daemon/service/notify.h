/* Tells systemd how the service is doing, by the datagram that sd_notify(3) describes. */
#pragma once

/* Takes a line such as "READY=1". It does nothing unless a service manager is listening. */
void notify_manager(const char *state);
