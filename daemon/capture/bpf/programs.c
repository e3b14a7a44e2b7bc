#include "daemon/capture/bpf/programs.h"

#include <sys/mman.h>

#include "daemon/capture/bpf/kernel_btf.h"

struct sampler_bpf *programs_open(int *types_fd)
{
	char types_path[32];

	*types_fd = memfd_create("cairn-types", MFD_CLOEXEC);
	if (*types_fd < 0)
		return NULL;
	snprintf(types_path, sizeof(types_path), "/proc/self/fd/%d", *types_fd);

	struct sampler_bpf *programs = sampler_bpf__open_opts(&(struct bpf_object_open_opts){
		.sz = sizeof(struct bpf_object_open_opts), .btf_custom_path = types_path });
	/* The unpacked object, of which libbpf has copied what it needs. */
	if (programs)
		free((void *)programs->skeleton->data);
	return programs;
}

int programs_load(struct sampler_bpf *programs, int types_fd)
{
	int rc = kernel_btf_extract(bpf_object__btf(programs->obj), types_fd);

	return rc < 0 ? rc : sampler_bpf__load(programs);
}
