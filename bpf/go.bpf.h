/* Go's stacks, from the runtime's `g` (a goroutine) and `m` (a thread). */
#pragma once

#include "bpf/draft.bpf.h"

/* For programs whose `g` is not in the nearest thread-local word: its offset from the pointer. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 256);
	__type(key, __u64);
	__type(value, __u64);
} go_tls_offsets SEC(".maps");

static __always_inline bool read_g(__u64 address, struct go_g *g)
{
	return may_be_pointer(address) &&
	       bpf_probe_read_user(g, sizeof(*g), (void *)address) == 0 && is_plausible_g(g);
}

/* Returns whether a `g` is at the address. Global: it is tried more than once. */
GLOBAL_FUNCTION int read_go_thread(__u64 g_address)
{
	struct sample_draft *draft = current_draft();
	struct go_g g, own;

	if (!draft || !read_g(g_address, &g) || !read_g(read_user_word(g.m), &own) || own.m != g.m)
		return false;

	struct sample *sample = &draft->sample;
	set_go_thread(sample, &own);
	/* The `g` in hand may be the thread's own, or the one for signals. */
	for (int offset = GO_FIRST_CURG_OFFSET; offset <= GO_LAST_CURG_OFFSET; offset += 8) {
		if (read_g(read_user_word(own.m + offset), &g) && g.m == own.m) {
			set_goroutine(sample, &g);
			break;
		}
	}
	return true;
}

/* Returns the value's offset from the thread pointer, or 0. Global: verified once. */
GLOBAL_FUNCTION __u64 find_in_tls(__u64 pointer, __u64 value)
{
	const __s64 step = HOST_ABI.tls_step;
	const bool goes_down = step < 0;
	__u64 words[TLS_WORDS_PER_READ];

	for (__s64 done = 0; done < GO_MAX_TLS_BYTES / 8; done += TLS_WORDS_PER_READ) {
		__s64 lowest =
			HOST_ABI.tls_offset + step * (done + goes_down * (TLS_WORDS_PER_READ - 1));

		if (bpf_probe_read_user(words, sizeof(words), (void *)(pointer + lowest)) != 0)
			break;
		for (__s64 i = 0; i < TLS_WORDS_PER_READ; i++)
			if (words[goes_down ? TLS_WORDS_PER_READ - 1 - i : i] == value)
				return HOST_ABI.tls_offset + step * (done + i);
	}
	return 0;
}

/*
 * A thread-local word holds the `g` even in C code. It is the nearest, unless C has such variables
 * too. Then a sample in Go code, where a register holds the `g` as well, shows which it is.
 */
static __always_inline bool find_go_thread(struct task_struct *task, struct sample *sample)
{
	__u64 pointer = thread_pointer(task), key = program_key(task);

	if (read_go_thread(read_user_word(pointer + HOST_ABI.tls_offset)))
		return true;

	const __u64 *known = bpf_map_lookup_elem(&go_tls_offsets, &key);
	if (known && read_go_thread(read_user_word(pointer + *known)))
		return true;
	if (!read_go_thread(sample->registers[REGISTER_GOROUTINE]))
		return false;

	__u64 offset = find_in_tls(pointer, sample->registers[REGISTER_GOROUTINE]);
	if (offset)
		bpf_map_update_elem(&go_tls_offsets, &key, &offset, BPF_ANY);
	return true;
}
