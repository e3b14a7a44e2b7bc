/* Finds the current thread's `g`, Go's record of a goroutine, which leads to its stacks. */
#pragma once

#include "bpf/ring.bpf.h"

/* For programs whose `g` is not in the nearest thread-local word: its offset from the pointer. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 256);
	__type(key, __u64);
	__type(value, __u64);
} go_tls_offsets SEC(".maps");

/* Returns whether a `g` is at the address. Global: it is tried more than once. */
GLOBAL_FUNCTION int read_go_thread(__u64 g_address)
{
	struct sample_draft *draft = current_draft();

	return draft && read_go_stacks(USER_MEMORY, g_address, &draft->plan.go);
}

/* In most samples the word is no pointer, and the call can be saved. */
static __always_inline bool is_g(__u64 word)
{
	return may_be_pointer(word) && read_go_thread(word);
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
 * A thread-local word holds the `g` even in C code. That word is the nearest to the thread pointer,
 * unless C has thread-local variables too. Then a sample in Go code, where a register holds the `g`
 * as well, shows which word it is.
 */
static __always_inline bool find_go_thread(struct task_struct *task, const struct sample *sample)
{
	__u64 pointer = thread_pointer(task);

	if (is_g(read_pointer(USER_MEMORY, pointer + HOST_ABI.tls_offset)))
		return true;

	__u64 key = program_key(task);
	const __u64 *known =
		state.knows_go_tls_offset ? bpf_map_lookup_elem(&go_tls_offsets, &key) : NULL;
	if (known && is_g(read_pointer(USER_MEMORY, pointer + *known)))
		return true;
	if (!is_g(sample->registers[REGISTER_GOROUTINE]))
		return false;

	__u64 offset = find_in_tls(pointer, sample->registers[REGISTER_GOROUTINE]);
	if (offset) {
		bpf_map_update_elem(&go_tls_offsets, &key, &offset, BPF_ANY);
		state.knows_go_tls_offset = true;
	}
	return true;
}
