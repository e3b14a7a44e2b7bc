/*
 * Tells when a JVM may have freed code, or the methods that an agent has redefined.
 *
 * A truce is a time in which the JVM cannot free code that has run in it. So a blob that is checked
 * for one sample needs no check for the next, until the truce ends. From JDK 20 only a later
 * collection of the whole heap can free it, so each ends a truce. Before, it takes two passes of
 * the sweeper, which publishes nothing; a truce is then a short time, unless `is_churning`.
 */
#pragma once

#include "runtimes/hotspot/code_heaps.h"

/* Set the first three fields, and zero the rest. */
struct code_watch {
	struct jvm_memory *memory;
	const struct vm_layout *layout;
	const struct code_heaps *heaps;

	uint32_t epoch; /* It changes whenever a blob may have been freed. */
	uint32_t truce; /* It changes when a truce ends. */
	uint64_t truce_since_ns;
	bool is_churning; /* The owner sets it if a blob was freed soon after it ran. */
	uint64_t polled_ns;

	bool has_sought_counters;
	struct memory_piece compilation_counter; /* Empty if it has not been found. */
	struct memory_piece collection_counters[2]; /* The second may be empty. */

	/* What the last poll found. */
	uint64_t bookkeeping_hash;
	uint64_t collections_hash;
	uint64_t loads;
	uint32_t unload_epoch;
};

/* Until code_watch_seek_counters has found better ones, it goes by the count of all collections. */
void code_watch_start(struct code_watch *watch, struct probe *probe);

/* Call it once the JVM has compiled a method. It has no counters of compilations before. */
void code_watch_seek_counters(struct code_watch *watch, uint64_t time_ns);

/* Brings `epoch` and `truce` up to date, and the counts of classes too. */
void code_watch_poll(struct code_watch *watch);
