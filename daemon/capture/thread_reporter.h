/* Reads all registers of a sleeping thread without waking it, through BPF's iterator of tasks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "bpf/sample.h"

struct thread_reporter;

/* It reports on the threads of this process only. Returns NULL if BPF is denied or absent. */
struct thread_reporter *thread_reporter_new(uint32_t pid);
void thread_reporter_free(struct thread_reporter *reporter);

/* The registers mean nothing unless the thread sleeps throughout, which the caller must check. */
bool thread_reporter_read(struct thread_reporter *reporter, uint32_t tid,
			  struct thread_report *out);
/* Whether a read has had to pass other threads, as it does before Linux 6.1. */
bool thread_reporter_must_search(const struct thread_reporter *reporter);
