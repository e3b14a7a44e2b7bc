/* A JVM's counters, which jstat reads too (PerfData). They show when it has freed something. */
#pragma once

#include "runtimes/hotspot/layout.h"

/* The piece is empty if the JVM does not keep that counter. */
struct memory_piece jvm_counter_find(struct probe *probe, const struct vm_layout *layout,
				     const char *name);

/* It counts each collection as that begins. The piece is empty if the JVM has no heap yet. */
struct memory_piece jvm_collection_counter(struct probe *probe, const struct vm_layout *layout);

/* Has each later request read the counts of classes. Returns false if it cannot yet. */
bool jvm_watch_unloading(struct probe *probe, const struct vm_layout *layout);
