#include "daemon/pipeline/language/discovery.h"

#include "daemon/host/proc_maps.h"

enum {
	MAX_SEARCHED_MAPPINGS = 4096
};

struct interpreter interpreter_in_region(const struct code_region *region,
					 const struct runtime *wanted)
{
	struct image *image = region ? mapping_of_region(region)->image : NULL;

	if (!image || !runtime_is_known(&image->build) ||
	    (wanted ? image->build.runtime != wanted : !runtime_is_walked(&image->build)))
		return (struct interpreter){ 0 };
	return (struct interpreter){ image, region->bias + image->build.recipe.code_vaddr };
}

struct interpreter interpreter_in_stack(const struct unwound_stack *stack,
					const struct runtime *wanted)
{
	struct interpreter found = { 0 };

	for (size_t i = 0; i < stack->count && !found.image; i++)
		if (i == 0 || stack->frames[i].region != stack->frames[i - 1].region)
			found = interpreter_in_region(stack->frames[i].region, wanted);
	return found;
}

struct interpreter interpreter_at(struct process_code *code, uint64_t code_address)
{
	struct interpreter found =
		interpreter_in_region(process_code_find(code, code_address), NULL);

	return found.code_address == code_address ? found : (struct interpreter){ 0 };
}

static struct found_runtime runtime_in(const struct target_access *access,
				       const struct task_ref *task,
				       const struct mapping_report *mapping)
{
	int fd = images_open_reported(access, task, mapping);
	struct found_runtime found;

	if (fd < 0 || !runtime_read_recipe(fd, &found.recipe))
		return (struct found_runtime){ 0 };

	uint64_t offset = found.recipe.code_offset - mapping->file_offset;
	found.code_address = offset < mapping->end - mapping->start ? mapping->start + offset : 0;
	return found;
}

struct found_runtime runtime_seek(const struct target_access *access, const struct task_ref *task,
				  bool tries_program)
{
	struct file_request request = { .kind = FILE_MAPS, .task = *task };
	SCOPED(stream) FILE *maps = target_open_stream(access, &request);
	SCOPED(heap) char *line = NULL;
	struct found_runtime found = { 0 };
	size_t capacity = 0;

	for (int i = 0; maps && !found.code_address && i < MAX_SEARCHED_MAPPINGS &&
			getline(&line, &capacity, maps) > 0;
	     i++) {
		struct mapping_report mapping;

		line[strcspn(line, "\n")] = '\0';
		if (!proc_maps_parse_line(line, &mapping) || !mapping.is_executable ||
		    mapping.path[0] != '/')
			continue;
		if (tries_program || runtime_has_usual_name(mapping.path))
			found = runtime_in(access, task, &mapping);
		tries_program = false; /* Its code is the lowest. */
	}
	return found;
}
