/*
 * The JVM's own class loaders: for itself, the platform and the class path. They are never
 * unloaded, so their classes can keep their names while others come and go.
 */
#pragma once

#include "runtimes/hotspot/layout.h"

/* Zero it. A loader is known by the address of its `ClassLoaderData`. */
struct lasting_loaders {
	size_t count;
	uint64_t addresses[3];
	size_t searched_count; /* Of entries in the JVM's list, by all searches together. */
};

bool loaders_include(const struct lasting_loaders *loaders, uint64_t loader);

/* Adds the loader if it is one of those. It must be alive when the probe reads it. */
void loaders_note_live(struct lasting_loaders *loaders, struct probe probe,
		       const struct vm_layout *layout, uint64_t loader);

/*
 * The same for a loader that may have been freed: it is added only if the JVM still lists it. That
 * can take a request for each loader in the list, so all searches share one limit.
 */
void loaders_seek(struct lasting_loaders *loaders, struct probe probe,
		  const struct vm_layout *layout, uint64_t loader);
