#include "daemon/capture/bpf/interrupt_hooks.h"

#include "base/array.h"
#include "base/error.h"

static const struct {
	const char *program;
	const char *tracepoint;
	bool is_optional;
} hooks_in_order[] = {
	/* Exits come first. An entry without its exit would leave a CPU in that interrupt. */
	{ "leave_timer", "hrtimer_expire_exit", false },
	{ "enter_timer", "hrtimer_expire_entry", false },
	{ "leave_device", "irq_handler_exit", false },
	{ "enter_device", "irq_handler_entry", false },
	{ "leave_softirq", "softirq_exit", false },
	{ "enter_softirq", "softirq_entry", false },
	/* Only x86 has these. On Arm, such calls are a device's interrupts. */
	{ "leave_call", "call_function_exit", true },
	{ "enter_call", "call_function_entry", true },
	{ "leave_call", "call_function_single_exit", true },
	{ "enter_call", "call_function_single_entry", true },
	{ "leave_call", "irq_work_exit", true },
	{ "enter_call", "irq_work_entry", true },
};

static struct bpf_program *program_of(struct sampler_bpf *programs, size_t hook)
{
	return bpf_object__find_program_by_name(programs->obj, hooks_in_order[hook].program);
}

void interrupt_hooks_choose(struct sampler_bpf *programs, bool are_wanted)
{
	for (size_t i = 0; i < ARRAY_LEN(hooks_in_order); i++) {
		bpf_program__set_autoload(program_of(programs, i), are_wanted);
		bpf_program__set_autoattach(program_of(programs, i), false);
	}
}

int interrupt_hooks_attach(struct interrupt_hooks *hooks, struct sampler_bpf *programs,
			   struct error *err)
{
	if (!vector_reserve(&hooks->links, ARRAY_LEN(hooks_in_order)))
		return error_no_memory(err);
	for (size_t i = 0; i < ARRAY_LEN(hooks_in_order); i++) {
		struct bpf_link *link = bpf_program__attach_raw_tracepoint(
			program_of(programs, i), hooks_in_order[i].tracepoint);

		if (link)
			hooks->links.items[hooks->links.count++] = link;
		else if (!hooks_in_order[i].is_optional || errno != ENOENT)
			return error_from_errno(err, "--wakers: attaching BPF to %s",
						hooks_in_order[i].tracepoint);
	}
	return 0;
}

void interrupt_hooks_deinit(struct interrupt_hooks *hooks)
{
	for (size_t i = 0; i < hooks->links.count; i++)
		bpf_link__destroy(hooks->links.items[i]);
	vector_deinit(&hooks->links);
}
