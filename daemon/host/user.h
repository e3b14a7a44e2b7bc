/*
 * Users and groups. They are looked up by the host's own getent(1) and id(1), and never in cairn's
 * process: a static C library would load the host's NSS modules, which were built for another.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct user {
	uid_t uid;
	gid_t gid;
};

#define USER_NOBODY ((struct user){ 65534, 65534 })

/* Returns whether cairn runs as root through sudo, and if so for whom. */
bool user_behind_sudo(struct user *out);

/* Takes on the user's IDs, groups and home for good. For a child that is about to call exec. */
bool user_become(const struct user *user);

/* Returns the ID of the group `cairn`, or this process's own group if the host has no such one. */
gid_t user_service_group(void);
