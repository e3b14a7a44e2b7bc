/*
 * HotSpot, the JVM of OpenJDK. Its frames are on the native stack, so BPF reads nothing for it.
 * jvm.h has the way in; this file only recognizes the binary.
 */
#pragma once

#include "runtimes/runtime.h"

enum {
	HOTSPOT_OLDEST_VERSION = 8,
	HOTSPOT_NEWEST_VERSION = 25,
};

extern const struct runtime hotspot_runtime;
