#include "runtimes/runtime.h"

#include <fnmatch.h>

#include "base/array.h"
#include "runtimes/hotspot/hotspot.h"
#include "runtimes/python/python.h"
#include "runtimes/v8/v8.h"

static const struct runtime *const runtimes[] = { &python_runtime, &hotspot_runtime, &v8_runtime };

/* The parts of a recipe that are alike for all runtimes. */
static bool locate_build(const struct elf_file *file, struct runtime_build *build)
{
	const Elf64_Phdr *dynamic = elf_file_segment(file, PT_DYNAMIC);
	uint64_t offset;

	if (!dynamic || !elf_file_offset_of(file, build->recipe.code_vaddr, &offset))
		return false;
	build->recipe.dynamic_vaddr = dynamic->p_vaddr;
	build->recipe.code_offset = offset;
	return true;
}

struct runtime_build runtime_recognize(const struct elf_file *file)
{
	for (size_t i = 0; i < ARRAY_LEN(runtimes); i++) {
		struct runtime_build build = { .runtime = runtimes[i] };

		if (!runtimes[i]->recognize(file, &build))
			continue;
		if (!locate_build(file, &build))
			build.recipe.kind = RUNTIME_NONE;
		build.recipe_id = runtime_recipe_id(&build.recipe);
		return build;
	}
	return (struct runtime_build){ 0 };
}

bool runtime_read_recipe(int fd, struct runtime_recipe *out)
{
	SCOPED(elf_file) struct elf_file *file = NULL;

	if (elf_file_open(fd, &file, NULL) < 0)
		return false;

	struct runtime_build build = runtime_recognize(file);
	*out = build.recipe;
	return runtime_is_known(&build);
}

const struct runtime *runtime_of_kind(unsigned kind)
{
	for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
		if (runtimes[i]->kind == kind && runtimes[i]->is_walked)
			return runtimes[i];
	return NULL;
}

bool runtime_has_usual_name(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(runtimes); i++)
		if (fnmatch(runtimes[i]->file_pattern, basename(path), FNM_EXTMATCH) == 0)
			return true;
	return false;
}
