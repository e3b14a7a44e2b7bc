/*
 * Chooses a function's entry sites: the instructions whose probes save a call's arguments.
 *
 * The plain plan is one site near the function's start. But an allocator's quick path keeps the
 * size in a register up to its last branch, in case it must take the slow one. The probe on that
 * branch reads the result anyway, so if it reads the arguments too, the call costs one trap less.
 * The late plan therefore puts the site on each path as far on as it can: at an exit, before a
 * call, or before the arguments are overwritten.
 */
#include "daemon/pipeline/heap/entry_sites.h"

#include "base/scoped.h"
#include "daemon/pipeline/heap/register_values.h"

enum {
	MAX_LATE_FUNCTION_BYTES = 4096
};

/* An instruction in the function's own range. They are kept by their distance from its start. */
struct place {
	bool is_reached;
	struct probe_step step;
	struct place *next[2];
	size_t next_count;
	bool leaves_range;

	bool has_values;
	struct values values; /* Before it runs, on every path, in terms of those at the entry. */
	bool has_exit;
	bool has_arguments; /* They can still be worked out from `values`. */
	bool can_defer; /* Each path from here has a later place that can be the entry site. */
	/* Whether some path comes here before its entry site, and whether some path comes after. */
	bool is_before_entry;
	bool is_after_entry;
};

struct body {
	struct planner *planner;
	uint64_t start;
	size_t size;
	struct place *places;
};

static bool describe_call(const struct planner *planner, const struct values *values,
			  struct heap_site *out)
{
	const struct probe_machine *machine = planner->machine;
	const uint8_t *order = planner->function->arguments;
	bool is_whole = values_find_original(machine, values, machine->sp, &out->entry_sp);

	for (size_t i = 0; i < HEAP_ARGUMENTS; i++) {
		out->arguments[i] = (struct heap_value){ HEAP_CONSTANT, i == HEAP_COUNT };
		if (order[i])
			is_whole &= values_find_original(machine, values,
							 machine->arguments[order[i] - 1],
							 &out->arguments[i]);
	}
	return is_whole;
}

static struct heap_site *add_entry(struct planner *planner, uint32_t distance,
				   const struct values *values)
{
	struct heap_site *site = planner_site_at(planner, planner->function->code.start + distance);

	site->operation = planner->function->operation;
	site->entry_distance = distance;
	describe_call(planner, values, site);
	return site;
}

static void link_to(const struct body *body, struct place *place, uint64_t elf_vaddr)
{
	if (elf_vaddr - body->start < body->size && place->next_count < 2)
		place->next[place->next_count++] = &body->places[elf_vaddr - body->start];
	else
		place->leaves_range = true;
}

/* A tail call to another of the functions has no edge, as that one has its own entry. */
static bool reach(const struct body *body, struct place *place)
{
	const struct planner *planner = body->planner;
	uint64_t elf_vaddr = body->start + (place - body->places);

	if (place->is_reached)
		return false;
	place->is_reached = true;
	place->step = planner->machine->step(planner->file, elf_vaddr);
	place->has_exit = has_exit(planner_find_site(planner, elf_vaddr));
	if (place->step.flow == PROBE_GOES_ON || place->step.flow == PROBE_CALLS)
		link_to(body, place, elf_vaddr + place->step.length);
	for (size_t i = 0; i < planner->edges.count; i++)
		if (planner->edges.items[i].from == elf_vaddr)
			link_to(body, place, planner->edges.items[i].to);
	return true;
}

static bool arrive(struct place *place, const struct values *values)
{
	if (place->has_values)
		return values_meet(&place->values, values);
	place->has_values = true;
	place->values = *values;
	return true;
}

/* Like each visit that follows, it returns whether it has changed anything. */
static bool pass_values_on(const struct body *body, struct place *place)
{
	bool is_call = place->step.flow == PROBE_CALLS, has_changed = false;
	struct values after = place->values;

	if (is_call)
		values_forget(&after, ~body->planner->machine->kept_by_calls);
	else
		values_apply(&after, &place->step);
	for (size_t i = 0; i < place->next_count; i++) {
		has_changed |= reach(body, place->next[i]);
		/* Such a call seldom returns. If it does, the arguments saved before it hold. */
		if (place->has_values && !(is_call && place->next[i]->step.is_padding))
			has_changed |= arrive(place->next[i], &after);
	}
	return has_changed;
}

static bool is_late_entry(const struct place *place)
{
	return place->is_before_entry && !place->can_defer;
}

static bool has_entry_here_or_later(const struct place *place)
{
	return place->can_defer ||
	       (place->has_arguments && (place->has_exit || place->step.cost == PROBE_IS_EMULATED));
}

static bool rule_out_deferring(const struct body *body, struct place *place)
{
	bool could_defer = place->can_defer;

	(void)body;
	for (size_t i = 0; i < place->next_count; i++)
		place->can_defer &= has_entry_here_or_later(place->next[i]);
	return place->can_defer != could_defer;
}

static bool pass_entries_on(const struct body *body, struct place *place)
{
	bool is_before_entry = place->is_before_entry && place->can_defer;
	bool is_after_entry = place->is_after_entry || is_late_entry(place);
	bool has_changed = false;

	(void)body;
	for (size_t i = 0; i < place->next_count; i++) {
		struct place *next = place->next[i];

		has_changed |= is_before_entry > next->is_before_entry ||
			       is_after_entry > next->is_after_entry;
		next->is_before_entry |= is_before_entry;
		next->is_after_entry |= is_after_entry;
	}
	return has_changed;
}

