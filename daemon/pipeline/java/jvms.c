#include "daemon/pipeline/java/jvms.h"

#include <errno.h>

#include "runtimes/hotspot/hotspot.h"

enum {
	MAX_JVMS = 256,
	/* The waits between two reads, in periods of sampling. */
	PERIODS_WHILE_REPLACING = 4,
	PERIODS_WHILE_NEW = 50,
	/* The first look takes earlier unloadings for a new one. That is no reason to hurry. */
	EPOCH_AFTER_FIRST_LOOK = 2,
};

#define USUAL_WAIT_NS (250 * NS_PER_MS)
#define SHORTEST_WAIT_NS (2 * NS_PER_MS)
/* How long a JVM counts as new, as replacing classes, or as running after it last did so. */
#define STAYS_NEW_NS NS_PER_SECOND
#define STAYS_REPLACING_NS (3 * NS_PER_SECOND)
#define STAYS_RUNNING_NS (4 * NS_PER_SECOND)
#define IDLE_POLL_NS (2 * NS_PER_SECOND)
/* A child that has not called exec by then may run Java code of its own. */
#define STAYS_LIKE_PARENT_NS NS_PER_SECOND

static int read_pieces(void *context, const struct memory_pieces *pieces,
		       struct piece_contents *out)
{
	const struct target_jvm *target = context;

	return target->access->read_runtime(target->access->context, &target->task,
					    target->code_address, pieces, out);
}

static void free_target(struct target_jvm *target)
{
	if (target)
		jvm_clear(&target->jvm);
	free(target);
}

static void forget(struct jvms *jvms, uint32_t pid)
{
	free_target(hash_map_get(&jvms->by_pid, pid).pointer);
	hash_map_remove(&jvms->by_pid, pid);
}

static struct target_jvm *add(struct jvms *jvms, const struct task_ref *task,
			      const struct found_runtime *runtime)
{
	if (jvms->by_pid.count >= MAX_JVMS)
		return NULL;
	jvms->pages = jvms->pages ?: page_cache_new(jvms->page_bytes);

	SCOPED(heap) struct target_jvm *target = malloc(sizeof(*target));
	if (!jvms->pages || !target ||
	    !hash_map_put(&jvms->by_pid, (struct hash_slot){ task->ids.pid, .pointer = target }))
		return NULL;

	*target = (struct target_jvm){ .access = jvms->access,
				       .task = *task,
				       .code_address = runtime->code_address,
				       .added_ns = clock_ns(CLOCK_MONOTONIC) };
	target->sampled_ns = target->added_ns;
	jvm_init(&target->jvm,
		 &(struct jvm_setup){ &runtime->recipe,
				      runtime->code_address - runtime->recipe.code_vaddr,
				      { read_pieces, target },
				      jvms->pages,
				      jvms->wants_lines });
	return MOVE(target);
}

bool jvms_expect(struct jvms *jvms, const struct task_ref *task,
		 const struct found_runtime *runtime)
{
	if (!jvms->access || hash_map_get(&jvms->by_pid, task->ids.pid).pointer)
		return false;

	struct target_jvm *target = add(jvms, task, runtime);
	return target && jvm_catch_up(&target->jvm, clock_ns(CLOCK_MONOTONIC)) == 0;
}

/* A JVM that only computes has no frame in its own binary, so that is sought by its name. */
static struct interpreter seek_binary(struct process_code *code)
{
	struct process *process = code->process;
	struct interpreter found = { 0 };

	if (process->has_sought_jvm)
		return found;
	process->has_sought_jvm = true;
	for (size_t i = 0; i < process->space.count && !found.image; i++) {
		const struct mapping *mapping = address_space_at(&process->space, i);

		if (mapping->kind == MAPPING_FILE &&
		    strcmp(basename(mapping->file->path), hotspot_runtime.file_pattern) == 0)
			found = interpreter_in_region(
				process_code_find(code, mapping->region.start), &hotspot_runtime);
	}
	return found;
}

/* One that has left the target's cgroups for a while was refused as if it had exited. */
static bool has_come_back(const struct target_jvm *target, uint64_t time_ns)
{
	const struct jvm_memory *memory = &target->jvm.memory;

	return memory->failure == -ESRCH &&
	       time_ns > (memory->answered_ns ?: target->added_ns) + STAYS_RUNNING_NS;
}

struct target_jvm *jvms_find(struct jvms *jvms, struct process_code *code, struct interpreter seen)
{
	struct process *process = code->process;
	struct target_jvm *target = hash_map_get(&jvms->by_pid, process->task.ids.pid).pointer;

	if (target && has_come_back(target, code->time_ns)) {
		jvms_end_program(jvms, process);
		target = NULL;
	}
	if (!target || !process->has_sought_jvm) {
		struct interpreter found = seen.image ? seen : seek_binary(code);
		if (!found.image)
			return NULL;

		/* One that was only expected may be of an earlier process with this ID. */
		process->has_sought_jvm = true;
		if (!target || target->code_address != found.code_address) {
			forget(jvms, process->task.ids.pid);
			target = add(jvms, &process->task,
				     &(struct found_runtime){ found.code_address,
							      found.image->build.recipe });
		}
	}
	if (target) {
		target->task = process->task;
		target->sampled_ns = code->time_ns;
		jvms->sampled_pid = process->task.ids.pid;
		jvm_catch_up(&target->jvm, code->time_ns);
	}
	process->java_refusal = target ? target->jvm.state : -ENOMEM;
	return process->java_refusal ? NULL : target;
}

