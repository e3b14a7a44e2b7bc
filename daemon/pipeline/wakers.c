#include "daemon/pipeline/wakers.h"

#include "base/clock.h"
#include "daemon/pipeline/wait_rows.h"
#include "runtimes/python/python.h"

enum {
	/* By thread ID. Two that meet in a slot cost a waker's stack, which is then marked. */
	THREAD_SLOTS = 1 << 14,
	MAX_LIBRARY_FRAMES = 8, /* Between pthread_cond_timedwait and the kernel. */
};

struct woken_thread {
	uint32_t tid;
	uint64_t release; /* In the history of locks, the one that last woke it. */
	uint64_t waker_woken_ns; /* When a target had last woken that waker; or 0. */
	/* The steps so far of a wait for Python's GIL. Its stack is 0 if there are none. */
	struct sample_row held;
	uint32_t held_tid;
};

static const char *const interrupt_names[WAKER_KIND_COUNT] = {
	[WAKER_TIMER] = "a timer",
	[WAKER_DEVICE] = "a device",
	[WAKER_NETWORK] = "the network",
	[WAKER_INTERRUPT] = "an interrupt",
};

static struct woken_thread *slot_of(struct wakers *wakers, uint32_t tid)
{
	if (!wakers->threads)
		wakers->threads = calloc(THREAD_SLOTS, sizeof(*wakers->threads));
	return wakers->threads ? &wakers->threads[tid % THREAD_SLOTS] : NULL;
}

static const struct lock_release *last_waking(struct wakers *wakers, uint32_t tid)
{
	const struct woken_thread *thread = slot_of(wakers, tid);

	return thread && thread->tid == tid ? lock_history_get(&wakers->locks, thread->release) :
					      NULL;
}

void wakers_note(struct wakers *wakers, uint32_t tid, const struct sample_waker *waker,
		 struct built_stack stack)
{
	const struct lock_release *own = last_waking(wakers, tid);
	struct woken_thread *thread = slot_of(wakers, waker->woken_tid);
	bool is_passed_on = own && own->waker.lock && own->waker.lock == waker->lock;

	if (!thread)
		return;
	thread->tid = waker->woken_tid;
	thread->waker_woken_ns = own ? own->waker.time_ns : 0;
	thread->release = lock_history_add(
		&wakers->locks,
		(struct lock_release){ *waker, stack, .is_passed_on = is_passed_on });
}

static uint32_t add_mark(struct wakers *wakers, uint32_t stack, const struct sample_waker *waker)
{
	struct locations *locations = &wakers->builder->namer->locations;
	char name[SAMPLE_NAME_SIZE + 1] = "", text[64];
	bool passes_for_interrupt = false;

	memcpy(name, waker->name, SAMPLE_NAME_SIZE);
	for (enum waker_kind kind = WAKER_TIMER; kind < WAKER_KIND_COUNT; kind++)
		passes_for_interrupt |= strcmp(name, interrupt_names[kind]) == 0;
	snprintf(text, sizeof(text), WAKER_PREFIX "%s%s]", passes_for_interrupt ? "thread " : "",
		 interrupt_names[waker->kind] ?: name);
	return profile_add_stack(locations->profile, stack, locations_mark(locations, text));
}

/* Returns `base` with all of `stack` on top of it, or 0 if there is no room. */
static uint32_t graft(struct wakers *wakers, uint32_t base, uint32_t stack)
{
	struct profile *profile = &wakers->builder->namer->profile;

	wakers->path.count = 0;
	for (; stack; stack = profile_stack(profile, stack)->caller)
		if (!vector_push(&wakers->path, profile_stack(profile, stack)->location))
			return 0;
	while (base && wakers->path.count)
		base = profile_add_stack(profile, base, wakers->path.items[--wakers->path.count]);
	return base;
}

/*
 * A wait for a lock goes to whoever held it at a random moment of that wait. Each holder then gets
 * its true share in sum.
 */
static struct lock_release find_holder(struct wakers *wakers, const struct woken_thread *thread,
				       const struct sample_waker *waker, struct stretch wait)
{
	const struct lock_release *last = last_waking(wakers, waker->woken_tid);
	struct lock_release unknown = { *waker, .stack.verdict = VERDICT_EXACT };
	uint64_t length_ns = (uint64_t)(wait.end_us - wait.start_us) * NS_PER_US;

	if (waker->kind != WAKER_TARGET)
		return unknown;
	if (!last || last->waker.time_ns != waker->time_ns) {
		stack_builder_add_mark(wakers->builder, CAUSE_WAKER_LOST, &unknown.stack);
		return unknown;
	}
	if (!last->is_passed_on && thread->waker_woken_ns > waker->time_ns - length_ns / 2)
		wakers->builder->tally->second_hand_wait_ns += wait.weight;
	return *lock_history_holder(&wakers->locks, last,
				    waker->time_ns - hash_u64(waker->time_ns) % (length_ns + 1));
}

