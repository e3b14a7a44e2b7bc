#include "daemon/pipeline/jit_names.h"

#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/values.h"
#include "daemon/pipeline/images.h"
#include "daemon/pipeline/named_runtimes.h"
#include "output/language_view.h"
#include "symbolizer/jit_files.h"

#define STALL_NS NS_PER_SECOND /* A runtime that writes both files does so within this time. */
#define OLD_MAP_NS (10 * NS_PER_SECOND)

enum {
	MAX_HELD_JITDUMPS = 32, /* For all processes. Any others are opened for each reading. */
	MIN_TABLE_BYTES = 256 << 10,
	MAX_THINNINGS = 4, /* In one reading. */
	MAX_LOGGED_OLD_MAPS = 16,
};

struct first_sight {
	uint64_t time_ns;
	uint32_t location;
};

struct jit_file {
	/* Locations are known by the numbers of their names, so this changes whenever those do. */
	uint32_t serial;
	struct jit_file_position position;
	struct jit_symbols symbols;
};

struct found_name {
	const struct jit_file *file;
	uint32_t number; /* Zero if there is none. */
};

struct jit_process {
	uint32_t runtime_path;
	struct jit_file perf_map;
	struct jit_file jitdump;
	int jitdump_fd; /* -1 unless it is held. */
	bool refused; /* A file was there, but was not to be read, or not to its end. */
	bool lists_code_as_made; /* Then a map that has not grown for long is still up to date. */
	bool has_logged_old_map;
	bool has_counted_old_map;
	uint64_t first_sample_ns; /* Since 1970, as files' times are. */
	uint64_t read_ns;
	VECTOR(struct first_sight) sights;
};

