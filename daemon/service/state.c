#include "daemon/service/state.h"

#include <jansson.h>
#include <string.h>

#include "base/scoped.h"

enum {
	FILE_BYTES = 2048
};

const char *state_field_name(enum state_field field)
{
	static const char *const names[STATE_FIELD_COUNT] = {
		[STATE_PID] = "pid",
		[STATE_STARTED_MS] = "started_ms",
		[STATE_UPDATED_MS] = "updated_ms",
		[STATE_STORED_MS] = "stored_ms",
		[STATE_WRITE_ERRNO] = "write_errno",
		[STATE_RATE_HZ] = "rate_hz",
		[STATE_MAX_AGE_SECONDS] = "max_age_seconds",
		[STATE_MAX_BYTES] = "max_bytes",
		[STATE_SAMPLES] = "samples",
		[STATE_EXACT] = "exact",
		[STATE_FRAME_POINTER] = "frame_pointer",
		[STATE_INCOMPLETE] = "incomplete",
		[STATE_LOST_IN_KERNEL] = "lost_in_kernel",
		[STATE_LOST_IN_RING] = "lost_in_ring",
		[STATE_LOST_IN_WORKER] = "lost_in_worker",
		[STATE_LOST_IN_STORE] = "lost_in_store",
		[STATE_WORKER_RESTARTS] = "worker_restarts",
		[STATE_FILES_SET_ASIDE] = "files_set_aside",
		[STATE_RUNNING_MS] = "running_ms",
		[STATE_CPU_MS] = "cpu_ms",
		[STATE_CPUS] = "cpus",
		[STATE_MEMORY_BYTES] = "memory_bytes",
		[STATE_MAX_MEMORY_BYTES] = "max_memory_bytes",
		[STATE_SHED_CACHES] = "shed_caches",
		[STATE_SHED_INLINED_CALLS] = "shed_inlined_calls",
		[STATE_SHED_MAPPINGS] = "shed_mappings",
		[STATE_SHED_JIT_NAMES] = "shed_jit_names",
		[STATE_SHED_STACKS] = "shed_stacks",
		[STATE_SHED_SAMPLES] = "shed_samples",
	};

	return names[field];
}

void state_write(const struct daemon_state *state, int fd)
{
	json_auto_t *root = json_object();
	char text[FILE_BYTES];

	for (size_t i = 0; i < STATE_FIELD_COUNT; i++)
		json_object_set_new(root, state_field_name(i), json_integer(state->values[i]));
	memset(text, ' ', sizeof(text));
	text[sizeof(text) - 1] = '\n';
	json_dumpb(root, text, sizeof(text) - 1, JSON_INDENT(1));
	(void)!pwrite(fd, text, sizeof(text), 0);
}

static bool parse(const char *text, size_t size, struct daemon_state *out)
{
	json_auto_t *root = json_loadb(text, size, 0, NULL);

	for (size_t i = 0; i < STATE_FIELD_COUNT; i++) {
		json_int_t value = json_integer_value(json_object_get(root, state_field_name(i)));

		out->values[i] = value > 0 && value < INT64_C(1) << 61 ? value : 0;
	}
	return json_is_object(root);
}

/* A read may overlap a write, so two must agree. */
bool state_read(int fd, struct daemon_state *out)
{
	char first[FILE_BYTES], second[FILE_BYTES];

	for (int tries = 0; tries < 3; tries++) {
		ssize_t size = pread(fd, first, sizeof(first), 0);

		if (size > 0 && pread(fd, second, size, 0) == size &&
		    memcmp(first, second, size) == 0)
			return parse(first, size, out);
	}
	return false;
}
