#include "daemon/capture/bpf/kernel_lookup.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "kernel_names.skel.h"

static bool load(struct kernel_lookup *lookup)
{
	if (lookup->program || lookup->has_failed)
		return lookup->program;

	lookup->program = kernel_names_bpf__open_and_load();
	lookup->has_failed = !lookup->program;
	if (lookup->has_failed)
		log_line(
			"kernel frames will have no names: loading BPF: %s; set CAIRN_BPF_LOG=1 to see the kernel's reason",
			strerror(errno));
	return lookup->program;
}

bool kernel_lookup_run(struct kernel_lookup *lookup, struct kernel_name *names, size_t count)
{
	if (count > KERNEL_NAME_BATCH || !load(lookup))
		return false;

	struct kernel_names_bpf__bss *shared = lookup->program->bss;
	shared->batch_count = count;
	for (size_t i = 0; i < count; i++)
		shared->batch[i] = (struct kernel_name){ .address = names[i].address };

	struct bpf_test_run_opts run = { .sz = sizeof(run) };
	if (bpf_prog_test_run_opts(bpf_program__fd(lookup->program->progs.name_batch), &run) != 0)
		return false;
	memcpy(names, shared->batch, count * sizeof(*names));
	return true;
}
