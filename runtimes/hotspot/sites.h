/* All that a walk needs to know about one address in HotSpot's code. It is found once, and kept. */
#pragma once

#include "runtimes/hotspot/follow.h"
#include "runtimes/hotspot/methods.h"

/* How a thread came to be at an address. */
enum arrival {
	ARRIVAL_INTERRUPTED,
	ARRIVAL_FROM_JAVA, /* It is the return address of a Java method. */
	ARRIVAL_FROM_OTHER, /* It is that of a stub, or of native code. */
	ARRIVAL_KINDS,
};

struct java_call {
	uint64_t address;
	struct java_method *method; /* As it was last found; or NULL. */
	int32_t bci; /* Negative if it is unknown. */
};

struct site {
	uint64_t key; /* Of its address and arrival. */
	struct site *last_caller; /* It is usually the next one too; or NULL. */
	struct code_blob *blob;
	struct way way;
	uint32_t epoch; /* Of the code watch, when it was read. */
	bool is_false; /* No call returns to it. */
	bool is_estimate; /* Its calls are those of a place nearby. */
	bool may_hide_callers; /* Inlined methods may be missing between it and its callee. */
	const char *stub_name; /* Set unless it is in a method's own code. */
	size_t call_count;
	struct java_call *calls; /* The innermost first. */
};

/* Set the first two fields, and zero the rest. Sites are in the code cache's arena. */
struct sites {
	struct code_cache *code;
	const struct jvm_machine *machine;
	struct hash_map by_address;
};

/* Returns NULL if the code cannot be read, or no blob is there. `callee` may be NULL. */
struct site *sites_find(struct sites *sites, uint64_t pc, enum arrival arrival, uint64_t time_ns,
			struct site *callee);
