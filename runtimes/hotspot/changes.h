/*
 * The signs by which a JVM shows that it has freed something: its counters (PerfData, which jstat
 * reads too), and the bookkeeping of its code heaps.
 */
#pragma once

#include "runtimes/hotspot/layout.h"

/* Returns the address of one of the JVM's 64-bit counters, or 0 if it does not keep that. */
uint64_t jvm_counter_find(struct probe *probe, const struct vm_layout *layout, const char *name);

/* It counts each collection as that begins. The piece is empty if the JVM has no heap yet. */
struct memory_piece jvm_collection_counter(struct probe *probe, const struct vm_layout *layout);

/* Has each later request read the counts of classes. Returns false if it cannot yet. */
bool jvm_watch_unloading(struct probe *probe, const struct vm_layout *layout);
