/* The sampler's skeleton calls this for its BPF object, which scripts/pack-skeleton compressed. */
#pragma once

#include <libdeflate.h>
#include <stdlib.h>

/* Returns NULL if there is no memory. Free the bytes once the skeleton is open. */
static inline void *packed_object_unpack(const void *packed, size_t packed_size, size_t size)
{
	struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
	void *object = decompressor ? malloc(size) : NULL;

	if (object && libdeflate_gzip_decompress(decompressor, packed, packed_size, object, size,
						 NULL) != LIBDEFLATE_SUCCESS) {
		free(object);
		object = NULL;
	}
	libdeflate_free_decompressor(decompressor);
	return object;
}
