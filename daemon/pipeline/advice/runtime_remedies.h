/* What mends the names and stacks of a runtime's code, given its version and its flags. */
#pragma once

#include "daemon/pipeline/advice/remedy.h"
#include "daemon/pipeline/named_runtimes.h"
#include "runtimes/runtime.h"

/* With only the runtime set, it says that nothing is known. */
struct runtime_facts {
	const struct named_runtime *runtime; /* NULL if it is not one that cairn knows. */
	uint32_t flags;
	bool has_map; /* A perf map or a jitdump. */
	struct runtime_version version;
	bool has_known_v8;
};

/*
 * Comes before a remedy for JIT code, unless it returns true: then nothing needs adding. `refusal`
 * is why the process's JVM could not be read, as -errno; or 0.
 */
bool remedy_for_unread_java(const struct runtime_facts *facts, int refusal,
			    const struct advice_setting *setting, struct remedy_text *out);
/* The same, for Node. */
bool remedy_for_unread_javascript(const struct runtime_facts *facts,
				  const struct advice_setting *setting, struct remedy_text *out);
void remedy_for_jit_names(const struct runtime_facts *facts, const struct advice_setting *setting,
			  struct remedy_text *out);
void remedy_for_jit_stacks(const struct runtime_facts *facts, struct remedy_text *out);
/* How to see a script's own functions. It is shown only if the profile has none of them. */
void remedy_for_interpreter(const struct runtime_build *build, const struct runtime_facts *facts,
			    const struct advice_setting *setting, struct remedy_text *out);
