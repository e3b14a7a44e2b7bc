#include "runtimes/hotspot/methods.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/clock.h"
#include "base/prefix.h"
#include "runtimes/hotspot/names.h"

enum {
	MAX_LINES = 16384, /* A method has at most 64 KiB of bytecode. */
	HAS_LINE_TABLE = 1, /* Among the flags of a `ConstMethod`. */
	FIRST_INVOKE = 182, /* invokevirtual, invokespecial, invokestatic and invokeinterface. */
	LAST_INVOKE = 185,
};

/* For this long after the last look, a JVM that exits is taken to have unloaded nothing. */
#define LAST_MOMENTS_NS NS_PER_SECOND

void java_methods_clear(struct java_methods *methods)
{
	hash_map_deinit(&methods->methods);
	hash_map_deinit(&methods->classes);
}

/* Whether it is known, without another look, to have stayed up to the time. */
static bool has_stayed(const struct jvm_memory *memory, const struct sighting *sighting,
		       uint64_t time_ns)
{
	if (time_ns <= sighting->until_ns)
		return true;
	if (sighting->open_epoch != memory->unload_epoch)
		return false;
	return time_ns <= memory->answered_ns ||
	       (memory->failure && time_ns <= memory->answered_ns + LAST_MOMENTS_NS &&
		memory->no_unloads_since_ns + LAST_MOMENTS_NS < memory->answered_ns);
}

/*
 * A class is counted as unloaded before its memory is freed, so it may be found there and yet be
 * dead. Only a sample from after the last unloading shows that it will stay until the next.
 */
static void note_sighting(const struct jvm_memory *memory, struct sighting *sighting,
			  uint64_t time_ns)
{
	if (sighting->until_ns < time_ns)
		sighting->until_ns = time_ns;
	if (time_ns >= memory->no_unloads_since_ns)
		sighting->open_epoch = memory->unload_epoch;
}

static uint64_t read_constant(struct probe *probe, const struct vm_layout *layout, uint64_t pool,
			      uint16_t index)
{
	return probe_word(probe, pool + vm_at(layout, SIZE_OF_POOL) + index * sizeof(uint64_t));
}

static char *read_constant_text(struct probe *probe, const struct vm_layout *layout, uint64_t pool,
				uint16_t index, char out[VM_SYMBOL_SIZE])
{
	return vm_read_symbol(probe, layout, read_constant(probe, layout, pool, index), out);
}

static const char *keep_text(struct java_methods *methods, const char *text)
{
	return arena_copy(methods->arena, text, strlen(text) + 1);
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
	return XXH3_64bits_withSeed(text, strlen(text), seed);
}

/* Returns NULL if memory runs out. */
static void *keep(struct java_methods *methods, struct hash_map *map, uint64_t address,
		  const void *item, size_t size)
{
	void *kept = arena_copy(methods->arena, item, size);

	return kept && hash_map_put(map, (struct hash_slot){ address, .pointer = kept }) ? kept :
											   NULL;
}

static struct java_class *add_class(struct java_methods *methods, struct probe *probe,
				    uint64_t pool, char name[VM_SYMBOL_SIZE])
{
	const struct vm_layout *layout = methods->layout;
	struct java_class class = { .pool = pool, .identity = hash_text(name, 0) };
	uint16_t file_index =
		vm_has(layout, POOL_FILE_INDEX) ?
			vm_read(probe, layout, pool, POOL_FILE_INDEX) :
			vm_read(probe, layout, vm_read(probe, layout, pool, POOL_HOLDER),
				CLASS_FILE_INDEX);
	char file[VM_SYMBOL_SIZE] = "";

	if (file_index)
		read_constant_text(probe, layout, pool, file_index, file);
	if (probe->failed)
		return NULL;
	java_class_name_make_lasting(name);
	/*
	 * The JVM counts a class as loaded only when it has built all of it, so the count may not
	 * show this one yet. But a class in another's place proves that memory has been reused.
	 */
	class.sighting.from_ns = hash_map_get(&methods->classes, pool).pointer ?
					 methods->memory->no_unloads_since_ns :
					 methods->memory->no_reuse_since_ns;
	class.name = keep_text(methods, name);
	class.file = keep_text(methods, file);
	return class.name && class.file ?
		       keep(methods, &methods->classes, pool, &class, sizeof(class)) :
		       NULL;
}

