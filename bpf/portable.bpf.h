/* Ways of writing BPF that give the same program with every clang, and load on every kernel. */
#pragma once

#include <linux/types.h>

/*
 * The verifier checks a global function once, apart from its callers, and demands that each call
 * sets every argument. From version 18, clang leaves unset those that the function does not use. A
 * weak function might be replaced by another, so clang may assume nothing about its body.
 */
#define GLOBAL_FUNCTION __attribute__((weak, noinline))

/*
 * Before Linux 5.18, AArch64 has only one atomic instruction in BPF: an addition that returns
 * nothing. Whether a builtin becomes that one depends on clang's version.
 */
static inline __attribute__((always_inline)) void atomic_add(__u64 *word, __u64 amount)
{
	asm volatile("lock *(u64 *)(%0 + 0) += %1" : : "r"(word), "r"(amount) : "memory");
}
