/* A file with an allocator, through the choice of places for its probes. */
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/pipeline/heap/probe_plan.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct probe_plan plan;
	int fd = memfd_create("allocator", MFD_CLOEXEC);

	assert(fd >= 0 && write(fd, data, size) == (ssize_t)size);
	probe_plan_make(fd, &plan);
	assert(plan.count <= MAX_FILE_SITES && !(plan.count && (plan.traits & HEAP_DEFIES_PROBES)));
	for (size_t i = 0; i < plan.count; i++) {
		const struct heap_site *site = &plan.sites[i].site;

		assert(site->operation || site->exits[0].kind || site->exits[1].kind);
		assert(i == 0 || site->operation >= plan.sites[i - 1].site.operation);
	}
	return 0;
}
