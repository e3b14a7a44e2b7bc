#include "daemon/pipeline/language/discovery.h"

#include "daemon/host/proc_maps.h"

enum {
	MAX_SEARCHED_MAPPINGS = 4096
};

static struct interpreter interpreter_of(const struct code_region *region)
{
	struct image *image = region ? mapping_of_region(region)->image : NULL;

	if (!image || !runtime_is_known(&image->build))
		return (struct interpreter){ 0 };
	return (struct interpreter){ image, region->bias + image->build.recipe.code_vaddr };
}

struct interpreter interpreter_in_stack(const struct unwound_stack *stack)
{
	struct interpreter found = { 0 };

	for (size_t i = 0; i < stack->count && !found.image; i++)
		if (i == 0 || stack->frames[i].region != stack->frames[i - 1].region)
			found = interpreter_of(stack->frames[i].region);
	return found;
}

struct interpreter interpreter_at(struct process_code *code, uint64_t code_address)
{
	struct interpreter found = interpreter_of(process_code_find(code, code_address));

	return found.code_address == code_address ? found : (struct interpreter){ 0 };
}

static uint64_t code_address_in(const struct target_access *access, const struct task_ref *task,
				const struct mapping_report *mapping)
{
	int fd = images_open_reported(access, task, mapping);
	struct runtime_recipe recipe;

	if (fd < 0 || !runtime_read_recipe(fd, &recipe))
		return 0;

	uint64_t offset = recipe.code_offset - mapping->file_offset;
	return offset < mapping->end - mapping->start ? mapping->start + offset : 0;
}

uint64_t interpreter_seek(const struct target_access *access, const struct task_ref *task,
			  bool tries_program)
{
	struct file_request request = { .kind = FILE_MAPS, .task = *task };
	SCOPED(stream) FILE *maps = target_open_stream(access, &request);
	SCOPED(heap) char *line = NULL;
	uint64_t found = 0;
	size_t capacity = 0;

	for (int i = 0;
	     maps && !found && i < MAX_SEARCHED_MAPPINGS && getline(&line, &capacity, maps) > 0;
	     i++) {
		struct mapping_report mapping;

		line[strcspn(line, "\n")] = '\0';
		if (!proc_maps_parse_line(line, &mapping) || !mapping.is_executable ||
		    mapping.path[0] != '/')
			continue;
		if (tries_program || runtime_has_usual_name(mapping.path))
			found = code_address_in(access, task, &mapping);
		tries_program = false; /* Its code is the lowest. */
	}
	return found;
}
