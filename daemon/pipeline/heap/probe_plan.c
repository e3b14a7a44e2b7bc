/*
 * A probe costs several times as much on an instruction that the kernel cannot emulate, and on
 * x86-64 a return is one. So a probe goes on the last branch before the return, and works out from
 * the flags whether the code goes that way, and from the registers what it will return.
 */
#include "daemon/pipeline/heap/probe_plan.h"

#include "base/array.h"
#include "base/hash_map.h"
#include "binary/exports.h"
#include "binary/frame_section.h"
#include "binary/language.h"
#include "daemon/pipeline/heap/allocators.h"
#include "runtimes/runtime.h"
#include "symbolizer/plt.h"
#include "unwinders/probe_step.h"

enum {
	MAX_STRAIGHT_STEPS = 64,
	MAX_FUNCTION_STEPS = 20000, /* With all that it jumps to. */
	UNKNOWN = PROBE_CONSTANT + 1,
};

/* Each register's value, in terms of the registers at an earlier instruction. */
struct values {
	struct value {
		uint8_t base;
		int64_t offset;
	} of[PROBE_CONSTANT + 1];
};

/* Instructions that run one after the other. Only the last may change the flow. */
struct straight {
	size_t count;
	uint64_t addresses[MAX_STRAIGHT_STEPS];
	struct probe_step steps[MAX_STRAIGHT_STEPS];
};

/* A way into an instruction. */
struct edge {
	uint64_t to;
	uint64_t from; /* The jump or branch; or 0 after a call, and at the entry. */
	bool is_taken;
	bool is_to_stub; /* Of the PLT, for a function in another file or an ifunc. */
	bool returns_first_argument; /* That function does. */
};

struct planner {
	const struct probe_machine *machine;
	struct elf_file *file;
	struct frame_section *frames;
	struct allocator_functions functions;
	struct probe_plan *plan;
	bool failed;

	/* Of the function that is being followed. */
	const struct allocator_function *function;
	VECTOR(struct edge) edges;
	struct hash_map visited;
};

static void planner_release(struct planner *planner)
{
	frame_section_free(planner->frames);
	elf_file_free(planner->file);
	allocator_functions_release(&planner->functions);
	vector_deinit(&planner->edges);
	hash_map_deinit(&planner->visited);
}

static struct values unchanged_values(void)
{
	struct values values;

	for (size_t i = 0; i < ARRAY_LEN(values.of); i++)
		values.of[i] = (struct value){ i, 0 };
	return values;
}

static void apply(struct values *values, const struct probe_step *step)
{
	struct value copied = values->of[step->copy.is_known ? step->copy.base : PROBE_CONSTANT];

	for (size_t i = 0; i < PROBE_REGISTERS; i++)
		if (step->written >> i & 1)
			values->of[i].base = UNKNOWN;
	copied.offset += step->copy.offset;
	if (copied.offset != (int32_t)copied.offset)
		copied.base = UNKNOWN;
	if (step->copy.is_known && step->copy.target < PROBE_REGISTERS)
		values->of[step->copy.target] = copied;
}

static struct heap_value saved_value(const struct planner *planner, struct value value)
{
	const uint8_t *words = planner->machine->saved_words;

	return (struct heap_value){ value.base == PROBE_CONSTANT ? HEAP_CONSTANT :
				    words			 ? words[value.base] :
								   value.base,
				    (int32_t)value.offset };
}

/* Finds or adds the site. Past the limit it fails the plan, and returns the last. */
static struct heap_site *site_at(struct planner *planner, uint64_t elf_vaddr)
{
	struct probe_plan *plan = planner->plan;
	struct probe_step step = planner->machine->step(planner->file, elf_vaddr);
	uint64_t offset = 0;
	size_t i = 0;

	planner->failed |= !elf_file_offset_of(planner->file, elf_vaddr, &offset);
	while (i < plan->count && plan->sites[i].file_offset != offset)
		i++;
	planner->failed |= i == MAX_FILE_SITES;
	if (i == plan->count && i < MAX_FILE_SITES)
		plan->sites[plan->count++] = (struct planned_site){
			offset, { step.cost != PROBE_IS_EMULATED, .taken_flags = step.taken_flags }
		};
	return &plan->sites[i < MAX_FILE_SITES ? i : i - 1].site;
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

/* A library calls even its own functions through the PLT. And calloc may end by jumping to memset.
 */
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
	struct values values = unchanged_values();

	for (size_t i = first; i + 1 < straight->count; i++)
		apply(&values, &straight->steps[i]);

	struct value sp = values.of[machine->sp];
	struct value result = values.of[edge.returns_first_argument ? machine->arguments[0] :
					returns			    ? machine->result :
								      PROBE_CONSTANT];
	if (sp.base == UNKNOWN || result.base == UNKNOWN)
		return (struct heap_exit){ HEAP_NO_EXIT };
	return (struct heap_exit){ returns ? HEAP_RETURNS : HEAP_JUMPS_AWAY,
				   saved_value(planner, sp), saved_value(planner, result) };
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

