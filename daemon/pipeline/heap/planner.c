#include "daemon/pipeline/heap/planner.h"

struct heap_site *planner_find_site(const struct planner *planner, uint64_t elf_vaddr)
{
	uint64_t offset;

	if (elf_file_offset_of(planner->file, elf_vaddr, &offset))
		for (size_t i = 0; i < planner->plan->count; i++)
			if (planner->plan->sites[i].file_offset == offset)
				return &planner->plan->sites[i].site;
	return NULL;
}

struct heap_site *planner_site_at(struct planner *planner, uint64_t elf_vaddr)
{
	struct heap_site *known = planner_find_site(planner, elf_vaddr);
	if (known)
		return known;

	struct probe_plan *plan = planner->plan;
	struct probe_step step = planner->machine->step(planner->file, elf_vaddr);
	uint64_t offset = 0;

	planner->failed |= !elf_file_offset_of(planner->file, elf_vaddr, &offset) ||
			   plan->count == MAX_FILE_SITES;
	if (plan->count < MAX_FILE_SITES)
		plan->sites[plan->count++] = (struct planned_site){
			offset, { step.cost != PROBE_IS_EMULATED, .taken_flags = step.taken_flags }
		};
	return &plan->sites[plan->count - 1].site;
}
