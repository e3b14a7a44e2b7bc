#include "runtimes/hotspot/sites.h"

#include "base/array.h"

enum {
	CODE_AHEAD_BYTES = 512,
	MAX_AHEAD_BYTES = 14 << 10, /* Of a table. A larger one is read only where it is needed. */
};

static struct memory_piece if_small(uint64_t address, uint64_t size)
{
	return (struct memory_piece){ address, size <= MAX_AHEAD_BYTES ? size : 0 };
}

/* One request instead of a chain of them. */
static void read_ahead(const struct follower *follower, uint64_t pc, enum arrival arrival)
{
	const struct code_blob *blob = follower->blob;
	bool needs_code = arrival != ARRIVAL_FROM_JAVA;
	struct memory_piece ranges[] = {
		{ pc, needs_code ? CODE_AHEAD_BYTES : 0 },
		if_small(pc, needs_code ? blob->call_stubs - pc : 0),
		if_small(blob->places, blob->place_count * vm_at(follower->layout, SIZE_OF_PLACE)),
		if_small(blob->scopes.address, blob->scopes.size),
		{ blob->metadata, 1 },
	};

	probe_prefetch(follower->probe, ranges, ARRAY_LEN(ranges));
}

static void describe_compiled(struct follower *follower, uint64_t pc, enum arrival arrival,
			      struct site *site)
{
	const struct code_blob *blob = follower->blob;
	struct way whole = way_out_of_frame(follower->machine, blob->frame_bytes);

	if (pc >= blob->handlers) {
		/* They run in the method's frame, and soon push a return address. */
		if (arrival == ARRIVAL_FROM_OTHER || pc == blob->handlers)
			site->way = whole;
		site->is_false = arrival == ARRIVAL_FROM_JAVA;
		return;
	}

	read_ahead(follower, pc, arrival);
	struct code_place place = scopes_find_place(follower->probe, follower->layout, blob, pc);
	bool has_place = arrival != ARRIVAL_INTERRUPTED && place.pc == pc && place.scope;
	bool ends_range = arrival != ARRIVAL_FROM_JAVA &&
			  scopes_ends_range(follower->probe, follower->layout, blob, place);
	follower->end = blob->call_stubs;
	site->way = arrival == ARRIVAL_FROM_JAVA ?
			    whole :
			    follow_code(follower, pc, arrival != ARRIVAL_INTERRUPTED);
	site->is_estimate = !has_place || ends_range;
	/*
	 * The call of an intrinsic or a barrier is not noted. The next place is often in another
	 * inlined method, which would then seem to make a call that it does not have.
	 */
	site->may_hide_callers = site->is_estimate && arrival == ARRIVAL_FROM_OTHER;
	if (has_place || ends_range)
		site->way.scope = place.scope;
	else if (site->may_hide_callers)
		site->way.scope = 0;
	site->is_false = !has_place && (arrival == ARRIVAL_FROM_JAVA ||
					(arrival == ARRIVAL_FROM_OTHER &&
					 !follower->machine->follows_call(follower->probe, pc)));
}

/* Intrinsics share a few blobs. Up to JDK 24, the JVM publishes where many of them begin. */
static const char *name_routine(const struct follower *follower, uint64_t pc, uint64_t time_ns)
{
	const struct vm_layout *layout = follower->layout;
	struct probe probe = { follower->probe->memory, time_ns, false };
	const char *name = NULL;
	uint64_t nearest = 0;

	for (size_t i = 0; i < layout->stub_count; i++) {
		uint64_t entry = probe_word(&probe, layout->stubs[i].variable);

		if (entry >= follower->start && entry <= pc && entry > nearest) {
			nearest = entry;
			name = layout->stubs[i].name;
		}
	}
	return name && follow_is_in_stub(follower, nearest, pc) ? name : follower->blob->name;
}

static void describe_stub(struct follower *follower, uint64_t pc, enum arrival arrival,
			  struct site *site)
{
	bool is_return = arrival != ARRIVAL_INTERRUPTED;

	site->way = follow_code(follower, pc, is_return);
	/* The stubs that call the JVM's runtime have a frame of their blob's size there. */
	if (site->way.kind == WAY_UNKNOWN && is_return && follower->kind != BLOB_INTERPRETER)
		site->way = way_out_of_frame(follower->machine, follower->blob->frame_bytes);
	site->is_false = is_return && follower->kind != BLOB_INTERPRETER &&
			 !follower->machine->follows_call(follower->probe, pc);
}

static void describe(struct follower *follower, uint64_t pc, enum arrival arrival, uint64_t time_ns,
		     struct site *site)
{
	const struct code_blob *blob = follower->blob;