struct target_jvm *jvms_find_parent(struct jvms *jvms, const struct process_code *code)
{
	const struct process *child = code->process;
	if (!child->forked_ns || code->time_ns > child->forked_ns + STAYS_LIKE_PARENT_NS)
		return NULL;

	struct target_jvm *parent = hash_map_get(&jvms->by_pid, child->task.ancestors[0]).pointer;
	return parent && jvm_catch_up(&parent->jvm, code->time_ns) == 0 ? parent : NULL;
}

void jvms_end_program(struct jvms *jvms, struct process *process)
{
	/* A command's JVM may be expected before the record of its exec has been applied. */
	if (process->has_sought_jvm)
		forget(jvms, process->task.ids.pid);
	process->has_sought_jvm = false;
	process->java_refusal = 0;
}

struct census {
	size_t bytes;
	struct jvm *largest;
};

static bool measure(void *pointer, void *context)
{
	struct jvm *jvm = &((struct target_jvm *)pointer)->jvm;
	struct census *census = context;

	census->bytes += jvm_memory_used(jvm);
	if (!census->largest || jvm_memory_used(jvm) > jvm_memory_used(census->largest))
		census->largest = jvm;
	return false;
}

static bool empty(void *pointer, void *context)
{
	(void)context;
	jvm_clear(&((struct target_jvm *)pointer)->jvm);
	return false;
}

void jvms_empty(struct jvms *jvms)
{
	hash_map_sweep(&jvms->by_pid, empty, NULL);
}

void jvms_renew(struct jvms *jvms, size_t min_bytes, uint64_t calm_since_ns)
{
	for (size_t i = 0; i < jvms->by_pid.capacity; i++) {
		struct target_jvm *target = jvms->by_pid.slots[i].pointer;

		if (target && jvm_memory_used(&target->jvm) > min_bytes &&
		    target->jvm.memory.no_reuse_since_ns < calm_since_ns)
			jvm_clear(&target->jvm);
	}
}

void jvms_trim(struct jvms *jvms)
{
	struct target_jvm *sampled = hash_map_get(&jvms->by_pid, jvms->sampled_pid).pointer;
	struct census census = { 0 };

	if (!sampled || jvm_memory_used(&sampled->jvm) == sampled->measured_bytes)
		return;
	hash_map_sweep(&jvms->by_pid, measure, &census);
	if (census.bytes > jvms->max_bytes)
		jvm_clear(census.largest);
	sampled->measured_bytes = jvm_memory_used(&sampled->jvm);
}

struct watch {
	uint64_t now_ns;
	uint64_t period_ns;
	uint64_t wait_ns;
};

static uint64_t wait_for(const struct target_jvm *target, const struct watch *watch)
{
	const struct jvm *jvm = &target->jvm;
	uint64_t now_ns = watch->now_ns, periods = 0;

	if (now_ns > target->sampled_ns + STAYS_RUNNING_NS || (jvm->state && jvm->state != -EAGAIN))
		return UINT64_MAX;
	if (jvm->memory.unload_epoch > EPOCH_AFTER_FIRST_LOOK &&
	    now_ns < jvm->memory.no_reuse_since_ns + STAYS_REPLACING_NS)
		periods = PERIODS_WHILE_REPLACING;
	else if (jvm->state || now_ns < jvm->code.last_new_ns + STAYS_NEW_NS ||
		 now_ns < jvm->methods.last_new_ns + STAYS_NEW_NS)
		periods = PERIODS_WHILE_NEW;

	uint64_t wait_ns = periods * watch->period_ns;
	if (!periods || wait_ns > USUAL_WAIT_NS || jvm->memory.failure)
		return USUAL_WAIT_NS;
	return wait_ns > SHORTEST_WAIT_NS ? wait_ns : SHORTEST_WAIT_NS;
}

/* Without samples too: the sooner an unloading is noticed, the fewer samples it puts in doubt. */
static bool watch_one(void *pointer, void *context)
{
	struct target_jvm *target = pointer;
	struct watch *watch = context;
	uint64_t wait_ns = wait_for(target, watch);

	jvm_catch_up(&target->jvm,
		     watch->now_ns - (wait_ns < USUAL_WAIT_NS ? wait_ns / 2 : IDLE_POLL_NS));
	if (wait_ns < watch->wait_ns)
		watch->wait_ns = wait_ns;
	if (target->jvm.memory.failure != -ESRCH || wait_ns != UINT64_MAX ||
	    watch->now_ns < target->sampled_ns + STAYS_RUNNING_NS)
		return false;
	free_target(target);
	return true;
}

uint64_t jvms_keep_watch(struct jvms *jvms, uint64_t period_ns)
{
	struct watch watch = { clock_ns(CLOCK_MONOTONIC), period_ns, UINT64_MAX };

	hash_map_sweep(&jvms->by_pid, watch_one, &watch);
	return watch.wait_ns;
}
