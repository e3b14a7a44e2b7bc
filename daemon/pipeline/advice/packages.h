/* Which distribution a file system is of, and which of its packages holds a file. */
#pragma once

#include "daemon/host/target_access.h"

enum package_manager {
	MANAGER_UNKNOWN,
	MANAGER_DPKG,
	MANAGER_APK,
	MANAGER_PACMAN,
	MANAGER_RPM, /* Its database is not read. */
};

/* The texts hold only letters, digits and "+-.:_", or are "" if unknown. */
struct package {
	char distribution[32]; /* The ID in os-release. */
	char name[128]; /* For apk, that of its source, after which debug packages are named. */
	enum package_manager manager;
	bool is_unowned; /* It is known to be in no package. */
	bool is_in_container; /* The file system is not cairn's own. */
};

bool package_may_hold(const char *path);

struct package_search {
	const struct target_access *access;
	struct task_ref task;
	enum route route; /* To the root that has the file. */
	uint64_t deadline_ns; /* By CLOCK_MONOTONIC. The search gives up then. */
	/*
	 * If not NULL, the names of dpkg's lists are kept here for the next search, which tries
	 * them before it reads the directory. The caller frees them.
	 */
	char **dpkg_names;
};

/* `path` has no links in it. */
struct package package_find(const struct package_search *search, const char *path);

/* Copies the start of the text that may be part of a name. */
void package_copy_name(char *out, unsigned size, const char *text);
