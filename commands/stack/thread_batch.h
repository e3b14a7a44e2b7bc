/* Threads that were copied in one go, packed in memory that the worker shares and can only read. */
#pragma once

#include <stdalign.h>

#include "commands/stack/still_thread.h"

enum {
	MAX_BATCH_THREADS = 256,
	BATCH_BYTES = 4 << 20,
};

struct thread_batch {
	size_t count;
	size_t offsets[MAX_BATCH_THREADS]; /* In `room`. The first is always 0. */
	/* A thread begins within BATCH_BYTES, and so has room for the largest record. */
	alignas(struct still_thread) uint8_t room[BATCH_BYTES + sizeof(struct still_thread)];
};

static inline struct still_thread *thread_batch_at(struct thread_batch *batch, size_t index)
{
	return (struct still_thread *)(batch->room + batch->offsets[index]);
}

/* Returns where the next thread goes, or NULL if the batch is full. It must not be empty. */
static inline struct still_thread *thread_batch_next(struct thread_batch *batch)
{
	size_t last = batch->count - 1;
	size_t offset = batch->offsets[last] + offsetof(struct still_thread, record) +
			record_size(&thread_batch_at(batch, last)->record);

	if (batch->count == MAX_BATCH_THREADS || offset > BATCH_BYTES)
		return NULL;
	batch->offsets[batch->count] = offset;
	return thread_batch_at(batch, batch->count);
}
