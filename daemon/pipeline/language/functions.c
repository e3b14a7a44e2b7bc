#include "daemon/pipeline/language/functions.h"

#include <errno.h>

#include "base/whole_io.h"
#include "daemon/pipeline/sample_view.h"
#include "runtimes/function.h"

enum {
	SLOT_BYTES = 64, /* What an entry takes beyond its function, in the map and in malloc. */
	MAX_RECORD_BYTES = 2 * RUNTIME_MAX_LINE_BYTES,
};

static void age(struct language_functions *functions)
{
	hash_map_sweep(&functions->old, hash_map_free_value, NULL);
	hash_map_deinit(&functions->old);
	functions->old = functions->young;
	functions->young = (struct hash_map){ 0 };
	functions->old_bytes = functions->young_bytes;
	functions->young_bytes = 0;
	if (functions->wishes)
		functions->wishes->epoch++;
}

void language_functions_age(struct language_functions *functions, size_t min_bytes)
{
	/* Aging twice in a moment would free the functions of samples that are on their way. */
	if (!functions->has_filled && functions->young_bytes + functions->old_bytes > min_bytes)
		age(functions);
	functions->has_filled = false;
}

/* Takes over the function. Returns it, or NULL if memory runs out. */
static struct language_function *keep(struct language_functions *functions, uint64_t key,
				      struct language_function *function)
{
	if (!function)
		return NULL;
	if (functions->young_bytes > functions->max_bytes / 2) {
		age(functions);
		functions->has_filled = true;
	}

	struct language_function *former = hash_map_get(&functions->young, key).pointer;
	if (!hash_map_put(&functions->young, (struct hash_slot){ key, .pointer = function })) {
		free(function);
		return NULL;
	}
	functions->young_bytes += function->size + SLOT_BYTES;
	functions->young_bytes -= former ? former->size + SLOT_BYTES : 0;
	free(former);
	return function;
}

/* An old function that is asked for is still in use, so it becomes young again. */
static struct language_function *find(struct language_functions *functions, uint64_t key)
{
	struct language_function *function = hash_map_get(&functions->young, key).pointer;

	if (function || !(function = hash_map_get(&functions->old, key).pointer))
		return function;
	hash_map_remove(&functions->old, key);
	functions->old_bytes -= function->size + SLOT_BYTES;
	return keep(functions, key, function);
}

void language_functions_add(struct language_functions *functions, const void *payload, size_t size)
{
	const struct runtime_function *head = payload;
	const struct language_function *known = find(functions, head->key);

	/* One that was read late may have more of its lines than BPF sends. */
	if (!known || !known->runtime)
		keep(functions, head->key, language_function_new(payload, size));
}

/* Returns NULL on failure, with errno set to the cause or else to 0. */
static struct language_function *read_from_process(const struct target_access *access,
						   const struct function_source *source,
						   const struct runtime_frame *frame)
{
	struct function_request request = { source->head->code_address, source->head->keying,
					    frame->function_address };
	SCOPED(fd) int fd = access->open_function(access->context, source->task, &request);
	struct stat status;

	errno = fd < 0 ? -fd : 0;
	if (fd < 0 || fstat(fd, &status) != 0 || status.st_size > MAX_RECORD_BYTES)
		return NULL;

	SCOPED(heap) void *record = malloc(status.st_size);
	struct sample_view view;
	if (!record || pread_whole(fd, record, status.st_size, 0) < 0 ||
	    !sample_view_init(&view, record, status.st_size))
		return NULL;

	struct section section = view.sections[SECTION_FUNCTION];
	const struct runtime_function *head = section.payload;
	return head && (head->key == frame->key || head->weak_key == frame->key) ?
		       language_function_new(head, section.size) :
		       NULL;
}

const struct language_function *language_functions_find(struct language_functions *functions,
							const struct function_source *source,
							const struct runtime_frame *frame)
{
	struct language_function *known = find(functions, frame->key);

	/* One of V8's scripts keeps its key when it moves, so another address is worth a try. */
	if (known && ((known->runtime && !known->head.pieces[PIECE_LINES].is_cut) ||
		      known->asked_address == frame->function_address))
		return known;

	int earlier_errno = errno;
	struct language_function *function = read_from_process(functions->access, source, frame);
	if (errno == ENOMEM && !function)
		return NULL;

	/* The opener has had too many requests, and will serve this one later. */
	static const struct language_function not_yet;
	bool must_wait = errno == EAGAIN && !function;
	errno = earlier_errno;
	if (must_wait)
		return known ?: &not_yet;
	if (!function && known) {
		known->asked_address = frame->function_address;
		return known;
	}
	function = function ?: calloc(1, sizeof(*function));
	if (function)
		function->asked_address = frame->function_address;
	return keep(functions, frame->key, function);
}

uint32_t language_functions_locate_unknown(struct language_functions *functions,
					   const struct function_source *source)
{
	uint32_t name = profile_add_string(functions->locations->profile, "[unknown]");

	return locations_add_frame(functions->locations, source->path,
				   (struct profile_frame){ .name = name, .kind = FRAME_LANGUAGE });
}

uint32_t language_functions_locate(struct language_functions *functions,
				   const struct function_source *source, struct runtime_frame frame,
				   bool *is_unknown)
{
	if (!functions->wants_lines)
		frame.position = NO_POSITION;

	struct recent_place *recent =
		&functions->recent[(frame.key + (uint32_t)frame.position) % RECENT_PLACES];
	if (recent->key == frame.key && recent->position == frame.position && recent->location)
		return recent->location;

	struct profile *profile = functions->locations->profile;
	const struct language_function *function =
		language_functions_find(functions, source, &frame);
	if (!function)
		return 0;
	if (!function->runtime) {
		*is_unknown = true;
		return language_functions_locate_unknown(functions, source);
	}

	int32_t first_line = function->head.first_line;
	uint32_t location = locations_add_frame(
		functions->locations, source->path,
		(struct profile_frame){ .name = profile_add_string(profile, function->name),
					.file = profile_add_string(profile, function->file),
					.line = language_function_line(function, frame.position),
					.kind = FRAME_LANGUAGE,
					.start_line = first_line > 0 ? first_line : 0 });
	*recent = (struct recent_place){ frame.key, frame.position, location };
	functions->has_recent = true;
	return location;
}

void language_functions_forget_locations(struct language_functions *functions)
{
	if (functions->has_recent)
		memset(functions->recent, 0, sizeof(functions->recent));
}