static const char *find_runtime(const struct process *process)
{
	const char *found = UNNAMED_JIT_NAME;

	for (size_t i = 0; i < process->space.count; i++) {
		const struct mapped_file *file = address_space_at(&process->space, i)->file;
		const struct named_runtime *runtime = file ? runtime_of_path(file->path) : NULL;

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

	struct jit_file *file = &jit->jitdump;
	int source = jit->jitdump_fd >= 0 ? jit->jitdump_fd : fd;

	file->position.clock_offset_ns = process->task.ids.clock_offset_ns;
	return source < 0 ? source : jitdump_read(source, time_ns, &file->position, &file->symbols);
}

/* By how much the perf map's last change came before the process's first sample. */
static uint64_t perf_map_age_ns(const struct jit_process *jit)
{
	uint64_t modified_ns = jit->perf_map.position.modified_ns;

	return modified_ns && modified_ns < jit->first_sample_ns ?
		       jit->first_sample_ns - modified_ns :
		       0;
}

static int read_perf_map(struct jit_names *names, struct process *process, uint64_t time_ns)
{
	struct jit_file *file = &process->jit->perf_map;
	bool was_old = perf_map_age_ns(process->jit) > OLD_MAP_NS;
	SCOPED(fd)
	int fd = target_open(names->access, &(struct file_request){ .kind = FILE_PERF_MAP,
								    .task = process->task });
	int rc = fd < 0 ? fd : perf_map_read(fd, time_ns, &file->position, &file->symbols);

	if (fd < 0 || !was_old || !file->position.was_rewritten)
		return rc;

	/* A new list of all code is nearer to the truth than the old one, even for past samples. */
	size_t max_bytes = file->symbols.max_bytes;
	jit_symbols_deinit(&file->symbols);
	*file = (struct jit_file){ .serial = ++names->last_serial, .symbols.max_bytes = max_bytes };
	return perf_map_read(fd, 0, &file->position, &file->symbols);
}

/* A file may have half of the room that the others leave, so that none crowds out the rest. */
static void read_file(struct jit_names *names, struct process *process, struct jit_file *file,
		      uint64_t previous_ns)
{
	int (*read)(struct jit_names *, struct process *, uint64_t) =
		file == &process->jit->jitdump ? read_jitdump : read_perf_map;
	size_t others = names->memory - jit_symbols_memory(&file->symbols);

	if (others + MIN_TABLE_BYTES > names->max_memory) {
		process->jit->refused = true;
		names->times_full++;
		return;
	}

	file->symbols.max_bytes = (names->max_memory - others + MIN_TABLE_BYTES) / 2;
	int rc = read(names, process, previous_ns);
	for (int turn = 0; turn < MAX_THINNINGS && jit_symbols_is_full(&file->symbols) &&
			   jit_symbols_thin(&file->symbols);
	     turn++) {
		file->serial = ++names->last_serial;
		names->times_full++;
		activity_step(names->access->activity, PATIENCE_USUAL);
		rc = read(names, process, previous_ns);
	}
	process->jit->refused |= rc < 0 && rc != -ENOENT;
	names->memory = others + jit_symbols_memory(&file->symbols);
}

static void read_files(struct jit_names *names, struct process *process)
{
	struct jit_process *jit = process->jit;
	uint64_t previous_ns = jit->read_ns;

	jit->read_ns = clock_ns(CLOCK_MONOTONIC);
	jit->refused = false;
	read_file(names, process, &jit->jitdump, previous_ns);
	read_file(names, process, &jit->perf_map, previous_ns);
}

static struct found_name find_in(const struct jit_file *file, uint64_t runtime_addr,
				 uint64_t time_ns)
{
	return (struct found_name){ file, jit_symbols_find(&file->symbols, runtime_addr, time_ns) };
}

/* A jitdump has times, so it comes first unless it had stopped and the perf map has gone on. */
static struct found_name find_name(const struct jit_process *jit, uint64_t runtime_addr,
				   uint64_t time_ns)
{
	struct found_name dumped = find_in(&jit->jitdump, runtime_addr, time_ns);
	struct found_name mapped = find_in(&jit->perf_map, runtime_addr, time_ns);
	uint64_t dump_end_ns = jit->jitdump.position.modified_ns;

	if (!dumped.number || !mapped.number)
		return dumped.number ? dumped : mapped;

	bool has_stalled = jit->perf_map.position.modified_ns > dump_end_ns + STALL_NS;
	return has_stalled && file_time_of(time_ns) > dump_end_ns ? mapped : dumped;
}

static bool is_from_old_map(const struct jit_process *jit, struct found_name found)
{
	return found.number && found.file == &jit->perf_map && !jit->lists_code_as_made &&
	       perf_map_age_ns(jit) > OLD_MAP_NS;
}

static void log_old_map(struct jit_names *names, struct process *process)
{
	unsigned pid = process->task.ids.pid;
	char age[VALUE_TEXT_SIZE], remedy[64] = "";

	if (process->jit->has_logged_old_map || names->logged_old_maps == MAX_LOGGED_OLD_MAPS)
		return;
	process->jit->has_logged_old_map = true;
	names->logged_old_maps++;
	if (strcmp(basename(find_runtime(process)), "libjvm.so") == 0)
		snprintf(remedy, sizeof(remedy), "; 'jcmd %u Compiler.perfmap' renews it", pid);
	log_line(
		"warning: the perf map of process %u was last written %s ago, so any code compiled since may have the name of what was there before%s",
		pid, format_duration(perf_map_age_ns(process->jit) / NS_PER_SECOND, age), remedy);
}

static struct location_name name_of(const struct jit_process *jit, struct found_name found)
{
	if (found.number)
		return (struct location_name){ jit_symbols_name(&found.file->symbols, found.number),
					       FRAME_JIT, NAME_KNOWN };
	return (struct location_name){ UNNAMED_JIT_NAME, FRAME_JIT,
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
		process->jit->perf_map.serial = ++names->last_serial;
		process->jit->jitdump.serial = ++names->last_serial;
		process->jit->first_sample_ns = file_time_of(time_ns);
	}

	struct jit_process *jit = process->jit;
	if (!jit->runtime_path) {
		const char *path = find_runtime(process);
		const struct named_runtime *runtime = runtime_of_path(path);

		jit->runtime_path = profile_add_string(profile, path);
		jit->lists_code_as_made =
			runtime && runtime->names.flag && runtime->names.flag != FLAG_JVM_MAP;
	}
	if (time_ns > jit->read_ns)
		read_files(names, process);

	struct found_name found = find_name(jit, runtime_addr, time_ns);
	struct location_key key = { SPACE_JIT, runtime_addr,
				    (uint64_t)found.file->serial << 32 | found.number };
	uint32_t location = locations_find(names->locations, key);
	if (location)
		return location;

	if (is_from_old_map(jit, found))
		log_old_map(names, process);
	location = locations_add(names->locations, key, "", name_of(jit, found));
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
		struct found_name found = find_name(jit, runtime_addr, sight.time_ns);

		locations_rename(names->locations, sight.location, name_of(jit, found));
		if (is_from_old_map(jit, found) && !jit->has_counted_old_map) {
			jit->has_counted_old_map = true;
			names->old_maps++;
		}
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
	names->memory -= jit_symbols_memory(&jit->perf_map.symbols) +
			 jit_symbols_memory(&jit->jitdump.symbols);
	release_jitdump(names, jit);
	jit_symbols_deinit(&jit->perf_map.symbols);
	jit_symbols_deinit(&jit->jitdump.symbols);
	vector_deinit(&jit->sights);
	free(MOVE(process->jit));
}
