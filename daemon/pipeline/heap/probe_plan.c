/*
 * A probe costs several times as much on an instruction that the kernel cannot emulate, and on
 * x86-64 a return is one. So a probe goes on the last branch before the return, and works out from
 * the flags whether the code goes that way, and from the registers what it will return.
 */
#include "daemon/pipeline/heap/probe_plan.h"

#include "base/array.h"
#include "binary/exports.h"
#include "binary/language.h"
#include "daemon/pipeline/heap/entry_sites.h"
#include "daemon/pipeline/heap/register_values.h"
#include "runtimes/runtime.h"
#include "symbolizer/plt.h"

enum {
	MAX_FUNCTION_STEPS = 20000 /* With all that it jumps to. */
};

/* Instructions that run one after the other. Only the last may change the flow. */
struct straight {
	size_t count;
	uint64_t addresses[MAX_STRAIGHT_STEPS];
	struct probe_step steps[MAX_STRAIGHT_STEPS];
};

static void planner_release(struct planner *planner)
{
	frame_section_free(planner->frames);
	elf_file_free(planner->file);
	allocator_functions_release(&planner->functions);
	vector_deinit(&planner->edges);
	hash_map_deinit(&planner->visited);
}

/* What follows a call that never returns may be no code at all. */
static uint64_t end_of_code(const struct planner *planner, uint64_t elf_vaddr)
{
	struct code_range own = planner->function->code;
	struct frame_entry entry;

	if (frame_section_find(planner->frames, elf_vaddr, &entry))
		return entry.start + entry.size;
	return elf_vaddr >= own.start && elf_vaddr < own.end ? own.end : UINT64_MAX;
}

/* A library calls even its own functions through the PLT. calloc may end by jumping to memset. */
static void see_through_stub(const struct planner *planner, struct edge *edge)
{
	struct plt_target target;

	if (!edge->from || !plt_find_target(planner->file, edge->to, &target))
		return;
	edge->returns_first_argument = target.resolver || strcmp(target.symbol, "memset") == 0 ||
				       strcmp(target.symbol, "memcpy") == 0;

	uint64_t own = edge->returns_first_argument ?
			       0 :
			       export_find(planner->file, target.symbol).elf_vaddr;
	edge->is_to_stub = !own;
	edge->to = own ?: edge->to;
}

static void add_edge(struct planner *planner, struct edge edge)
{
	see_through_stub(planner, &edge);

	/* A tail call to another of the functions is seen by that one's own probes. */
	bool is_tail_call = edge.from && allocator_functions_start_at(&planner->functions, edge.to);

	if (!is_tail_call && elf_file_is_code(planner->file, edge.to))
		planner->failed |= !vector_push(&planner->edges, edge);
}

/* Follows the code up to its next change of flow, and adds the edges from there. */
static void follow(struct planner *planner, uint64_t elf_vaddr)
{
	uint64_t end = end_of_code(planner, elf_vaddr);

	while (!planner->failed && !hash_map_get(&planner->visited, elf_vaddr).number) {
		struct probe_step step = planner->machine->step(planner->file, elf_vaddr);
		uint64_t next = elf_vaddr + step.length;

		planner->failed |= planner->visited.count == MAX_FUNCTION_STEPS ||
				   !hash_map_put(&planner->visited,
						 (struct hash_slot){ elf_vaddr, .number = 1 });
		if (step.flow == PROBE_BRANCHES || step.flow == PROBE_JUMPS)
			add_edge(planner, (struct edge){ step.destination, elf_vaddr,
							 .is_taken = step.flow == PROBE_BRANCHES });
		if (next >= end || step.flow > PROBE_BRANCHES)
			return;
		if (step.flow != PROBE_GOES_ON) {
			add_edge(planner,
				 (struct edge){ next,
						.from = step.flow == PROBE_CALLS ? 0 : elf_vaddr });
			return;
		}
		elf_vaddr = next;
	}
}

/* If they are too many, it keeps the last. */
static void read_straight(const struct planner *planner, uint64_t elf_vaddr, struct straight *out)
{
	uint64_t end = end_of_code(planner, elf_vaddr);

	out->count = 0;
	for (size_t total = 0; total < MAX_FUNCTION_STEPS; total++) {
		struct probe_step step = planner->machine->step(planner->file, elf_vaddr);

		out->count %= MAX_STRAIGHT_STEPS;
		out->addresses[out->count] = elf_vaddr;
		out->steps[out->count++] = step;
		elf_vaddr += step.length;
		if (step.flow != PROBE_GOES_ON || elf_vaddr >= end)
			return;
	}
}

/* Tells how the function will end, from the registers before one of the steps. */
static struct heap_exit exit_from(const struct planner *planner, struct edge edge,
				  const struct straight *straight, size_t first)
{
	const struct probe_machine *machine = planner->machine;
	bool returns = straight->steps[straight->count - 1].flow == PROBE_RETURNS ||
		       edge.returns_first_argument;
	struct values values = values_unchanged();

	for (size_t i = first; i + 1 < straight->count; i++)
		values_apply(&values, &straight->steps[i]);

	struct value sp = values.of[machine->sp];
	struct value result = values.of[edge.returns_first_argument ? machine->arguments[0] :
					returns			    ? machine->result :
								      PROBE_CONSTANT];
	if (sp.base == VALUE_UNKNOWN || result.base == VALUE_UNKNOWN)
		return (struct heap_exit){ .kind = HEAP_NO_EXIT };
	return (struct heap_exit){ returns ? HEAP_RETURNS : HEAP_JUMPS_AWAY,
				   value_for_probe(planner->machine, sp),
				   value_for_probe(planner->machine, result) };
}