/* A freed loader may look like any, so a verdict counts only if the loader is known to be alive. */
static void judge_loader(struct java_methods *methods, struct probe probe, struct java_class *class,
			 uint64_t holder)
{
	const struct jvm_memory *memory = methods->memory;
	struct lasting_loaders *loaders = &methods->loaders;

	if (class->is_loader_judged)
		return;

	uint64_t loader = vm_read(&probe, methods->layout, holder, CLASS_LOADER);
	bool ran_since_unloading = probe.not_before_ns >= memory->no_unloads_since_ns;
	bool would_lose_names = class->sighting.from_ns < memory->no_reuse_since_ns;

	if (ran_since_unloading)
		loaders_note_live(loaders, probe, methods->layout, loader);
	else if (would_lose_names)
		loaders_seek(loaders, probe, methods->layout, loader);
	class->is_lasting = loaders_include(loaders, loader);
	class->is_loader_judged = class->is_lasting || ran_since_unloading;
}

/* The probe is as fresh as the sample. */
static struct java_class *find_class(struct java_methods *methods, struct probe *probe,
				     uint64_t pool)
{
	const struct vm_layout *layout = methods->layout;
	struct java_class *class = hash_map_get(&methods->classes, pool).pointer;
	char name[VM_SYMBOL_SIZE];

	if (class && has_stayed(methods->memory, &class->sighting, probe->not_before_ns))
		return class;

	uint64_t holder = vm_read(probe, layout, pool, POOL_HOLDER);
	vm_read_symbol(probe, layout, vm_read(probe, layout, holder, CLASS_NAME), name);
	if (probe->failed)
		return NULL;
	if (!class || class->identity != hash_text(name, 0))
		class = add_class(methods, probe, pool, name);
	if (!class)
		return NULL;
	judge_loader(methods, *probe, class, holder);

	/* Even if it is at its address as before, another may have run there in between. */
	uint64_t sure_from_ns = class->is_lasting ? methods->memory->no_uncounted_reuse_since_ns :
						    methods->memory->no_reuse_since_ns;
	if (class->sighting.from_ns < sure_from_ns)
		class->sighting.from_ns = sure_from_ns;
	note_sighting(methods->memory, &class->sighting, probe->not_before_ns);
	return class;
}

static int32_t read_difference(struct probe *probe, const struct vm_layout *layout,
			       uint64_t *address)
{
	uint32_t packed = vm_read_packed(probe, layout, address);

	return (int32_t)(packed >> 1 ^ -(packed & 1));
}

/*
 * The table follows the bytecode. Each byte holds the steps of the index and of the line; 0 ends
 * the table, and 0xff says that the two steps follow in full. Returns the number of rows.
 */
static uint32_t read_lines(struct probe *probe, const struct vm_layout *layout, uint64_t address,
			   struct java_line out[MAX_LINES])
{
	struct java_line row = { 0 };
	uint32_t count = 0;

	for (uint8_t steps; count < MAX_LINES && (steps = probe_number(probe, address++, 1));) {
		row.bci += steps == UINT8_MAX ? (uint16_t)read_difference(probe, layout, &address) :
						steps >> 3;
		row.line += steps == UINT8_MAX ?
				    (uint16_t)read_difference(probe, layout, &address) :
				    steps & 7;
		out[count++] = row;
	}
	return count < MAX_LINES ? count : 0;
}

static struct java_method *read_method(struct java_methods *methods, uint64_t address,
				       struct java_method *former, uint64_t time_ns)
{
	const struct vm_layout *layout = methods->layout;
	struct probe probe = { methods->memory, time_ns, false };
	struct java_method method = { .address = address };
	struct java_line lines[MAX_LINES];
	char name[VM_SYMBOL_SIZE];

	uint64_t constant_part = vm_read(&probe, layout, address, METHOD_CONSTANT_PART);
	uint64_t pool = vm_read(&probe, layout, constant_part, CONSTANT_PART_POOL);
	method.bytecode = constant_part + vm_at(layout, SIZE_OF_CONSTANT_PART);
	method.bytecode_size = vm_read(&probe, layout, constant_part, CONSTANT_PART_CODE_SIZE);
	read_constant_text(&probe, layout, pool,
			   vm_read(&probe, layout, constant_part, CONSTANT_PART_NAME_INDEX), name);
	if (methods->wants_lines &&
	    (vm_read(&probe, layout, constant_part, CONSTANT_PART_FLAGS) & HAS_LINE_TABLE))
		method.line_count =
			read_lines(&probe, layout, method.bytecode + method.bytecode_size, lines);
	/* Last, so that an unloading during the reads above counts against the class. */
	method.class = probe.failed ? NULL : find_class(methods, &probe, pool);
	if (!method.class)
		return NULL;

