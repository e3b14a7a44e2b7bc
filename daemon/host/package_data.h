/* The files that tell which distribution a root is of, and which package holds each file. */
#pragma once

#include <stdbool.h>

#define OS_RELEASE "/etc/os-release"
#define VENDOR_OS_RELEASE "/usr/lib/os-release"
#define DPKG_LISTS "/var/lib/dpkg/info"
#define PACMAN_LISTS "/var/lib/pacman/local"
#define APK_LIST "/lib/apk/db/installed"
#define RPM_DATABASE "/usr/lib/sysimage/rpm"
#define OLD_RPM_DATABASE "/var/lib/rpm"

/* Distributions install binaries only in these, and not in /usr/local. */
#define PACKAGED_DIRECTORIES "/usr", "/lib", "/lib32", "/lib64", "/bin", "/sbin", "/opt"

/*
 * Opens one of those files or of the lists in those directories, if everybody may read it. For a
 * directory it gives a file of the names in it, each ended by a '/'. Returns -errno for all else.
 */
int package_data_open(int root, const char *path);