static bool can_tell_edge(const struct planner *planner, struct edge edge)
{
	struct probe_step step = planner->machine->step(planner->file, edge.from);

	return step.cost == PROBE_IS_EMULATED && (step.flow == PROBE_JUMPS || step.taken_flags);
}

static void plan_exit(struct planner *planner, struct edge edge)
{
	struct straight straight;

	read_straight(planner, edge.to, &straight);

	size_t last = straight.count - 1;
	const struct probe_step *end = &straight.steps[last];
	if (end->flow != PROBE_RETURNS && end->flow != PROBE_JUMPS_AWAY)
		return;

	planner->has_unknown_paths |= end->flow == PROBE_JUMPS_AWAY && !edge.is_to_stub;

	/* A result that is stored in memory is there only at the end. */
	bool is_at_return = end->flow == PROBE_RETURNS &&
			    (end->cost == PROBE_IS_EMULATED ||
			     (end->cost == PROBE_IS_STEPPED &&
			      planner->function->operation == HEAP_ALLOCATE_INTO));
	struct heap_exit exit = exit_from(planner, edge, &straight, 0);
	/* A constant result means failure, which is rare, so no other path should pay for it. */
	bool fails = exit.kind == HEAP_RETURNS && exit.result.word == HEAP_CONSTANT;
	if (!is_at_return && !fails && exit.kind && straight.addresses[0] == edge.to && edge.from &&
	    can_tell_edge(planner, edge)) {
		planner_site_at(planner, edge.from)->exits[edge.is_taken] = exit;
		return;
	}
	/* The earlier the site, the fewer other paths pay for it. All callers share a stub. */
	for (size_t i = is_at_return ? last : 0; i <= last && !edge.is_to_stub; i++) {
		exit = exit_from(planner, edge, &straight, i);
		if (exit.kind && straight.steps[i].cost != PROBE_IS_REFUSED) {
			planner_site_at(planner, straight.addresses[i])->exits[0] = exit;
			return;
		}
	}
	planner->has_unknown_paths = true;
}

static void plan_function(struct planner *planner, const struct allocator_function *function)
{
	bool has_result = function->operation >= HEAP_REALLOCATE;

	planner->function = function;
	planner->has_unknown_paths = false;
	planner->edges.count = 0;
	hash_map_deinit(&planner->visited);
	add_edge(planner, (struct edge){ .to = function->code.start });
	for (size_t i = 0; i < planner->edges.count && !planner->failed; i++)
		follow(planner, planner->edges.items[i].to);
	for (size_t i = 0; has_result && i < planner->edges.count && !planner->failed; i++)
		plan_exit(planner, planner->edges.items[i]);
	entry_sites_plan(planner);
}

static uint32_t traits_of(const struct elf_file *file)
{
	const struct runtime *runtime = runtime_recognize(file).runtime;

	if (!runtime)
		return language_of(file) == LANGUAGE_GO ? HEAP_RUNS_GO : 0;
	return runtime->kind == RUNTIME_HOTSPOT ? HEAP_RUNS_JAVA :
	       runtime->kind == RUNTIME_V8	? HEAP_RUNS_JAVASCRIPT :
						  HEAP_RUNS_PYTHON;
}

static int compare_sites(const void *left, const void *right)
{
	const struct planned_site *a = left, *b = right;

	return compare_u64(a->site.operation, b->site.operation)	   ?:
		       compare_u64(has_exit(&b->site), has_exit(&a->site)) ?:
		       compare_u64(a->file_offset, b->file_offset);
}

void probe_plan_make(int fd, struct probe_plan *out)
{
	SCOPED(planner) struct planner planner = { .plan = out };

	out->traits = out->count = 0;
	if (elf_file_open(fd, &planner.file, NULL) < 0)
		return;
	if (!planner.file->is_64_bit) {
		out->traits = HEAP_IS_32_BIT;
		return;
	}

	planner.machine = planner.file->machine == EM_AARCH64 ? &probe_machine_aarch64 :
								&probe_machine_x86_64;
	planner.failed = !allocator_functions_find(planner.file, &planner.functions);
	if (planner.functions.list.count)
		planner.frames = frame_section_open_eh(planner.file);
	for (size_t i = 0; i < planner.functions.list.count && !planner.failed; i++)
		plan_function(&planner, &planner.functions.list.items[i]);

	/* With some of the functions left out, their frees would be missed. */
	out->traits = traits_of(planner.file);
	if (planner.failed) {
		out->count = 0;
		out->traits |= HEAP_DEFIES_PROBES;
	} else if (planner.functions.has_malloc) {
		out->traits |= HEAP_HAS_MALLOC;
	}
	if (planner.functions.has_leak_sanitizer)
		out->traits |= HEAP_IS_SANITIZED;
	qsort(out->sites, out->count, sizeof(*out->sites), compare_sites);
}
