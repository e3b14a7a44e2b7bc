/*
 * Puts what ended a wait on top of its stack: a mark, and then the stack of the thread that woke
 * it. That one comes a moment earlier, in a record of its own.
 */
#pragma once

#include "daemon/pipeline/lock_history.h"
#include "daemon/pipeline/sample_rows.h"

/* Zero it and set the builder. It needs a profile whose stacks are never forgotten. */
struct wakers {
	struct stack_builder *builder;
	struct woken_thread *threads;
	struct lock_history locks;
	size_t next_released;
	VECTOR(uint32_t) path;
};

/* Takes the stack of a record that has SAMPLE_IS_WAKING, and the thread that it is of. */
void wakers_note(struct wakers *wakers, uint32_t tid, const struct sample_waker *waker,
		 struct built_stack stack);
/*
 * Call it for a wait's rows, before the builder makes another stack. `waker` may be NULL. It may
 * hold a row back, or add one that it held. With no room, a row stays as it is.
 */
void wakers_join(struct wakers *wakers, uint32_t tid, const struct sample_waker *waker,
		 struct sample_rows *rows);
/* After the last record, gives the rows that are still held. Returns false once there is none. */
bool wakers_release(struct wakers *wakers, struct sample_rows *out);