static void repeat_until_settled(const struct body *body,
				 bool (*visit)(const struct body *, struct place *))
{
	for (bool has_changed = true; has_changed;) {
		has_changed = false;
		for (size_t i = 0; i < body->size; i++)
			has_changed |= body->places[i].is_reached && visit(body, &body->places[i]);
	}
}

static void find_values(const struct body *body)
{
	const struct planner *planner = body->planner;
	struct values values = values_unchanged();

	reach(body, body->places);
	arrive(body->places, &values);
	/* The function's cold part lies elsewhere, and may come back with any values. */
	values_forget(&values, UINT32_MAX);
	for (size_t i = 0; i < planner->edges.count; i++) {
		struct edge edge = planner->edges.items[i];

		if (!edge.from || edge.from - body->start < body->size ||
		    edge.to - body->start >= body->size)
			continue;

		struct place *place = &body->places[edge.to - body->start];
		reach(body, place);
		arrive(place, &values);
		place->is_after_entry = true;
	}
	repeat_until_settled(body, pass_values_on);
}

/*
 * glibc's first branch leads to a call that sets the allocator up, and maps nothing. No probe may
 * go on a call, so otherwise every allocation would pay for one on that branch.
 */
static void defer_past_setup(const struct body *body)
{
	struct place *branch = body->places;

	while (branch->step.flow == PROBE_GOES_ON && branch->next_count)
		branch = branch->next[0];
	for (size_t i = 0; branch->step.flow == PROBE_BRANCHES && i < branch->next_count; i++) {
		struct place *call = branch->next[i];

		call->can_defer |= call->step.flow == PROBE_CALLS && call->has_arguments &&
				   !call->leaves_range && !call->next[0]->step.is_padding;
	}
}

/* Returns false, and adds no site, if that would save no trap. */
static bool plan_late_entries(struct planner *planner)
{
	struct code_range code = planner->function->code;
	size_t size = code.end - code.start;
	SCOPED(heap)
	struct place *places =
		size && size <= MAX_LATE_FUNCTION_BYTES ? calloc(size, sizeof(*places)) : NULL;
	struct body body = { planner, code.start, size, places };
	bool saves_trap = false;

	if (!places)
		return false;
	find_values(&body);
	for (struct place *place = places; place < places + size; place++) {
		enum probe_flow flow = place->step.flow;

		place->has_arguments = place->has_values && describe_call(planner, &place->values,
									  &(struct heap_site){ 0 });
		place->can_defer =
			place->has_arguments && !place->has_exit && !place->leaves_range &&
			(flow == PROBE_GOES_ON || flow == PROBE_BRANCHES || flow == PROBE_JUMPS);
	}
	if (planner->functions.is_glibc)
		defer_past_setup(&body);
	repeat_until_settled(&body, rule_out_deferring);
	places->is_before_entry = has_entry_here_or_later(places);
	repeat_until_settled(&body, pass_entries_on);

	for (const struct place *place = places; place < places + size; place++) {
		if (!is_late_entry(place))
			continue;
		/* After an exception, that call's arguments would pass for the next call's. */
		if (place->is_after_entry && planner->function->may_throw)
			return false;
		saves_trap |= place->has_exit && place->step.cost == PROBE_IS_EMULATED;
	}
	for (size_t i = 0; saves_trap && i < size; i++)
		if (is_late_entry(&places[i]))
			add_entry(planner, i, &places[i].values)->may_be_noted =
				places[i].is_after_entry;
	return saves_trap;
}

static bool is_jumped_to(const struct planner *planner, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < planner->edges.count; i++)
		if (planner->edges.items[i].to == elf_vaddr)
			return true;
	return false;
}

/* Takes the cheapest of the instructions that every call begins with, and only begins with. */
static void plan_one_entry(struct planner *planner)
{
	uint64_t start = planner->function->code.start, elf_vaddr = start, best_vaddr = start;
	enum probe_cost best_cost = PROBE_IS_REFUSED;
	struct values values = values_unchanged(), best_values = values;
	struct heap_site unused;

	for (size_t i = 0; i < MAX_STRAIGHT_STEPS && describe_call(planner, &values, &unused);
	     i++) {
		struct probe_step step = planner->machine->step(planner->file, elf_vaddr);

		if (step.cost > best_cost) {
			best_cost = step.cost;
			best_values = values;
			best_vaddr = elf_vaddr;
		}
		elf_vaddr += step.length;
		if (step.flow != PROBE_GOES_ON || is_jumped_to(planner, elf_vaddr))
			break;
		values_apply(&values, &step);
	}
	planner->failed |= best_cost == PROBE_IS_REFUSED;
	add_entry(planner, best_vaddr - start, &best_values);
}

void entry_sites_plan(struct planner *planner)
{
	/* A function that releases memory must be seen before it does. */
	bool may_be_late =
		planner->function->operation == HEAP_ALLOCATE && !planner->has_unknown_paths;

	if (planner->failed || !may_be_late || !plan_late_entries(planner))
		plan_one_entry(planner);
}
