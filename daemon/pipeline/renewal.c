#include "daemon/pipeline/renewal.h"

#include <malloc.h>

#include "base/clock.h"

#define MINUTE_NS (60 * NS_PER_SECOND)

enum {
	/* Rules and a JVM's code grow more slowly than functions, and are dearer to reread. */
	MINUTES_OF_CODE = 5,
	/* A cache that is smaller is left alone. */
	LARGE_FUNCTIONS_BYTES = 1 << 20,
	LARGE_RULES_BYTES = 512 << 10,
	LARGE_JVM_BYTES = 2 << 20,
};

void renewal_tend(struct renewal *renewal, struct stack_builder *builder, uint64_t time_ns)
{
	if (!renewal->due_ns)
		renewal->due_ns = time_ns + MINUTE_NS;
	if (time_ns < renewal->due_ns)
		return;
	renewal->due_ns = time_ns + MINUTE_NS;

	language_functions_age(&builder->language.functions, LARGE_FUNCTIONS_BYTES);
	if (++renewal->minutes % MINUTES_OF_CODE == 0) {
		images_forget_rules(&builder->namer->images, LARGE_RULES_BYTES);
		jvms_renew(&builder->java.jvms, LARGE_JVM_BYTES, time_ns - MINUTE_NS);
	}
	malloc_trim(0);
}
