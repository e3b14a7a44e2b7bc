#include "daemon/capture/bpf/heap_programs.h"

#include <sys/mman.h>

#include "base/array.h"
#include "base/error.h"
#include "daemon/capture/bpf/uprobe_links.h"

int heap_programs_choose(struct sampler *sampler, struct sampler_bpf *programs, struct error *err)
{
	struct bpf_map *const maps[] = { programs->maps.heap_states,  programs->maps.heap_notices,
					 programs->maps.heap_sites,   programs->maps.heap_blocks,
					 programs->maps.heap_threads, programs->maps.heap_cpus };
	struct bpf_program *const own[] = { programs->progs.probe_allocator,
					    programs->progs.note_heap_fork,
					    programs->progs.note_heap_exec,
					    programs->progs.note_heap_exit };
	struct sampler_settings *settings = &programs->rodata->settings;
	bool is_wanted = sampler->options.heap_period;

	for (size_t i = 0; i < ARRAY_LEN(maps); i++)
		bpf_map__set_autocreate(maps[i], is_wanted);
	for (size_t i = 0; i < ARRAY_LEN(own); i++)
		bpf_program__set_autoload(own[i], is_wanted);
	if (!is_wanted)
		return 0;
	if (uprobe_event_type() < 0)
		return error_set(
			err, -ENOTSUP,
			"this kernel has no uprobes, or /sys is not mounted; it needs CONFIG_UPROBE_EVENTS");

	sampler->heap.has_multi_links = uprobe_multi_works();
	if (sampler->heap.has_multi_links)
		bpf_program__set_expected_attach_type(programs->progs.probe_allocator,
						      UPROBE_MULTI);
	settings->heap_period = sampler->options.heap_period;
	settings->keeps_heap_period = sampler->options.keeps_heap_period;
	return 0;
}

int heap_programs_share(struct sampler *sampler, const struct sampler_bpf *programs,
			struct error *err)
{
	void *state = mmap(NULL, sizeof(struct heap_state), PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(programs->maps.heap_states), 0);
	if (state == MAP_FAILED)
		return error_from_errno(err, "mapping the state of the probes");

	int *fds = sampler->heap.fds;
	sampler->heap.state = state;
	fds[HEAP_PROGRAM_FD] = bpf_program__fd(programs->progs.probe_allocator);
	fds[HEAP_SITES_FD] = bpf_map__fd(programs->maps.heap_sites);
	fds[HEAP_BLOCKS_FD] = bpf_map__fd(programs->maps.heap_blocks);
	fds[HEAP_CPUS_FD] = bpf_map__fd(programs->maps.heap_cpus);
	fds[HEAP_NOTICES_FD] = bpf_map__fd(programs->maps.heap_notices);
	return 0;
}

void heap_programs_deinit(struct sampler *sampler)
{
	if (sampler->heap.state)
		munmap((void *)sampler->heap.state, sizeof(struct heap_state));
}