	size_t line_bytes = method.line_count * sizeof(*lines);
	uint64_t names = hash_text(name, hash_text(method.class->name, 0));
	method.key = XXH3_64bits_withSeed(lines, line_bytes, hash_text(method.class->file, names));
	if (former && former->class == method.class && former->key == method.key &&
	    former->bytecode == method.bytecode)
		return former;

	/* If another method of a class of this name was here, the class has been loaded anew. */
	if (former) {
		method.sighting.from_ns = methods->memory->no_unloads_since_ns;
		former->is_replaced = true;
	}
	method.name = keep_text(methods, name);
	method.lines = arena_copy(methods->arena, lines, line_bytes);
	methods->last_new_ns = time_ns;
	return method.name && method.lines ?
		       keep(methods, &methods->methods, address, &method, sizeof(method)) :
		       NULL;
}

struct java_method *java_method_find(struct java_methods *methods, uint64_t address,
				     struct java_method *known, uint64_t time_ns)
{
	struct java_method *method = known && !known->is_replaced ?
					     known :
					     hash_map_get(&methods->methods, address).pointer;

	if (method && has_stayed(methods->memory, &method->sighting, time_ns))
		return method;
	method = read_method(methods, address, method, time_ns);
	if (method)
		note_sighting(methods->memory, &method->sighting, time_ns);
	return method;
}

uint32_t java_method_line(const struct java_method *method, int32_t bci)
{
	const struct java_line *best = NULL;

	if (bci < 0)
		return 0;
	/* The rows are in no order. This picks among equal ones as the JVM does. */
	for (const struct java_line *row = method->lines; row < method->lines + method->line_count;
	     row++) {
		if (row->bci == bci)
			return row->line;
		if (row->bci < bci && (!best || row->bci >= best->bci))
			best = row;
	}
	return best ? best->line : 0;
}

/* The JVM rewrites a call's operand into an index of its own, whose entry has the original. */
static uint16_t read_called_constant(struct probe *probe, const struct vm_layout *layout,
				     uint64_t pool, uint16_t operand)
{
	uint64_t cache = vm_read(probe, layout, pool, POOL_CACHE);
	uint64_t entries = vm_has(layout, POOL_CACHE_METHOD_ENTRIES) ?
				   vm_read(probe, layout, cache, POOL_CACHE_METHOD_ENTRIES) +
					   sizeof(uint64_t) :
				   cache + vm_at(layout, SIZE_OF_POOL_CACHE);

	return vm_read(probe, layout, entries + operand * vm_at(layout, SIZE_OF_CACHE_ENTRY),
		       CACHE_ENTRY_POOL_INDEX);
}

enum call_check java_method_check_call(struct java_methods *methods,
				       const struct java_method *caller, int32_t bci,
				       const struct java_method *callee)
{
	const struct vm_layout *layout = methods->layout;
	struct probe probe = { methods->memory, caller->sighting.until_ns, false };
	uint64_t pool = caller->class->pool;
	char name[VM_SYMBOL_SIZE];

	if (bci < 0 || bci >= caller->bytecode_size)
		return CALL_IS_UNKNOWN;

	uint8_t opcode = probe_number(&probe, caller->bytecode + bci, 1);
	if (opcode < FIRST_INVOKE || opcode > LAST_INVOKE)
		return CALL_IS_UNKNOWN;

	/*
	 * The pool's constant for the called method has, in its high half, the index of a second
	 * constant: a name and type. The low half of that one is the index of the name.
	 */
	uint16_t operand = probe_number(&probe, caller->bytecode + bci + 1, sizeof(operand));
	uint16_t called = read_called_constant(&probe, layout, pool, operand);
	uint16_t name_and_type = read_constant(&probe, layout, pool, called) >> 16;
	read_constant_text(&probe, layout, pool, read_constant(&probe, layout, pool, name_and_type),
			   name);
	if (probe.failed)
		return CALL_IS_UNKNOWN;
	if (strcmp(name, callee->name) == 0)
		return CALL_MATCHES;
	/* These belong to method handles, and lead to a method of any name. */
	return after_prefix(name, "linkTo") || after_prefix(name, "invoke") ? CALL_IS_UNKNOWN :
									      CALL_DIFFERS;
}