	if (blob->kind == BLOB_COMPILED && pc >= blob->call_stubs && pc < blob->handlers &&
	    arrival == ARRIVAL_INTERRUPTED) {
		/* Each has no frame, and leads from one of the method's calls to the callee. */
		follower->start = blob->call_stubs;
		follower->kind = BLOB_STUB;
		site->stub_name = "call of a method";
	} else if (blob->kind == BLOB_NATIVE_WRAPPER && !blob->frame_bytes) {
		follower->kind = BLOB_STUB;
		site->stub_name = "method handle";
	} else if (blob->role == STUB_ROUTINES) {
		site->stub_name = name_routine(follower, pc, time_ns);
	} else if (blob->kind == BLOB_STUB || blob->kind == BLOB_INTERPRETER) {
		site->stub_name = blob->name;
	}

	if (follower->kind == BLOB_COMPILED)
		describe_compiled(follower, pc, arrival, site);
	else
		describe_stub(follower, pc, arrival, site);
}

static bool list_calls(const struct follower *follower, struct arena *arena, struct site *site)
{
	struct scope_call scopes[MAX_INLINED_CALLS];
	struct java_call calls[MAX_INLINED_CALLS];

	scopes[0] = (struct scope_call){ site->blob->method, -1 };
	site->call_count = site->way.scope ? scopes_read(follower->probe, follower->layout,
							 site->blob, site->way.scope, scopes) :
					     1;
	for (size_t i = 0; i < site->call_count; i++)
		calls[i] = (struct java_call){ scopes[i].method, NULL, scopes[i].bci };
	site->calls = arena_copy(arena, calls, site->call_count * sizeof(*calls));
	return site->calls && site->call_count;
}

static uint64_t key_of(uint64_t pc, enum arrival arrival)
{
	return pc * ARRIVAL_KINDS + arrival;
}

static struct site *add_site(struct sites *sites, struct code_blob *blob, uint64_t pc,
			     enum arrival arrival, uint64_t time_ns)
{
	struct code_cache *code = sites->code;
	struct probe probe = blob_probe(code, blob);
	struct site site = { .key = key_of(pc, arrival), .blob = blob, .epoch = code->watch.epoch };
	struct follower follower = { sites->machine, code->layout, &probe,    blob,
				     blob->code,     blob->end,	   blob->kind };

	/* Such a blob gains more stubs while it lives. */
	if (blob->kind == BLOB_STUB && !blob->frame_bytes)
		probe.not_before_ns = time_ns;
	describe(&follower, pc, arrival, time_ns, &site);
	if (probe.failed || (!site.stub_name && !list_calls(&follower, code->arena, &site)))
		return NULL;

	struct site *kept = arena_copy(code->arena, &site, sizeof(site));
	struct hash_slot entry = { site.key, .pointer = kept };
	return kept && hash_map_put(&sites->by_address, entry) ? kept : NULL;
}

static struct site *find_or_add(struct sites *sites, uint64_t pc, enum arrival arrival,
				uint64_t time_ns)
{
	struct site *known = hash_map_get(&sites->by_address, key_of(pc, arrival)).pointer;
	if (known && !known->blob->missed_ns)
		return known;

	struct code_blob *blob = code_cache_find(sites->code, pc, time_ns);
	struct site *site = blob ? add_site(sites, blob, pc, arrival, time_ns) : NULL;

	/* What made no sense may have been the bytes of a later blob. */
	if (!site && blob && blob_needs_recheck(sites->code, blob) &&
	    code_cache_recheck(sites->code, &blob, 1, time_ns)) {
		blob = code_cache_find(sites->code, pc, time_ns);
		site = blob ? add_site(sites, blob, pc, arrival, time_ns) : NULL;
	}
	if (blob || !known)
		return site;
	/* Nothing has taken the freed blob's place. The site counts if it was read before that. */
	return time_ns < known->blob->missed_ns && known->epoch <= known->blob->seen_epoch ? known :
											     NULL;
}

/* A large program has more sites than the CPU's caches hold, so a walk mostly waits for memory. */
struct site *sites_find(struct sites *sites, uint64_t pc, enum arrival arrival, uint64_t time_ns,
			struct site *callee)
{
	struct site *site = callee ? callee->last_caller : NULL;

	if (!site || site->key != key_of(pc, arrival) || site->blob->missed_ns)
		site = find_or_add(sites, pc, arrival, time_ns);
	if (callee)
		callee->last_caller = site;
	if (site)
		__builtin_prefetch(site->calls);
	if (site && site->last_caller) {
		__builtin_prefetch(&site->last_caller->key);
		__builtin_prefetch(&site->last_caller->calls);
	}
	return site;
}
