/* What the kernel charges for a hook, before the program on it does anything. */
#pragma once

#include <bpf/bpf.h>

/* Returns a descriptor, or -errno. */
static inline int load_empty_program(enum bpf_prog_type type)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					 { .code = BPF_JMP | BPF_EXIT } };

	return bpf_prog_load(type, "empty", "Dual MIT/GPL", code, 2, NULL);
}
