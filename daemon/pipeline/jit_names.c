#include "daemon/pipeline/jit_names.h"

#include <errno.h>

#include "base/clock.h"
#include "daemon/pipeline/images.h"
#include "daemon/pipeline/runtimes.h"
#include "symbolizer/jit_files.h"

#define UNNAMED "[jit]"

enum {
	MAX_HELD_JITDUMPS = 32, /* For all processes. Any others are opened for each reading. */
	MIN_TABLE_BYTES = 256 << 10,
	MAX_THINNINGS = 4, /* In one reading. */
};

struct first_sight {
	uint64_t time_ns;
	uint32_t location;
};

struct jit_process {
	uint32_t serial;
	uint32_t runtime_path;
	struct jit_symbols symbols;
	struct jit_file_position perf_map;
	struct jit_file_position jitdump;
	int jitdump_fd; /* -1 unless it is held. */
	bool refused; /* A file was there, but was not to be read, or not to its end. */
	uint64_t read_ns;
	VECTOR(struct first_sight) sights;
};

static const char *find_runtime(const struct process *process)
{
	const char *found = UNNAMED;

	for (size_t i = 0; i < process->space.count; i++) {
		const struct mapped_file *file = address_space_at(&process->space, i)->file;
		const struct runtime *runtime = file ? runtime_of_path(file->path) : NULL;

		if (runtime && !runtime->is_interpreter)
			return file->path;
		if (runtime)
			found = file->path;
	}
	return found;
}

static void release_jitdump(struct jit_names *names, struct jit_process *jit)
{
	names->held_jitdumps -= jit->jitdump_fd >= 0;
	fd_release(&jit->jitdump_fd);
}

/*
 * Its tail is often written at the exit, when a container's files go out of reach. Holding it
 * blocks no umount that the process's own mapping of it does not.
 */
static int read_jitdump(struct jit_names *names, struct process *process, uint64_t time_ns)
{
	struct jit_process *jit = process->jit;
	SCOPED(fd) int fd = -ENOENT;

	if (process->space.jitdump)
		fd = images_open_raw(names->access, &process->task, process->space.jitdump);
	if (fd >= 0)
		release_jitdump(names, jit);
	if (fd >= 0 && names->held_jitdumps < MAX_HELD_JITDUMPS) {
		jit->jitdump_fd = fd_move(&fd);
		names->held_jitdumps++;
	}

	jit->jitdump.clock_offset_ns = process->task.ids.clock_offset_ns;

	int source = jit->jitdump_fd >= 0 ? jit->jitdump_fd : fd;
	return source < 0 ? source : jitdump_read(source, time_ns, &jit->jitdump, &jit->symbols);
}

static void read_until_full(struct jit_names *names, struct process *process, uint64_t previous_ns)
{
	struct jit_process *jit = process->jit;

	/* A runtime that writes both says the same in each, and the jitdump has times. */
	int rc = read_jitdump(names, process, previous_ns);
	if (rc < 0 || jit->jitdump.offset == 0) {
		SCOPED(fd)
		int fd =
			target_open(names->access, &(struct file_request){ .kind = FILE_PERF_MAP,
									   .task = process->task });
		jit->refused = rc < 0 && rc != -ENOENT;
		rc = fd < 0 ? fd : perf_map_read(fd, previous_ns, &jit->perf_map, &jit->symbols);
	}
	jit->refused |= rc < 0 && rc != -ENOENT;
}

/* A process may have half of the room that the others leave, so that none crowds out the rest. */
static void read_files(struct jit_names *names, struct process *process)
{
	struct jit_process *jit = process->jit;
	size_t others = names->memory - jit_symbols_memory(&jit->symbols);
	uint64_t previous_ns = jit->read_ns;

	jit->read_ns = clock_ns(CLOCK_MONOTONIC);
	if (others + MIN_TABLE_BYTES > names->max_memory) {
		jit->refused = true;
		return;
	}

	jit->symbols.max_bytes = (names->max_memory - others + MIN_TABLE_BYTES) / 2;
	read_until_full(names, process, previous_ns);
	for (int turn = 0; turn < MAX_THINNINGS && jit_symbols_is_full(&jit->symbols) &&
			   jit_symbols_thin(&jit->symbols);
	     turn++) {
		/* Locations are known by the numbers of their names, which have changed. */
		jit->serial = ++names->last_serial;
		activity_step(names->access->activity, PATIENCE_USUAL);
		read_until_full(names, process, previous_ns);
	}
	names->memory = others + jit_symbols_memory(&jit->symbols);
}

static struct location_name name_of(const struct jit_process *jit, uint32_t name)
{
	if (name)
		return (struct location_name){ jit_symbols_name(&jit->symbols, name), FRAME_JIT,
					       NAME_KNOWN };
	return (struct location_name){ UNNAMED, FRAME_JIT,
				       jit->refused ? NAME_JIT_FILE_REFUSED : NAME_NO_JIT_SYMBOL };
}

uint32_t jit_location(struct jit_names *names, struct process *process, uint64_t runtime_addr,
		      uint64_t time_ns)
{
	struct profile *profile = names->locations->profile;

	if (!process->jit) {
		process->jit = calloc(1, sizeof(*process->jit));
		if (!process->jit)
			return 0;
		process->jit->jitdump_fd = -1;
		process->jit->serial = ++names->last_serial;
	}

	struct jit_process *jit = process->jit;
	if (!jit->runtime_path)
		jit->runtime_path = profile_add_string(profile, find_runtime(process));
	if (time_ns > jit->read_ns)
		read_files(names, process);

	uint32_t name = jit_symbols_find(&jit->symbols, runtime_addr, time_ns);
	struct location_key key = { SPACE_JIT, runtime_addr, (uint64_t)jit->serial << 32 | name };
	uint32_t location = locations_find(names->locations, key);
	if (location)
		return location;

	location = locations_add(names->locations, key, "", name_of(jit, name));
	if (!location || !vector_push(&jit->sights, (struct first_sight){ time_ns, location }))
		return 0;
	profile_location(profile, location)->binary = jit->runtime_path;
	return location;
}

void jit_names_refresh(struct jit_names *names, struct process *process)
{
	struct jit_process *jit = process->jit;
	if (!jit || !jit->sights.count)
		return;

	read_files(names, process);
	for (size_t i = 0; i < jit->sights.count; i++) {
		struct first_sight sight = jit->sights.items[i];
		uint64_t runtime_addr = locations_key(names->locations, sight.location)->address;

		locations_rename(
			names->locations, sight.location,
			name_of(jit, jit_symbols_find(&jit->symbols, runtime_addr, sight.time_ns)));
	}
	jit->sights.count = 0;
	activity_rest(names->access->activity);
}

void jit_names_forget_locations(struct process *process)
{
	if (process->jit)
		process->jit->runtime_path = process->jit->sights.count = 0;
}

void jit_names_settle(struct jit_names *names, struct process *process)
{
	struct jit_process *jit = process->jit;
	if (!jit)
		return;

	jit_names_refresh(names, process);
	names->memory -= jit_symbols_memory(&jit->symbols);
	release_jitdump(names, jit);
	jit_symbols_deinit(&jit->symbols);
	vector_deinit(&jit->sights);
	free(MOVE(process->jit));
}
