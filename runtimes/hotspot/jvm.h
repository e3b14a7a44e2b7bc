/* One running JVM, and all that is remembered of it. stack.h unwinds and names its frames. */
#pragma once

#include "runtimes/hotspot/sites.h"

struct jvm {
	struct runtime_recipe recipe;
	uint64_t bias;
	/* 0 once it can be read, -EAGAIN until then, or else why it never can be. */
	int state;
	unsigned tries; /* To read its tables. */
	uint64_t next_try_ns; /* A sample from before this gives no reason for another. */
	uint64_t call_stub_return; /* Where a Java method returns to C++. */

	struct jvm_memory memory;
	struct vm_layout layout;
	struct jvm_machine machine;
	struct arena arena;
	struct code_cache code;
	struct java_methods methods;
	struct sites sites;
};

struct jvm_setup {
	const struct runtime_recipe *recipe;
	uint64_t bias;
	struct piece_reader reader;
	struct page_cache *cache; /* Borrowed. */
	bool wants_lines;
};

/* It must not move afterwards. */
void jvm_init(struct jvm *jvm, const struct jvm_setup *setup);
/* Frees its caches. It can still be used, and reads again what it needs. */
void jvm_clear(struct jvm *jvm);
size_t jvm_memory_used(const struct jvm *jvm);

/*
 * Call it before unwinding a sample of that time. Returns `state`: -ENOTSUP for a version that is
 * not known, and otherwise the reader's failure.
 */
int jvm_catch_up(struct jvm *jvm, uint64_t time_ns);
