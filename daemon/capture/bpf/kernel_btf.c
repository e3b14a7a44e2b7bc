#include "daemon/capture/bpf/kernel_btf.h"

#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

#include "base/scoped.h"
#include "base/vector.h"
#include "base/whole_io.h"

DEFINE_SCOPED(btf, struct btf, btf__free)

struct extraction {
	const struct btf *kernel;
	struct btf *copy;
	uint32_t *copied_ids; /* By the kernel's ID; 0 until it is copied. */
	int rc;
};

/* Valid until the next type is added. */
static struct btf_type *copied_type(const struct extraction *extraction, uint32_t id)
{
	return (struct btf_type *)btf__type_by_id(extraction->copy, id);
}

/* With all that it holds by value. Pointers become void's: relocation takes any for any other. */
static uint32_t copy_type(struct extraction *extraction, uint32_t kernel_id)
{
	if (kernel_id == 0 || extraction->copied_ids[kernel_id])
		return extraction->copied_ids[kernel_id];

	const struct btf_type *type = btf__type_by_id(extraction->kernel, kernel_id);
	int id = btf__add_type(extraction->copy, extraction->kernel, type);
	if (id < 0) {
		extraction->rc = id;
		return 0;
	}

	extraction->copied_ids[kernel_id] = id;
	if (btf_is_composite(type)) {
		for (int i = 0; i < btf_vlen(type); i++) {
			uint32_t member = copy_type(extraction, btf_members(type)[i].type);

			btf_members(copied_type(extraction, id))[i].type = member;
		}
	} else if (btf_is_array(type)) {
		struct btf_array array = *btf_array(type);

		array.type = copy_type(extraction, array.type);
		array.index_type = copy_type(extraction, array.index_type);
		*btf_array(copied_type(extraction, id)) = array;
	} else if (btf_is_ptr(type) || btf_is_mod(type) || btf_is_typedef(type)) {
		uint32_t inner = btf_is_ptr(type) ? 0 : copy_type(extraction, type->type);

		copied_type(extraction, id)->type = inner;
	}
	return id;
}

/* NULL for any other type. */
static const char *struct_name(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	return btf_is_struct(type) && type->name_off ? btf__name_by_offset(btf, type->name_off) :
						       NULL;
}

int kernel_btf_extract(const struct btf *wanted, int fd)
{
	SCOPED(vector) VECTOR(const char *) names = { 0 };
	for (uint32_t id = 1; id < btf__type_cnt(wanted); id++)
		if (struct_name(wanted, id) && !vector_push(&names, struct_name(wanted, id)))
			return -ENOMEM;

	SCOPED(btf) struct btf *kernel = btf__load_vmlinux_btf();
	if (!kernel)
		return -errno;

	uint32_t count = btf__type_cnt(kernel);
	SCOPED(btf) struct btf *copy = btf__new_empty();
	SCOPED(heap) uint32_t *copied_ids = calloc(count, sizeof(*copied_ids));
	if (!copy || !copied_ids)
		return -ENOMEM;

	struct extraction extraction = { kernel, copy, copied_ids, 0 };
	for (uint32_t id = 1; id < count; id++) {
		const char *name = struct_name(kernel, id);

		for (size_t i = 0; name && i < names.count; i++)
			if (name[0] == names.items[i][0] && strcmp(name, names.items[i]) == 0)
				copy_type(&extraction, id);
	}
	if (extraction.rc < 0)
		return extraction.rc;

	uint32_t size;
	const void *bytes = btf__raw_data(copy, &size);
	return bytes ? write_whole(fd, bytes, size) : -ENOMEM;
}
