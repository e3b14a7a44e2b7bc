/*
 * Java methods, by the address of their `Method`.
 *
 * When a class is unloaded, another may soon get its addresses, and later the first may come back.
 * So what is read about a method holds only for a span of time in which no class was replaced,
 * unless its class is one that is never unloaded, and no agent can have redefined it.
 */
#pragma once

#include "base/arena.h"
#include "base/hash_map.h"
#include "runtimes/hotspot/loaders.h"

/*
 * When something was at its address. Say that a look at 10 ms finds class A, and that the count of
 * unloaded classes is next seen to change at 50 ms, with classes loaded too. Until then, A needs no
 * second look. A sample at 45 ms that is read after 50 ms may have run A, or its successor: if A's
 * loader can be unloaded, `from_ns` moves to 50 ms, and that sample gets no name.
 */
struct sighting {
	uint64_t from_ns;
	uint64_t until_ns;
	uint32_t open_epoch; /* While this is the current epoch, it is there still. */
};

struct java_class {
	struct sighting sighting;
	uint64_t pool; /* Its `ConstantPool`. */
	uint64_t identity; /* A hash of its name as the JVM has it. */
	bool is_loader_judged;
	bool is_lasting; /* Its loader lasts as long as the JVM. */
	const char *name;
	const char *file; /* "" if it was compiled without that. */
};

struct java_line {
	uint16_t bci;
	uint16_t line;
};

struct java_method {
	struct sighting sighting;
	const struct java_class *class;
	uint64_t address;
	uint64_t key; /* The same for methods with the same names and lines, wherever they are. */
	uint64_t bytecode;
	uint16_t bytecode_size; /* 0 for a native method. */
	bool is_replaced;
	uint32_t line_count;
	const struct java_line *lines;
	const char *name;
};

/* Set the first four fields, and zero the rest. */
struct java_methods {
	struct jvm_memory *memory;
	const struct vm_layout *layout;
	struct arena *arena; /* It holds the methods and classes. */
	bool wants_lines;

	struct hash_map methods;
	struct hash_map classes;
	struct lasting_loaders loaders;
	uint64_t last_new_ns; /* The time of the last sample that showed a new method. */
};

void java_methods_clear(struct java_methods *methods);

/*
 * Returns the method that is at the address, or NULL. It may have come there only after `time_ns`;
 * java_method_was_there tells. `known` is an earlier result for the address, or NULL.
 */
struct java_method *java_method_find(struct java_methods *methods, uint64_t address,
				     struct java_method *known, uint64_t time_ns);

static inline bool java_method_was_there(const struct java_method *method, uint64_t time_ns)
{
	return method && method->sighting.from_ns <= time_ns &&
	       method->class->sighting.from_ns <= time_ns;
}

/* Returns the line of a bytecode index, or 0 if that is unknown. */
uint32_t java_method_line(const struct java_method *method, int32_t bci);

enum call_check {
	CALL_IS_UNKNOWN,
	CALL_MATCHES,
	CALL_DIFFERS,
};

/* Whether the caller's bytecode at `bci` calls a method with the callee's name. */
enum call_check java_method_check_call(struct java_methods *methods,
				       const struct java_method *caller, int32_t bci,
				       const struct java_method *callee);
