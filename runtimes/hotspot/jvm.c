#include "runtimes/hotspot/jvm.h"

#include <elf.h>
#include <errno.h>

#include "base/clock.h"
#include "runtimes/hotspot/counters.h"

enum {
	EAGER_TRIES = 64, /* A JVM that is starting needs fewer. */
	/* After those, a wait is this many times as long as the try before it. */
	WAIT_PER_TRY = 50,
};

void jvm_init(struct jvm *jvm, const struct jvm_setup *setup)
{
	*jvm = (struct jvm){
		.recipe = *setup->recipe,
		.bias = setup->bias,
		.state = -EAGAIN,
		.memory = { setup->reader, setup->cache, .owner = ++setup->cache->last_owner },
		.code = { &jvm->memory, &jvm->layout, .arena = &jvm->arena },
		.methods = { &jvm->memory, &jvm->layout, &jvm->arena,
			     .wants_lines = setup->wants_lines },
		.sites = { &jvm->code, .machine = &jvm->machine },
	};
}

void jvm_clear(struct jvm *jvm)
{
	hash_map_deinit(&jvm->sites.by_address);
	java_methods_clear(&jvm->methods);
	code_cache_clear(&jvm->code);
	arena_deinit(&jvm->arena);
}

size_t jvm_memory_used(const struct jvm *jvm)
{
	size_t slots = jvm->sites.by_address.capacity + jvm->code.blobs.capacity +
		       jvm->methods.methods.capacity + jvm->methods.classes.capacity;

	return sizeof(*jvm) + jvm->arena.memory + slots * sizeof(struct hash_slot);
}

static int read_tables(struct jvm *jvm)
{
	struct probe probe = { &jvm->memory, clock_ns(CLOCK_MONOTONIC), false };
	int rc = vm_layout_read(&probe, &jvm->recipe, jvm->bias, &jvm->layout);

	if (rc < 0)
		return rc;
	jvm->call_stub_return = vm_read(&probe, &jvm->layout, 0, VM_CALL_STUB_RETURN);
	jvm->machine = jvm->recipe.hotspot.machine == EM_AARCH64 ?
			       jvm_machine_aarch64(jvm->layout.version) :
			       jvm_machine_x86_64(jvm->layout.version);
	if (jvm->machine.adapt)
		jvm->machine.adapt(&jvm->machine, probe, jvm->call_stub_return);
	return code_cache_start(&jvm->code, &probe) && jvm_watch_unloading(&probe, &jvm->layout) ?
		       0 :
		       -EAGAIN;
}

static void try_tables(struct jvm *jvm)
{
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	int rc = read_tables(jvm);

	jvm->state = jvm->memory.failure ?: rc;
	jvm->next_try_ns = clock_ns(CLOCK_MONOTONIC);
	if (++jvm->tries > EAGER_TRIES)
		jvm->next_try_ns += WAIT_PER_TRY * (jvm->next_try_ns - start_ns);
}

int jvm_catch_up(struct jvm *jvm, uint64_t time_ns)
{
	jvm_memory_rest(&jvm->memory);
	if (jvm->state == -EAGAIN && time_ns >= jvm->next_try_ns)
		try_tables(jvm);
	if (jvm->state == 0 && time_ns >= jvm->code.watch.polled_ns)
		code_watch_poll(&jvm->code.watch);
	return jvm->state;
}