/* The frames below the mark of the wait, without the kernel's, begin in this function. */
static bool is_in_timed_wait(const struct profile *profile, uint32_t stack)
{
	for (size_t frames = 0; stack && frames < MAX_LIBRARY_FRAMES;
	     stack = profile_stack(profile, stack)->caller) {
		const struct profile_frame *frame = profile_frame(
			profile,
			profile_outermost_frame(profile, profile_stack(profile, stack)->location));

		if (strstr(profile_string(profile, frame->name), "pthread_cond_timedwait"))
			return true;
		frames += frame->kind != FRAME_KERNEL;
	}
	return false;
}

/* On Linux, CPython calls pthread_cond_timedwait for nothing else. Its own locks are semaphores. */
static bool waits_for_gil(const struct stack_builder *builder, struct built_stack stack)
{
	const struct image *interpreter = builder->language.interpreter.image;
	const struct unwind_frame *frames = builder->unwound.frames;

	if (stack.verdict == VERDICT_INCOMPLETE || !interpreter ||
	    !is_in_timed_wait(&builder->namer->profile, stack.stack) ||
	    interpreter->build.runtime != &python_runtime)
		return false;
	for (size_t i = 0; i < builder->unwound.count; i++)
		if (image_of_frame(&frames[i]) == interpreter ||
		    image_of_frame(&frames[i]) != image_of_frame(frames))
			return image_of_frame(&frames[i]) == interpreter;
	return false;
}

/* Stacks that differ only in the kernel are of one wait. */
static uint32_t user_part(const struct profile *profile, uint32_t stack)
{
	do
		stack = profile_stack(profile, stack)->caller;
	while (stack &&
	       profile_frame(
		       profile,
		       profile_location(profile, profile_stack(profile, stack)->location)->frame)
			       ->kind == FRAME_KERNEL);
	return stack;
}

/* Makes one wait of the steps that were held, and the one that follows them. */
static void extend(struct sample_row *row, const struct sample_row *held)
{
	uint64_t weight_ns = row->stretch.weight + held->stretch.weight;
	uint64_t length_ns = (row->stretch.end_us - held->stretch.start_us + 1) * NS_PER_US;

	row->stretch = (struct stretch){ held->stretch.start_us, row->stretch.end_us, weight_ns };
	row->value = value_of_wait(
		(struct sample_wait){ length_ns < weight_ns ? length_ns : weight_ns, weight_ns });
}

/* No thread was seen to end the wait that was held, so the timer did. */
static void release(struct wakers *wakers, struct woken_thread *thread, struct sample_rows *rows)
{
	struct sample_row *row = &rows->items[rows->count++];

	*row = thread->held;
	row->key.stack =
		add_mark(wakers, row->key.stack, &(struct sample_waker){ .kind = WAKER_TIMER }) ?:
			row->key.stack;
	thread->held.key.stack = 0;
}

static void add_waker(struct wakers *wakers, const struct woken_thread *thread,
		      const struct sample_waker *waker, struct sample_rows *rows)
{
	struct profile_key *key = &rows->items[0].key;
	struct lock_release holder = find_holder(wakers, thread, waker, rows->items[0].stretch);
	struct built_stack own = holder.stack;
	uint32_t joined = graft(wakers, add_mark(wakers, key->stack, &holder.waker), own.stack);

	if (!joined)
		return;
	key->stack = joined;
	if (own.verdict > rows->stack.verdict) {
		key->verdict = own.verdict;
		rows->stack = own;
	}
}

void wakers_join(struct wakers *wakers, uint32_t tid, const struct sample_waker *waker,
		 struct sample_rows *rows)
{
	const struct profile *profile = &wakers->builder->namer->profile;
	struct sample_row *row = &rows->items[0];
	struct woken_thread *thread =
		waker && waker->kind < WAKER_KIND_COUNT && row->key.state == PROFILE_BLOCKED ?
			slot_of(wakers, tid) :
			NULL;
	if (!thread)
		return;

	uint32_t held = thread->held.key.stack;
	if (held && thread->held_tid == tid && waker->follows_timer &&
	    user_part(profile, held) == user_part(profile, row->key.stack)) {
		extend(row, &thread->held);
		thread->held.key.stack = 0;
	} else if (held) {
		release(wakers, thread, rows);
	}

	if (waker->kind != WAKER_TIMER || !waits_for_gil(wakers->builder, rows->stack)) {
		add_waker(wakers, thread, waker, rows);
		return;
	}
	thread->held = *row;
	thread->held_tid = tid;
	*row = rows->items[--rows->count];
}

bool wakers_release(struct wakers *wakers, struct sample_rows *out)
{
	out->count = 0;
	while (wakers->threads && wakers->next_released < THREAD_SLOTS && !out->count) {
		struct woken_thread *thread = &wakers->threads[wakers->next_released++];

		if (thread->held.key.stack)
			release(wakers, thread, out);
	}
	return out->count;
}