	/* A result that is stored in memory is there only at the end. */
	bool is_at_return = end->flow == PROBE_RETURNS &&
			    (end->cost == PROBE_IS_EMULATED ||
			     (end->cost == PROBE_IS_STEPPED &&
			      planner->function->operation == HEAP_ALLOCATE_INTO));
	struct heap_exit exit = exit_from(planner, edge, &straight, 0);
	if (!is_at_return && exit.kind && straight.addresses[0] == edge.to && edge.from &&
	    can_tell_edge(planner, edge)) {
		site_at(planner, edge.from)->exits[edge.is_taken] = exit;
		return;
	}
	/* The earlier the instruction, the fewer other paths pay for it. All callers share a stub.
	 */
	for (size_t i = is_at_return ? last : 0; i <= last && !edge.is_to_stub; i++) {
		exit = exit_from(planner, edge, &straight, i);
		if (exit.kind && straight.steps[i].cost != PROBE_IS_REFUSED) {
			site_at(planner, straight.addresses[i])->exits[0] = exit;
			return;
		}
	}
}

static bool is_jumped_to(const struct planner *planner, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < planner->edges.count; i++)
		if (planner->edges.items[i].to == elf_vaddr)
			return true;
	return false;
}

/* Finds where the value is now that a register had at the entry. Returns false if it is gone. */
static bool find_original(const struct planner *planner, const struct values *values,
			  uint8_t original, struct heap_value *out)
{
	for (uint8_t holder = 0; holder < PROBE_REGISTERS; holder++)
		if (values->of[holder].base == original) {
			*out = saved_value(planner,
					   (struct value){ holder, -values->of[holder].offset });
			return true;
		}
	return false;
}

static bool describe_call(const struct planner *planner, const struct values *values,
			  struct heap_site *out)
{
	const uint8_t *places = planner->function->arguments;
	bool is_whole = find_original(planner, values, planner->machine->sp, &out->entry_sp);

	for (size_t i = 0; i < HEAP_ARGUMENTS; i++) {
		out->arguments[i] = (struct heap_value){ HEAP_CONSTANT, i == HEAP_COUNT };
		if (places[i])
			is_whole &= find_original(planner, values,
						  planner->machine->arguments[places[i] - 1],
						  &out->arguments[i]);
	}
	return is_whole;
}

/* Takes the cheapest of the instructions that every call begins with, and only begins with. */
static void plan_entry(struct planner *planner)
{
	uint64_t start = planner->function->code.start, elf_vaddr = start;
	enum probe_cost best_cost = PROBE_IS_REFUSED;
	struct values values = unchanged_values();
	struct heap_site call = { 0 }, best = { 0 };

	for (size_t i = 0; i < MAX_STRAIGHT_STEPS && describe_call(planner, &values, &call); i++) {
		struct probe_step step = planner->machine->step(planner->file, elf_vaddr);

		if (step.cost > best_cost) {
			best_cost = step.cost;
			best = call;
			best.entry_distance = elf_vaddr - start;
		}
		elf_vaddr += step.length;
		if (step.flow != PROBE_GOES_ON || is_jumped_to(planner, elf_vaddr))
			break;
		apply(&values, &step);
	}
	planner->failed |= best_cost == PROBE_IS_REFUSED;

	struct heap_site *site = site_at(planner, start + best.entry_distance);
	site->operation = planner->function->operation;
	site->entry_distance = best.entry_distance;
	site->entry_sp = best.entry_sp;
	memcpy(site->arguments, best.arguments, sizeof(site->arguments));
}

static void plan_function(struct planner *planner, const struct allocator_function *function)
{
	bool has_result = function->operation != HEAP_FREE && function->operation != HEAP_UNMAP;

	planner->function = function;
	planner->edges.count = 0;
	hash_map_deinit(&planner->visited);
	add_edge(planner, (struct edge){ .to = function->code.start });
	for (size_t i = 0; i < planner->edges.count && !planner->failed; i++)
		follow(planner, planner->edges.items[i].to);
	for (size_t i = 0; has_result && i < planner->edges.count && !planner->failed; i++)
		plan_exit(planner, planner->edges.items[i]);
	plan_entry(planner);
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

	return compare_u64(a->site.operation, b->site.operation) ?:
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
	if (planner.failed)
		out->count = 0;
	out->traits = traits_of(planner.file) | (planner.failed		      ? HEAP_DEFIES_PROBES :
						 planner.functions.has_malloc ? HEAP_HAS_MALLOC :
										0);
	qsort(out->sites, out->count, sizeof(*out->sites), compare_sites);
}
