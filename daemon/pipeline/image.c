#include "daemon/pipeline/image.h"

#include "daemon/pipeline/greenlet.h"

struct image *image_new(struct binary *binary, const char *path, enum unwind_preference preference)
{
	SCOPED(image) struct image *image = calloc(1, sizeof(*image) + strlen(path) + 1);

	if (!binary || !image) {
		binary_free(binary);
		return NULL;
	}
	memcpy(image->path, path, strlen(path) + 1);
	image->binary = binary;
	image->table = unwind_table_new(binary, preference);
	image->symbolizer = symbolizer_new(binary);
	if (!image->symbolizer)
		return NULL;
	image->build = runtime_recognize(binary->file);
	greenlet_mark_first_frame(image);
	return MOVE(image);
}

void image_free(struct image *image)
{
	if (!image)
		return;
	hash_map_deinit(&image->roles);
	symbol_table_free(image->exports);
	source_reader_free(image->source);
	symbolizer_free(image->symbolizer);
	unwind_table_free(image->table);
	binary_free(image->binary);
	vector_deinit(&image->new_locations);
	free(image);
}

size_t image_memory(const struct image *image)
{
	return binary_memory(image->binary) + symbolizer_memory(image->symbolizer) +
	       (image->table ? unwind_table_memory(image->table) : 0);
}
